/** The gate's store in each format that was released. A file in `released/` is never rewritten. */

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { gunzipSync } from "node:zlib";
import { Pool } from "pg";
import { Gate } from "proofrail-approval/gate";
import { PostgresStore } from "proofrail-approval/postgres";
import { SqliteStore } from "proofrail-approval/sqlite";
import { connectionString, needsPostgres, never, outcome } from "./gate-support.js";
import { scratch } from "./support.js";

const RELEASED = new URL("../test/released/", import.meta.url);
const PAY = { id: "c1", name: "pay", arguments: { eur: 5, to: "A" } };
const MAIL = { id: "c2", name: "mail", arguments: "{}" };

// Each holds two approved calls, of which the first has run and was not yet delivered.
for (const name of readdirSync(RELEASED).filter((name) => name.startsWith("gate-"))) {
  test(`the gate goes on from ${name}`, async (t) => {
    const path = `${scratch(t)}/gate`;
    writeFileSync(path, gunzipSync(readFileSync(new URL(name, RELEASED))));
    const gate = new Gate({ store: new SqliteStore(path) });
    await gate.hold("r1", async () => {
      assert.equal(await gate.act(PAY, () => "paid twice"), "paid");
      assert.equal(await gate.act(MAIL, () => "sent"), "sent");
    });
  });
}

const released = (name: string) => readFileSync(new URL(name, RELEASED));

async function pendingStore(t: TestContext, kind: string) {
  if (kind === "sqlite") {
    const path = `${scratch(t)}/gate`;
    writeFileSync(path, gunzipSync(released("pending-1.sqlite3.gz")));
    return new SqliteStore(path);
  }
  const schema = `released_${randomBytes(8).toString("hex")}`;
  const pool = new Pool({ connectionString, options: `-csearch_path=${schema}` });
  t.after(() => pool.end());
  await pool.query(`CREATE SCHEMA ${schema}; ${gunzipSync(released("pending-1.sql.gz"))}`);
  return new PostgresStore(pool);
}

// Each call's id names the state that it was left in. `pending-1.json` has the asks' ids.
for (const [kind, options] of Object.entries({ sqlite: {}, postgres: needsPostgres })) {
  test(`asks and results of format 1 go on (${kind})`, options, async (t) => {
    const gate = new Gate({ store: await pendingStore(t, kind), allow: ["look"] });
    const ids = JSON.parse(released("pending-1.json").toString())[kind];
    const [text, object] = ['{"to": "A", "eur": 5.0}', PAY.arguments];
    const resume = (id: string, spelled: unknown, tool: () => string, approved = true) =>
      gate.hold("r1", async () => {
        const pending = new Map([["k", { ...PAY, id, arguments: spelled }]]);
        const { answers } = await gate.review(pending, [{ id: ids[id], approved }]);
        assert.deepEqual(answers, [{ id: "k", approved, note: approved ? undefined : "no" }]);
        return gate.act({ ...PAY, id }, tool);
      });
    for (const tool of [() => "paid now", never]) {
      assert.equal(await resume("asked", text, tool), "paid now");
      assert.equal(await resume("approved", object, tool), "paid now");
      assert.equal(await resume("undelivered", object, never), "paid");
      assert.equal(await resume("delivered", object, never), "paid");
      assert.equal(outcome(await resume("killed", object, never)), "unknown");
      assert.equal(outcome(await resume("rejected", text, never, false)), "not-run");
      const allowed = { id: "allowed", name: "look", arguments: text };
      assert.equal(await gate.hold("r1", () => gate.act(allowed, never)), "seen");
    }
  });
}
