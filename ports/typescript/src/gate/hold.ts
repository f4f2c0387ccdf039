/** One process's turn at a run: what it has shown, started and delivered. */

import { randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { BadParamsError, messageOf, quoted, RefusedError, StoreError } from "../errors.js";
import { decode, object, oneOf, text } from "../json/shape.js";
import { note } from "../rules/params.js";
import type { LockingStore, Store } from "../store.js";
import type { Outcome } from "../types.js";
import { type Entry, type Key, keyOf, Ledger } from "./ledger.js";
import type { Answer, Review, ToolCall } from "./model.js";
import type { CallRecord } from "./rules.js";
import * as rules from "./rules.js";

const ENDED = "the gate holds no run here: the hold has ended; run the agent inside gate.hold";
const RETRY_WAITS_MS = [0, 50, 250];
const ANSWER = object<Answer>({ id: text(), approved: oneOf([true, false]), note });

/** A call whose beginning is on record, so that its tool must now run. */
export interface Act {
  readonly key: Key;
  readonly call: ToolCall;
  readonly record: CallRecord;
}

/** Joins the rules to the ledger. Its steps take turns, and a tool may outlast it. */
export class Hold {
  readonly #run: string;
  readonly #store: LockingStore;
  #ledger: Ledger | undefined;
  #last: Promise<unknown> = Promise.resolve();
  readonly #running = new Set<string>();
  /** By digest, the calls that the framework has paused at or made since the last review. */
  #seen = new Map<string, Key>();
  /** Those of them whose outcome or rejection it has been given for the model. */
  readonly #delivered = new Set<string>();
  /** Finished acts whose outcome the store has yet to take. */
  readonly #unsaved = new Map<string, Act>();

  constructor(run: string, store: LockingStore, held: Store) {
    this.#run = run;
    this.#store = store;
    this.#ledger = new Ledger(run, held);
  }

  /** Works all out before it writes, so that a stale answer changes nothing. */
  async review(pending: ReadonlyMap<string, ToolCall>, answers: Answer[]): Promise<Review> {
    const calls = [...pending].map(([handle, call]) => {
      return { handle, call, key: keyOf(this.#run, call) };
    });
    return this.#inTurn(async () => {
      const ledger = this.#held();
      const entries = new Map<string, Entry>();
      const records = new Map<string, CallRecord>();
      for (const { key, call } of calls) {
        await this.#save(ledger, key.digest);
        const entry = await ledger.read(key);
        entries.set(key.digest, entry);
        records.set(key.digest, this.#asked(entry.record, call.name, answers.length === 0));
      }
      decide(records, answers);
      for (const [digest, record] of records) {
        await ledger.write(entries.get(digest) as Entry, record);
      }
      for (const [digest, key] of this.#seen) {
        if (!records.has(digest) && !this.#running.has(digest)) await this.#close(ledger, key);
      }
      this.#seen = new Map(calls.map(({ key }) => [key.digest, key]));
      this.#delivered.clear();

      const shown = calls.map(({ handle, call, key }) => {
        const record = records.get(key.digest) as CallRecord;
        return { call, record, id: rules.askId(record), answer: rules.answer(record, handle) };
      });
      const asks = new Map(shown.map(({ id, call }) => [id, call]));
      const begun = new Set(shown.filter((it) => rules.hasBegun(it.record)).map(({ id }) => id));
      const decided = shown.flatMap(({ answer }) => answer ?? []);
      if (decided.length < shown.length) return { asks, begun };
      for (const { record, answer } of shown)
        if (!answer?.approved) this.#delivered.add(record.run);
      return { asks, answers: decided, begun };
    });
  }

  /** The act, if the tool must now run, and otherwise what to tell the model. */
  async begin(call: ToolCall, isAllowed: boolean): Promise<Act | string> {
    const key = keyOf(this.#run, call);
    return this.#inTurn(async () => {
      const ledger = this.#held();
      if (this.#running.has(key.digest)) return rules.STILL_RUNNING;
      let record = this.#unsaved.get(key.digest)?.record;
      if (!record) {
        const entry = await ledger.read(key);
        record = rules.claim(entry.record, call.name, newId(), isAllowed);
        await ledger.write(entry, record);
      }
      this.#seen.set(key.digest, key);
      const reply = rules.reply(record);
      (reply === undefined ? this.#running : this.#delivered).add(key.digest);
      return reply ?? { key, call, record };
    });
  }

  /** Never rejects: whatever becomes of the record, the caller is due the tool's own ending. */
  async finish(act: Act, outcome: Outcome, result: string): Promise<void> {
    const { digest } = act.key;
    await this.#inTurn(async () => {
      this.#running.delete(digest);
      this.#unsaved.set(digest, { ...act, record: rules.finish(act.record, outcome, result) });
      // An exception may never reach the model.
      if (outcome === "ok") this.#delivered.add(digest);
      if (this.#ledger) await this.#save(this.#ledger, digest).catch(() => {});
    });
    if (!this.#ledger) await this.saveLate();
  }

  /** Changes no record: that a hold ended does not show that the framework has saved. */
  end(): Promise<void> {
    return this.#inTurn(async () => {
      this.#ledger = undefined;
    });
  }

  /** Takes the run again for outcomes that came after the hold, or that the store refused. */
  saveLate(): Promise<void> {
    return this.#inTurn(async () => {
      let failure = "";
      for (const wait of RETRY_WAITS_MS) {
        if (this.#unsaved.size === 0) return;
        if (wait > 0) await setTimeout(wait);
        try {
          await this.#store.hold(this.#run, async (held) => {
            const ledger = new Ledger(this.#run, held);
            for (const digest of this.#unsaved.keys()) await this.#save(ledger, digest);
          });
        } catch (error) {
          failure = messageOf(error);
        }
      }
      for (const act of this.#unsaved.values()) this.#warn(act, failure);
      this.#unsaved.clear();
    });
  }

  /** A review that carries answers is a client's request, and perhaps its retry. */
  #asked(record: CallRecord, name: string, mayRepeat: boolean): CallRecord {
    // If the framework had the outcome, went on, and paused again, the model repeats the call.
    const isRepeat = mayRepeat && this.#delivered.has(record.run) && !this.#running.has(record.run);
    return rules.ask(isRepeat ? rules.close(record) : record, name, newId(), mayRepeat);
  }

  /** A call that stays open is at worst answered from its record, so this fails no request. */
  async #close(ledger: Ledger, key: Key): Promise<void> {
    try {
      await this.#save(ledger, key.digest);
      const entry = await ledger.read(key);
      await ledger.write(entry, rules.close(entry.record));
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
    }
  }

  async #save(ledger: Ledger, digest: string): Promise<void> {
    const act = this.#unsaved.get(digest);
    if (!act) return;
    const entry = await ledger.read(act.key);
    const stored = entry.record;
    if (rules.isInFlight(stored) && rules.askId(stored) === rules.askId(act.record)) {
      await ledger.write(entry, act.record);
    } else if (stored.approval?.result !== act.record.approval?.result) {
      this.#warn(act, "a retry came first");
    }
    this.#unsaved.delete(digest);
  }

  #warn({ call, record }: Act, cause: string): void {
    const what = `call ${quoted(call.id)} of run ${quoted(this.#run)}`;
    const fate = `ended as ${record.approval?.outcome}, and stays on record as unknown`;
    process.emitWarning(`${what} ${fate}: ${cause}`, "ProofrailGateWarning");
  }

  #held(): Ledger {
    if (!this.#ledger) throw new BadParamsError(ENDED);
    return this.#ledger;
  }

  #inTurn<T>(step: () => Promise<T>): Promise<T> {
    const result = this.#last.then(step);
    this.#last = result.catch(() => {});
    return result;
  }
}

/** Drawn afresh for each ask, so that only the review which opens the ask can give it out. */
function newId(): string {
  return randomBytes(16).toString("hex");
}

function decide(records: Map<string, CallRecord>, answers: Answer[]): void {
  const byAsk = new Map([...records.values()].map((record) => [rules.askId(record), record]));
  for (const answer of answers) {
    const { id, approved, note } = decode(ANSWER, answer, "answer");
    const found = byAsk.get(id);
    if (!found) {
      const problem = `no pending call has the id ${quoted(id)}; show the run's asks again`;
      throw new RefusedError("approval-stale", problem);
    }
    const record = rules.decide(found, approved, note);
    byAsk.set(id, record);
    records.set(record.run, record);
  }
}
