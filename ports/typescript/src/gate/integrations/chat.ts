/** Puts a fetch-style endpoint of the AI SDK's UI message stream behind the gate. */

import { BadParamsError, messageOf, RefusedError, RunBusyError } from "../../errors.js";
import type { Gate } from "../gate.js";
import { warn } from "../policy.js";
import { ChatEvents } from "./chat-events.js";
import { type ChatRequest, isChat, type Json, readRequest } from "./chat-request.js";
import { Turn } from "./turn.js";

const MAX_BODY_BYTES = 64 * 2 ** 20;

export interface ChatOptions {
  /** Names the run. It is the chat's id unless this is given. */
  run?: ((request: Request, chatId: string) => string | Promise<string>) | undefined;
  /** Names the person who decides. */
  by?: ((request: Request) => string | undefined | Promise<string | undefined>) | undefined;
}

/**
 * Serves each chat request as one `Turn`, which lasts as long as the response.
 *
 * It takes the decisions out of the request, and ends the response with the gate's asks as approval
 * requests. Other requests pass, and the agent's hooks find no turn in them.
 */
export function gateChat<Rest extends unknown[]>(
  gate: Gate,
  handler: (request: Request, ...rest: Rest) => Response | Promise<Response>,
  options: ChatOptions = {},
): (request: Request, ...rest: Rest) => Promise<Response> {
  return async (request, ...rest) => {
    if (request.method !== "POST") return handler(request, ...rest);
    const content = await contentOf(request);
    if (!content) return new Response("The request is larger than 64 MiB.", { status: 413 });
    const headers = new Headers(request.headers);
    headers.delete("content-length");
    const again = (body: Buffer | string, signal: AbortSignal) =>
      new Request(request.url, { method: "POST", headers, body, signal });
    const body = parsed(content);
    if (!isChat(body)) return handler(again(content, request.signal), ...rest);

    let chat: ChatRequest;
    let turn: Turn;
    try {
      chat = readRequest(body, await options.by?.(request));
      const run = options.run ? await options.run(request, chat.id) : chat.id;
      turn = await Turn.take(gate, run, { ...chat, shown: chat.calls });
    } catch (error) {
      return refusalOf(error);
    }

    // A client that leaves does not cut a tool short, which would leave its act unknown.
    const stop = new AbortController();
    const leave = () => turn.idle().then(() => stop.abort());
    request.signal.addEventListener("abort", leave, { once: true });
    let isStreaming = false;
    try {
      const inner = again(JSON.stringify(chat.body), stop.signal);
      const response = await turn.within(() => handler(inner, ...rest));
      const { body: events, status } = response;
      if (!events || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
        return response;
      }
      const stream = turn.within(() => relay(events, turn, chat, stop.signal, leave));
      isStreaming = true;
      return new Response(stream, { status, headers: response.headers });
    } finally {
      if (!isStreaming) await turn.end(false);
    }
  };
}

/** Reads the framework's stream whether or not the client does, so that the run is released. */
function relay(
  source: ReadableStream<Uint8Array>,
  turn: Turn,
  chat: ChatRequest,
  stop: AbortSignal,
  leave: () => Promise<void>,
): ReadableStream<Uint8Array> {
  const events = new ChatEvents(turn, chat);
  let isRead = true;

  async function pump(send: (events: readonly (Json | "[DONE]")[]) => void): Promise<void> {
    let hasFailed = false;
    let ending = {
      events: [{ type: "error", errorText: "The gate failed." }] as Json[],
      isWhole: false,
    };
    try {
      for await (const event of eventsIn(source, stop)) send(await events.rewrite(event));
    } catch (error) {
      hasFailed = true;
      if (!stop.aborted) warn(`the agent's stream failed: ${messageOf(error)}`);
    }
    try {
      await turn.idle();
      ending = await events.end(hasFailed);
    } finally {
      // The run is released first, since a client may answer the last event at once.
      await turn.end(ending.isWhole).finally(() => send([...ending.events, "[DONE]"]));
    }
  }

  return new ReadableStream({
    start(controller) {
      const send = (sent: readonly (Json | string)[]) => {
        const texts = sent.map(
          (it) => `data: ${typeof it === "string" ? it : JSON.stringify(it)}\n\n`,
        );
        if (isRead && sent.length > 0) controller.enqueue(Buffer.from(texts.join("")));
      };
      pump(send)
        .finally(() => isRead && controller.close())
        .catch((error) => warn(`a turn could not be ended: ${messageOf(error)}`));
    },
    cancel() {
      isRead = false;
      return leave();
    },
  });
}

async function* eventsIn(
  source: ReadableStream<Uint8Array>,
  signal: AbortSignal,
): AsyncGenerator<Json> {
  let line = "";
  for await (const text of source.pipeThrough(new TextDecoderStream(), { signal })) {
    const [first = "", ...more] = text.split("\n");
    const lines = [line + first, ...more];
    line = lines.pop() ?? "";
    const data = lines.filter((it) => it.startsWith("data:")).map((it) => it.slice(5).trim());
    yield* data.filter((it) => it !== "[DONE]").map((it) => JSON.parse(it));
  }
}

async function contentOf(request: Request): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of request.body ?? []) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function parsed(content: Buffer): unknown {
  try {
    return JSON.parse(content.toString());
  } catch {
    return undefined;
  }
}

function refusalOf(error: unknown): Response {
  if (error instanceof RunBusyError) {
    return new Response("This conversation is busy. Try again in a moment.", { status: 409 });
  }
  if (!(error instanceof BadParamsError || error instanceof RefusedError)) throw error;
  return new Response(`The request is not valid: ${error.message}.`, { status: 422 });
}
