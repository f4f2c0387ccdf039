/** What the gate's tests share. PostgreSQL's cases need a database in PROOFRAIL_POSTGRES. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { type TestContext, test } from "node:test";
import { Pool } from "pg";
import type { LockingStore } from "proofrail-approval";
import { type Answer, Gate } from "proofrail-approval/gate";
import { PostgresStore } from "proofrail-approval/postgres";
import { SqliteStore } from "proofrail-approval/sqlite";
import { scratch } from "./support.js";

export const PAY = { id: "c1", name: "pay", arguments: { eur: 5, to: "A" } };
export const LOOK = { id: "c2", name: "look", arguments: "{}" };
export const NOT_RUN = /did not run/;
export const STALE = { reason: "approval-stale" };

export const connectionString = process.env.PROOFRAIL_POSTGRES;
export const needsPostgres = { skip: !connectionString && "PROOFRAIL_POSTGRES is not set" };

export function pool(t: TestContext, max = 4, name = "tests"): Pool {
  const pool = new Pool({ connectionString, max, application_name: name });
  t.after(() => pool.end());
  return pool;
}

export const never = () => assert.fail("the tool ran");
export const outcome = (text: string) => JSON.parse(text.split("\n")[2] ?? "").outcome;

export function user(store: LockingStore) {
  const gate = new Gate({ store, allow: ["look"] });
  const run = randomUUID();
  const review = (...answers: Answer[]) => gate.review(new Map([["k", PAY]]), answers);
  const ask = async () => [...(await review()).asks.keys()].join();
  const approve = async () => {
    const id = await ask();
    const { answers } = await review({ id, approved: true });
    assert.deepEqual(answers, [{ id: "k", approved: true, note: undefined }]);
    return id;
  };
  const hold = <T>(work: () => Promise<T>) => gate.hold(run, work);
  /** A request that fails before the framework has saved its state. */
  const unsaved = (work: () => Promise<unknown>) =>
    assert.rejects(
      hold(() => work().then(() => Promise.reject(new Error("unsaved")))),
      /unsaved/,
    );
  return { store, run, gate, review, ask, approve, hold, unsaved };
}

export function onEachStore(name: string, body: (it: ReturnType<typeof user>) => Promise<unknown>) {
  test(`${name} (SQLite)`, async (t) => {
    await body(user(new SqliteStore(`${scratch(t)}/gate`)));
  });
  test(`${name} (PostgreSQL)`, needsPostgres, async (t) => {
    await body(user(new PostgresStore(pool(t))));
  });
}
