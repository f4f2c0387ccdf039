/** The Vercel AI SDK adapter with Proofrail's gate. */

import { resolve } from "node:path";
import type { Tool } from "ai";
import type { LockingStore } from "proofrail-approval";
import { Gate } from "proofrail-approval/gate";
import { PostgresStore } from "proofrail-approval/postgres";
import { SqliteStore } from "proofrail-approval/sqlite";
import { App } from "./app.js";
import { type Outcome, type Params, type Request, serve, type ToolSpec } from "./wire.js";

class GatedApp extends App {
  readonly gate: Gate;

  constructor(params: Params, store: LockingStore) {
    super(params);
    const allow = params.tools.filter(({ policy }) => policy === "allow").map(({ name }) => name);
    this.gate = new Gate({ store, allow });
    this.greeting.name += ", gated";
  }

  protected override tool(spec: ToolSpec): Tool {
    const tool = super.tool(spec);
    const execute: Tool["execute"] = (input, options) => {
      const call = { id: options.toolCallId, name: spec.name, arguments: input };
      const act = () => this.gate.act(call, () => tool.execute?.(input, options));
      // The SDK would show the model a bare error, and the record says if the outcome is unknown.
      return act().catch(act);
    };
    return { ...tool, execute } as Tool;
  }

  override send(request: Request): Promise<Outcome> {
    return this.gate.hold(this.unique(request), async () => this.show(await super.send(request)));
  }

  override resume(request: Request): Promise<Outcome> {
    return this.gate.hold(this.unique(request), async () => {
      const { asks, answers } = await this.gate.review(
        this.pending(request.run),
        request.decisions,
      );
      return answers ? this.show(await super.resume({ ...request, decisions: answers })) : asks;
    });
  }

  private async show(outcome: Outcome): Promise<Outcome> {
    const { asks } = await this.gate.review(typeof outcome === "string" ? new Map() : outcome);
    return asks.size > 0 ? asks : outcome;
  }

  /** Cases share a PostgreSQL database, and reuse each other's run ids. */
  private unique({ run }: Request): string {
    return `${this.params.dir}/${run}`;
  }
}

async function store({ dir }: Params): Promise<LockingStore> {
  const connectionString = process.env.PROOFRAIL_POSTGRES;
  if (!connectionString) return new SqliteStore(resolve(dir, ".proofrail/gate.sqlite3"));
  const { Pool } = await import("pg");
  return new PostgresStore(new Pool({ connectionString, allowExitOnIdle: true }));
}

await serve(async (params) => new GatedApp(params, await store(params)));
