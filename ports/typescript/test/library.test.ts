/** What only a caller of the library can do, through the package's own exports. */

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { Approvals, BadParamsError, MemoryStore, type Store } from "proofrail-approval";
import { SqliteStore } from "proofrail-approval/sqlite";
import { PAY, START, scratch } from "./support.js";

const run = START.run;

async function started(store: Store = new MemoryStore()) {
  const approvals = new Approvals(store);
  await approvals.start(START);
  return approvals;
}

for (const kind of ["memory", "sqlite"]) {
  test(`of concurrent begins on a ${kind} store, one succeeds`, async (t) => {
    const store = kind === "memory" ? new MemoryStore() : new SqliteStore(`${scratch(t)}/a/b.db`);
    const approvals = await started(store);
    await approvals.request({ run, call: PAY });
    await approvals.decide({ run, call: PAY, decision: "approved" });
    const begins = [1, 2, 3].map(() => new Approvals(store).begin({ run, call: PAY }));
    const ends = await Promise.all(
      begins.map((b) =>
        b.then(
          () => "begun",
          (e) => e.reason,
        ),
      ),
    );
    assert.deepEqual(ends.sort(), ["approval-stale", "approval-stale", "begun"]);
  });
}

test("a store may run a change twice", async () => {
  const memory = new MemoryStore();
  const approvals = await started({
    read: (keys) => memory.read(keys),
    update: async (keys, change) => {
      change(await memory.read(keys));
      return memory.update(keys, change);
    },
  });
  await approvals.count({ run });
  assert.deepEqual((await approvals.usage({ runs: [run] })).total, { invocations: 1 });
});

test("a call that is changed while the store is busy is recorded as it was given", async () => {
  const memory = new MemoryStore();
  const approvals = await started({
    read: (keys) => memory.read(keys),
    update: (keys, change) => Promise.resolve().then(() => memory.update(keys, change)),
  });
  const call = { ...PAY };
  const requested = approvals.request({ run, call });
  call.arguments = "{}";
  assert.deepEqual((await requested).events, [{ type: "approval-requested", call: PAY }]);
});

test("undefined is absent, and a policy that was not awaited refuses", async () => {
  const approvals = await started();
  const unawaited = { run, call: { ...PAY, callId: "c0" }, policy: Promise.resolve("allow") };
  await assert.rejects(approvals.request(unawaited), { reason: "approval-refused" });
  assert.equal((await approvals.request({ run, call: PAY, policy: undefined })).state, "asked");
  await approvals.decide({ run, call: PAY, decision: "refused", note: undefined });
  const { text } = await approvals.continue({ run, callId: "c1", index: undefined });
  const data = '{"callId":"c1","decision":"refused","name":"pay","outcome":"not-run"}';
  assert.equal(text.split("\n")[2], data);
});

test("values that JSON cannot carry are bad params, by name", async () => {
  const approvals = await started();
  await assert.rejects(
    approvals.request({ run, call: { ...PAY, arguments: "😀".slice(0, 1) } }),
    new BadParamsError("params.call.arguments must be free of lone surrogates"),
  );
  await assert.rejects(
    approvals.usage({ runs: Array(1) }),
    new BadParamsError("params.runs[0] is missing; it must be a string"),
  );
});

const KEY = '["run","r1"]';
const resealed = (body: string) =>
  createHash("sha256")
    .update(KEY + body)
    .digest("hex") + body;
for (const [what, reason, edit] of [
  ["an edited", "store-corrupt", (value: string) => value.replace("main", "plan")],
  ["an emptied", "store-corrupt", () => ""],
  ["a newer", "store-failed", () => resealed('{"format":3}')],
] as const) {
  test(`${what} record is ${reason}, and is left as it is`, async () => {
    const store = new MemoryStore();
    const approvals = await started(store);
    const { entries } = await store.update([KEY], ([value = ""]) => ({
      entries: [[KEY, edit(value)] as const],
    }));
    await assert.rejects(approvals.count({ run }), { reason });
    await assert.rejects(approvals.start(START), { reason });
    assert.deepEqual(await store.read([KEY]), [entries[0]?.[1]]);
  });
}
