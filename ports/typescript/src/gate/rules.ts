/**
 * One tool call's way through the approval contract, as pure functions.
 *
 * The contract allows a run one open approval, and frameworks pause for several. So each distinct
 * call has a contract run of its own. Its outcome answers every retry, for good. Only a new ask,
 * which a person approves, lets the call run again.
 */

import { quoted, RefusedError } from "../errors.js";
import { continuation } from "../rules/continuation.js";
import type { Approval, Run } from "../rules/run.js";
import * as steps from "../rules/steps.js";
import type { Outcome } from "../types.js";
import type { Answer } from "./model.js";

export const NOT_APPROVED = "This call did not run: nobody has approved it with these arguments.";
export const STILL_RUNNING = "This call is already running, and was not started again.";
export const INTERRUPTED =
  "The call was cut short and may have taken effect. Find out before you repeat it.";

const RAN_BEFORE = "This rejects a repeat. The same call was started earlier, with the outcome: ";
const MAX_RESULT_BYTES = 262_144;
const CUT = "\n[The rest of this result was not kept.]";

/** All that is known of one call. The run's id is the digest of the whole call. */
export interface CallRecord extends Run {
  /** The last approval under which the call ran, once a new ask has taken its place. */
  readonly earlier?: Approval | undefined;
}

/** The id of the latest ask. */
export function askId({ approval }: CallRecord): string {
  return approval?.call.callId ?? "";
}

/** Whether the call has begun, and has no outcome yet. */
export function isInFlight({ approval, begun }: CallRecord): boolean {
  return approval?.state === "approved" && begun;
}

/** Whether the call has ever begun, under any ask. */
export function hasBegun({ begun, earlier }: CallRecord): boolean {
  return begun || earlier !== undefined;
}

/** Opens an approval, unless one is open or this may be a retry of one that has ended. */
export function ask(record: CallRecord, name: string, id: string, mayRepeat: boolean): CallRecord {
  const { run, approval } = record;
  const isRepeat = mayRepeat && approval?.state === "answered";
  if (approval && !hasLapsed(record) && !isRepeat) return record;
  const call = { callId: id, name, source: "gate", arguments: run };
  const earlier = record.begun ? approval : record.earlier;
  return { ...steps.request(record, { run, call }, undefined).run, earlier };
}

/** A decision sent again changes nothing, so that a client can retry. Its reverse is stale. */
export function decide(record: CallRecord, approved: boolean, note?: string): CallRecord {
  const { run, approval } = record;
  const decision = approved ? "approved" : "refused";
  if (!approval || approval.decision === decision) return record;
  if (approval.decision) {
    const problem = `the ask ${quoted(askId(record))} was ${approval.decision}, which is final`;
    throw new RefusedError("approval-stale", problem);
  }
  return { ...record, ...steps.decide(record, { run, call: approval.call, decision, note }).run };
}

/** What to resume the framework with. A rejected repeat must not hide that the call once ran. */
export function answer({ approval, earlier }: CallRecord, handle: string): Answer | undefined {
  if (!approval?.decision) return undefined;
  const approved = approval.decision === "approved";
  if (approved || !earlier) return { id: handle, approved, note: approval.note };
  const note = [approval.note, `${RAN_BEFORE}${earlier.outcome}.`].filter(Boolean).join("\n");
  return { id: handle, approved, note };
}

/** Begins the call if it may run. One that had begun lost its executor, and ends as unknown. */
export function claim(found: CallRecord, name: string, id: string, isAllowed: boolean): CallRecord {
  // Consent given in advance is recorded as an approval, so that the result is kept too.
  const isNew = !hasBegun(found) && (!found.approval || hasLapsed(found));
  const record = isAllowed && isNew ? decide(ask(found, name, id, false), true) : found;
  const { run, approval } = record;
  if (approval?.state !== "approved") return record;
  if (record.begun) return finish(record, "unknown", INTERRUPTED);
  return { ...record, ...steps.begin(record, { run, call: approval.call }, undefined).run };
}

/** Records the outcome, with the result cut to fit (APR-29). */
export function finish(record: CallRecord, outcome: Outcome, text: string): CallRecord {
  let result = text.slice(0, MAX_RESULT_BYTES + 1).toWellFormed();
  if (Buffer.byteLength(result) > MAX_RESULT_BYTES) {
    const room = new Uint8Array(MAX_RESULT_BYTES - CUT.length);
    result = result.slice(0, new TextEncoder().encodeInto(result, room).read) + CUT;
  }
  const params = { run: record.run, callId: askId(record), outcome, result };
  return { ...record, ...steps.finish(record, params).run };
}

/** What the model is told in place of an execution, or nothing if the call has just begun. */
export function reply(record: CallRecord): string | undefined {
  if (record.approval?.state === "approved") return undefined;
  const isUnused = record.approval?.state === "asked" || hasLapsed(record);
  const approval = isUnused ? record.earlier : record.approval;
  if (!approval) return NOT_APPROVED;
  if (approval.outcome === "ok") return approval.result ?? "";
  // The contract gives its text only until it is confirmed, and a retry may come later.
  const due: Run = { ...record, approval: { ...approval, state: "executed" } };
  return continuation(due, { run: record.run, callId: approval.call.callId });
}

/** Notes that the framework has moved past a decided call. An unused approval lapses. */
export function close(found: CallRecord): CallRecord {
  const state = found.approval?.state;
  if (state === undefined || state === "asked" || state === "answered") return found;
  let record = found;
  if (isInFlight(found)) record = finish(found, "unknown", INTERRUPTED);
  else if (state === "approved") record = finish(found, "not-run", "");
  return { ...record, ...steps.confirm(record, { run: record.run, callId: askId(record) }).run };
}

function hasLapsed({ approval }: CallRecord): boolean {
  return approval?.decision === "approved" && approval.outcome === "not-run";
}
