// The TypeScript gate's side of kills.py, pool.py and speed.py.

import { appendFileSync, readFileSync, writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { Gate, idempotencyKey } from "../../ports/typescript/dist/gate/index.js";

const PACKAGE = "../../ports/typescript";
const TOOLS = ["approved", "allowed", "idempotent", "looked-up"];
const IN_FLIGHT = 10;
const say = (line) => writeSync(1, `${line}\n`);

async function open(place, max = 4) {
  if (!place.includes("://")) {
    const { SqliteStore } = await import(`${PACKAGE}/dist/sqlite.js`);
    return { store: new SqliteStore(place) };
  }
  const { PostgresStore } = await import(`${PACKAGE}/dist/postgres.js`);
  const { default: pg } = await import(`${PACKAGE}/node_modules/pg/lib/index.js`);
  const pool = new pg.Pool({ connectionString: place, max, allowExitOnIdle: true });
  return { store: new PostgresStore(pool), pool };
}

async function take(gate, run) {
  for (let tries = 0; tries < 6000; tries += 1) {
    try {
      return await gate.take(run);
    } catch (error) {
      if (error.name !== "RunBusyError") throw error;
      await setTimeout(10);
    }
  }
  throw new Error(`the hold of ${run} outlived its process`);
}

async function serve(place, bank, runs) {
  const lookUp = (_, call) =>
    readFileSync(`${bank}/${call.arguments.eur}`, "utf8")
      ? { done: true, result: "paid" }
      : { done: false };
  const tools = { idempotent: { idempotent: true }, "looked-up": { lookUp } };
  const gate = new Gate({ store: (await open(place)).store, allow: ["allowed"], tools });
  const pay = async (run) => {
    say(`tool ${run}`);
    await setTimeout(1);
    appendFileSync(`${bank}/${run}`, `${idempotencyKey()}\n`);
    await setTimeout(1);
    return "paid";
  };
  const lane = async () => {
    for (let run = runs.shift(); run !== undefined; run = runs.shift()) {
      say(`start ${run}`);
      const call = { id: "c1", name: TOOLS[run % TOOLS.length], arguments: { eur: run } };
      const held = await take(gate, `run-${run}`);
      say(`held ${run}`);
      if (call.name !== "allowed") {
        const pending = new Map([["k", call]]);
        const [id] = (await held.review(pending)).asks.keys();
        say(`asked ${run}`);
        await held.review(pending, [{ id, approved: true }]);
      }
      say(`approved ${run}`);
      say(`${(await held.act(call, () => pay(run))) === "paid" ? "paid" : "unknown"} ${run}`);
      await held.release();
      say(`end ${run}`);
    }
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, lane));
}

async function crowd(url, name, runs, connections) {
  const { store, pool } = await open(url, connections);
  const gate = new Gate({ store, allow: ["allowed"] });
  let [inside, allAreIn] = [0];
  const together = new Promise((resolve) => {
    allAreIn = resolve;
  });
  const tool = async () => {
    inside += 1;
    if (inside === runs) allAreIn();
    await together;
    return (await pool.query("SELECT 1")).rowCount;
  };
  const call = { id: "c1", name: "allowed", arguments: {} };
  const request = (_, run) => gate.hold(`${name}-${run}`, () => gate.act(call, tool));
  await Promise.all(Array.from({ length: runs }, request));
}

async function time(place) {
  const gate = new Gate({ store: (await open(place)).store, allow: ["allowed"] });
  await gate.hold("node", async (held) => {
    let number = 0;
    for await (const _ of createInterface({ input: process.stdin })) {
      number += 1;
      const started = performance.now();
      await held.act({ id: String(number), name: "allowed", arguments: {} }, () => "paid");
      say((performance.now() - started) / 1000);
    }
  });
}

const [job, ...given] = JSON.parse(process.argv[2]);
await { serve, crowd, time }[job](...given);
