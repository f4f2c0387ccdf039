// The TypeScript gate behind the protocol of worker.py.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { Attempt, Gate } from "../typescript/dist/gate/index.js";
import { Approvals } from "../typescript/dist/index.js";
import { PostgresStore } from "../typescript/dist/postgres.js";
import { SqliteStore } from "../typescript/dist/sqlite.js";
import pg from "../typescript/node_modules/pg/lib/index.js";

const [held, attempts] = [new Map(), new Map()];
const callOf = ([id, name, given]) => ({ id, name, arguments: given });
let [gate, store, pool] = [];

const worker = {
  async open(place) {
    await worker.close();
    if (place.includes("://")) pool = new pg.Pool({ connectionString: place });
    store = pool ? new PostgresStore(pool) : new SqliteStore(place);
    gate = new Gate({ store, allow: ["look", "send"], tools: { send: { idempotent: true } } });
  },
  async close() {
    for (const run of held.keys()) await worker.release(run);
    await (pool ? pool.end() : store?.close());
    store = pool = undefined;
  },
  async take(run) {
    held.set(run, await gate.take(run));
  },
  async release(run) {
    await held.get(run).release();
    held.delete(run);
  },
  async review(run, call, ...given) {
    const answers = given.map(([id, approved]) => ({ id, approved }));
    const { asks, begun } = await held.get(run).review(new Map([["k", callOf(call)]]), answers);
    return { ask: [...asks.keys()][0], hasBegun: begun.size > 0 };
  },
  async begin(run, call) {
    const step = await held.get(run).begin(callOf(call));
    if (!(step instanceof Attempt)) return { state: step.state, value: step.value };
    attempts.set(step.key, step);
    return { key: step.key };
  },
  async finish(key, value) {
    await attempts.get(key).finish(value);
  },
  list: () => gate.acts.list(),
  settle: (act, done, note) => gate.acts.settle(act, { done, note }),
  prune: () => gate.acts.prune(0),
  fork: () => spawn("sleep", ["600"], { stdio: "ignore" }).pid,
  count: (run) => new Approvals(store).count({ run }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [method, ...given] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ value: (await worker[method](...given)) ?? null }));
  } catch (error) {
    if (!/^(Store|Refused|RunBusy|BadParams)Error$/.test(error.name)) throw error;
    console.log(JSON.stringify({ error: error.reason ?? error.name }));
  }
}
