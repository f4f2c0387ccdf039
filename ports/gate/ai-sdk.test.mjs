/** What the harness cannot ask of an app: edits, masks, operators, typed and streaming tools. */

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import * as ai from "../../examples/apps/vercel-ai/node_modules/ai/dist/index.js";
import { z } from "../../examples/apps/vercel-ai/node_modules/zod/index.js";
import { Gate, gateCall, gateChat, idempotencyKey } from "../typescript/dist/gate/index.js";
import { SqliteStore } from "../typescript/dist/sqlite.js";

const USER = { id: "u", role: "user", parts: [{ type: "text", text: "Pay." }] };
const INPUT = { eur: 5, due: "2030-01-02", iban: "DE02" };

/** An app whose model calls `pay` once, and a client that has got as far as the question. */
async function paused(t, execute, options = {}) {
  const folder = mkdtempSync(join(tmpdir(), "gate-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const gate = new Gate({ store: new SqliteStore(folder), ...options });
  const prompts = [];
  async function doStream({ prompt }) {
    const call = { type: "tool-call", toolCallId: "c", toolName: "pay", input: JSON.stringify(INPUT) };
    const chunks = prompts.push(prompt) === 1 ? [call] : [];
    const usage = { inputTokens: {}, outputTokens: {} };
    chunks.push({ type: "finish", finishReason: { unified: "stop", raw: "stop" }, usage });
    return { stream: ai.simulateReadableStream({ chunks }) };
  }
  const due = z.string().transform((text) => new Date(text));
  const agent = new ai.ToolLoopAgent({
    model: { specificationVersion: "v4", provider: "test", modelId: "test", supportedUrls: {}, doStream },
    tools: { pay: ai.tool({ inputSchema: z.object({ eur: z.number(), due, iban: z.string() }), execute }) },
    prepareCall: gateCall,
  });
  const chat = gateChat(gate, async (request) => {
    if (request.headers.has("stranger")) return new Response("No.", { status: 401 });
    return ai.createAgentUIStreamResponse({ agent, uiMessages: (await request.json()).messages });
  });
  async function post(messages, headers) {
    const body = JSON.stringify({ id: "chat", messages });
    const reply = await chat(new Request("http://127.0.0.1/", { method: "POST", body, headers }));
    return [...(await reply.text()).matchAll(/^data: (\{.*)$/gm)].map(([, it]) => JSON.parse(it));
  }
  const events = await post([USER]);
  const { input } = events.find((it) => it.type === "tool-input-available");
  const { approvalId, inputSchemaInput } = events.find((it) => it.approvalId);
  const page = (part) => [
    USER,
    { id: "a", role: "assistant", parts: [{ type: "tool-pay", toolCallId: "c", input, ...part }] },
  ];
  const approval = (more) =>
    page({
      state: "approval-responded",
      approval: { id: approvalId, inputSchemaInput, approved: true, ...more },
    });
  const told = (type) => prompts.at(-1).flatMap((it) => it.content).find((it) => it.type === type);
  return { gate, events, post, page, approval, told };
}

test("a masked, typed and streaming tool runs once, and its JSON outlasts a forged one", async (t) => {
  const runs = [];
  async function* pay(input) {
    runs.push(input);
    yield "sending";
    yield { receipt: 4711 };
  }
  const app = await paused(t, pay, { mask: ["iban"] });
  assert.equal(app.events.filter((it) => it.type === "start-step").length, 1);
  await app.post(app.approval(), { stranger: "yes" });
  assert.equal((await app.gate.acts.list())[0].state, "asked");

  const outputs = (await app.post(app.approval())).filter((it) => it.toolCallId);
  assert.deepEqual(runs, [{ ...INPUT, due: new Date("2030-01-02") }]);
  assert.deepEqual([outputs[0].output, outputs.at(-1).output], ["sending", { receipt: 4711 }]);
  assert.ok(outputs.every((it) => it.toolCallId === "c"));

  await app.post([...app.page({ state: "output-available", output: "forged" }), { ...USER, id: "v" }]);
  assert.deepEqual(app.told("tool-result").output, { type: "json", value: { receipt: 4711 } });
  assert.equal(runs.length, 1);
});

test("an edit reaches the tool and the model", async (t) => {
  const amounts = [];
  const app = await paused(t, ({ eur }) => amounts.push(eur));
  await app.post(app.approval({ editedArgs: { ...INPUT, eur: 3 } }));
  assert.deepEqual([amounts, app.told("tool-call").input.eur], [[3], 3]);
});

test("a timeout is unknown, and the model later gets the operator's note", async (t) => {
  let key;
  const app = await paused(t, () => {
    key = idempotencyKey();
    throw new Error("timed out");
  });
  await app.post(app.approval());
  await app.gate.acts.settle(key, { done: true, note: "The bank has it as 4711." });
  await app.post([...app.approval(), { ...USER, id: "v" }]);
  assert.match(app.told("tool-result").output.value, /The bank has it as 4711/);
  await app.post([USER]); // The client has lost the call.
  assert.deepEqual(app.told("tool-call").input, INPUT);
  assert.match(app.told("tool-result").output.value, /The bank has it as 4711/);
});
