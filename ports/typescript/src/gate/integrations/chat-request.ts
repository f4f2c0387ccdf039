/** A request of the AI SDK's `useChat`, as plain JSON. */

import { BadParamsError } from "../../errors.js";
import { isObject } from "../../json/parse.js";
import type { Answer, ToolCall } from "../model.js";
import { NOT_RUN } from "./book.js";

export type Json = Record<string, unknown>;

export interface ChatRequest {
  readonly id: string;
  /** For the framework: it has no decisions, and each of its calls has a result. */
  readonly body: Json;
  readonly answers: Answer[];
  readonly hasMessage: boolean;
  readonly calls: ToolCall[];
  /** The calls with no result in the message that the response will continue. */
  readonly unanswered: ToolCall[];
}

/** Whether a body is one of `useChat`'s. */
export function isChat(body: unknown): body is Json & { id: string; messages: unknown[] } {
  return isObject(body) && typeof body.id === "string" && Array.isArray(body.messages);
}

/** Throws `BadParamsError` for messages that are not in the AI SDK's form. */
export function readRequest(
  body: Json & { id: string; messages: unknown[] },
  by: string | undefined,
): ChatRequest {
  const [answers, calls, unanswered]: [Answer[], ToolCall[], ToolCall[]] = [[], [], []];
  const hasMessage = Object(body.messages.at(-1)).role === "user";
  const messages = body.messages.flatMap((message, at) => {
    if (!isObject(message) || !Array.isArray(message.parts) || !message.parts.every(isObject)) {
      throw new BadParamsError(`messages[${at}] has no list of parts`);
    }
    const isLast = at === body.messages.length - 1;
    const parts = message.parts.flatMap((part: Json) => {
      if (typeof part.toolCallId !== "string" || part.providerExecuted) return [part];
      if (part.state === "input-streaming") return []; // A call that was cut short was never made.
      const { approval: given, output, preliminary, ...rest } = part;
      const approval = isObject(given) ? given : {};
      const name = String(part.type === "dynamic-tool" ? part.toolName : `${part.type}`.slice(5));
      const call = {
        id: part.toolCallId,
        name,
        arguments: approval.inputSchemaInput ?? part.input,
      };
      calls.push(call);
      if (part.state === "approval-responded" && (isLast || hasMessage)) {
        answers.push(answerOf(approval, by));
      }
      if (part.state === "output-error") return [rest];
      if (part.state === "output-available" && !preliminary) return [{ ...rest, output }];
      if (isLast && part.state !== "output-denied") unanswered.push(call);
      return [{ ...rest, state: "output-error", errorText: NOT_RUN }];
    });
    return parts.some((part) => part.type !== "step-start") ? [{ ...message, parts }] : [];
  });
  return { id: body.id, body: { ...body, messages }, answers, hasMessage, calls, unanswered };
}

function answerOf({ id, approved, reason, editedArgs }: Json, by: string | undefined): Answer {
  if (typeof id !== "string" || typeof approved !== "boolean") {
    throw new BadParamsError("an approval needs its id, and approved must be true or false");
  }
  const note = typeof reason === "string" && reason !== "" ? reason : undefined;
  return { id, approved, note, arguments: editedArgs, by };
}
