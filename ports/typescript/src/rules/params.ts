/** The shape of each method's params, with the limits of APR-29. */

import { anything, integer, list, object, oneOf, optional, text, where } from "../json/shape.js";
import type * as t from "../types.js";
import { DECISIONS, OUTCOMES, ROLES, UNITS } from "../types.js";

const MAX_ENTRIES = 64;

export const id = where(text(256), "a string that is not empty", (value) => value !== "");
const body = text(262_144);

export const distinctIds = (maxItems: number) =>
  where(list(id, maxItems), "free of repeated ids", (ids) => new Set(ids).size === ids.length);

export const call = object<t.Call>({ callId: id, name: id, source: id, arguments: body });
export const decision = oneOf(DECISIONS);
const remark = text(2000);
export const note = optional(remark);
export const time = optional(integer(10 ** 15));
export const outcome = oneOf(OUTCOMES);
export const result = optional(body);
export const identity = {
  run: id,
  unit: oneOf(UNITS),
  role: oneOf(ROLES),
  marker: where(text(), "32 lower-case hex digits", (value) => /^[0-9a-f]{32}$/.test(value)),
};

export const PARAMS = {
  start: object<t.StartParams>(identity),
  request: object<t.RequestParams>({
    run: id,
    call,
    policy: anything,
    idempotent: optional(oneOf([true, false])),
    expiresAt: time,
  }),
  decide: object<t.DecideParams>({ run: id, call, decision, note, now: time }),
  begin: object<t.BeginParams>({ run: id, call, now: time }),
  key: object<t.ConfirmParams>({ run: id, callId: id }),
  retry: object<t.BeginParams>({ run: id, call, now: time }),
  settle: object<t.SettleParams>({
    run: id,
    callId: id,
    outcome: oneOf(["ok", "error", "not-run"]),
    note: remark,
    result,
  }),
  finish: object<t.FinishParams>({ run: id, callId: id, outcome, result }),
  continue: object<t.ContinueParams>({
    run: id,
    callId: id,
    index: optional(list(id, MAX_ENTRIES)),
  }),
  confirm: object<t.ConfirmParams>({ run: id, callId: id }),
  count: object<t.RunParams>({ run: id }),
  end: object<t.RunParams>({ run: id }),
  checkpoint: object<t.RunParams>({ run: id }),
  restore: object<t.RestoreParams>({ text: text(4_194_304) }),
  usage: object<t.UsageParams>({
    runs: where(distinctIds(MAX_ENTRIES), "a list of one run or more", (runs) => runs.length > 0),
  }),
};
