/** A gate around an agent framework's tools: an act needs its own approval, and runs at most once. */

import { AsyncLocalStorage } from "node:async_hooks";
import { BadParamsError } from "../errors.js";
import { decode, list } from "../json/shape.js";
import { id } from "../rules/params.js";
import type { LockingStore } from "../store.js";
import { judge, judgeResult } from "./failures.js";
import { Hold } from "./hold.js";
import type { Answer, Review, ToolCall } from "./model.js";
import * as tools from "./tools.js";
import { resultText } from "./values.js";

export type { Answer, Review, ToolCall };

const NO_STORE =
  "a Gate needs a store that all its workers share: give a SqliteStore at an absolute path, or a " +
  "PostgresStore. A Gate that had none kept .proofrail/gate.sqlite3 in the folder that it ran in";
const NOT_HELD =
  "the gate holds no run here; run the agent inside gate.hold(run, (held) => …), and since a " +
  "callback from a queue or a worker thread does not inherit the hold, call held.act there";

export interface GateOptions {
  /** What every process that serves the same runs shares. */
  store: LockingStore;
  /** The tools that need no approval. */
  allow?: readonly string[];
}

/** What `Gate.hold` gives its work: the gate's calls for that one run, from any callback. */
export interface HeldRun {
  /**
   * Records the framework's pending calls, by its keys for them, and the person's answers.
   *
   * An answer that names no ask which an earlier review gave out for one of these calls, or
   * reverses a decision, is `approval-stale`, and nothing is recorded.
   */
  review(pending: ReadonlyMap<string, ToolCall>, answers?: Iterable<Answer>): Promise<Review>;

  /**
   * Runs `tool` to its end if this very call is approved or allowed, and has never begun.
   *
   * Gives the text for the model: the result (as JSON unless it is text), the one on record, or
   * why there is none. What `tool` throws is recorded and thrown again.
   */
  act(call: ToolCall, tool: () => unknown): Promise<string>;
}

/**
 * Stands between a framework and its tools, and between the person and the framework.
 *
 * Serve each request inside `hold`: load the framework's state, run it and save it there. Pass
 * every pause and every decision through `review`, and every execution through `act`. One gate
 * serves any number of runs at once.
 */
export class Gate implements HeldRun {
  readonly #store: LockingStore;
  readonly #allowed: ReadonlySet<string>;
  readonly #current = new AsyncLocalStorage<HeldRun>();

  constructor(options: GateOptions) {
    if (!options?.store) throw new BadParamsError(NO_STORE);
    const { store, allow = [] } = options;
    this.#allowed = new Set(decode(list(id, Number.POSITIVE_INFINITY), allow, "allow"));
    this.#store = store;
  }

  /** Serves a run alone until `work` settles, or rejects with `RunBusyError` at once. */
  async hold<T>(run: string, work: (held: HeldRun) => Promise<T>): Promise<T> {
    let hold: Hold | undefined;
    try {
      return await this.#store.hold(decode(id, run, "run"), async (store) => {
        hold = new Hold(run, this.#store, store);
        const held = heldRun(hold, this.#allowed);
        try {
          return await this.#current.run(held, work, held);
        } finally {
          await hold.end();
        }
      });
    } finally {
      await hold?.saveLate();
    }
  }

  async review(
    pending: ReadonlyMap<string, ToolCall>,
    answers?: Iterable<Answer>,
  ): Promise<Review> {
    return this.#held().review(pending, answers);
  }

  async act(call: ToolCall, tool: () => unknown): Promise<string> {
    return this.#held().act(call, tool);
  }

  #held(): HeldRun {
    const held = this.#current.getStore();
    if (!held) throw new BadParamsError(NOT_HELD);
    return held;
  }
}

function heldRun(hold: Hold, allowed: ReadonlySet<string>): HeldRun {
  return {
    review: async (pending, answers = []) => hold.review(pending, [...answers]),
    act: async (call, tool) => {
      if (typeof tool !== "function") throw new BadParamsError("the tool must be a function");
      const act = await hold.begin(call, allowed.has(call.name));
      if (typeof act === "string") return act;
      let result: unknown;
      try {
        result = await tools.run(tool);
      } catch (error) {
        await hold.finish(act, ...judge(error));
        throw error;
      }
      const [outcome, text] = judgeResult(resultText(result));
      await hold.finish(act, outcome, text);
      return text;
    },
  };
}
