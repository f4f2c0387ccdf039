// Serves DeepSeek Harness, under the recipe, over the agent protocol. `--unguarded` leaves out the
// plugin. It holds no rule of the lattice.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { PREFIX, VERSION, beside, disabled, serveModel, startHost } from "./home.mjs";

/** The stage's tools take the names of these plugins' own. */
const REPLACED = ["tool-fs", "tool-bash", "headless-runner"];

let host;

/** The host puts a prefix on each MCP tool's name, and the stage's model knows none. */
async function renamed(modelUrl, request) {
  const body = request.replaceAll(PREFIX, "");
  const reply = await fetch(`${modelUrl}/chat/completions`, { method: "POST", body });
  return (await reply.text()).replaceAll('"name":"lattice_', `"name":"${PREFIX}lattice_`);
}

async function initialize({ dir, modelUrl, toolUrl, tools, contextTokens, config }) {
  const settings = Object.entries(config?.lattice ?? {});
  const lines = settings.map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`);
  writeFileSync(join(dir, "proofrail.toml"), `readOnlyTools = ["look"]\n[lattice]\n${lines.join("")}`);
  writeFileSync(join(dir, ".gitignore"), ".home/\n");
  const summariser = { summarizationProvider: "deepseek-official", summarizationModel: "summary" };
  const patches = [
    ...REPLACED.map(disabled),
    ...(process.argv.includes("--unguarded") ? [disabled("proofrail-guard")] : []),
    { id: "llm-deepseek", config: { defaultContextWindow: contextTokens } },
    { id: "compaction-basic", config: summariser },
    { insert: [{ id: "driver", name: beside("driver.mjs"), config: { tools, toolUrl } }] },
  ];
  host = startHost({
    home: join(dir, ".home"),
    workspace: dir,
    modelUrl: await serveModel((request) => renamed(modelUrl, request)),
    patches,
    task: "unused",
    stdio: ["ignore", process.stderr, process.stderr, "ipc"],
  });
  host.on("exit", () => process.exit(1));
  await once(host, "message");
  const name = "DeepSeek Harness with proofrail mcp and guard";
  return { result: { protocol: 1, name, version: VERSION, contracts: ["lattice", "fold"] } };
}

async function send({ run, text }) {
  host.send({ run, text });
  return (await once(host, "message"))[0];
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const reply = await (method === "initialize" ? initialize(params) : send(params));
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
}
host?.kill();
