/** The AI SDK agent with signed approvals, stored messages and idempotency keys. */

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { openai } from "@ai-sdk/openai";
import { serve } from "@hono/node-server";
import {
  consumeStream,
  convertToModelMessages,
  createUIMessageStreamResponse,
  generateId,
  ToolLoopAgent,
  tool,
  toUIMessageStream,
  type UIMessage,
  validateUIMessages,
} from "ai";
import { z } from "zod";
import * as shop from "../shop.ts";

const tools = {
  refund: tool({
    description: "Pay an amount back to the customer.",
    inputSchema: z.object({ order: z.string(), amount: z.number() }),
    execute: (input, { toolCallId }) => shop.refund(input, `${input.order}:${toolCallId}`),
  }),
  lookup: tool({
    description: "Look an order up.",
    inputSchema: z.object({ order: z.string() }),
    execute: (input, { toolCallId }) => shop.lookup(input, `${input.order}:${toolCallId}`),
  }),
};

const agent = new ToolLoopAgent({
  model: openai("gpt-6-luna"),
  instructions: shop.INSTRUCTIONS,
  tools,
  toolApproval: { refund: "user-approval" },
  experimental_toolApprovalSecret: process.env.TOOL_APPROVAL_SECRET,
});

async function chat(request: Request): Promise<Response> {
  const { id, messages: sent } = (await request.json()) as { id: string; messages: UIMessage[] };
  const file = `${process.env.STATE_DIR}/${encodeURIComponent(id)}.json`;
  const stored: UIMessage[] = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : [];
  // Only the last message is the browser's. A decision comes as a new form of a stored message.
  const last = sent.at(-1);
  const earlier = stored.filter((message) => message.id !== last?.id);
  const messages = await validateUIMessages({ messages: [...earlier, last] });
  const ignoreIncompleteToolCalls = last?.role === "user";
  const prompt = await convertToModelMessages(messages, { tools, ignoreIncompleteToolCalls });
  const result = await agent.stream({ prompt });
  const stream = toUIMessageStream({
    stream: result.stream,
    originalMessages: messages,
    generateMessageId: generateId,
    onEnd: ({ messages }) => writeFileSync(file, JSON.stringify(messages)),
  });
  // The run goes on to its end, and is stored, even if the browser leaves.
  return createUIMessageStreamResponse({ stream, consumeSseStream: consumeStream });
}

serve({ fetch: chat, hostname: "127.0.0.1", port: Number(process.env.PORT) });
