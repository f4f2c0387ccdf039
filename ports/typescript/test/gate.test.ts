/** The gate on each store. PostgreSQL's cases need a database in PROOFRAIL_POSTGRES. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { Approvals } from "proofrail-approval";
import type { ToolCall } from "proofrail-approval/gate";
import { PostgresStore } from "proofrail-approval/postgres";
import {
  LOOK,
  NOT_RUN,
  needsPostgres,
  never,
  onEachStore,
  outcome,
  PAY,
  pool,
  STALE,
} from "./gate-support.js";
import { PAY as CALL, START } from "./support.js";

onEachStore("only the approved call runs", async ({ gate, ask, approve, hold }) => {
  const refuses = async (call: ToolCall) => assert.match(await gate.act(call, never), NOT_RUN);
  await hold(async () => {
    await refuses(PAY);
    await ask();
    await refuses(PAY);
    await approve();
  });
  await gate.hold(randomUUID(), () => refuses(PAY));
  await hold(async () => {
    for (const other of [{ id: "c9" }, { name: "wipe" }, { arguments: { eur: 900 } }]) {
      await refuses({ ...PAY, ...other });
    }
    assert.equal(await gate.act({ ...PAY, arguments: { to: "A", eur: 5 } }, () => "paid"), "paid");
    assert.equal(await gate.act(PAY, never), "paid");
  });
  assert.equal(await hold(() => gate.act(PAY, never)), "paid");
});

onEachStore("an answer covers one asking", ({ gate, review, ask, approve, hold }) =>
  hold(async () => {
    const id = await approve();
    await gate.act(PAY, () => "paid");
    assert.notEqual(await ask(), id);
    await assert.rejects(review({ id, approved: true }), STALE);
    await approve();
    assert.equal(await gate.act(PAY, () => "paid again"), "paid again");
  }),
);

onEachStore("an approval ends when the framework drops its call", ({ gate, approve, hold }) =>
  hold(async () => {
    await approve();
    await gate.review(new Map());
    assert.match(await gate.act(PAY, never), NOT_RUN);
  }),
);

onEachStore("a rejection stands until it is delivered", async (it) => {
  const id = await it.hold(it.ask);
  await it.unsaved(() => it.review({ id, approved: false, note: "no" }));
  await it.hold(async () => {
    await assert.rejects(it.review({ id, approved: true }), STALE);
    assert.deepEqual((await it.review()).answers, [{ id: "k", approved: false, note: "no" }]);
    assert.equal(outcome(await it.gate.act(PAY, never)), "not-run");
    await it.gate.review(new Map());
  });
  assert.notEqual(await it.hold(it.approve), id);
});

onEachStore("answers wait for every call, and a stale one records none", ({ gate, hold }) =>
  hold(async () => {
    const pending = new Map(Object.entries({ a: PAY, b: { ...PAY, arguments: { eur: 900 } } }));
    const [small = "", large = ""] = (await gate.review(pending)).asks.keys();
    for (const bad of [
      { id: "other", approved: true },
      { id: small, approved: true },
      { id: large, approved: "false" as never },
      { id: large, approved: true, note: "x".repeat(2001) },
    ]) {
      await assert.rejects(gate.review(pending, [{ id: small, approved: false }, bad]));
    }
    assert.equal((await gate.review(pending, [{ id: small, approved: true }])).answers, undefined);
    const { answers } = await gate.review(pending, [{ id: large, approved: false }]);
    assert.equal(answers?.map((it) => `${it.id} ${it.approved}`).join(), "a true,b false");
  }),
);

onEachStore("a call cut short, or one that threw, is not run again", async (it) => {
  const aborted = new DOMException("stop", "AbortError");
  for (const [expected, tool] of [
    ["error", () => Promise.reject(new Error("no"))],
    ["unknown", () => Promise.reject(aborted)],
  ] as const) {
    const call = { ...LOOK, id: expected };
    await it.unsaved(() => assert.rejects(it.gate.act(call, tool)));
    assert.equal(outcome(await it.hold(() => it.gate.act(call, never))), expected);
  }
  await it.unsaved(() => new Promise((begun) => it.gate.act(LOOK, () => new Promise(begun))));
  assert.equal(outcome(await it.hold(() => it.gate.act(LOOK, never))), "unknown");
});

onEachStore("a result is kept for good", async ({ gate, hold, unsaved }) => {
  const long = "€".repeat(100_000);
  const cut = `${"€".repeat(87_368)}\n[The rest of this result was not kept.]`;
  for (const [result, kept] of [
    ["", ""],
    [{ a: [1] }, '{"a":[1]}'],
    ["\0\ud800", "\0\ufffd"],
    [long, cut],
  ]) {
    const call = { ...LOOK, id: randomUUID() };
    await unsaved(() => gate.act(call, () => result));
    assert.equal(await hold(() => gate.act(call, never)), kept);
    assert.equal(await hold(() => gate.act(call, never)), kept);
  }
  assert.equal(await hold(() => gate.act(LOOK, () => long)), long);
});

onEachStore("one request holds a run, and one of two equal calls runs", ({ gate, hold }) =>
  hold(async () => {
    await assert.rejects(hold(never), { name: "RunBusyError" });
    const calls = [LOOK, LOOK, { ...LOOK, id: "c3" }];
    const [first, second, other] = await Promise.all(calls.map((it) => gate.act(it, () => "seen")));
    assert.deepEqual([first, other], ["seen", "seen"]);
    assert.match(second ?? "", /already running/);
  }),
);

onEachStore("nothing runs outside a hold, or for a malformed call", async ({ gate, hold }) => {
  await assert.rejects(gate.act(LOOK, never), /holds no run/);
  const ended = new EventTarget();
  const { late } = await hold(async () => {
    for (const bad of [{ id: undefined as never }, { name: "" }, { arguments: { f: never } }]) {
      await assert.rejects(gate.act({ ...LOOK, ...bad }, never), { name: "BadParamsError" });
    }
    const end = new Promise((resolve) => ended.addEventListener("end", resolve));
    return { late: end.then(() => gate.act(LOOK, never)) };
  });
  ended.dispatchEvent(new Event("end"));
  await assert.rejects(late, /holds no run/);
});

test("of begins that race on PostgreSQL, one succeeds", needsPostgres, async (t) => {
  const approvals = new Approvals(new PostgresStore(pool(t)));
  for (let round = 0; round < 10; round += 1) {
    const run = randomUUID();
    await approvals.start({ ...START, run });
    await approvals.request({ run, call: CALL, policy: "allow" });
    const begins = [1, 2, 3, 4].map(() => approvals.begin({ run, call: CALL }));
    const ends = (await Promise.allSettled(begins)).map((end) =>
      end.status === "rejected" ? end.reason.reason : "begun",
    );
    assert.deepEqual(ends.sort(), [...Array(3).fill("approval-stale"), "begun"]);
  }
});
