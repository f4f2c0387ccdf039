/** The methods that the port serves, and the workspace that it has open. */

import { createRequire } from "node:module";
import { join } from "node:path";
import { Approvals } from "../approvals.js";
import { BadParamsError } from "../errors.js";
import { canonical, sha256 } from "../json/canonical.js";
import { parse } from "../json/parse.js";
import { anyObject, decode, object, oneOf, optional, text, where } from "../json/shape.js";
import { FEATURES } from "../rules/features.js";
import { PARAMS } from "../rules/params.js";
import { SqliteStore } from "../sqlite.js";

const PROTOCOL = 1;
const PACKAGE: { name: string; version: string } = createRequire(import.meta.url)(
  "../../package.json",
);

const INITIALIZE = object({
  protocol: oneOf([PROTOCOL]),
  dir: where(text(), "the path of a folder", (dir) => dir !== ""),
  config: optional(anyObject),
});
const DIGEST = object({ text: text() });
const VERBS = Object.keys(PARAMS) as (keyof typeof PARAMS)[];

type Handler = (params: unknown) => unknown;

export class Session {
  #store: SqliteStore | undefined;

  handler(method: string): Handler | "unknown" | "uninitialized" {
    if (method === "initialize") return (params) => this.#initialize(params);
    if (method === "digest.json") return digestJson;
    const verb = VERBS.find((candidate) => method === `approval.${candidate}`);
    if (!verb) return "unknown";
    if (!this.#store) return "uninitialized";
    const approvals = new Approvals(this.#store);
    // Each method checks its own params, as it must for callers in plain JavaScript.
    return (params) => approvals[verb](params as never);
  }

  close(): void {
    this.#store?.close();
  }

  #initialize(params: unknown): object {
    const { dir, config } = decode(INITIALIZE, params);
    decode(optional(object({})), config?.approval, "params.config.approval");
    const store = new SqliteStore(join(dir, ".proofrail", "typescript-port.sqlite3"));
    this.close();
    this.#store = store;
    const { name, version } = PACKAGE;
    return { protocol: PROTOCOL, name, version, contracts: ["approval"], features: FEATURES };
  }
}

function digestJson(params: unknown): object {
  const parsed = parse(decode(DIGEST, params).text);
  if (parsed.kind !== "sound") throw new BadParamsError(`params.text: ${parsed.problem}`);
  const form = canonical(parsed.value);
  return { canonical: form, sha256: sha256(form) };
}
