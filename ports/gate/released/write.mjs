// As write.py, for an earlier release of the TypeScript package, from whose folder it is run.

import { writeSync } from "node:fs";
import pg from "pg";
import { Approvals } from "proofrail-approval";
import { Gate } from "proofrail-approval/gate";
import { PostgresStore } from "proofrail-approval/postgres";
import { SqliteStore } from "proofrail-approval/sqlite";

const [version, place] = process.argv.slice(2);
const store = place.includes("://")
  ? new PostgresStore(new pg.Pool({ connectionString: place }))
  : new SqliteStore(`${place}/.proofrail/gate.sqlite3`);
const gate = new Gate({ store, allow: ["look"] });
const [run, asks] = [`node-${version}`, {}];
const given = { eur: 10.5, to: "Zoë", "😀": 1, "\ufb33": 2 };
const call = (id, name = "pay") => ({ id, name, arguments: given });
const fail = () => Promise.reject(new Error("declined"));

async function ask(name, approved) {
  const pending = new Map([["k", call(name)]]);
  [asks[name]] = (await gate.review(pending)).asks.keys();
  if (approved === undefined) return;
  await gate.review(pending, [{ id: asks[name], approved, note: approved ? undefined : "no" }]);
}

// The library shares the store, and a run of its own may look like one of the gate's.
const start = { unit: "invocations", role: "main", marker: "0".repeat(32) };
await new Approvals(store).start({ run: version.repeat(64), ...start });
for (const step of [["asked"], ["approved", true], ["rejected", false], ["carried", true]]) {
  await gate.hold(run, () => ask(...step).then(fail)).catch(() => {});
}
await gate.hold(run, async () => {
  await gate.act(call("allowed", "look"), () => "seen");
  await ask("lapsed", true);
  await ask("ok", true);
  await gate.act(call("ok"), () => "payé");
  await ask("error", true);
  await gate.act(call("error"), fail).catch(() => {});
  await ask("repeated", true);
  await gate.act(call("repeated"), () => "first");
  await ask("repeated");
});
if (version === "2") {
  await gate.hold("node-1", () => gate.act(call("carried"), () => "paid in format 2"));
}
if (!place.includes("://")) {
  await gate.hold(`both-${version}`, async () => {
    await ask("by-node", true);
    await gate.act(call("by-node"), () => "paid by node");
    await ask("by-python", true);
  });
}
await gate.hold(run, async () => {
  await ask("killed", true);
  await gate.act(call("killed"), () => {
    writeSync(1, `${JSON.stringify({ [run]: asks })}\n`);
    process.kill(process.pid, "SIGKILL");
  });
});
