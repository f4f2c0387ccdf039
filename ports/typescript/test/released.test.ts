/** The gate's store in each format that was released. A file in `released/` is never rewritten. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { Gate } from "proofrail-approval/gate";
import { SqliteStore } from "proofrail-approval/sqlite";
import { scratch } from "./support.js";

const RELEASED = new URL("../test/released/", import.meta.url);
const PAY = { id: "c1", name: "pay", arguments: { eur: 5, to: "A" } };
const MAIL = { id: "c2", name: "mail", arguments: "{}" };

// Each holds two approved calls, of which the first has run and was not yet delivered.
for (const name of readdirSync(RELEASED)) {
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
