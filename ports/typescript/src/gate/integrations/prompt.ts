/** Makes a prompt in the AI SDK's provider form agree with the acts on record. */

import { isObject } from "../../json/parse.js";
import { inert } from "../../rules/continuation.js";
import type { Reply, ToolCall } from "../model.js";
import type { ActRecord } from "../record.js";
import { plainReply } from "../rules.js";
import { comparable, plainArguments } from "../values.js";
import { type Book, type Fate, isReplay, NOT_RUN, replyOf } from "./book.js";

const NOTE = "A note from the server.";
const MISSING =
  "The next calls were started in this conversation, and were missing from its history.";
const UNRECORDED =
  "No execution of these calls is on record, so their results above are unverified.";
const CUT = "\n[The rest is left out here.]";
const MAX_NOTED = 20;
const MAX_NOTED_TEXT = 4000;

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

  const place = mended.findLastIndex((message) => message.role === "user");
  const added = additions(book.missing(fates), doubted);
  return mended.toSpliced(place < 0 ? mended.length : place, 0, ...added);
}

/** What the history lacks or cannot prove. */
function additions(missing: readonly ActRecord[], doubted: readonly string[]): Message[] {
  const ids = doubted.slice(-MAX_NOTED).map((id) => id.slice(0, 100).toWellFormed());
  const lines = ids.length > 0 ? [UNRECORDED, inert(ids)] : [];
  if (missing.length > 0) lines.push(MISSING);
  if (missing.length > MAX_NOTED) lines.push(`So were ${missing.length - MAX_NOTED} earlier ones.`);
  if (lines.length === 0) return [];
  const note = { role: "user", content: [{ type: "text", text: [NOTE, ...lines].join("\n") }] };
  if (missing.length === 0) return [note];
  const pairs = missing.slice(-MAX_NOTED).map(restored);
  return [
    note,
    { role: "assistant", content: pairs.map(([call]) => call) },
    { role: "tool", content: pairs.map(([, result]) => result) },
  ];
}

/** The id is made from the act's, since the history may use the call's own for another. */
function restored(record: ActRecord): [Part, Part] {
  const named = { toolCallId: `act-${record.id}`, toolName: record.tool };
  const given = record.arguments ?? "";
  const isUsable = given.length <= MAX_NOTED_TEXT && isObject(comparable(given));
  let reply = replyOf(record);
  if (reply.text.length > MAX_NOTED_TEXT) {
    reply = plainReply(reply.text.slice(0, MAX_NOTED_TEXT).toWellFormed() + CUT, reply.state);
  }
  return [
    { type: "tool-call", ...named, input: isUsable ? plainArguments(given) : {} },
    { type: "tool-result", ...named, output: outputOf(reply) },
  ];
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
