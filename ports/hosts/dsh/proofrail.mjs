// A DeepSeek Harness plugin that hands the host's events to `proofrail guard`. See docs/hosts.md.

import { spawnSync } from "node:child_process";

export const name = "proofrail-guard";

/** The guard's objection to an event, if it has one. A guard that cannot run objects. */
function objection(hook_event_name, session, members) {
  const input = JSON.stringify({ hook_event_name, session_id: session?.header.id, ...members });
  const guard = spawnSync("proofrail", ["guard", "--dir", "."], { input, encoding: "utf8" });
  if (guard.status === 0) return undefined;
  return guard.stderr?.trim() || `proofrail guard did not run: ${guard.error ?? guard.signal}`;
}

export function apply(ctx) {
  const report = (...event) => {
    const fault = objection(...event);
    if (fault) ctx.logger.warn(fault);
  };

  // This wraps the tool's body, and so comes after any approval.
  ctx.on("tools/execute", async (exec, next) => {
    const session = exec.agent?.session;
    const call = { tool_name: exec.name, tool_use_id: exec.callId, cwd: session?.header.cwd };
    const denial = objection("PreToolUse", session, { ...call, tool_input: exec.arguments });
    if (denial) throw new Error(denial);
    const ended = (event) => objection(event, session, { ...call, is_interrupt: exec.signal.aborted });
    let result;
    try {
      result = await next();
    } catch (error) {
      const fault = ended("PostToolUseFailure");
      throw fault ? new Error(`${error?.message ?? error}\n${fault}`, { cause: error }) : error;
    }
    const fault = ended(result.isError ? "PostToolUseFailure" : "PostToolUse");
    if (!fault) return result;
    // The host renders a success anew from its value, so only an error can carry the objection.
    const content = [...result.content, { type: "text", text: `\n${fault}` }];
    return { isError: true, error: result.error ?? { message: fault }, content };
  });

  ctx.on("agent/session-start", ({ agent, source }) => {
    report("SessionStart", agent.session, { source });
  });

  ctx.on("session/event", (session, event) => {
    // A step is one model request and its calls.
    if (event.type === "step/end") report("PostToolBatch", session, {});
    // A summary and a pruned result both replace part of the prompt.
    if (event.surfaceOp?.op === "replace") report("PostCompact", session, { trigger: "auto" });
  });
}
