/** The calls of one held run, as records in a store. */

import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { BadParamsError, messageOf, quoted, RunBusyError } from "../errors.js";
import { canonical, sha256 } from "../json/canonical.js";
import { decode, text } from "../json/shape.js";
import { changeRun, readRuns } from "../records.js";
import { id } from "../rules/params.js";
import { newRun } from "../rules/steps.js";
import type { Store } from "../store.js";
import type { ToolCall } from "./model.js";
import type { CallRecord } from "./rules.js";
import { comparable } from "./values.js";

const FORMAT = 2;
const MOVED = "A later release of the gate has this call's record. Do not repeat the call.";

/** Where a call is kept. A change to its run, id, name or arguments makes another call. */
export interface Key {
  readonly digest: string;
  /** Format 1 digested text arguments as they were spelled. */
  readonly inFormat1: string | undefined;
}

/** A call's record, and what a write of it must find unchanged. */
export interface Entry {
  readonly record: CallRecord;
  readonly stored: CallRecord | undefined;
}

/** Taken once, before the tool runs, since a tool may change its arguments in place. */
export function keyOf(run: string, call: ToolCall): Key {
  const names = [decode(text(), call.id, "a call's id"), decode(id, call.name, "a call's name")];
  let digest: string;
  try {
    digest = sha256(JSON.stringify([FORMAT, run, ...names, comparable(call.arguments)]));
  } catch (error) {
    const problem = `the arguments of call ${quoted(call.id)} are not JSON`;
    throw new BadParamsError(`${problem}: ${messageOf(error)}`);
  }
  try {
    const spelled = JSON.parse(JSON.stringify([run, names, call.arguments]));
    return { digest, inFormat1: sha256(canonical(spelled)) };
  } catch {
    return { digest, inFormat1: undefined };
  }
}

/** Reads and writes the records of a run whose lock is held. */
export class Ledger {
  readonly #run: string;
  readonly #store: Store;

  constructor(run: string, store: Store) {
    this.#run = run;
    this.#store = store;
  }

  /** The call's record, which is blank if the call is new. */
  async read({ digest, inFormat1 }: Key): Promise<Entry> {
    const [stored, old] = await readRuns(this.#store, inFormat1 ? [digest, inFormat1] : [digest]);
    if (stored) return { record: stored, stored };
    if (old) return this.#migrate(digest, old);
    const marker = randomBytes(16).toString("hex");
    return { record: newRun({ run: digest, unit: "invocations", role: "main", marker }), stored };
  }

  /** Replaces the entry's record, if `record` differs. */
  async write(entry: Entry, record: CallRecord): Promise<void> {
    if (record !== entry.record) await this.#swap(entry.stored, record);
  }

  async #migrate(digest: string, old: CallRecord): Promise<Entry> {
    const record = { ...old, run: digest };
    await this.#swap(undefined, record);
    // A worker that reads only format 1 then finds the call spent, and does not run it.
    const call = { callId: `${old.marker}-${old.count}`, name: "gate", source: "gate" };
    const fate = { state: "executed", decision: "approved", outcome: "unknown" } as const;
    const approval = { call: { ...call, arguments: old.run }, ...fate, result: MOVED };
    await this.#swap(old, { ...old, approval, begun: true });
    return { record, stored: record };
  }

  async #swap(old: CallRecord | undefined, record: CallRecord): Promise<void> {
    await changeRun(this.#store, record, (found) => {
      // The lock makes a rival rare. This makes one harmless, should the lock ever fail.
      if (!isDeepStrictEqual(found, old)) throw new RunBusyError(this.#run);
      return { run: record };
    });
  }
}
