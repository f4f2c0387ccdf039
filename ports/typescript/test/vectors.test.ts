/** Every vector that applies to an approval port, with no Rust. */

import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { canonical, sha256 } from "../dist/json/canonical.js";
import { runVector } from "./runner/vector.js";
import { scratch } from "./support.js";

const root =
  process.env.PROOFRAIL_VECTORS || fileURLToPath(new URL("../../../vectors", import.meta.url));
const read = (path: string) => readFileSync(join(root, path), "utf8");
const FOLDERS = ["approval", "digest", "optional/approval", "wire"];

const paths = FOLDERS.flatMap((folder) => {
  const names = readdirSync(join(root, folder), { recursive: true, encoding: "utf8" });
  const files = names.filter((name) => name.endsWith(".json"));
  assert(files.length > 0, `${join(root, folder)} holds no vector`);
  return files.map((name) => `${folder}/${name}`);
}).sort();

const skip = !existsSync(join(root, "manifest.json")) && "only an export has a manifest";
test("the export is what its manifest says", { skip }, () => {
  const { format, digest, files } = JSON.parse(read("manifest.json"));
  assert.equal(format, 1);
  assert.equal(sha256(canonical(files)), digest);
  const listed = Object.keys(files).filter((path) => FOLDERS.some((f) => path.startsWith(`${f}/`)));
  assert.deepEqual(paths, listed.sort());
  for (const path of paths) assert.equal(sha256(read(path)), files[path], path);
});

const chosen = paths.filter((path) => path.match(process.env.PROOFRAIL_ONLY ?? ""));
assert(chosen.length > 0, "PROOFRAIL_ONLY matches no vector");

describe("vectors", { concurrency: 2 }, () => {
  for (const path of chosen) {
    test(path.replace(/\.json$/, ""), (t) => runVector(read(path), scratch(t)));
  }
});
