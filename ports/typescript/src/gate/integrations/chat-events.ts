/** Rewrites a framework's UI message stream for the client. */

import { messageOf, StoreError } from "../../errors.js";
import type { Reply, ToolCall } from "../model.js";
import { plainArguments } from "../values.js";
import { isReplay, WAITING } from "./book.js";
import type { ChatRequest, Json } from "./chat-request.js";
import type { Turn } from "./turn.js";

const NO_HOOKS = "the agent never came to the gate; give it gateCall or gateProcessor";

export class ChatEvents {
  readonly #turn: Turn;
  readonly #request: ChatRequest;
  /** The ids of the calls in the client's message. */
  readonly #shown: Set<unknown>;
  #unanswered: ToolCall[];
  #revision = 0;
  #hasStarted = false;
  /** An empty step is left out, since `useChat` looks for decisions in the last one. */
  #stepStart: Json | undefined;
  #last: Json | undefined;

  constructor(turn: Turn, request: ChatRequest) {
    this.#turn = turn;
    this.#request = request;
    this.#unanswered = request.unanswered;
    this.#shown = new Set(request.unanswered.map((call) => call.id));
  }

  /** What to send for one of the framework's events. */
  async rewrite(event: Json): Promise<Json[]> {
    if (this.#last && this.#last.type !== "finish") return [];
    if (event.type === "finish" || event.type === "error" || event.type === "abort") {
      this.#last = event;
      return [];
    }
    const news = this.#hasStarted ? await this.#news(false) : [];
    this.#hasStarted = true;
    return [...news, ...this.#own(event)];
  }

  /** The events that end the response. `isWhole` says that the framework's stream ended well. */
  async end(hasFailed: boolean): Promise<{ events: Json[]; isWhole: boolean }> {
    const { refusal, hasBegun, asks } = this.#turn;
    const news = await this.#news(true);
    const failed = (errorText: string) => ({
      events: [...news, { type: "error", errorText }],
      isWhole: false,
    });
    // A store's error names its place, which is no business of the client's.
    if (refusal instanceof StoreError) return failed("The gate's store failed.");
    if (refusal) return failed(messageOf(refusal));
    const last = this.#last;
    if (last && last.type !== "finish") return { events: [...news, last], isWhole: false };
    if (hasFailed) return failed("The agent failed.");
    if (this.#request.answers.length > 0 && !hasBegun) return failed(NO_HOOKS);
    const questions = [...asks].flatMap(([ask, call]) => this.#question(ask, call));
    const finish = last && (asks.size > 0 ? { ...last, finishReason: "tool-calls" } : last);
    return { events: [...news, ...questions, ...(finish ? [finish] : [])], isWhole: true };
  }

  #own(event: Json): Json[] {
    const stepStart = this.#stepStart;
    if (event.type === "start-step" || event.type === "finish-step") {
      this.#stepStart = event.type === "start-step" ? event : undefined;
      return stepStart || this.#stepStart ? [] : [event];
    }
    const isOutput = event.type === "tool-output-available";
    if (isReplay(event.toolCallId)) {
      const toolCallId = this.#turn.original(String(event.toolCallId))?.id;
      const at = this.#unanswered.findLastIndex((call) => call.id === toolCallId);
      if (!isOutput || event.output === WAITING || at < 0) return [];
      if (!event.preliminary) this.#unanswered = this.#unanswered.toSpliced(at, 1);
      return [{ ...event, toolCallId }];
    }
    const isAsked = [...this.#turn.asks.values()].some((call) => call.id === event.toolCallId);
    if (isOutput && isAsked && event.output === WAITING) return [];
    this.#shown.add(event.toolCallId);
    this.#stepStart = undefined;
    return stepStart ? [stepStart, event] : [event];
  }

  /** A success waits for the end, since the framework's own event for it has the raw output. */
  async #news(isLast: boolean): Promise<Json[]> {
    const { hasBegun, revision } = this.#turn;
    const isDue = isLast || this.#revision !== revision;
    if (!hasBegun || !isDue || this.#unanswered.length === 0) return [];
    this.#revision = revision;
    const { calls } = this.#request;
    const replies = await this.#turn.outcomes(calls);
    const news: Json[] = [];
    this.#unanswered = this.#unanswered.filter((call) => {
      const reply = replies[calls.indexOf(call)];
      if (!reply || (reply.state === "ok" && !isLast)) return true;
      news.push({ ...outputOf(reply), toolCallId: call.id });
      return false;
    });
    return news;
  }

  #question(approvalId: string, call: ToolCall): Json[] {
    const [toolCallId, input] = [call.id, plainArguments(call.arguments)];
    const shown = { type: "tool-input-available", toolCallId, toolName: call.name, input };
    const asked = {
      type: "tool-approval-request",
      approvalId,
      toolCallId,
      inputSchemaInput: input,
    };
    return this.#shown.has(toolCallId) ? [asked] : [shown, asked];
  }
}

function outputOf({ state, text, value }: Reply): Json {
  if (state === "ok") return { type: "tool-output-available", output: value };
  if (state === "rejected") return { type: "tool-output-denied" };
  return { type: "tool-output-error", errorText: text };
}
