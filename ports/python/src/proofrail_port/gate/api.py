"""The gate as an application calls it."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from proofrail_port.approval import limits
from proofrail_port.errors import BadParamsError, quote
from proofrail_port.gate import failures, tools, values
from proofrail_port.gate.hold import Act, Hold
from proofrail_port.gate.model import Answer, Arguments, Review, ToolCall
from proofrail_port.gate.store import Store

_Call = tuple[str, str, Arguments]
_Answers = Iterable[tuple[str, bool] | tuple[str, bool, str | None]]

_NO_STORE = (
    "a Gate needs a store that all its workers share: give SqliteStore(an absolute folder) or"
    " PostgresStore(url). To go on from a Gate that had none, give the folder that it ran in"
)


class HeldRun:
    """What `Gate.hold` yields: the gate's calls for that one run, from any thread."""

    def __init__(self, hold: Hold, allowed: frozenset[str]) -> None:
        self._hold = hold
        self._allowed = allowed

    def review(self, pending: Mapping[str, _Call], answers: _Answers = ()) -> Review:
        """Records the framework's pending calls, by its keys for them, and the person's answers.

        An answer that names no ask which an earlier review gave out for one of these calls, or
        reverses a decision, raises `RefusedError` (`approval-stale`), and nothing is recorded.
        """
        calls = {key: ToolCall(*call) for key, call in pending.items()}
        return self._hold.review(calls, [Answer(*answer) for answer in answers])

    def act(self, call: _Call, tool: Callable[[], object]) -> str:
        """Runs `tool` to its end if this very call is approved or allowed, and has never begun.

        Gives the text for the model: the result (as JSON unless it is text), the one on record, or
        why there is none. What `tool` raises is recorded and raised again.
        """
        tools.check(tool, can_await=False)
        act = self._begin(ToolCall(*call))
        if isinstance(act, str):
            return act
        try:
            result = tools.run(tool)
        except BaseException as error:
            self._hold.finish(act, *failures.judge(error))
            raise
        return self._returned(act, result)

    async def act_async(self, call: _Call, tool: Callable[[], object]) -> str:
        """As `act`, for a tool that may be asynchronous. The gate's own writes block the loop."""
        tools.check(tool, can_await=True)
        act = self._begin(ToolCall(*call))
        if isinstance(act, str):
            return act
        try:
            result = await tools.run_async(tool)
        except BaseException as error:
            self._hold.finish(act, *failures.judge(error))
            raise
        return self._returned(act, result)

    def _begin(self, call: ToolCall) -> Act | str:
        is_allowed = isinstance(call.name, str) and call.name in self._allowed
        return self._hold.begin(call, is_allowed=is_allowed)

    def _returned(self, act: Act, result: object) -> str:
        text = values.UNSHOWN
        try:
            with suppress(Exception):
                text = values.result_text(result)
        finally:
            outcome, text = failures.judge_result(text)
            self._hold.finish(act, outcome, text)
        return text


class Gate:
    """Stands between a framework and its tools, and between the person and the framework.

    Serve each request inside `hold`: load the framework's state, run it and save it there. Pass
    every pause and every decision through `review`, and every execution through `act`. A tool
    needs an approval unless `allow` names it. One gate serves any number of threads and tasks.
    """

    def __init__(self, store: Store | None = None, *, allow: Collection[str] = ()) -> None:
        if store is None:
            raise BadParamsError(_NO_STORE)
        if isinstance(allow, str):  # It passes the type checker, as a collection of letters.
            raise BadParamsError("allow must be a list of tool names, not one string")
        self._store = store
        self._allowed = frozenset(allow)
        self._current = ContextVar[HeldRun]("hold")

    @contextmanager
    def hold(self, run: str) -> Iterator[HeldRun]:
        """Serves a run alone, or raises `RunBusyError` at once. It works in async code too."""
        if not isinstance(run, str):
            raise BadParamsError("run must be a string")
        limits.check(run=run)
        hold = None
        try:
            with self._store.hold(run) as entries:
                hold = Hold(run, self._store, entries)
                held = HeldRun(hold, self._allowed)
                token = self._current.set(held)
                try:
                    yield held
                finally:
                    hold.end()
                    with suppress(ValueError):  # A generator may end in another task's context.
                        self._current.reset(token)
        finally:
            if hold is not None:
                hold.save_late()

    def review(self, pending: Mapping[str, _Call], answers: _Answers = ()) -> Review:
        """`HeldRun.review`, for the run that this thread or task holds."""
        return self._held().review(pending, answers)

    def act(self, call: _Call, tool: Callable[[], object]) -> str:
        """`HeldRun.act`, for the run that this thread or task holds."""
        return self._held().act(call, tool)

    async def act_async(self, call: _Call, tool: Callable[[], object]) -> str:
        """`HeldRun.act_async`, for the run that this thread or task holds."""
        return await self._held().act_async(call, tool)

    def _held(self) -> HeldRun:
        # Even the only held run is no safe guess: the thread may be left over from an earlier one.
        held = self._current.get(None)
        if held is None:
            raise BadParamsError(
                f"the gate holds no run in the thread {quote(threading.current_thread().name)};"
                " run the agent inside `with gate.hold(run) as held`, and since a worker thread"
                " does not inherit the hold, call `held.act` there"
            )
        return held
