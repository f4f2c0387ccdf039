/** A store in one SQLite file, which processes on one machine can share. */

import { randomUUID } from "node:crypto";
import { closeSync, existsSync, fsyncSync, linkSync, mkdirSync, openSync, rmSync } from "node:fs";
import { dirname, isAbsolute, resolve } from "node:path";
import Database from "better-sqlite3";
import { BadParamsError, messageOf, RunBusyError, StoreError } from "./errors.js";
import { sha256 } from "./json/canonical.js";
import { Commits, Witness } from "./sqlite-commits.js";
import { Seals } from "./sqlite-seals.js";
import type { Entry, LockingStore, Store, Values } from "./store.js";

const APPLICATION_ID = 0x50524150; // "PRAP"
const FORMAT = 2;
const LOCK_WAIT_MS = 30_000;

export class SqliteStore implements LockingStore {
  readonly #path: string;
  readonly #isRelative: boolean;
  readonly #database: Database.Database;
  readonly #witness: Witness;
  readonly #commits: Commits;
  readonly #seals: Seals;
  readonly #select: Database.Statement<[string], string | null>;
  readonly #upsert: Database.Statement<[string, string]>;

  /** Opens the store at `path`, creating it and its folders if need be. Throws `StoreError`. */
  constructor(path: string) {
    this.#path = resolve(path);
    this.#isRelative = !isAbsolute(path);
    this.#witness = new Witness(this.#path);
    let database: Database.Database | undefined;
    try {
      const witnessed = this.#witness.count();
      if (!existsSync(this.#path)) {
        this.#witness.requireAll(0, witnessed);
        create(this.#path);
      }
      // Closing a writable connection folds a leftover log into the file, even a refused file.
      if (existsSync(`${this.#path}-wal`)) probe(this.#path, this.#witness);
      database = new Database(this.#path, { fileMustExist: true, timeout: LOCK_WAIT_MS });
      const format = examine(database, this.#witness);
      database.pragma("synchronous = FULL");
      database.pragma("fullfsync = ON");
      // A damaged pointer must not lead to an old copy of a row, whose checksum still holds.
      database.pragma("secure_delete = ON");
      if (format === 1) upgrade(database, this.#witness);
      this.#commits = new Commits(database);
      this.#seals = new Seals(database);
      this.#select = database
        .prepare<[string], string | null>("SELECT CAST(value AS TEXT) FROM entries WHERE key = ?")
        .pluck();
      this.#upsert = database.prepare("INSERT OR REPLACE INTO entries (key, value) VALUES (?, ?)");
      this.#database = database;
    } catch (error) {
      database?.close();
      throw error instanceof StoreError ? error : this.#failure(error);
    }
  }

  async read(keys: readonly string[]): Promise<Values> {
    return this.#transact("deferred", () => this.#values(keys));
  }

  async update<T extends { entries: readonly Entry[] }>(
    keys: readonly string[],
    change: (values: Values) => T,
  ): Promise<T> {
    const { changed, count } = this.#transact("immediate", (count) => {
      const changed = change(this.#values(keys));
      for (const [key, value] of changed.entries) {
        this.#upsert.run(key, value);
        this.#seals.set(key, value);
      }
      if (changed.entries.length === 0) return { changed };
      this.#commits.save(count + 1);
      return { changed, count: count + 1 };
    });
    if (count !== undefined) this.#onDisk(() => this.#witness.raise(count));
    return changed;
  }

  /** For the gate, which runs any allowed call that its store has no record of. */
  async hold<T>(run: string, work: (store: Store) => Promise<T>): Promise<T> {
    if (this.#isRelative) {
      throw new BadParamsError(
        "the gate's store has a relative path, so workers that start in different folders would " +
          `not share it; give an absolute path, here ${JSON.stringify(this.#path)}`,
      );
    }
    const lock = this.#lock(run);
    try {
      return await work(this);
    } finally {
      lock.close();
    }
  }

  close(): void {
    this.#database.close();
  }

  /** Node has no file locks, so the write lock of an empty database stands in for one. */
  #lock(run: string): Database.Database {
    let lock: Database.Database | undefined;
    try {
      mkdirSync(`${this.#path}-locks`, { recursive: true });
      lock = new Database(`${this.#path}-locks/${sha256(run)}`, { timeout: 0 });
      return lock.exec("PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE");
    } catch (error) {
      lock?.close();
      const isBusy = error instanceof Database.SqliteError && error.code === "SQLITE_BUSY";
      throw isBusy ? new RunBusyError(run) : this.#failure(error);
    }
  }

  #values(keys: readonly string[]): Values {
    return keys.map((key) => {
      const value = this.#select.get(key);
      this.#seals.check(key, value);
      return value;
    });
  }

  /** Gives `work` the count of commits, once that shows that none is lost. */
  #transact<T>(mode: "deferred" | "immediate", work: (count: number) => T): T {
    if (!this.#database.open) throw this.#failure("the store is closed");
    const witnessed = this.#onDisk(() => this.#witness.count());
    const checked = () => {
      knownFormat(this.#database);
      const count = this.#commits.count();
      this.#witness.requireAll(count, witnessed);
      return work(count);
    };
    try {
      return this.#database.transaction(checked)[mode]();
    } catch (error) {
      throw error instanceof Database.SqliteError ? this.#failure(error) : error;
    }
  }

  #onDisk<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw this.#failure(error);
    }
  }

  #failure(cause: unknown): StoreError {
    // Our statements are fixed and fit a sound store, so even the generic error is damage.
    const isDamage =
      cause instanceof Database.SqliteError && /CORRUPT|NOTADB|^SQLITE_ERROR$/.test(cause.code);
    const reason = isDamage ? "store-corrupt" : "store-failed";
    return new StoreError(reason, `${this.#path}: ${messageOf(cause)}`, { cause });
  }
}

/** Checks a store without changing it, and gives its format. */
function examine(database: Database.Database, witness: Witness): number {
  const witnessed = witness.count();
  return database.transaction(() => {
    const format = knownFormat(database);
    witness.requireAll(format === 1 ? 0 : new Commits(database).count(), witnessed);
    return format;
  })();
}

function probe(path: string, witness: Witness): void {
  const database = new Database(path, { readonly: true, timeout: LOCK_WAIT_MS });
  try {
    examine(database, witness);
  } finally {
    database.close();
  }
}

/** Seals the entries of a format 1 store, and starts to count its commits. */
function upgrade(database: Database.Database, witness: Witness): void {
  const seal = () => {
    const hasRivalWon = knownFormat(database) !== 1;
    if (hasRivalWon) return;
    witness.create();
    sync(dirname(database.name));
    // A process of format 1 that still has the store open would write entries with no seal. One
    // more column makes its insert fail.
    database.exec("ALTER TABLE entries ADD format INTEGER DEFAULT 2");
    const seals = Seals.create(database);
    // The driver cannot write while a query is open, so this reads a row at a time.
    const after = database.prepare<[number], { row: number; key: string; value: string }>(
      "SELECT rowid AS row, key, value FROM entries WHERE rowid > ? ORDER BY rowid LIMIT 1",
    );
    for (let last = 0, entry = after.get(0); entry; entry = after.get(last)) {
      if (entry.row <= last) throw new StoreError("store-corrupt", `${database.name} is damaged`);
      seals.set(String(entry.key), String(entry.value));
      last = entry.row;
    }
    Commits.create(database).save(1);
    database.pragma(`user_version = ${FORMAT}`);
  };
  database.transaction(seal).immediate();
  witness.raise(1);
}

/**
 * Builds the file under another name and links it into place. A file at `path` is therefore
 * always whole, so an empty one is damage and never a fresh store in which a call could run again.
 */
function create(path: string): void {
  const highestNew = mkdirSync(dirname(path), { recursive: true }) ?? path;
  const draft = `${path}.draft-${randomUUID()}`;
  try {
    const database = new Database(draft);
    try {
      database.exec(`
        BEGIN;
        PRAGMA application_id = ${APPLICATION_ID};
        PRAGMA user_version = 1;
        CREATE TABLE entries (key TEXT PRIMARY KEY NOT NULL, value TEXT NOT NULL) STRICT;
        COMMIT;
        PRAGMA journal_mode = WAL;`);
    } finally {
      database.close();
    }
    sync(draft);
    linkSync(draft, path);
  } catch (error) {
    const hasRivalWon = existsSync(path);
    if (!hasRivalWon) throw error;
  } finally {
    rmSync(draft, { force: true });
  }
  for (let entry = path; entry.length >= highestNew.length; entry = dirname(entry)) {
    sync(dirname(entry));
  }
}

function sync(path: string): void {
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function knownFormat(database: Database.Database): number {
  if (database.pragma("application_id", { simple: true }) !== APPLICATION_ID) {
    throw new StoreError("store-corrupt", `${database.name} is emptied, or is no approval store`);
  }
  const format = database.pragma("user_version", { simple: true });
  if (format === 1 || format === FORMAT) return format;
  throw new StoreError("store-failed", `${database.name} has format ${format}; upgrade to read it`);
}
