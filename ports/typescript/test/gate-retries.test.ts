/** Whatever the application catches, gives up on or sends again, an act keeps its one outcome. */

import assert from "node:assert/strict";
import { AsyncResource } from "node:async_hooks";
import { once } from "node:events";
import { test } from "node:test";
import { type LockingStore, StoreError } from "proofrail-approval";
import { Gate } from "proofrail-approval/gate";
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
  user,
} from "./gate-support.js";

const APPROVED = [{ id: "k", approved: true, note: undefined }];

for (const reviewsTheEnd of [false, true]) {
  onEachStore(`each retry gets the one result (end reviewed: ${reviewsTheEnd})`, async (it) => {
    const id = await it.hold(it.ask);
    for (const tool of [() => "first", never, never]) {
      await it.hold(async () => {
        for (const each of [tool, never]) {
          assert.deepEqual((await it.review({ id, approved: true })).answers, APPROVED);
          assert.equal(await it.gate.act(PAY, each), "first");
          assert.equal(await it.gate.act(LOOK, each), "first");
        }
        if (reviewsTheEnd) await it.gate.review(new Map());
      });
    }
  });
}

onEachStore("a pause that was never saved past is not asked again", async (it) => {
  const id = await it.hold(it.approve);
  await it.hold(() => it.gate.act(PAY, () => "paid"));
  await it.hold(async () => {
    const expected = { asks: new Map([[id, PAY]]), answers: APPROVED, begun: new Set([id]) };
    assert.deepEqual(await it.review(), expected);
    assert.equal(await it.gate.act(PAY, never), "paid");
  });
});

onEachStore("a caught timeout is not asked again before the model has heard", (it) =>
  it.hold(async () => {
    const id = await it.approve();
    await assert.rejects(it.gate.act(PAY, () => Promise.reject(new Error("timed out"))));
    assert.equal(await it.ask(), id);
    assert.equal(outcome(await it.gate.act(PAY, never)), "unknown");
  }),
);

onEachStore("a repeat is shown as one, and the first is not forgotten", (it) =>
  it.hold(async () => {
    assert.equal((await it.review()).begun.size, 0);
    const first = await it.approve();
    await it.gate.act(PAY, () => "paid");
    const [id = first] = (await it.review()).begun;
    assert.notEqual(id, first);
    assert.equal(await it.gate.act(PAY, never), "paid");
    const { answers } = await it.review({ id, approved: false, note: "no" });
    assert.match(answers?.[0]?.note ?? "", /^no\n.*started earlier, with the outcome: ok\.$/);
  }),
);

onEachStore("a guessed id settles nothing and opens nothing", (it) =>
  it.hold(async () => {
    const first = await it.approve();
    await it.gate.act(PAY, () => "paid");
    await it.gate.review(new Map());
    for (const id of [..."0123456789abcdef"].map((digit) => first.slice(0, -1) + digit)) {
      if (id !== first) await assert.rejects(it.review({ id, approved: true }), STALE);
    }
    const forged = { ...PAY, arguments: { eur: 900 } };
    const answer = { id: first, approved: true };
    await assert.rejects(it.gate.review(new Map([["k", forged]]), [answer]), STALE);
    assert.match(await it.gate.act(forged, never), NOT_RUN);
    assert.deepEqual((await it.review(answer)).answers, APPROVED);
    assert.equal(await it.gate.act(PAY, never), "paid");
    assert.notEqual((await it.ask()).slice(0, 16), first.slice(0, 16));
  }),
);

onEachStore("a queue's callback acts through what the hold gives", async ({ gate, run }) => {
  const queue = AsyncResource.bind((job: () => Promise<string>) => job());
  await gate.hold(run, async (held) => {
    await assert.rejects(
      queue(() => gate.act(LOOK, never)),
      /held\.act/,
    );
    assert.equal(await queue(() => held.act(LOOK, () => "seen")), "seen");
    assert.equal(await gate.act(LOOK, never), "seen");
  });
});

for (const isRetried of [false, true]) {
  onEachStore(`a tool that outlasts its hold succeeds (retried: ${isRetried})`, async (it) => {
    let late: Promise<string> | undefined;
    const goOn = await it.hold(
      () =>
        new Promise<(result: string) => void>((begun) => {
          late = it.gate.act(LOOK, () => new Promise(begun));
        }),
    );
    const retry = () => it.hold(() => it.gate.act(LOOK, never));
    if (isRetried) assert.equal(outcome(await retry()), "unknown");
    goOn("seen");
    assert.equal(await late, "seen");
    assert.equal(await retry(), "seen");
  });
}

for (const recovers of [false, true]) {
  onEachStore(
    `a store that fails after the tool fails no act (recovers: ${recovers})`,
    async (it) => {
      let isFull = false;
      const full = () => Promise.reject(new StoreError("store-failed", "the disk is full"));
      const hold: LockingStore["hold"] = (run, work) =>
        it.store.hold(run, (held) =>
          work({
            read: (keys) => held.read(keys),
            update: (keys, change) => (isFull ? full() : held.update(keys, change)),
          }),
        );
      const failing = user({ read: never, update: never, hold });
      const { gate } = failing;
      const warning = recovers ? undefined : once(process, "warning");
      await failing.hold(async () => {
        const tool = () => {
          isFull = true;
          return "seen";
        };
        assert.equal(await gate.act(LOOK, tool), "seen");
        assert.equal(await gate.act(LOOK, never), "seen");
        await gate.review(new Map());
        isFull = !recovers;
      });
      isFull = false;
      const text = await failing.hold(() => gate.act(LOOK, never));
      assert.equal(recovers ? text : outcome(text), recovers ? "seen" : "unknown");
      if (warning) assert.match(String(await warning), /ended as ok.*the disk is full/);
    },
  );
}

test("a result outlasts the PostgreSQL connection", needsPostgres, async (t) => {
  const { gate, hold, run } = user(new PostgresStore(pool(t, 1, "outlasts")));
  const tool = async () => {
    const holder = "FROM pg_stat_activity WHERE application_name = 'outlasts'";
    const { rowCount } = await pool(t).query(`SELECT pg_terminate_backend(pid, 60000) ${holder}`);
    assert.equal(rowCount, 2);
    return run;
  };
  for (const each of [tool, never]) assert.equal(await hold(() => gate.act(LOOK, each)), run);
});

test("a gate has no store of its own, which would depend on the working directory", () => {
  for (const options of [undefined, { allow: ["pay"] }]) {
    assert.throws(() => new Gate(options as never), /needs a store/);
  }
});
