/** Makes a prompt in the AI SDK's provider form agree with the acts on record. */

import type { Reply, ToolCall } from "../model.js";
import { plainReply } from "../rules.js";
import { plainArguments } from "../values.js";
import { type Book, type Fate, isReplay, NOT_RUN, replyOf } from "./book.js";

export interface Part {
  readonly type: string;
  readonly toolCallId?: string;
  readonly toolName?: string;
  readonly providerExecuted?: boolean;
  readonly [member: string]: unknown;
}

export interface Message {
  readonly role: string;
  readonly content: string | readonly Part[];
}

/** The model's own calls, in order. */
export function callsIn(prompt: readonly Message[]): ToolCall[] {
  return prompt.flatMap(partsOf).filter(isOwnCall).map(callOf);
}

/** The ids of the calls to these tools that have a result and no act. */
export function unrecorded(prompt: readonly Message[], book: Book, tools: Set<string>): string[] {
  const [calls, results] = [callsIn(prompt), resultsByCall(prompt)];
  const parts = prompt.flatMap(partsOf).filter(isOwnCall);
  const hasResult = (part?: Part) =>
    !JSON.stringify((part && results.get(part)?.output) ?? NOT_RUN).includes(NOT_RUN);
  const fates = book.fates(calls);
  const bare = calls.filter(
    (call, at) => !fates[at] && tools.has(call.name) && hasResult(parts[at]),
  );
  return bare.map((call) => call.id);
}

/**
 * Gives each call the arguments of its act and one result, which follows it at once.
 *
 * The results of the acts in `fresh` are the framework's own, since they may hold more than text.
 */
export function mend(
  prompt: readonly Message[],
  book: Book,
  fresh: ReadonlyMap<string, string>,
  doubted: readonly string[],
): Message[] {
  const results = resultsByCall(prompt);
  const replays = [...results.values()].filter((it) => isReplay(it.toolCallId));
  const fates = book.fates(callsIn(prompt));
  const resultOf = (part: Part, fate: Fate | undefined): Part => {
    const madeUnder = fate && fresh.get(fate.record.id);
    const own = !fate || madeUnder === part.toolCallId ? results.get(part) : undefined;
    const kept = replays.find((it) => it.toolCallId === madeUnder) ?? own;
    const { id: toolCallId, name: toolName } = callOf(part);
    if (kept) return { ...kept, toolCallId };
    const reply = fate ? replyOf(fate.record) : plainReply(NOT_RUN, "lapsed");
    return { type: "tool-result", toolCallId, toolName, output: outputOf(reply) };
  };

  const mended: Message[] = [];
  let next = 0;
  for (const message of prompt) {
    if (typeof message.content === "string") {
      mended.push(message);
      continue;
    }
    const answers: Part[] = [];
    const content = message.content.flatMap((part) => {
      if (isReplay(part.toolCallId) || isResult(part, message)) return [];
      if (!isOwnCall(part)) return [part];
      const fate = fates[next++];
      answers.push(resultOf(part, fate));
      if (!fate || fate.call.arguments === part.input) return [part];
      return [{ ...part, input: plainArguments(fate.call.arguments) }];
    });
    if (content.length > 0) mended.push({ ...message, content });
    if (answers.length > 0) mended.push({ role: "tool", content: answers });
  }

  const text = book.note(fates, doubted);
  if (text === undefined) return mended;
  const place = mended.findLastIndex((message) => message.role === "user");
  const note = { role: "user", content: [{ type: "text", text }] };
  return mended.toSpliced(place < 0 ? mended.length : place, 0, note);
}

function outputOf({ state, text, value }: Reply): object {
  if (state !== "ok" && state !== "done") return { type: "error-text", value: text };
  return { type: typeof value === "string" ? "text" : "json", value };
}

/** A result belongs to the nearest call before it that has its id. */
function resultsByCall(prompt: readonly Message[]): Map<Part, Part> {
  const calls = new Map<string | undefined, Part>();
  const results = new Map<Part, Part>();
  for (const message of prompt) {
    for (const part of partsOf(message)) {
      if (part.type === "tool-call") calls.set(part.toolCallId, part);
      const call = isResult(part, message) && calls.get(part.toolCallId);
      if (call) results.set(call, part);
    }
  }
  return results;
}

function partsOf({ content }: Message): readonly Part[] {
  return typeof content === "string" ? [] : content;
}

function isOwnCall(part: Part): boolean {
  return part.type === "tool-call" && !part.providerExecuted && !isReplay(part.toolCallId);
}

function isResult(part: Part, message: Message): boolean {
  return part.type === "tool-result" && message.role === "tool";
}

function callOf({ toolCallId = "", toolName = "", input }: Part): ToolCall {
  return { id: toolCallId, name: toolName, arguments: input };
}
