/** Writing, reading and restoring checkpoints (APR-21 to APR-25, APR-28, APR-30). */

import { BadParamsError, quoted, RefusedError } from "../errors.js";
import { canonical } from "../json/canonical.js";
import { isObject, parse } from "../json/parse.js";
import { decode, integer, object, oneOf, optional, where } from "../json/shape.js";
import { STATES, type StartParams, type Usage } from "../types.js";
import { settlementFits } from "./features.js";
import { call, decision, distinctIds, identity, note, outcome, result, time } from "./params.js";
import { type Approval, CARRIED_IDS, type Change, isOpen, MAX_COUNT, type Run } from "./run.js";
import { newRun } from "./steps.js";
import { MEMBER, usageOf } from "./usage.js";

const VERSION = 1;

interface Checkpoint extends StartParams {
  version: typeof VERSION;
  ended: boolean;
  callIds: readonly string[];
  usage: Usage;
  approval?: Approval | undefined;
}

const APPROVAL = object<Approval>({
  call,
  state: oneOf(STATES),
  decision: optional(decision),
  note,
  outcome: optional(outcome),
  result,
  idempotent: optional(oneOf([true])),
  expiresAt: time,
  settlement: note,
});

const CHECKPOINT = object<Checkpoint>({
  ...identity,
  version: oneOf([VERSION]),
  ended: oneOf([true, false]),
  callIds: distinctIds(CARRIED_IDS),
  usage: object<Usage>({
    modelRequests: optional(integer(MAX_COUNT)),
    invocations: optional(integer(MAX_COUNT)),
  }),
  approval: optional(
    where(APPROVAL, "filled as its state requires", (it) => fitsState(it) && settlementFits(it)),
  ),
});

export function writeCheckpoint(record: Run): string {
  const { run, role, unit, marker, ended, recentIds, approval } = record;
  const approvalId = approval?.call.callId;
  const hasFallenOut = approvalId !== undefined && !recentIds.includes(approvalId);
  const callIds = hasFallenOut ? recentIds.with(0, approvalId) : recentIds;
  const usage = usageOf(record);
  return canonical({ version: VERSION, run, role, unit, marker, ended, callIds, usage, approval });
}

export function readCheckpoint(text: string): Run {
  const checkpoint = decodeCheckpoint(text);
  const { unit, usage, ended, callIds, approval } = checkpoint;
  const count = usage[MEMBER[unit]];
  const hasOtherCount =
    unit === "invocations" ? (usage.modelRequests ?? 0) !== 0 : usage.invocations !== undefined;
  if (count === undefined || hasOtherCount) throw invalid(`usage does not fit the unit ${unit}`);
  if (approval) {
    if (!callIds.includes(approval.call.callId)) throw invalid("callIds lacks the approval's id");
    if (checkpoint.role !== "main") throw invalid("only a main run can have an approval");
    if (ended && isOpen(approval)) throw invalid("an ended run cannot have an open approval");
  }
  return { ...newRun(checkpoint), ended, count, recentIds: callIds, approval };
}

export function restore(found: Run | undefined, carried: Run): Change {
  if (found && writeCheckpoint(found) !== writeCheckpoint(carried)) {
    const problem = `the checkpoint is not the record of run ${quoted(found.run)}`;
    throw new RefusedError("approval-stale", `${problem}; read the current one and go on from it`);
  }
  const run = found ? { ...found, executor: found.executor + 1 } : carried;
  const spent = found ? [] : carried.recentIds.map((callId) => ({ callId }));
  const { approval } = run;
  switch (approval?.state) {
    case "asked":
      return { run, spent, events: [{ type: "approval-requested", call: approval.call }] };
    case "approved":
      return {
        run: { ...run, approval: { ...approval, state: "executed", outcome: "unknown" } },
        spent,
        events: [{ type: "call-finished", callId: approval.call.callId, outcome: "unknown" }],
      };
    default:
      return { run, spent };
  }
}

function decodeCheckpoint(text: string): Checkpoint {
  const parsed = parse(text);
  if (parsed.kind !== "sound") throw invalid(parsed.problem);
  const version = isObject(parsed.value) ? parsed.value.version : undefined;
  if (typeof version === "number" && version !== VERSION) {
    const message = `the checkpoint has version ${version}, and this release reads ${VERSION}`;
    throw new RefusedError("checkpoint-version", message);
  }
  try {
    return decode(CHECKPOINT, parsed.value, "checkpoint");
  } catch (error) {
    const isMisfit = error instanceof BadParamsError || error instanceof RefusedError;
    throw isMisfit ? invalid(error.message) : error;
  }
}

function fitsState({ state, decision, note, outcome, result }: Approval): boolean {
  const isUnfinished = outcome === undefined && result === undefined;
  const isExecuted = decision === "approved" && outcome !== undefined;
  const isRefused = decision === "refused" && outcome === "not-run" && result === undefined;
  return {
    asked: isUnfinished && decision === undefined && note === undefined,
    approved: isUnfinished && decision === "approved",
    executed: isExecuted,
    refused: isRefused,
    answered: isExecuted || isRefused,
  }[state];
}

function invalid(problem: string): RefusedError {
  return new RefusedError("checkpoint-invalid", `the checkpoint is invalid: ${problem}`);
}
