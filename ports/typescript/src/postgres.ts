/** A store in PostgreSQL, which processes on several machines can share. */

import { messageOf, quoted, RunBusyError, StoreError } from "./errors.js";
import { sha256 } from "./json/canonical.js";
import type { Entry, LockingStore, Store, Values } from "./store.js";

/** As much of the `Pool` of the package `pg` as the store uses. */
export interface Pool {
  connect(): Promise<PoolClient>;
}

export interface PoolClient {
  query(text: string, values?: unknown[]): Promise<{ rows: Record<string, unknown>[] }>;
  release(destroy?: boolean): void;
  on(event: "error", listener: () => void): unknown;
  off(event: "error", listener: () => void): unknown;
}

/** Rival creations collide even with IF NOT EXISTS, and that needs a right which a user may lack. */
const CREATE = `
  DO $$ BEGIN IF to_regclass('proofrail_entries') IS NULL THEN
    PERFORM pg_advisory_xact_lock(hashtext('proofrail_entries'));
    CREATE TABLE IF NOT EXISTS proofrail_entries (key text PRIMARY KEY, value text NOT NULL);
  END IF; END $$`;
/** These free the runs of a machine that has vanished, after about 25 seconds. */
const KEEPALIVES =
  "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3";
/** At a stricter level, the read after the lock would not see the last holder's write. */
const BEGIN = `
  BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL lock_timeout = '30s';
  SELECT set_config('synchronous_commit', 'on', true)
  WHERE current_setting('synchronous_commit') = 'off'`;
const UPSERT = `INSERT INTO proofrail_entries VALUES ($1, $2)
  ON CONFLICT (key) DO UPDATE SET value = excluded.value`;

/** Keeps its entries in the table `proofrail_entries`, which it creates if need be. */
export class PostgresStore implements LockingStore {
  readonly #pool: Pool;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  async read(keys: readonly string[]): Promise<Values> {
    return this.#connected((session) => session.read(keys));
  }

  async update<T extends { entries: readonly Entry[] }>(
    keys: readonly string[],
    change: (values: Values) => T,
  ): Promise<T> {
    return this.#connected((session) => session.update(keys, change));
  }

  /** One connection carries the lock and the writes, so a process that lost it writes no more. */
  async hold<T>(run: string, work: (store: Store) => Promise<T>): Promise<T> {
    // The Python package takes the same lock, and marks its runs under the same key.
    const digest = sha256(`proofrail_gate/${run}`);
    const [lock, mark] = [[lockNumber(digest)], `served/${digest}`];
    return this.#connected(async (session) => {
      await session.query(KEEPALIVES);
      const [row] = await session.query("SELECT pg_try_advisory_lock($1) AS taken", lock);
      if (row?.taken !== true) throw new RunBusyError(run);
      try {
        await refuseIfServedByPython(session, run, mark);
        return await work(marking(session, mark));
      } finally {
        await session.tidy("SELECT pg_advisory_unlock($1)", lock);
      }
    });
  }

  async #connected<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const client = await this.#pool.connect().catch(fail);
    // A lost connection fails the next query. With no listener it would end the process.
    const ignore = () => {};
    client.on("error", ignore);
    const session = new Session(client);
    try {
      await session.query(CREATE);
      return await work(session);
    } finally {
      client.release(session.isBroken);
      if (!session.isBroken) client.off("error", ignore);
    }
  }
}

/** The store on one connection, whose transactions take turns. */
class Session implements Store {
  isBroken = false;
  readonly #client: PoolClient;
  #last: Promise<unknown> = Promise.resolve();

  constructor(client: PoolClient) {
    this.#client = client;
  }

  read(keys: readonly string[]): Promise<Values> {
    return this.#inTurn(() => this.#values(keys));
  }

  update<T extends { entries: readonly Entry[] }>(
    keys: readonly string[],
    change: (values: Values) => T,
  ): Promise<T> {
    return this.#inTurn(async () => {
      try {
        await this.query(BEGIN);
        const lock = lockNumber(sha256(`proofrail_entries/update/${keys[0]}`));
        await this.query("SELECT pg_advisory_xact_lock($1)", [lock]);
        const changed = change(await this.#values(keys));
        for (const entry of changed.entries) await this.query(UPSERT, [...entry]);
        await this.query("COMMIT");
        return changed;
      } catch (error) {
        await this.query("ROLLBACK").catch(() => {});
        throw error;
      }
    });
  }

  /** A failure here is no error, since the connection is then closed and its locks go with it. */
  async tidy(text: string, values: unknown[]): Promise<void> {
    await this.#inTurn(() => this.query(text, values)).catch(() => {});
  }

  async query(text: string, values?: unknown[]): Promise<Record<string, unknown>[]> {
    try {
      return (await this.#client.query(text, values)).rows;
    } catch (error) {
      this.isBroken = true;
      return fail(error);
    }
  }

  async #values(keys: readonly string[]): Promise<Values> {
    const rows = await this.query("SELECT * FROM proofrail_entries WHERE key = ANY($1)", [keys]);
    const values = new Map(rows.map(({ key, value }) => [key, String(value)]));
    return keys.map((key) => values.get(key));
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last.then(work);
    this.#last = result.catch(() => {});
    return result;
  }
}

/** Neither package reads the other's records, so it would run the other's acts again. */
async function refuseIfServedByPython(session: Session, run: string, mark: string): Promise<void> {
  const [table] = await session.query("SELECT to_regclass('proofrail_gate') AS name");
  if (!table?.name) return;
  const marks = await session.query("SELECT 1 FROM proofrail_gate WHERE key = $1", [mark]);
  if (marks.length === 0) return;
  const problem = `run ${quoted(run)} is on record with the Python gate; serve it there`;
  throw new StoreError("store-failed", problem);
}

/** The store, with the run's mark added to its first update. */
function marking(store: Store, mark: string): Store {
  let marks: Entry[] = [[mark, ""]];
  return {
    read: (keys) => store.read(keys),
    update: async (keys, change) => {
      const { changed } = await store.update(keys, (values) => {
        const changed = change(values);
        return { changed, entries: [...changed.entries, ...marks] };
      });
      marks = [];
      return changed;
    },
  };
}

function lockNumber(digest: string): string {
  return BigInt.asIntN(64, BigInt(`0x${digest.slice(0, 16)}`)).toString();
}

function fail(cause: unknown): never {
  throw new StoreError("store-failed", `cannot use PostgreSQL: ${messageOf(cause)}`, { cause });
}
