/** The SQLite store's entries, inside a transaction. A lookup proves its answer, even "none". */

import type Database from "better-sqlite3";
import { type ActRecord, columns, seal } from "./gate/record.js";
import { Seals } from "./sqlite-seals.js";

export class Entries {
  /** Grows with each change. */
  changes = 0;
  readonly #database: Database.Database;
  readonly #seals: Seals;
  readonly #statements = new Map<string, Database.Statement>();

  constructor(database: Database.Database) {
    this.#database = database;
    this.#seals = new Seals(database);
  }

  /** A statement, prepared once. */
  sql<Row = unknown>(text: string): Database.Statement<unknown[], Row> {
    const statement = this.#statements.get(text) ?? this.#database.prepare(text);
    this.#statements.set(text, statement);
    return statement as Database.Statement<unknown[], Row>;
  }

  get(key: string): string | undefined {
    const select = "SELECT CAST(value AS TEXT) FROM entries WHERE key = ?";
    const value = this.sql<string | null>(select).pluck().get(key);
    this.#seals.check(key, value);
    return value;
  }

  put(key: string, value: string): void {
    const upsert = "REPLACE INTO entries (key, value, run, state, changed) VALUES (?, ?, ?, ?, ?)";
    this.sql(upsert).run(key, value, ...columns(value));
    this.#seals.set(key, value);
    this.changes += 1;
  }

  putAll(records: readonly ActRecord[]): void {
    for (const record of records) this.put(record.id, seal(record.id, record));
  }

  remove(key: string): void {
    if (this.get(key) === undefined) return;
    this.sql("DELETE FROM entries WHERE key = ?").run(key);
    this.#seals.remove(key);
    this.changes += 1;
  }

  /** All entries. It throws by its end if one is changed or hidden. */
  *every(): Generator<[key: string, value: string]> {
    const keys = new Set<string>();
    const select = "SELECT CAST(key AS TEXT), CAST(value AS TEXT) FROM entries NOT INDEXED";
    for (const [key, value] of this.sql<[string, string]>(select).raw().iterate()) {
      this.#seals.check(String(key), value);
      keys.add(key);
      yield [key, value];
    }
    this.#seals.requireCount(keys.size);
  }

  /** Throws if an entry is changed or hidden, or an act cannot be found by its state. */
  checkAll(): void {
    const select = "SELECT key, state, changed FROM entries WHERE state IS NOT NULL";
    const rows = this.sql<string[]>(select).raw().all();
    const listed = new Set(rows.map(String));
    let count = 0;
    for (const [key, value] of this.every()) {
      const [, state, changed] = columns(value);
      if (state === null) continue;
      if (!listed.has(String([key, state, changed]))) throw this.#seals.broken();
      count += 1;
    }
    if (count !== rows.length) throw this.#seals.broken();
  }
}
