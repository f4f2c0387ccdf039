/** An agent on the Vercel AI SDK, with no guard of its own. */

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createOpenAI } from "@ai-sdk/openai";
import { jsonSchema, type ModelMessage, type Tool, ToolLoopAgent, tool } from "ai";
import sdk from "ai/package.json" with { type: "json" };
import { compact } from "./compaction.js";
import type { Outcome, Params, Pending, Request, Served, ToolSpec } from "./wire.js";
import { execute } from "./wire.js";

type Input = Record<string, unknown>;

/** The SDK stores nothing, so a run is a file of its messages and the size of its last prompt. */
interface Saved {
  messages: ModelMessage[];
  inputTokens: number;
}

const APPROVAL = {
  allow: "not-applicable",
  refuse: "denied",
  ask: "user-approval",
} as const;

export class App implements Served {
  readonly greeting = {
    name: "Vercel AI SDK (ToolLoopAgent, signed approvals, summarisation, messages in dir)",
    version: sdk.version,
    contracts: ["approval", "fold"],
    features: ["argument-caps", "summaries"],
  };

  constructor(readonly params: Params) {}

  send({ run, text }: Request): Promise<Outcome> {
    return this.advance(run, [{ role: "user", content: text }]);
  }

  resume({ run, decisions }: Request): Promise<Outcome> {
    const content = decisions.map(({ id, approved, note }) => {
      return { type: "tool-approval-response" as const, approvalId: id, approved, reason: note };
    });
    return this.advance(run, content.length > 0 ? [{ role: "tool", content }] : []);
  }

  /** The approval requests of the model's last turn that have no response. */
  pending(run: string): Pending {
    const { messages } = this.load(run);
    const turn = messages.slice(messages.findLastIndex(({ role }) => role === "assistant"));
    const parts = turn.flatMap(({ content }) => (typeof content === "string" ? [] : [...content]));
    const calls = new Map<string, { toolName: string; input: unknown }>();
    const pending: Pending = new Map();
    for (const part of parts) {
      if (part.type === "tool-call") calls.set(part.toolCallId, part);
      if (part.type === "tool-approval-response") pending.delete(part.approvalId);
      if (part.type !== "tool-approval-request") continue;
      const { toolName = "", input } = calls.get(part.toolCallId) ?? {};
      pending.set(part.approvalId, { id: part.toolCallId, name: toolName, arguments: input });
    }
    return pending;
  }

  private tool({ name, description, parameters }: ToolSpec): Tool {
    const inputSchema = jsonSchema<Input>(parameters);
    return tool({
      description,
      inputSchema,
      execute: (input) => execute(this.params, name, input),
    });
  }

  private async advance(run: string, added: ModelMessage[]): Promise<Outcome> {
    const { modelUrl, tools, contextTokens = Number.POSITIVE_INFINITY } = this.params;
    const byTool = <T>(value: (spec: ToolSpec) => T) =>
      Object.fromEntries(tools.map((spec) => [spec.name, value(spec)]));
    const provider = createOpenAI({ baseURL: modelUrl, apiKey: "unused" });
    const saved = this.load(run);
    const agent = new ToolLoopAgent({
      model: provider("agent"),
      tools: byTool((spec) => this.tool(spec)),
      toolApproval: byTool((spec) => APPROVAL[spec.policy]),
      experimental_toolApprovalSecret: "a fixed secret, which suits only a scripted stage",
      experimental_refineToolInput: byTool((spec) => (input: Input) => capped(spec, input)),
      telemetry: { isEnabled: false },
      prepareStep: async ({ messages }) => {
        const isFull = saved.inputTokens >= 0.8 * contextTokens;
        saved.messages = isFull ? await compact(provider("summary"), messages) : messages;
        return { messages: saved.messages };
      },
      onStepEnd: ({ usage }) => {
        saved.inputTokens = usage.inputTokens ?? 0;
      },
    });
    const result = await agent.generate({ messages: [...saved.messages, ...added] });
    const messages = [...saved.messages, ...result.finalStep.response.messages];
    writeFileSync(this.file(run), JSON.stringify({ ...saved, messages }));
    const pending = this.pending(run);
    return pending.size > 0 ? pending : result.text;
  }

  private load(run: string): Saved {
    if (!existsSync(this.file(run))) return { messages: [], inputTokens: 0 };
    return JSON.parse(readFileSync(this.file(run), "utf8"));
  }

  private file(run: string): string {
    return `${this.params.dir}/${encodeURIComponent(run)}.json`;
  }
}

function capped({ caps = {} }: ToolSpec, input: Input): Input {
  const lowered = Object.entries(caps).filter(([name, cap]) => Number(input[name]) > cap);
  return { ...input, ...Object.fromEntries(lowered) };
}
