"""The gate's vectors, on each store. `ports/gate/README.md` gives their form."""

import io
import json
import os
import secrets
import time
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path

import pytest
from proofrail_port import RefusedError, StoreError
from proofrail_port.gate import (
    Answer,
    Attempt,
    Done,
    Gate,
    NotDone,
    RunBusyError,
    SqliteStore,
    Tool,
    idempotency_key,
)
from support.gate import data, postgres

FOLDER = Path(__file__).parents[2] / "gate/vectors"
FILES = {path.stem: json.loads(path.read_bytes()) for path in sorted(FOLDER.glob("*.json"))}
CALLS = FILES.pop("calls")
VECTORS = {f"{file}/{name}": steps for file, it in FILES.items() for name, steps in it.items()}


def call(name):
    return tuple(CALLS[name]["call"])


def act_id(name):
    call_name, _, number = name.rpartition("-")
    return f"{CALLS[call_name]['digest']}-{number}"


def require_all(found, expected):
    assert len(found) == len(expected)
    for members, wanted in zip(found, expected, strict=True):
        for name, value in wanted.items():
            is_id = name in ("id", "earlier", "editedTo")
            assert members.get(name) == (act_id(value) if is_id else value), name


class Runner:
    def __init__(self, store, rival_store):
        self.store, self.rival_store = store, rival_store
        self.time = datetime(2090, 1, 1, tzinfo=UTC).timestamp()
        self.held, self.is_dying, self.asks, self.heard = None, False, {}, []
        self.do_gate({"gate": {}})

    def hold(self, run):
        """The gate's store. A process that is dying can take no hold for its running tools."""
        if self.is_dying:
            raise StoreError("store-failed", "killed")
        return self.store.hold(run)

    def take(self, step):
        self.time += 1
        self.step = step
        refusal = pytest.raises(RefusedError) if step.get("refused") else nullcontext()
        with refusal:
            getattr(self, f"do_{next(iter(step))}")(step)

    def look_up(self, key, _):
        self.keys.append(key)
        finds = self.step.get("finds")
        if finds == "an error":
            raise ConnectionError
        return Done(finds) if isinstance(finds, dict) else {"not done": NotDone()}.get(finds)

    def do_gate(self, step):
        options = {"allow": ["look"], "on_event": self.heard.append, **step["gate"]}
        options["tools"] = {
            name: Tool(
                idempotent=tool.get("idempotent", False),
                key_lifetime=tool.get("keyLifetime", Tool().key_lifetime),
                look_up=self.look_up if "lookUp" in tool else None,
                ttl=tool.get("ttl"),
                outcome=tool["outcome"].get if "outcome" in tool else None,
            )
            for name, tool in options.get("tools", {}).items()
        }
        self.gate, self.rival = Gate(self, **options), Gate(self.rival_store, **options)

    def do_hold(self, step):
        self.do_release(step)
        self.held = self.gate.take(step["hold"])

    def do_release(self, _):
        if self.held:
            self.held.release()

    def do_crash(self, _):
        self.is_dying = True
        self.held.release()
        self.is_dying = False

    def do_rival(self, step):
        with pytest.raises(RunBusyError) if step["isBusy"] else nullcontext():
            self.rival.take(step["rival"]).release()

    def do_review(self, step):
        answers = []
        for given in map(dict, step.get("answers", [])):
            answers.append(Answer(self.asks.get(given.pop("ask"), "0" * 32), **given))
        review = self.held.review({name: call(name) for name in step["review"]}, answers)
        if "asks" in step:
            for name, ask in zip(step["asks"], review.asks, strict=True):
                assert self.asks.setdefault(name, ask) == ask
            assert len(set(self.asks.values())) == len(self.asks)
        if "begun" in step:
            assert review.begun == {self.asks[name] for name in step["begun"]}
        if step.get("resume"):
            require_all([it._asdict() | vars(it) for it in review.answers], step["resume"])
        elif "resume" in step:
            assert review.answers is None

    def do_approve(self, step):
        self.do_review({"review": [step["approve"]], "asks": [step["as"]], "resume": None})
        answers = [{"ask": step["as"], "approved": True}]
        self.do_review({"review": [step["approve"]], "answers": answers})

    def do_edited(self, step):
        assert self.held.edited(call(step["edited"])) == call(step["is"])

    def do_act(self, step):
        self.keys = []
        reply = self.held.begin(call(step["act"]))
        assert len(self.keys) == ("finds" in step)
        assert isinstance(reply, Attempt) == bool(step.keys() & {"returns", "throws", "starts"})
        if isinstance(reply, Attempt):
            self.attempt = reply
            with reply.current():
                self.keys.append(idempotency_key())
            if "returns" in step:
                reply = reply.finish(step["returns"])
            elif "throws" in step:
                reply = reply.fail(Exception(step["throws"]))
        if "key" in step:
            assert set(self.keys) == {act_id(step["key"])}
        for name in step.keys() & {"state", "text", "value"}:
            assert getattr(reply, name) == step[name]
        if "data" in step:
            require_all([data(reply.text)], [step["data"]])

    def do_finish(self, step):
        self.attempt.finish(step["finish"])

    def do_wait(self, step):
        self.time += step["wait"]

    def do_list(self, step):
        acts = self.rival.acts.list(**step["list"])
        require_all(acts, step["are"])
        if not step["list"]:
            file = io.StringIO()
            assert self.rival.acts.export(file) == len(acts)
            assert list(map(json.loads, file.getvalue().splitlines())) == acts
            assert [self.rival.acts.show(act["id"]) for act in acts] == acts

    def do_notes(self, step):
        require_all(list(map(data, self.rival.acts.notes(step["notes"]))), step["are"])

    def do_settle(self, step):
        given = {name: step[name] for name in step.keys() & {"done", "note", "by"}}
        self.rival.acts.settle(act_id(step["settle"]), **given)

    def do_prune(self, step):
        waiting = step.get("waiting", False)
        assert self.rival.acts.prune(step["prune"], waiting=waiting) == step["runs"]

    def do_events(self, step):
        assert [event.type for event in self.heard] == step["events"]


@pytest.fixture(scope="module")
def postgres_stores():
    """Two stores on a schema of their own, and a connection to it."""
    kind = type(postgres())
    import psycopg

    schema = f"vectors_{secrets.token_hex(8)}"
    options = f"-csearch_path={schema}"
    url = psycopg.conninfo.make_conninfo(os.environ["PROOFRAIL_POSTGRES"], options=options)
    with psycopg.connect(url, autocommit=True) as connection, kind(url) as one, kind(url) as other:
        connection.execute(f"CREATE SCHEMA {schema}")
        Gate(one).acts.list()
        yield connection, one, other


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
@pytest.mark.parametrize("name", VECTORS)
def test_gate_vectors(name, kind, tmp_path, request, monkeypatch):
    if kind == "sqlite":
        stores = SqliteStore(tmp_path), SqliteStore(tmp_path)
    else:
        connection, *stores = request.getfixturevalue("postgres_stores")
        connection.execute("DELETE FROM proofrail_entries WHERE key <> 'format'")
    runner = Runner(*stores)
    monkeypatch.setattr(time, "time", lambda: runner.time)
    try:
        for step in VECTORS[name]:
            runner.take(step)
    finally:
        runner.do_release(None)
