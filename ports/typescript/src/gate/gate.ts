/** The gate as an application calls it. */

import { AsyncLocalStorage } from "node:async_hooks";
import { BadParamsError } from "../errors.js";
import { decode } from "../json/shape.js";
import { id } from "../rules/params.js";
import type { LockingStore } from "../store.js";
import { Acts } from "./acts.js";
import { HeldRun } from "./held.js";
import { Hold } from "./hold.js";
import type { Answer, Review, ToolCall } from "./model.js";
import { Policy, type PolicyOptions } from "./policy.js";

const NO_STORE =
  "a Gate needs a store that all its workers share: give a SqliteStore at an absolute path, or a " +
  "PostgresStore. A Gate that had none kept .proofrail/gate.sqlite3 in the folder that it ran in";
const NOT_HELD =
  "the gate holds no run here; run the agent inside gate.hold(run, (held) => …), and since a " +
  "callback from a queue or a worker thread does not inherit the hold, call held.act there";

export interface GateOptions extends PolicyOptions {
  /** What every process that serves the same runs shares. */
  store: LockingStore;
}

/**
 * Stands between a framework and its tools, and between the person and the framework.
 *
 * Serve each request inside `hold`: load the framework's state, run it and save it there. Pass
 * every pause and every decision through `review`, and every execution through `act`. One gate
 * serves any number of runs at once.
 */
export class Gate {
  readonly #store: LockingStore;
  readonly #policy: Policy;
  readonly #current = new AsyncLocalStorage<HeldRun>();

  constructor(options: GateOptions) {
    if (!options?.store) throw new BadParamsError(NO_STORE);
    this.#policy = new Policy(options);
    this.#store = options.store;
  }

  /** The operator's calls on this gate's store. */
  get acts(): Acts {
    return new Acts(this.#store, { onEvent: this.#policy.onEvent });
  }

  /** Whether a tool needs no approval. */
  allows(name: string): boolean {
    return this.#policy.allowed.has(name);
  }

  /** Holds a run until its `release`, or rejects with `RunBusyError` at once. */
  async take(run: string): Promise<HeldRun> {
    const hold = await Hold.take(decode(id, run, "run"), this.#store, this.#policy);
    return new HeldRun(hold, this.#current);
  }

  /** Holds a run until `work` settles, or rejects with `RunBusyError` at once. */
  async hold<T>(run: string, work: (held: HeldRun) => Promise<T>): Promise<T> {
    const held = await this.take(run);
    try {
      return await held.within(() => work(held));
    } finally {
      await held.release();
    }
  }

  /** The run that the caller holds. */
  held(): HeldRun {
    const held = this.#current.getStore();
    if (!held) throw new BadParamsError(NOT_HELD);
    return held;
  }

  /** `HeldRun.review`, for the run that the caller holds. */
  async review(
    pending: ReadonlyMap<string, ToolCall>,
    answers?: Iterable<Answer>,
  ): Promise<Review> {
    return this.held().review(pending, answers);
  }

  /** `HeldRun.act`, for the run that the caller holds. */
  async act(call: ToolCall, tool: () => unknown): Promise<string> {
    return this.held().act(call, tool);
  }
}
