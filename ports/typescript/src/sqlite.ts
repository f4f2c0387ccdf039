/** A store in one SQLite file, which processes on one machine can share. */

import { statSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { BadParamsError } from "./errors.js";
import type { GateTables } from "./gate/tables.js";
import { SqliteFile } from "./sqlite-file.js";
import { SqliteTables } from "./sqlite-gate.js";
import { GATE_FILE, takeOverFromPython } from "./sqlite-python.js";
import type { Entry, HeldStore, LockingStore, Values } from "./store.js";

export class SqliteStore implements LockingStore {
  /** For the gate's own use. */
  readonly gateTables: GateTables;
  readonly #file: SqliteFile;
  readonly #isRelative: boolean;

  /**
   * Opens the store at `path`, creating it and its folders if need be. Throws `StoreError`.
   *
   * A folder that exists stands for its `.proofrail/gate.sqlite3`, as in Python and in `proofrail`.
   */
  constructor(path: string) {
    this.#isRelative = !isAbsolute(path);
    this.#file = new SqliteFile(resolve(isFolder(path) ? join(path, GATE_FILE) : path));
    try {
      takeOverFromPython(this.#file);
    } catch (error) {
      this.#file.close();
      throw error;
    }
    this.gateTables = new SqliteTables(this.#file);
  }

  async read(keys: readonly string[]): Promise<Values> {
    return this.gateTables.fetch(keys);
  }

  async update<T extends { entries: readonly Entry[] }>(
    keys: readonly string[],
    change: (values: Values) => T,
  ): Promise<T> {
    return this.#file.transact("immediate", (entries) => {
      const changed = change(keys.map((key) => entries.get(key)));
      for (const [key, value] of changed.entries) entries.put(key, value);
      return changed;
    });
  }

  /** For the gate, which runs any allowed call that its store has no record of. */
  async hold<T>(run: string, work: (store: HeldStore) => Promise<T>): Promise<T> {
    if (this.#isRelative) {
      throw new BadParamsError(
        "the gate's store has a relative path, so workers that start in different folders would " +
          `not share it; give an absolute path, here ${JSON.stringify(this.#file.path)}`,
      );
    }
    return this.gateTables.hold(run, this, work);
  }

  close(): void {
    this.#file.close();
  }
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
