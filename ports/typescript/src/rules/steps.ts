/** The steps that move a run on, as pure functions. A refusal is thrown. */

import { quoted, RefusedError } from "../errors.js";
import type * as t from "../types.js";
import type { Approval, Change, Run, Spent } from "./run.js";
import { CARRIED_IDS, isOpen, MAX_COUNT } from "./run.js";

export function newRun({ run, role, unit, marker }: t.StartParams): Run {
  const untouched = { ended: false, count: 0, recentIds: [], begun: false, executor: 0 };
  return { run, role, unit, marker, ...untouched };
}

export function start(found: Run | undefined, params: t.StartParams): Change {
  if (!found) return { run: newRun(params) };
  throw new RefusedError("run-exists", `run ${quoted(params.run)} exists; choose another id`);
}

export function request(before: Run, params: t.RequestParams, spent: Spent | undefined): Change {
  const { call, policy = "ask", expiresAt } = params;
  const idempotent = params.idempotent || undefined;
  const { callId } = call;
  if (before.role !== "main") {
    throw new RefusedError("role-cannot-act", `a ${before.role} run cannot act; use the main run`);
  }
  if (spent) {
    throw new RefusedError("call-id-reused", `the id ${quoted(callId)} is spent; use a new one`);
  }
  requireNothingOpen(before);
  const run = { ...before, recentIds: [...before.recentIds, callId].slice(-CARRIED_IDS) };
  switch (policy) {
    case "allow":
      return {
        run,
        spent: [{ callId, permission: { call, executor: run.executor } }],
        events: [{ type: "call-allowed", callId }],
      };
    case "ask":
      return {
        run: { ...run, approval: { call, state: "asked", idempotent, expiresAt }, begun: false },
        spent: [{ callId }],
        events: [{ type: "approval-requested", call }],
      };
    default: {
      const message = `the policy refused call ${quoted(callId)}; tell the model so`;
      return { run, spent: [{ callId }], refusal: new RefusedError("approval-refused", message) };
    }
  }
}

export function decide(run: Run, { call, decision, note }: t.DecideParams): Change {
  const { callId } = call;
  const asked = approvalIn(run, callId, ["asked"]);
  requireShown(asked, call);
  const approval = { ...asked, state: decision, decision, note };
  const decided = { type: "approval-decided", callId, decision } as const;
  if (decision === "approved") return { run: { ...run, approval }, events: [decided] };
  return {
    run: { ...run, approval: { ...approval, outcome: "not-run" } },
    events: [decided, { type: "guardrail", callId, reason: "approval-refused" }],
  };
}

export function begin(run: Run, { call }: t.BeginParams, spent: Spent | undefined): Change {
  const { callId } = call;
  const events: t.ApprovalEvent[] = [{ type: "call-begun", callId }];
  if (spent?.permission?.executor === run.executor) {
    requireShown(spent.permission, call);
    return { run, spent: [{ callId }], events };
  }
  requireShown(approvalIn(run, callId, ["approved"]), call);
  if (run.begun) throw stale(callId, "has already begun; do not run it");
  return { run: { ...run, begun: true }, events };
}

export function finish(run: Run, { callId, outcome, result }: t.FinishParams): Change {
  const approval = approvalIn(run, callId, ["approved"]);
  const events: t.ApprovalEvent[] = [{ type: "call-finished", callId, outcome }];
  if (outcome === "not-run") {
    if (run.begun) throw stale(callId, "has begun, so its outcome cannot be not-run");
    events.unshift({ type: "guardrail", callId, reason: "approval-stale" });
  } else if (!run.begun) {
    throw stale(callId, "has not begun; begin it, or finish it as not-run");
  }
  return { run: { ...run, approval: { ...approval, state: "executed", outcome, result } }, events };
}

export function confirm(run: Run, { callId }: t.ConfirmParams): Change {
  const approval = settled(run, callId);
  return count({ ...run, approval: { ...approval, state: "answered" } });
}

export function count(run: Run): Change {
  requireNothingOpen(run);
  return { run: { ...run, count: Math.min(run.count + 1, MAX_COUNT) } };
}

export function end(run: Run): Change {
  requireNothingOpen(run);
  return { run: { ...run, ended: true } };
}

/** The approval of a call whose outcome the model has yet to learn (APR-15). */
export function settled(run: Run, callId: string): Approval {
  return approvalIn(run, callId, ["executed", "refused"]);
}

export function approvalIn({ approval }: Run, callId: string, states: t.State[]): Approval {
  if (approval?.call.callId !== callId) {
    throw stale(callId, "awaits no such step; read the run's checkpoint and go on from there");
  }
  if (states.includes(approval.state)) return approval;
  throw stale(callId, `is ${approval.state}, and this step needs it ${states.join(" or ")}`);
}

export function requireShown({ call: shown }: { call: t.Call }, call: t.Call): void {
  const changed = (["name", "source", "arguments"] as const).find((m) => shown[m] !== call[m]);
  if (changed) throw stale(call.callId, `differs in ${changed} from the call that was requested`);
}

function requireNothingOpen({ approval }: Run): void {
  if (!isOpen(approval)) return;
  const open = `call ${quoted(approval.call.callId)} is ${approval.state}`;
  throw new RefusedError("approval-pending", `${open}; take it through to confirm first`);
}

export function stale(callId: string, problem: string): RefusedError {
  return new RefusedError("approval-stale", `call ${quoted(callId)} ${problem}`);
}
