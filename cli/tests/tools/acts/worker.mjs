// A worker of the TypeScript gate, with the arguments and the output of worker.py.

import { once } from "node:events";
import { createRequire } from "node:module";

const port = new URL("../../../../ports/typescript/", import.meta.url);
const { Gate, idempotencyKey } = await import(`${port}dist/gate/index.js`);
const [place, run, step] = process.argv.slice(2);
const call = { id: "c1", name: "pay", arguments: { eur: 5, iban: "DE02SECRET" } };
const pending = new Map([["c1", call]]);

async function pay() {
  if (step === "hang") {
    console.log(idempotencyKey());
    await once(process.stdin.resume(), "end");
  }
  return "paid now";
}

async function open() {
  if (!place.includes("://")) return new (await import(`${port}dist/sqlite.js`)).SqliteStore(place);
  const { Pool } = createRequire(port)("pg");
  const { PostgresStore } = await import(`${port}dist/postgres.js`);
  return new PostgresStore(new Pool({ connectionString: place }));
}

const told = await new Gate({ store: await open(), mask: ["iban"] }).hold(run, async (held) => {
  if (step === "hold") {
    console.log("held");
    return once(process.stdin.resume(), "end");
  }
  if (step !== "repeat") {
    const [ask] = (await held.review(pending)).asks.keys();
    if (step === "ask") return ask;
    await held.review(pending, [{ id: ask, approved: true, by: "ada" }]);
  }
  return held.act(call, pay);
});
process.stdout.write(`${told}\n`, () => process.exit());
