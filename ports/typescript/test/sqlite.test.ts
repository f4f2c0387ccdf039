/** The SQLite store with bad files and rival processes. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { relative } from "node:path";
import { test } from "node:test";
import Database from "better-sqlite3";
import { Gate } from "proofrail-approval/gate";
import { SqliteStore } from "proofrail-approval/sqlite";
import { PortProcess } from "./runner/process.js";
import { START, scratch } from "./support.js";

for (const [what, reason, spoil] of [
  ["an emptied", "store-corrupt", (path: string) => writeFileSync(path, "")],
  ["an overwritten", "store-corrupt", (path: string) => writeFileSync(path, "text".repeat(500))],
  ["a newer", "store-failed", (p: string) => new Database(p).exec("PRAGMA user_version=9").close()],
] as const) {
  test(`${what} file is ${reason}, and is left as it is`, (t) => {
    const path = `${scratch(t)}/store`;
    new SqliteStore(path).close();
    spoil(path);
    const before = readFileSync(path);
    assert.throws(() => new SqliteStore(path), { name: "StoreError", reason });
    assert.deepEqual(readFileSync(path), before);
  });
}

test("a path under a file, or a closed store, is store-failed", async (t) => {
  const path = `${scratch(t)}/store`;
  const store = new SqliteStore(path);
  store.close();
  assert.throws(() => new SqliteStore(`${path}/below`), { reason: "store-failed" });
  await assert.rejects(store.read(["a"]), { reason: "store-failed" });
});

test("a relative path serves the library, and no gate", async (t) => {
  const path = `${scratch(t)}/store`;
  const store = new SqliteStore(relative(".", path));
  assert.deepEqual(await store.read(["a"]), [undefined]);
  const held = (store: SqliteStore) => new Gate({ store }).hold("r", async () => "held");
  await assert.rejects(held(store), { name: "BadParamsError", message: /absolute path/ });
  assert.equal(await held(new SqliteStore(path)), "held");
});

test("an update that fails half way writes nothing", async (t) => {
  const path = `${scratch(t)}/store`;
  const store = new SqliteStore(path);
  const failing = "CREATE TRIGGER fail BEFORE INSERT ON entries WHEN new.key = 'b'";
  new Database(path).exec(`${failing} BEGIN SELECT RAISE(FAIL, 'no room'); END`).close();
  const entries = [
    ["a", "1"],
    ["b", "2"],
  ] as const;
  await assert.rejects(
    store.update(["a"], () => ({ entries })),
    { reason: "store-failed" },
  );
  assert.deepEqual(await store.read(["a", "b"]), [undefined, undefined]);
});

test("processes that open a new workspace at once share one store", async (t) => {
  const ports = [1, 2, 3, 4].map(() => new PortProcess());
  t.after(() => Promise.all(ports.map((port) => port.kill())));
  for (let round = 0; round < 10; round += 1) {
    const dir = scratch(t);
    const replies = ports.map(async (port) => {
      await port.call("initialize", { protocol: 1, dir });
      return JSON.stringify(await port.call("approval.start", START));
    });
    const ends = (await Promise.all(replies)).map((r) => /running|run-exists/.exec(r)?.[0] ?? r);
    assert.deepEqual(ends.sort(), ["run-exists", "run-exists", "run-exists", "running"]);
    assert(!readdirSync(`${dir}/.proofrail`).some((name) => name.includes("draft")));
  }
});
