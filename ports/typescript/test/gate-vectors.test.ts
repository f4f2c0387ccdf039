/** The gate's vectors, on each store. `ports/gate/README.md` gives their form. */

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { after, type TestContext, test } from "node:test";
import { Pool } from "pg";
import { type LockingStore, StoreError } from "proofrail-approval";
import { Attempt, type Finding, Gate, type HeldRun, idempotencyKey } from "proofrail-approval/gate";
import { PostgresStore } from "proofrail-approval/postgres";
import { SqliteStore } from "proofrail-approval/sqlite";
import { connectionString, needsPostgres, never, STALE } from "./gate-support.js";
import { scratch } from "./support.js";

// biome-ignore lint/suspicious/noExplicitAny: a vector is JSON, and a wrong one fails its test.
type Json = any;

const FOLDER = new URL("../../gate/vectors/", import.meta.url);
const read = (name: string): Json => JSON.parse(readFileSync(new URL(name, FOLDER), "utf8"));
const CALLS = read("calls.json");
const data = (text: string) => JSON.parse(text.split("\n")[2] ?? "");
const actId = (name: string) => name.replace(/.*(?=-)/, (call) => CALLS[call].digest);

function call(name: string) {
  const [id, tool, given] = CALLS[name].call;
  return { id, name: tool, arguments: given };
}

function requireAll(found: Json, expected: Json[]): void {
  assert.equal(found.length, expected.length);
  for (const [index, wanted] of expected.entries()) {
    for (const [name, value] of Object.entries<Json>(wanted)) {
      const isId = ["id", "earlier", "editedTo"].includes(name);
      assert.deepEqual(found[index][name] ?? null, isId ? actId(value) : value, name);
    }
  }
}

async function run(t: TestContext, steps: Json[], store: LockingStore, rivalStore: LockingStore) {
  let time = Date.UTC(2090, 0, 1);
  t.mock.method(Date, "now", () => time);
  t.mock.method(process, "emitWarning", () => {});
  const [asks, events] = [new Map<string, string>(), [] as string[]];
  let [isDying, keys] = [false, [] as string[]];
  let [gate, rival, held, attempt] = [] as unknown as [Gate, Gate, HeldRun, Attempt];
  let finds: Json;
  // A process that is dying can take no hold for its running tools.
  const hold: LockingStore["hold"] = (name, work) =>
    isDying ? Promise.reject(new StoreError("store-failed", "killed")) : store.hold(name, work);
  const lookUp = (key: string): Finding => {
    keys.push(key);
    if (finds === "an error") throw new Error("no reply");
    if (typeof finds === "object") return { done: true, result: finds };
    return finds === "not done" ? { done: false } : undefined;
  };

  const take: Json = {
    gate(step: Json) {
      const tools = Object.entries<Json>(step.gate.tools ?? {}).map(([name, tool]) => {
        const outcome = tool.outcome && ((result: string) => tool.outcome[result]);
        return [name, { ...tool, lookUp: tool.lookUp && lookUp, outcome }];
      });
      const onEvent = ({ type }: Json) => events.push(type);
      const options = { allow: ["look"], onEvent, ...step.gate, tools: Object.fromEntries(tools) };
      gate = new Gate({ ...options, store: { read: never, update: never, hold } });
      rival = new Gate({ ...options, store: rivalStore });
    },
    async hold(step: Json) {
      await take.release();
      held = await gate.take(step.hold);
    },
    release: () => held?.release(),
    async crash() {
      isDying = true;
      await held.release();
      isDying = false;
    },
    rival(step: Json) {
      const holding = rival.hold(step.rival, async () => {});
      return step.isBusy ? assert.rejects(holding, { name: "RunBusyError" }) : holding;
    },
    async review(step: Json) {
      const answers = (step.answers ?? []).map(({ ask, ...given }: Json) => {
        return { id: asks.get(ask) ?? "0".repeat(32), ...given };
      });
      const pending = new Map<string, Json>(step.review.map((name: string) => [name, call(name)]));
      const review = await held.review(pending, answers);
      const named = (names: string[]) => names.map((name) => asks.get(name));
      if (step.asks) {
        const ids = [...review.asks.keys()];
        for (const [at, id] of ids.entries())
          asks.set(step.asks[at], asks.get(step.asks[at]) ?? id);
        assert.deepEqual(ids, named(step.asks));
        assert.equal(new Set(asks.values()).size, asks.size);
      }
      if (step.begun) assert.deepEqual([...review.begun], named(step.begun));
      if (step.resume) requireAll(review.answers, step.resume);
      if (step.resume === null) assert.equal(review.answers, undefined);
    },
    async approve(step: Json) {
      await take.review({ review: [step.approve], asks: [step.as], resume: null });
      await take.review({ review: [step.approve], answers: [{ ask: step.as, approved: true }] });
    },
    async edited(step: Json) {
      assert.deepEqual(await held.edited(call(step.edited)), call(step.is));
    },
    async act(step: Json) {
      [keys, finds] = [[], step.finds];
      let reply: Json = await held.begin(call(step.act));
      assert.equal(keys.length, Number("finds" in step));
      const mustRun = ["returns", "throws", "starts"].some((name) => name in step);
      assert.equal(reply instanceof Attempt, mustRun);
      if (mustRun) {
        attempt = reply;
        keys.push(attempt.within(idempotencyKey));
        if ("returns" in step) reply = await attempt.finish(step.returns);
        if ("throws" in step) reply = await attempt.fail(new Error(step.throws));
      }
      if (step.key) assert.deepEqual([...new Set(keys)], [actId(step.key)]);
      for (const name of ["state", "text", "value"]) {
        if (name in step) assert.deepEqual(reply[name], step[name]);
      }
      if (step.data) requireAll([data(reply.text)], [step.data]);
    },
    finish: (step: Json) => attempt.finish(step.finish),
    wait(step: Json) {
      time += 1000 * step.wait;
    },
    async list(step: Json) {
      const acts = await rival.acts.list(step.list);
      requireAll(acts, step.are);
      if (Object.keys(step.list).length > 0) return;
      const exported = [];
      for await (const line of rival.acts.export()) exported.push(JSON.parse(line));
      assert.deepEqual(exported, acts);
      assert.deepEqual(await Promise.all(acts.map(({ id }) => rival.acts.show(id))), acts);
    },
    async notes(step: Json) {
      requireAll((await rival.acts.notes(step.notes)).map(data), step.are);
    },
    settle: ({ settle, done, note, by }: Json) =>
      rival.acts.settle(actId(settle), { done, note, by }),
    async prune({ prune, waiting, runs }: Json) {
      assert.equal(await rival.acts.prune(prune, { waiting }), runs);
    },
    events: (step: Json) => assert.deepEqual(events, step.events),
  };

  take.gate({ gate: {} });
  try {
    for (const step of steps) {
      time += 1000;
      const taking = take[Object.keys(step)[0] ?? ""](step);
      await (step.refused ? assert.rejects(taking, STALE) : taking);
    }
  } finally {
    await take.release();
  }
}

const schema = `vectors_${randomBytes(8).toString("hex")}`;
const pool = () => new Pool({ connectionString, options: `-csearch_path=${schema}` });
const [one, other] = [pool(), pool()];
after(() => Promise.all([one.end(), other.end()]));

for (const file of readdirSync(FOLDER).filter((name) => name !== "calls.json")) {
  for (const [name, steps] of Object.entries<Json[]>(read(file))) {
    test(`${file}: ${name} (SQLite)`, (t) => {
      const folder = scratch(t);
      return run(t, steps, new SqliteStore(folder), new SqliteStore(folder));
    });
    test(`${file}: ${name} (PostgreSQL)`, needsPostgres, async (t) => {
      await one.query(`CREATE SCHEMA IF NOT EXISTS ${schema}`);
      const store = new PostgresStore(one);
      await store.read([]);
      await one.query("DELETE FROM proofrail_entries WHERE key <> 'format'");
      await run(t, steps, store, new PostgresStore(other));
    });
  }
}
