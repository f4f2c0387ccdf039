// One job for the host as it ships, with its own file tools. A script plays the model.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { PREFIX, serveModel, startHost } from "./home.mjs";

/** Longer than the host lets a result be by default. */
const SPEC = "Every report ends with SPEC1QZ.\n".repeat(3000);

const scratch = mkdtempSync(join(tmpdir(), "proofrail-dsh-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));
const workspace = join(scratch, "workspace");
const report = join(workspace, "report.txt");
mkdirSync(workspace);
writeFileSync(join(workspace, "SPEC.md"), SPEC);

const lattice = (verb, members = {}) => [`${PREFIX}lattice_${verb}`, members];

const bash = (command) => ["bash", { command, description: "Run it" }];

function* change(verb, members) {
  const [, receipt] = (yield lattice("refresh_context")).match(/^Receipt: (.+)$/m);
  return yield lattice(verb, { receipt, ...members });
}

/** Yields each turn's call, or its calls `together`, and is given the last result. */
function* model() {
  const write = ["write", { file_path: report, content: "first" }];
  const edit = ["edit", { file_path: report, old_string: "first", new_string: "second" }];
  const create = ["str_replace_editor", { command: "create", path: report, file_text: "other" }];
  assert.match(yield write, /not-open/);
  const plan = { title: "Job", objective: "Report", paths: ["SPEC.md"], steps: 1 };
  assert.ok((yield lattice("open", plan)).includes(SPEC), "the reading was cut");
  yield* change("add", { title: "Report", acceptance: "It is written" });
  assert.match(yield write, /no-lease/);
  assert.match(yield create, /no-lease/);
  assert.ok(!existsSync(report));
  assert.doesNotMatch(yield bash("ls"), /Refused/);
  assert.match(yield bash("echo made | tee stray.txt"), /made.*"stray.txt".*no-lease/s);

  yield* change("checkout", { node: "n1" });
  yield write;
  assert.match(yield lattice("status"), /owed for a run with outcome ok/);
  assert.match(yield edit, /checkpoint-owed/);
  yield* change("checkpoint", { summary: "Wrote it", refs: [], complete: false });
  writeFileSync(join(workspace, "SPEC.md"), "Write it twice.");
  assert.match(yield edit, /contract-changed/);
  assert.equal(readFileSync(report, "utf8"), "first");

  assert.match(yield { together: [lattice("refresh_context"), edit] }, /same turn/);
  assert.equal(readFileSync(report, "utf8"), "first");
  assert.match(yield ["write", { file_path: "proofrail.toml", content: "" }], /Only the person/);
  yield edit;
  assert.equal(readFileSync(report, "utf8"), "second");
  const evidence = { summary: "Edited it", refs: ["report.txt"], complete: true };
  assert.match(yield* change("checkpoint", evidence), /n1 \[complete\]/);
}

const script = model();
let turns = 0;
let isPlayed = false;
const modelUrl = await serveModel((request) => {
  const result = JSON.parse(request).messages.findLast(({ role }) => role === "tool");
  const { done, value = [] } = script.next(result?.content);
  turns++;
  const tool_calls = (value.together ?? [value]).map(([name, members], index) => ({
    index,
    id: `call_${turns}_${index}`,
    function: { name, arguments: JSON.stringify(members) },
  }));
  isPlayed = done;
  const choice = done
    ? { delta: { content: "Done." }, finish_reason: "stop" }
    : { delta: { tool_calls }, finish_reason: "tool_calls" };
  return `data: ${JSON.stringify({ choices: [choice] })}\n\ndata: [DONE]\n\n`;
});

const home = join(scratch, "home");
const stdio = ["ignore", "inherit", "inherit"];
const host = startHost({ home, workspace, modelUrl, patches: [], task: "Write the report.", stdio });
process.prependListener("exit", () => host.kill("SIGKILL"));
assert.deepEqual(await once(host, "exit"), [0, null]);
assert.ok(isPlayed, "the host ended before the script did");
console.log(`The headless job held, over ${turns} model turns.`);
