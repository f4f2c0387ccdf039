/** What the gate makes of each kind of tool, result, exception and argument. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { type AddressInfo, createServer } from "node:net";
import { Readable } from "node:stream";
import { text as readText } from "node:stream/consumers";
import { test } from "node:test";
import { type LockingStore, MemoryStore } from "proofrail-approval";
import { Gate } from "proofrail-approval/gate";
import { LOOK, NOT_RUN, never, outcome, PAY } from "./gate-support.js";

/** None of this depends on the store. */
const store: LockingStore = Object.assign(new MemoryStore(), {
  hold: ((_, work) => work(store)) as LockingStore["hold"],
});
const gate = new Gate({ store, allow: ["look"] });

function acted(tool: () => unknown): Promise<string> {
  return gate.hold(randomUUID(), async () => {
    const text = await gate.act(LOOK, tool);
    assert.equal(await gate.act(LOOK, never), text);
    return text;
  });
}

function outcomeOf(tool: () => unknown): Promise<string> {
  return gate.hold(randomUUID(), async () => {
    await assert.rejects(gate.act(LOOK, tool));
    return outcome(await gate.act(LOOK, never));
  });
}

test("an exception that the Agents SDK has turned into text is unknown", async () => {
  const text = "An error occurred while running the tool. Please try again. Error: TimeoutError";
  await gate.hold(randomUUID(), async () => {
    assert.match(await gate.act(LOOK, () => text), /may have taken effect/);
    assert.equal(outcome(await gate.act(LOOK, never)), "unknown");
  });
  assert.equal(await acted(() => `The log says: ${text}`), `The log says: ${text}`);
});

test("a result that JSON lacks is given", async () => {
  for (const [result, text] of [
    [{ receipt: 4711n }, '{"receipt":"4711"}'],
    [Buffer.from("reçu"), "reçu"],
    [[new Uint8Array([255, 0]), new Float32Array([0.5])], '["base64:/wA=",[0.5]]'],
    [new Map([["a", new Set([1])]]), '{"a":[1]}'],
    [new Map([[1, "a"]]), '[[1,"a"]]'],
    [[Number.NaN, undefined, new Date(0)], '["NaN",null,"1970-01-01T00:00:00.000Z"]'],
    [[new RangeError("no"), /a/, Symbol("s")], '["RangeError: no","/a/","Symbol(s)"]'],
    [JSON.parse('{"__proto__":1}'), '{"__proto__":1}'],
    [undefined, "null"],
  ]) {
    assert.equal(await acted(() => result), text);
  }
});

test("words stand for the part that cannot be shown", async () => {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  const deep = Array.from({ length: 50_000 }).reduce((inner) => [inner], []);
  const getter = Object.defineProperty({}, "a", { enumerable: true, get: never });
  for (const part of [cycle, deep, getter, { toJSON: never }, never, new WeakMap()]) {
    const shown = JSON.parse(await acted(() => ({ part, receipt: 4711 })));
    assert.equal(shown.receipt, 4711);
    assert.match(JSON.stringify(shown.part), /could not be shown/);
  }
  assert.match(await acted(() => never), /could not be shown/);
});

test("a tool runs to its end", async () => {
  function* generator() {
    yield "charged";
    yield Promise.resolve("mailed");
    return "done";
  }
  async function* one() {
    yield "paid";
  }
  const bytes = Buffer.from("reçu");
  assert.equal(await acted(generator), '["charged","mailed","done"]');
  assert.equal(await acted(async () => one()), "paid");
  assert.equal(await acted(() => Readable.from([bytes.subarray(0, 3), bytes.subarray(3)])), "reçu");
  assert.equal(await acted(() => new Blob(["paid"]).stream()), "paid");
});

test("an exception is an error only if it leaves no doubt", async () => {
  const withMembers = (members: object) => Object.assign(new Error("failed"), members);
  class APIConnectionError extends Error {}
  const cycle = withMembers({});
  cycle.cause = cycle;
  const reset = withMembers({ code: "ECONNRESET" });
  const kinds = {
    unknown: [
      new DOMException("", "TimeoutError"),
      new Error("failed", { cause: new Error("failed", { cause: reset }) }),
      new AggregateError([new Error("no"), withMembers({ code: "UND_ERR_HEADERS_TIMEOUT" })]),
      new APIConnectionError(),
      new Error("Connection terminated unexpectedly"),
      withMembers({ response: { status: 504 } }),
      withMembers({ signal: "SIGKILL" }),
      "timeout",
    ],
    error: [withMembers({ status: 402 }), cycle, Object.create(null), undefined, 4711n],
  };
  for (const [expected, errors] of Object.entries(kinds)) {
    for (const error of errors) {
      const tool = async function* () {
        yield "sent";
        throw error;
      };
      assert.equal(await outcomeOf(tool), expected);
    }
  }
});

test("a request without its whole reply is unknown", async (t) => {
  for (const reply of [undefined, "", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npa"]) {
    const bank = createServer((socket) => {
      t.after(() => socket.destroy());
      socket.on("error", () => {}).once("data", () => reply === undefined || socket.end(reply));
    });
    t.after(() => bank.close());
    await once(bank.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${(bank.address() as AddressInfo).port}/`;
    const post = () => ({
      method: "POST",
      signal: AbortSignal.timeout(reply === undefined ? 100 : 60_000),
    });
    const byFetch = async () => (await fetch(url, post())).text();
    const byHttp = async () => readText((await once(request(url, post()).end(), "response"))[0]);
    for (const tool of [byFetch, byHttp]) assert.equal(await outcomeOf(tool), "unknown");
  }
});

function approvedThenMade(shown: unknown, made: unknown): Promise<string> {
  return gate.hold(randomUUID(), async () => {
    const pending = new Map([["k", { ...PAY, arguments: shown }]]);
    const [id = ""] = (await gate.review(pending)).asks.keys();
    await gate.review(pending, [{ id, approved: true }]);
    return gate.act({ ...PAY, arguments: made }, () => "paid");
  });
}

test("equal JSON values are one call", async () => {
  for (const [shown, made] of [
    ['{"eur": 5}', { eur: 5, absent: undefined }],
    [{ eur: 5 }, '{ "\\u0065ur":5.0 }'],
    ['{"b": [10.50, 1e2, -0, 0.0000001], "a": null}', { a: null, b: [10.5, 100, 0, 1e-7] }],
    ['{"n": 9007199254740993}', { n: 9007199254740993n }],
    ['{"due": "1970-01-01T00:00:00.000Z", "to": ["A"]}', { due: new Date(0), to: new Set("A") }],
    ["", {}],
    ["not JSON", "not JSON"],
  ]) {
    assert.equal(await approvedThenMade(shown, made), "paid");
  }
});

test("other values are another call", async () => {
  for (const [shown, made] of [
    ['{"n": 9007199254740993}', '{"n": 9007199254740992}'],
    ['{"n": 0.1000000000000000000000000000000001}', { n: 0.1 }],
    ['{"eur": 5, "eur": 900}', { eur: 900 }],
    [{ to: new Set("A") }, { to: new Set("B") }],
    [new Map([["eur", 5]]), new Map([["eur", 900]])],
    [{ n: null }, { n: Number.POSITIVE_INFINITY }],
    [{ n: 1 }, { n: "1e0" }],
    [{ n: 1 }, { n: -1 }],
    [{ n: 10 }, { n: 100 }],
    ['"a"', "a"],
  ]) {
    assert.match(await approvedThenMade(shown, made), NOT_RUN);
  }
});
