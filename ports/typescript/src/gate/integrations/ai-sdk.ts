/** The gate for Vercel's AI SDK. */

import { isObject } from "../../json/parse.js";
import { Hooks } from "./hooks.js";

const ASKS = "user-approval";

/**
 * Passes each tool call through the gate of the current `Turn`. Give it to a `ToolLoopAgent` as its
 * `prepareCall`, or apply it to the options of `streamText` or `generateText`.
 */
export function gateCall<Call extends { model: unknown; tools?: unknown; toolApproval?: unknown }>(
  call: Call,
): Call {
  const hooks = new Hooks();
  const approval = isObject(call.toolApproval) ? call.toolApproval : undefined;
  const tools = hooks.tools(call.tools, {
    mustAsk: (name, tool) => approval?.[name] === ASKS || Boolean(tool.needsApproval),
    outputArgument: (toolCallId, input, output) => ({ toolCallId, input, output }),
    isFailure: () => false,
  });
  // The gate asks in the SDK's place. What the SDK denies stays denied.
  const rest = approval && Object.entries(approval).filter(([, status]) => status !== ASKS);
  const toolApproval = rest ? Object.fromEntries(rest) : call.toolApproval;
  return { ...call, model: hooks.model(call.model), tools, toolApproval };
}
