"""What the vectors cannot say: Python's own ways to call the gate, and bad input."""

import asyncio
import gc
import gzip
import io
import os
import random
import shutil
import sqlite3
import threading
import time
from contextlib import closing, contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from proofrail_port import BadParamsError, StoreError
from proofrail_port.gate import (
    Acts,
    Answer,
    Done,
    Gate,
    RunBusyError,
    SqliteStore,
    Tool,
    idempotency_key,
)
from support.gate import LOOK, PAY, ask, data, never


def take_when_free(gate, run):
    for _ in range(6000):
        with suppress(RunBusyError):
            return gate.take(run)
        time.sleep(0.01)
    pytest.fail("the run stayed busy")


def test_a_hold_spans_a_stream_that_another_thread_ends(gate, run):
    def stream(held):
        try:
            with held.current():
                yield gate.act(LOOK, idempotency_key)
        finally:
            held.release()

    parts = stream(gate.take(run))
    with pytest.raises(RunBusyError):
        gate.take(run)
    reader = threading.Thread(target=list, args=[parts])
    reader.start()
    reader.join()
    with gate.hold(run):
        assert gate.act(LOOK, never) == gate.acts.list(run=run)[0]["id"]
    with pytest.raises(BadParamsError, match="no act is running"):
        idempotency_key()


def test_a_hold_that_is_dropped_is_released(gate, run):
    gate.take(run)
    gc.collect()
    take_when_free(gate, run).release()


def test_a_forked_child_has_its_own_holds_and_ends_none_of_its_parents(gate, run):
    with gate.hold(run) as held:
        if not (child := os.fork()):
            status = 1
            try:
                held.release()
                with gate.hold(f"{run}-child"):
                    gate.act(LOOK, lambda: "seen by the child")
                gate.take(run)
            except RunBusyError as error:
                status = int(error.run != run)
            finally:
                os._exit(status)
        assert os.waitpid(child, 0)[1] == 0
        assert gate.act(LOOK, lambda: "seen") == "seen"
    with gate.hold(f"{run}-child"):
        assert gate.act(LOOK, never) == "seen by the child"


def test_a_look_up_may_be_asynchronous_and_may_be_cancelled(store, run):
    async def look_up(key, call):
        asked.set()
        await answered.wait()
        return Done([key, call.name])

    async def serve():
        with suppress(TimeoutError):
            await gate.act_async(LOOK, lambda: asyncio.wait_for(asyncio.Event().wait(), 0))
        recovery = asyncio.create_task(gate.act_async(LOOK, never))
        await asked.wait()
        assert "already running" in await gate.act_async(LOOK, never)
        recovery.cancel()
        await asyncio.wait([recovery])
        answered.set()
        return await gate.held().begin_async(LOOK)

    asked, answered = asyncio.Event(), asyncio.Event()
    gate = Gate(store, allow=["look"], tools={"look": Tool(look_up=look_up)})
    with gate.hold(run):
        assert asyncio.run(serve()).value == [gate.acts.list(run=run)[0]["id"], "look"]


def test_an_act_that_is_cancelled_while_it_starts_is_not_left_running(tmp_path):
    async def serve():
        loop, task = asyncio.get_running_loop(), asyncio.current_task()

        def cancel(event):
            loop.call_soon_threadsafe(task.cancel)

        gate = Gate(SqliteStore(tmp_path), allow=["look"], on_event=cancel)
        with gate.hold("r"):
            with pytest.raises(asyncio.CancelledError):
                await gate.act_async(LOOK, never)
            assert data(gate.act(LOOK, never))["outcome"] == "unknown"

    with suppress(asyncio.CancelledError):
        asyncio.run(serve())
    assert [act["state"] for act in Acts(SqliteStore(tmp_path)).list()] == ["unknown"]


def test_only_plain_json_replays_as_a_value(tmp_path):
    with Gate(SqliteStore(tmp_path), allow=["look"]).hold("r") as held:
        cases = [
            ({"due": date(2030, 1, 2)}, None),
            ((1, 2), None),
            ([1], "one"),
            (["x" * 2**18], None),
        ]
        for number, (value, text) in enumerate(cases):
            call = (str(number), "look", {})
            attempt = held.begin(call)
            attempt.finish(value, text=text)
            replay = held.begin(call)
            assert replay.value == replay.text
        with pytest.raises(BadParamsError, match="already ended"):
            attempt.finish("again")


def test_a_callback_that_fails_leaks_nothing_and_fails_nothing(tmp_path, caplog):
    def fail(*given):
        raise ValueError(given[1:])

    tools = {"look": Tool(outcome=lambda result: "fine")}
    gate = Gate(SqliteStore(tmp_path), allow=["look"], tools=tools, mask=fail, on_event=fail)
    with gate.hold("r"):
        assert gate.act(("c", "look", {"iban": "DE02"}), lambda: "seen").endswith("\nseen")
    [act] = gate.acts.list()
    assert (act["arguments"], act["state"]) == ("[masked]", "unknown")
    assert "on_event hook failed" in caplog.text
    assert "DE02" not in caplog.text
    assert not any(
        b"DE02" in path.read_bytes() for path in tmp_path.glob("*/*.sqlite3*") if path.is_file()
    )


def test_a_mask_gets_a_copy_and_an_answer_still_unpacks(tmp_path):
    gate = Gate(SqliteStore(tmp_path), mask=lambda tool, given: [tool, given.pop("to")])
    with gate.hold("r"):
        answer = Answer(ask(gate), True, arguments={"to": date(2030, 1, 2)})
        [(key, approved, note)] = gate.review({"k": PAY}, [answer]).answers
    assert (key, approved, note, PAY[2]["to"]) == ("k", True, None, "A")
    assert {act["arguments"] for act in gate.acts.list()} == {'["pay","A"]', '["pay","2030-01-02"]'}


@pytest.mark.parametrize(
    "misuse",
    [
        lambda gate, store: Gate(store, ttl=-1),
        lambda gate, store: Gate(store, ttl=float("nan")),
        lambda gate, store: Gate(store, ttl=timedelta.max),
        lambda gate, store: Gate(store, mask="iban"),
        lambda gate, store: Gate(store, tools={"pay": True}),
        lambda gate, store: Gate(store, tools={"pay": Tool(idempotent="no")}),
        lambda gate, store: Gate(store, tools={"pay": Tool(ttl="1h")}),
        lambda gate, store: gate.review({"k": PAY}, [Answer(ask(gate), True, by="a\nb")]),
        lambda gate, store: gate.review({"k": PAY}, [Answer(ask(gate), True, arguments="[1]")]),
        lambda gate, store: gate.review({"k": PAY}, [Answer(ask(gate), True, arguments="{")]),
        lambda gate, store: gate.acts.list(state="waiting"),
        lambda gate, store: gate.acts.list(limit=-1),
        lambda gate, store: gate.acts.notes(None),
        lambda gate, store: gate.acts.settle("format", done=True),
        lambda gate, store: gate.acts.settle("0-1", done="no"),
        lambda gate, store: gate.acts.prune("30d"),
        lambda gate, store: Acts(OwnStore({})),
    ],
)
def test_bad_input_is_refused(misuse, tmp_path):
    store = SqliteStore(tmp_path)
    gate = Gate(store)
    with gate.hold("r"), pytest.raises(BadParamsError):
        misuse(gate, store)


class OwnStore:
    """What an application could write to the release's `Store` and `Entries`."""

    def __init__(self, values):
        self.values = values

    @contextmanager
    def hold(self, run):
        def swap(key, old, new):
            is_unchanged = self.values.get(key) == old
            if is_unchanged:
                self.values[key] = new
            return is_unchanged

        yield SimpleNamespace(read=self.values.get, swap=swap)


def test_an_applications_own_store_goes_on_from_format_1(tmp_path):
    packed = Path(__file__).parent / "released/gate-1.sqlite3.gz"
    (tmp_path / "old").write_bytes(gzip.decompress(packed.read_bytes()))
    with closing(sqlite3.connect(tmp_path / "old")) as old:
        gate = Gate(OwnStore(dict(old.execute("SELECT key, record FROM gate"))))
    for mail in (lambda: "sent", never):
        with gate.hold("r1"):
            assert gate.act(PAY, never) == "paid"
            assert gate.act(("c2", "mail", "{}"), mail) == "sent"


def answers_of(folder, files):
    """What each call gives on a store of these files, or the reason for its refusal."""

    def attempt(step):
        try:
            return step()
        except StoreError as error:
            return error.reason

    def export():
        file = io.StringIO()
        gate.acts.export(file)
        return file.getvalue()

    shutil.rmtree(folder / ".proofrail")
    (folder / ".proofrail").mkdir()
    for name, content in files.items():
        (folder / ".proofrail" / name).write_bytes(content)
    try:
        with SqliteStore(folder) as store, (gate := Gate(store, allow=["look"])).hold("r"):
            acts = [lambda id=id: gate.act((id, "look", {}), lambda: "ran again") for id in "abc"]
            return list(map(attempt, [export, *acts]))
    except StoreError as error:
        return [error.reason]


def test_damage_changes_no_answer(tmp_path):
    name = "gate.sqlite3"

    def files():
        paths = [tmp_path / ".proofrail" / (name + end) for end in ("", "-wal", "-commits")]
        return {path.name: path.read_bytes() for path in paths if path.exists()}

    with SqliteStore(tmp_path) as store:
        with Gate(store, allow=["look"]).hold("r") as held:
            for call_id in "abc":
                held.act((call_id, "look", {}), lambda: "seen")
        killed = files()
    closed = files()
    expected = answers_of(tmp_path, closed)
    assert expected[1:] == ["seen"] * 3
    assert answers_of(tmp_path, killed) == expected
    for lost in killed:
        left = {name: content for name, content in killed.items() if name != lost}
        assert answers_of(tmp_path, left) == ["store-corrupt"]

    sound, chooser, noticed = closed[name], random.Random(1), 0
    used = [at for at, byte in enumerate(sound) if byte or at % 4096 < 12]
    # A page's header and first pointers are few bytes, and the ones that can hide a row.
    places = chooser.sample(used, 60) + chooser.sample([at for at in used if at % 4096 < 24], 60)
    for at in used if os.environ.get("PROOFRAIL_FLIPS") == "all" else places:
        content = bytearray(sound)
        content[at] ^= 1 << chooser.randrange(8)
        answers = answers_of(tmp_path, closed | {name: content})
        refusals = ("store-corrupt", "store-failed") if at < 100 else ("store-corrupt",)
        for answer, right in zip(answers, expected, strict=False):
            assert answer in (right, *refusals), at
        noticed += answers != expected
    assert noticed > 12
