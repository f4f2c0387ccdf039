/** A store in PostgreSQL, which processes on several machines can share. */

import type { GateTables } from "./gate/tables.js";
import { sha256 } from "./json/canonical.js";
import { PostgresTables } from "./postgres-gate.js";
import { failure, Lender, type Pool, type PoolClient } from "./postgres-pool.js";
import { CREATE_ENTRIES } from "./postgres-schema.js";
import type { Entry, HeldStore, LockingStore, Values } from "./store.js";

export type { Pool, PoolClient };

type Query = (text: string, values?: unknown[]) => Promise<Record<string, unknown>[]>;

/** At a stricter level, the read after the lock would not see the last holder's write. */
const BEGIN = `
  BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL lock_timeout = '30s';
  SELECT set_config('synchronous_commit', 'on', true)
  WHERE current_setting('synchronous_commit') = 'off'`;
const UPSERT = `INSERT INTO proofrail_entries (key, value) VALUES ($1, $2)
  ON CONFLICT (key) DO UPDATE SET value = excluded.value`;

/** All stores on one pool share a holder, so that they keep one connection between them. */
const byPool = new WeakMap<Pool, [Lender, GateTables]>();

/**
 * Keeps its entries in `proofrail_entries` and the gate's holds in `proofrail_holds`, and creates
 * them if need be.
 *
 * While any run is held, it keeps one of the pool's connections. It borrows others for one step at
 * a time, so tools may use the same pool.
 */
export class PostgresStore implements LockingStore {
  /** For the gate's own use. */
  readonly gateTables: GateTables;
  readonly #lender: Lender;

  constructor(pool: Pool) {
    let shared = byPool.get(pool);
    if (!shared) {
      const lender = new Lender(pool);
      shared = [lender, new PostgresTables(lender)];
      byPool.set(pool, shared);
    }
    [this.#lender, this.gateTables] = shared;
  }

  async read(keys: readonly string[]): Promise<Values> {
    return this.#connected((query) => valuesOf(query, keys));
  }

  async update<T extends { entries: readonly Entry[] }>(
    keys: readonly string[],
    change: (values: Values) => T,
  ): Promise<T> {
    return this.#connected(async (query) => {
      try {
        await query(BEGIN);
        await query("SELECT pg_advisory_xact_lock($1)", [lockNumber(keys[0])]);
        const changed = change(await valuesOf(query, keys));
        for (const entry of changed.entries) await query(UPSERT, [...entry]);
        await query("COMMIT");
        return changed;
      } catch (error) {
        await query("ROLLBACK").catch(() => {});
        throw error;
      }
    });
  }

  async hold<T>(run: string, work: (store: HeldStore) => Promise<T>): Promise<T> {
    return this.gateTables.hold(run, this, work);
  }

  async #connected<T>(work: (query: Query) => Promise<T>): Promise<T> {
    let isBroken = false;
    const fail = (cause: unknown): never => {
      isBroken = true;
      throw failure(cause);
    };
    const loan = await this.#lender.borrow().catch(fail);
    const query: Query = (text, values) => loan.query(text, values).catch(fail);
    try {
      await query(CREATE_ENTRIES);
      return await work(query);
    } finally {
      loan.giveBack(isBroken);
    }
  }
}

async function valuesOf(query: Query, keys: readonly string[]): Promise<Values> {
  const rows = await query("SELECT key, value FROM proofrail_entries WHERE key = ANY($1)", [keys]);
  const values = new Map(rows.map(({ key, value }) => [key, String(value)]));
  return keys.map((key) => values.get(key));
}

function lockNumber(key: string | undefined): string {
  const digest = sha256(`proofrail_entries/update/${key}`);
  return BigInt.asIntN(64, BigInt(`0x${digest.slice(0, 16)}`)).toString();
}
