"""What the gate makes of each kind of tool, result, exception and argument."""

import asyncio
import enum
import errno
import importlib
import json
import random
import socket
import subprocess
import threading
import urllib.error
import urllib.request
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest
from proofrail_port import BadParamsError
from proofrail_port.gate import Gate, SqliteStore
from support.gate import LOOK, NOT_RUN, PAY, approve, data, never

ZERO = "00000000-0000-0000-0000-000000000000"


@pytest.fixture
def gate(tmp_path):
    """None of this depends on the store."""
    gate = Gate(SqliteStore(tmp_path), allow=["look"])
    with gate.hold("r"):
        yield gate


def acted(gate, tool, is_async=False):
    text = asyncio.run(gate.act_async(LOOK, tool)) if is_async else gate.act(LOOK, tool)
    assert gate.act(LOOK, never) == text
    return text


@dataclass
class Receipt:
    number: int
    key: str = field(default="hidden", repr=False)


class Currency(enum.Enum):
    EUR = "eur"


class UnprintableError(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("result", "shown"),
    [
        ({date(2030, 1, 2): 4711}, {"2030-01-02": 4711}),
        ({UUID(ZERO): 1, Decimal("10.50"): 2, (1, 2): 3}, {ZERO: 1, "10.50": 2, "[1, 2]": 3}),
        ({1: "a", "1": "b"}, [["1", "a"], ["1", "b"]]),
        (["reçu".encode(), bytearray(b"\xff\0")], ["reçu", "base64:/wA="]),
        ([float("nan"), {10, 9}, Currency.EUR, None], ["NaN", [9, 10], "eur", None]),
        (Receipt(4711), {"number": 4711}),
        ([10**5000], ["1" + "0" * 5000]),
        ([KeyError(1)], ["KeyError: 1"]),
    ],
)
def test_a_result_that_json_lacks_is_given(gate, result, shown):
    assert json.loads(acted(gate, lambda: result)) == shown


def test_bytes_are_given_as_their_text(gate):
    assert acted(gate, "reçu".encode) == "reçu"


def hard_to_show():
    cycle, deep = [], []
    cycle.append(cycle)
    for _ in range(5000):
        deep = [deep]
    return [cycle, deep, object(), UnprintableError(), (it for it in "a")]


@pytest.mark.parametrize("part", hard_to_show(), ids=lambda it: type(it).__name__)
def test_words_stand_for_the_part_that_cannot_be_shown(gate, part):
    shown = json.loads(acted(gate, lambda: {"part": part, "receipt": 4711}))
    assert shown["receipt"] == 4711
    assert "could not be shown" in str(shown["part"])


def test_an_interrupt_while_the_result_is_written_leaves_a_success(gate):
    class Slow:
        def __str__(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gate.act(LOOK, Slow)
    assert "The tool succeeded" in gate.act(LOOK, never)


def generator():
    yield "charged"
    yield "mailed"
    return "done"


async def async_generator():
    for part in generator():
        yield part


async def coroutine_of_generator():
    return generator()


def future():
    promise = Future()
    threading.Timer(0.01, promise.set_result, ["paid"]).start()
    return promise


SYNC_TOOLS = [
    (lambda: "paid", "paid"),
    (lambda: (it for it in ["paid"]), "paid"),
    (generator, '["charged", "mailed", "done"]'),
    (lambda: map(str.upper, "ab"), '["A", "B"]'),
    (future, "paid"),
]
ASYNC_TOOLS = [
    (async_generator, '["charged", "mailed"]'),
    (coroutine_of_generator, '["charged", "mailed", "done"]'),
    (lambda: asyncio.sleep(0, asyncio.sleep(0, "paid")), "paid"),
]


@pytest.mark.parametrize(
    ("tool", "text", "is_async"),
    [(*it, False) for it in SYNC_TOOLS] + [(*it, True) for it in SYNC_TOOLS + ASYNC_TOOLS],
)
def test_a_tool_runs_to_its_end(gate, tool, text, is_async):
    assert acted(gate, tool, is_async) == text


@pytest.mark.parametrize("tool", [async_generator, coroutine_of_generator, "paid"])
def test_a_tool_that_act_cannot_run_keeps_its_approval(gate, tool):
    approve(gate)
    with pytest.raises(BadParamsError):
        gate.act(PAY, tool)
    assert gate.act(PAY, lambda: "paid") == "paid"


def outcome_of(gate, tool, kind=BaseException):
    with pytest.raises(kind):
        gate.act(LOOK, tool)
    return data(gate.act(LOOK, never))["outcome"]


@pytest.mark.parametrize(
    ("tool", "outcome"),
    [
        (lambda: async_generator(), "error"),
        (lambda: coroutine_of_generator(), "error"),
        (lambda: iter(int, 1), "unknown"),
    ],
)
def test_a_tool_that_did_not_end_is_no_success(gate, tool, outcome):
    assert outcome_of(gate, tool, BadParamsError) == outcome


def wrapped(cause):
    error = RuntimeError("the payment failed")
    error.__context__ = cause
    return error


def http_error(status):
    return urllib.error.HTTPError("", status, "", {}, None)


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (TimeoutError(), "unknown"),
        (BrokenPipeError(), "unknown"),
        (KeyboardInterrupt(), "unknown"),
        (SystemExit(1), "unknown"),
        (OSError(errno.EHOSTUNREACH, ""), "unknown"),
        (subprocess.TimeoutExpired("pay", 1), "unknown"),
        (subprocess.CalledProcessError(-9, "pay"), "unknown"),
        (wrapped(wrapped(ConnectionResetError())), "unknown"),
        (ExceptionGroup("", [KeyError(), TimeoutError()]), "unknown"),
        (urllib.error.URLError(EOFError()), "unknown"),
        (RuntimeError("server closed the connection unexpectedly"), "unknown"),
        (http_error(504), "unknown"),
        (http_error(402), "error"),
        (subprocess.CalledProcessError(1, "pay"), "error"),
        (wrapped(ValueError("the card was declined")), "error"),
        (UnprintableError(), "error"),
    ],
    ids=lambda it: it if isinstance(it, str) else type(it).__name__,
)
def test_an_exception_is_an_error_only_if_it_leaves_no_doubt(gate, error, outcome):
    def tool():
        yield "sent"
        raise error

    assert outcome_of(gate, tool, type(error)) == outcome


@contextmanager
def bank(reply):
    """A server that takes one request, and then sends `reply` and hangs up, or stays silent."""
    is_over = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server.accept()[0] as connection:
                connection.recv(65536)
                is_over.wait(60) if reply is None else connection.sendall(reply)

        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}/"
        is_over.set()


@pytest.mark.parametrize("client", ["urllib", "urllib3", "requests", "httpx"])
@pytest.mark.parametrize(
    "reply", [None, b"", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npa"], ids=str
)
def test_a_request_without_its_whole_reply_is_unknown(gate, client, reply, monkeypatch):
    pytest.importorskip(client)
    module = importlib.import_module(client)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    timeout = 0.1 if reply is None else 60
    with bank(reply) as url:

        def tool():
            if client == "urllib":
                return urllib.request.urlopen(url, b"", timeout).read()
            return module.request("POST", url, timeout=timeout)

        assert outcome_of(gate, tool, Exception) == "unknown"


@pytest.mark.parametrize(
    ("shown", "made"),
    [
        ('{"eur": 5}', {"eur": 5}),
        ({"eur": 5}, '{ "\\u0065ur":5.0 }'),
        ('{"b": [10.50, 1e2, -0], "a": null}', {"a": None, "b": (10.5, 100, 0)}),
        ('{"n": 9007199254740993}', {"n": 2**53 + 1}),
        ("", {}),
        ("not JSON", "not JSON"),
        ('{"due": "2030-01-02"}', {"due": date(2030, 1, 2)}),
        ({"due": date(2030, 1, 2)}, {"due": date(2030, 1, 2)}),
        ({"a": [ZERO, "eur", "10.50"]}, {"a": [UUID(ZERO), Currency.EUR, Decimal("10.50")]}),
        ({"to": {"number": 1, "key": "k"}}, {"to": Receipt(1, "k")}),
    ],
)
def test_equal_json_values_are_one_call(gate, shown, made):
    approve(gate, ("c", "pay", shown))
    assert gate.act(("c", "pay", made), lambda: "paid") == "paid"


@pytest.mark.parametrize(
    ("shown", "made"),
    [
        ('{"n": 9007199254740993}', '{"n": 9007199254740992}'),
        ('{"n": 0.1000000000000000000000000000000001}', {"n": 0.1}),
        ('{"eur": 5, "eur": 900}', {"eur": 900}),
        ({"n": 1}, {"n": True}),
        ({"n": 1}, {"n": "1e0"}),
        ({"n": 1}, {"n": -1}),
        ({"n": 10}, {"n": 100}),
        ('"a"', "a"),
        ({"to": Receipt(1, "k")}, {"to": Receipt(1, "other")}),
    ],
)
def test_other_values_are_another_call(gate, shown, made):
    approve(gate, ("c", "pay", shown))
    assert NOT_RUN in gate.act(("c", "pay", made), never)


def test_typed_arguments_equal_the_form_that_pydantic_saves(gate):
    pydantic, core = pytest.importorskip("pydantic"), pytest.importorskip("pydantic_core")
    payee = pydantic.create_model("Payee", iban=(str, pydantic.Field(alias="IBAN")))
    rng = random.Random(1)
    typed = {
        "to": payee(IBAN="X"),
        "at": [datetime(2030, 1, 2, 3, 4, 5, 60, UTC), datetime(2030, 1, 2), time(3, 4)],
        "file": [Path("a/b"), b"\xff\xfe\xfd\x00"],
        "spans": [timedelta(seconds=it) for it in (0, 0.5, 10, 60, 86_400, 365 * 86_400, -1)],
        "more": [timedelta(seconds=rng.uniform(-1e8, 1e8)) for _ in range(50)],
    }
    approve(gate, ("c", "pay", core.to_jsonable_python(typed, bytes_mode="base64")))
    assert gate.act(("c", "pay", typed), lambda: "paid") == "paid"


def test_pydantic_ai_runs_an_approved_call_with_typed_arguments_once(gate, monkeypatch):
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.capabilities import Hooks
    from pydantic_ai.models.test import TestModel

    async def gated(ctx, *, call, args, handler, **_):
        act = (call.tool_call_id, call.tool_name, args)
        return await gate.act_async(act, lambda: handler(args))

    paid = []
    outputs, hooks = [str, ai.DeferredToolRequests], [Hooks(tool_execute=gated)]
    agent = ai.Agent(TestModel(), output_type=outputs, capabilities=hooks)

    @agent.tool_plain(requires_approval=True)
    def pay(due: date, eur: Decimal, currency: Currency) -> None:
        paid.append(due)

    pause = asyncio.run(agent.run("Pay."))
    [(call_id, saved)] = pause.output.validated_args.items()
    approve(gate, (call_id, "pay", saved))
    results = pause.output.build_results(approvals={call_id: True})
    for _ in range(2):
        asyncio.run(agent.run(message_history=pause.all_messages(), deferred_tool_results=results))
    assert paid == [date.fromisoformat(saved["due"])]


@pytest.mark.parametrize("is_late", [False, True])
def test_a_timeout_that_the_agents_sdk_turns_into_text_is_unknown(gate, is_late):
    agents = pytest.importorskip("agents")
    from agents.tool_context import ToolContext

    @agents.function_tool
    def look() -> str:
        if is_late:
            raise TimeoutError
        return "found"

    call = ToolContext(None, tool_name="look", tool_call_id="c2", tool_arguments="{}")
    text = asyncio.run(gate.act_async(LOOK, lambda: look.on_invoke_tool(call, "{}")))
    again = gate.act(LOOK, never)
    if is_late:
        assert "may have taken effect" in text
        assert data(again)["outcome"] == "unknown"
    else:
        assert text == again == "found"
