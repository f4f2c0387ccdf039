/** The gate for Mastra. */

import { Hooks } from "./hooks.js";

/** What each wrapper wraps, since Mastra may hand it back at the next step. */
const wrapped = new WeakMap<object, unknown>();

/** An input processor that passes each tool call of an agent through the gate of the current `Turn`. */
export const gateProcessor = {
  id: "proofrail-gate",
  processInputStep<Model, Tools>(step: {
    model: Model;
    tools?: Tools;
  }): { model: Model; tools: Tools } {
    const hooks = new Hooks();
    const given = Object.entries(step.tools ?? {}).map(([name, it]) => [name, unwrapped(it)]);
    const own = Object.fromEntries(given);
    const tools = hooks.tools(own, {
      mustAsk: (_, it) => Boolean(it.requireApproval || it.needsApproval || it.needsApprovalFn),
      outputArgument: (_id, _input, output) => output,
      // Mastra returns this for input or output that fails its schema, so the tool may have run.
      isFailure: (result) => Object(result).error === true,
    });
    const model = hooks.model(unwrapped(step.model));
    wrapped.set(Object(model), unwrapped(step.model));
    for (const [name, tool] of Object.entries(tools)) wrapped.set(tool, own[name]);
    return { model, tools: tools as Tools };
  },
};

function unwrapped<T>(given: T): T {
  return (wrapped.get(Object(given)) as T | undefined) ?? given;
}
