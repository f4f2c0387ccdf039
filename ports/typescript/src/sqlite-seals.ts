/**
 * Proves what a lookup of the SQLite store gave, also when it gave nothing.
 *
 * A checksum shows a changed value, but not a row that a damaged key, index or page hides. So each
 * entry has a seal that names the next seal's key, under its checksum. The seal at or before a key
 * then shows whether that key exists.
 */

import type Database from "better-sqlite3";
import { StoreError } from "./errors.js";
import { sha256 } from "./json/canonical.js";

interface Seal {
  key: string;
  next: string;
  value: string;
}

/** Keys are digests in hex, so the first seal's is below them all and its `next` above. */
const FIRST: Seal = { key: "", next: "z", value: "" };

export class Seals {
  readonly #database: Database.Database;
  readonly #find: Database.Statement<[string], Seal & { checksum: string }>;
  readonly #write: Database.Statement<string[]>;
  readonly #delete: Database.Statement<[string]>;

  constructor(database: Database.Database) {
    this.#database = database;
    this.#find = database.prepare("SELECT * FROM seals WHERE key <= ? ORDER BY key DESC LIMIT 1");
    this.#write = database.prepare("INSERT OR REPLACE INTO seals VALUES (?, ?, ?, ?)");
    this.#delete = database.prepare("DELETE FROM seals WHERE key = ?");
  }

  /** Makes the table. Released formats depend on it. */
  static create(database: Database.Database): Seals {
    database.exec(`CREATE TABLE seals (
      key TEXT PRIMARY KEY, next TEXT NOT NULL, value TEXT NOT NULL, checksum TEXT NOT NULL
    ) STRICT, WITHOUT ROWID`);
    const seals = new Seals(database);
    seals.#save(FIRST);
    return seals;
  }

  /** Records what an entry holds. */
  set(entryKey: string, value: string): void {
    const key = sha256(entryKey);
    const found = this.#atOrBefore(key);
    if (found.key !== key) this.#save({ ...found, next: key });
    this.#save({ key, next: found.next, value: checksum(value) });
  }

  /** Throws unless `value` is what was set, or is `undefined` where nothing was. */
  check(entryKey: string, value: string | null | undefined): asserts value is string | undefined {
    const key = sha256(entryKey);
    const found = this.#atOrBefore(key);
    const expected = found.key === key ? found.value : undefined;
    if (expected !== (typeof value === "string" ? checksum(value) : value)) throw this.broken();
  }

  /** Removes the seal of an entry that is there. */
  remove(entryKey: string): void {
    const key = sha256(entryKey);
    const { next } = this.#atOrBefore(key);
    // No two digests share all but their last digit, so this finds the seal before the key.
    const previous = this.#atOrBefore(key.slice(0, -1));
    if (previous.next !== key) throw this.broken();
    this.#save({ ...previous, next });
    this.#delete.run(key);
  }

  /** Throws unless the seals link up, and stand for this many entries. */
  requireCount(count: number): void {
    let [expected, found] = [FIRST.key, -1];
    const all = "SELECT * FROM seals ORDER BY key";
    for (const row of this.#database.prepare<[], Seal & { checksum: string }>(all).iterate()) {
      if (row.key !== expected || row.checksum !== checksumOf(row)) throw this.broken();
      [expected, found] = [row.next, found + 1];
    }
    if (expected !== FIRST.next || found !== count) throw this.broken();
  }

  #atOrBefore(key: string): Seal {
    const row = this.#find.get(key);
    if (row && row.checksum === checksumOf(row) && row.key <= key && key < row.next) return row;
    throw this.broken();
  }

  #save(seal: Seal): void {
    this.#write.run(seal.key, seal.next, seal.value, checksumOf(seal));
  }

  broken(): StoreError {
    const problem = "a record is missing, or is not as it was written";
    return new StoreError("store-corrupt", `${this.#database.name}: ${problem}`);
  }
}

export function checksum(text: string): string {
  return sha256(text).slice(0, 16);
}

function checksumOf({ key, next, value }: Seal): string {
  return checksum(JSON.stringify([key, next, value]));
}
