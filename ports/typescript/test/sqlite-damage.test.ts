/**
 * Whatever happens to the store's files, a read gives what was written or a refusal.
 * With `PROOFRAIL_FLIPS=all`, every byte that is in use is changed, and not an even sample.
 */

import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { StoreError } from "proofrail-approval";
import { SqliteStore } from "proofrail-approval/sqlite";
import { scratch } from "./support.js";

const PAGE = 4096;
const LOG_HEADER = 32;
const FRAME = 24 + PAGE;
const CORRUPT = "store-corrupt";
const KEYS = Array.from({ length: 40 }, (_, number) => `key ${number}`);
const WRITTEN = [...KEYS.map((key) => `${key} has begun`.padEnd(120, ".")), undefined];

type Files = Record<"" | "-wal" | "-commits", Buffer | undefined>;

/** One history's files: as a kill leaves them half way and at the end, and after a close. */
async function sample(t: TestContext) {
  const path = `${scratch(t)}/store`;
  const read = (suffix: string) =>
    existsSync(path + suffix) ? readFileSync(path + suffix) : undefined;
  const files = (): Files => ({ "": read(""), "-wal": read("-wal"), "-commits": read("-commits") });
  const write = (store: SqliteStore, value: (index: number) => string) =>
    store.update(KEYS, () => ({ entries: KEYS.map((key, at) => [key, value(at)] as const) }));

  new SqliteStore(path).close();
  const store = new SqliteStore(path);
  await write(store, () => "approved");
  const earlier = files();
  await write(store, (at) => WRITTEN[at] ?? "");
  const killed = files();
  store.close();

  async function answers(left: Files): Promise<(string | undefined)[]> {
    rmSync(`${path}-shm`, { force: true });
    for (const [suffix, bytes] of Object.entries(left)) {
      rmSync(path + suffix, { force: true });
      if (bytes) writeFileSync(path + suffix, bytes);
    }
    const reason = (error: unknown) => (error instanceof StoreError ? error.reason : `${error}`);
    let store: SqliteStore;
    try {
      store = new SqliteStore(path);
    } catch (error) {
      return [reason(error)];
    }
    const reads = [...KEYS, "absent"].map((key) => store.read([key]).then(([it]) => it, reason));
    return Promise.all(reads).finally(() => store.close());
  }
  return { earlier, killed, closed: files(), files, answers };
}

function flipped(bytes: Buffer | undefined, at: number, bit = 1): Buffer {
  const copy = Buffer.from(bytes ?? []);
  copy.writeUInt8(copy.readUInt8(at) ^ bit, at);
  return copy;
}

test("a changed byte changes no answer", async (t) => {
  const { closed, answers } = await sample(t);
  const sound = closed[""] ?? Buffer.of();
  const step = process.env.PROOFRAIL_FLIPS === "all" ? 1 : 101;
  // A page's header and first pointers are few bytes, and the ones that can hide a row.
  const places = [...sound.keys()].filter((at) => at % PAGE < 14 || (sound[at] && at % step === 0));
  let noticed = 0;
  for (const at of places) {
    const given = await answers({ ...closed, "": flipped(sound, at, 1 << (at % 7)) });
    // The file's header can come to say that it is newer, or read-only.
    const refusals = at < 100 ? [CORRUPT, "store-failed"] : [CORRUPT];
    for (const [index, answer] of given.entries()) {
      assert([WRITTEN[index], ...refusals].includes(answer), `byte ${at} gave ${answer}`);
    }
    if (given.includes(CORRUPT)) noticed += 1;
  }
  assert(noticed > places.length / 3);
});

test("a lost, cut or damaged log is refused", async (t) => {
  const { killed, answers } = await sample(t);
  const log = killed["-wal"] ?? Buffer.of();
  const losses: Partial<Files>[] = [
    { "-wal": undefined },
    { "-wal": undefined, "-commits": undefined },
    { "": undefined },
    { "-wal": flipped(log, 20) },
  ];
  for (let at = LOG_HEADER; at < log.length; at += FRAME - 331) {
    losses.push({ "-wal": log.subarray(0, at) }, { "-wal": flipped(log, at) });
  }
  for (const loss of losses) assert.deepEqual(await answers({ ...killed, ...loss }), [CORRUPT]);
});

test("an older log or file is refused, and the store is left as it is", async (t) => {
  const { earlier, closed, files, answers } = await sample(t);
  assert.deepEqual(await answers({ ...closed, "": earlier[""] }), [CORRUPT]);
  assert.deepEqual(await answers({ ...closed, "-wal": earlier["-wal"] }), [CORRUPT]);
  assert.deepEqual(files()[""], closed[""]);
});

test("a crash is never taken for damage", async (t) => {
  const { earlier, killed, answers } = await sample(t);
  // The witness is raised after a commit, so a crash can leave it behind.
  for (const witness of [killed["-commits"], earlier["-commits"], Buffer.from("\n")]) {
    assert.deepEqual(await answers({ ...killed, "-commits": witness }), WRITTEN);
  }
  // A commit that was never acknowledged may be torn anywhere.
  const torn = killed["-wal"]?.subarray(0, -100);
  const approved = [...KEYS.map(() => "approved"), undefined];
  assert.deepEqual(await answers({ ...earlier, "-wal": torn }), approved);
});
