/** The AI SDK agent of quick.ts with Proofrail's gate. */

import { openai } from "@ai-sdk/openai";
import { serve } from "@hono/node-server";
import { createAgentUIStreamResponse, ToolLoopAgent, tool } from "ai";
import { Gate, gateCall, gateChat } from "proofrail-approval/gate";
import { SqliteStore } from "proofrail-approval/sqlite";
import { z } from "zod";
import * as shop from "../shop.ts";

const tools = {
  refund: tool({
    description: "Pay an amount back to the customer.",
    inputSchema: z.object({ order: z.string(), amount: z.number() }),
    execute: (input) => shop.refund(input),
  }),
  lookup: tool({
    description: "Look an order up.",
    inputSchema: z.object({ order: z.string() }),
    execute: (input) => shop.lookup(input),
  }),
};

const agent = new ToolLoopAgent({
  model: openai("gpt-6-luna"),
  instructions: shop.INSTRUCTIONS,
  tools,
  prepareCall: gateCall,
});

async function chat(request: Request): Promise<Response> {
  const { messages } = (await request.json()) as { messages: unknown[] };
  return createAgentUIStreamResponse({ agent, uiMessages: messages });
}

const gate = new Gate({ store: new SqliteStore(String(process.env.STATE_DIR)), allow: ["lookup"] });
serve({ fetch: gateChat(gate, chat), hostname: "127.0.0.1", port: Number(process.env.PORT) });
