/** What is on record about a run, and what a rule makes of it. */

import { quoted, RefusedError } from "../errors.js";
import type { ApprovalEvent, Call, Decision, Outcome, Role, State, Unit, View } from "../types.js";

export const MAX_COUNT = 10 ** 12;
export const CARRIED_IDS = 512;

export interface Approval {
  readonly call: Call;
  readonly state: State;
  readonly decision?: Decision | undefined;
  readonly note?: string | undefined;
  readonly outcome?: Outcome | undefined;
  readonly result?: string | undefined;
  readonly idempotent?: true | undefined;
  readonly expiresAt?: number | undefined;
  readonly settlement?: string | undefined;
}

export interface Run {
  readonly run: string;
  readonly role: Role;
  readonly unit: Unit;
  readonly marker: string;
  readonly ended: boolean;
  readonly count: number;
  /** The last spent ids, oldest first. Every spent id also has a `Spent` of its own. */
  readonly recentIds: readonly string[];
  readonly approval?: Approval | undefined;
  /** Whether the approval's call has begun. */
  readonly begun: boolean;
  /** Goes up at each restore, which withdraws all earlier permissions in one write (APR-25). */
  readonly executor: number;
}

/** A spent call id, with its permission (APR-2) until that is used. */
export interface Spent {
  readonly callId: string;
  readonly permission?: { readonly call: Call; readonly executor: number };
}

/** What a rule wants stored, and what the caller is told after that. */
export interface Change {
  readonly run: Run;
  readonly spent?: Spent[];
  readonly events?: ApprovalEvent[];
  /** Set by the one refusal that changes something (APR-5). */
  readonly refusal?: RefusedError;
}

export function isOpen(approval: Approval | undefined): approval is Approval {
  return approval !== undefined && approval.state !== "answered";
}

export function existing(id: string, run: Run | undefined): Run {
  if (run) return run;
  throw new RefusedError("unknown-run", `there is no run ${quoted(id)}; start or restore it`);
}

export function live(id: string, found: Run | undefined): Run {
  const run = existing(id, found);
  if (run.ended) throw new RefusedError("run-ended", `run ${quoted(id)} has ended; start another`);
  return run;
}

export function viewOf({ run, events = [] }: Change): View {
  const unended = isOpen(run.approval) ? "paused" : "running";
  return {
    run: run.run,
    marker: run.marker,
    status: run.ended ? "ended" : unended,
    ...(run.approval && { state: run.approval.state }),
    events,
  };
}
