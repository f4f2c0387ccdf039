"""Each report of `reports.toml`, as the sound agent with the reported mechanism in one place."""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar, TypeVar

from log import Log
from loop import Agent, AgentError
from prompt import Prompt
from provider import Json, Provider, Reply

FAULTS: dict[str, type[Agent]] = {}
_Part = TypeVar("_Part", bound=type)


def fault(name: str) -> Callable[[_Part], _Part]:
    """Registers the agent that has this class in place of its sound parent."""

    def register(part: _Part) -> _Part:
        members: Json = {}
        if issubclass(part, Reply):
            members["provider_type"] = type(name, (Provider,), {"reply_type": part})
        for member in ("log_type", "prompt_type", "provider_type"):
            if issubclass(part, getattr(Agent, member)):
                members[member] = part
        FAULTS[name] = type(name, (Agent,), members) if members else part
        return part

    return register


class _Unanswered(Prompt):
    """Sends no message for a result whose text is `None`."""

    def turn(self, entry: Json, results: dict[str, Json]) -> list[Json]:
        given = {key: it for key, it in results.items() if it["text"] is not None}
        return super().turn(entry, given)


@fault("approval-replayed")
class ApprovalReplayed(Agent):
    def add_message(self, log: Log, params: Json) -> None:
        decisions = log.by_key("decision")
        for call in log.calls():
            if decisions.get(call["key"], {}).get("approved"):
                self.execute(call)
        super().add_message(log, params)


@fault("one-id-for-parallel-asks")
class OneIdForParallelAsks(Agent):
    def shown_id(self, log: Log, call: Json) -> str:
        return str(log.of_kind("assistant")[-1]["calls"][0]["key"])


@fault("paused-call-not-saved")
class PausedCallNotSaved(Prompt):
    """The resumed turn has the call from its pause. Later turns have only the session's items."""

    def turn(self, entry: Json, results: dict[str, Json]) -> list[Json]:
        messages = super().turn(entry, results)
        later = self.log.entries[self.log.entries.index(entry) :]
        was_paused = any(call["key"] in self.log.by_key("decision") for call in entry["calls"])
        is_past = any(it["kind"] == "user" for it in later)
        return messages[1:] if was_paused and is_past else messages


@fault("line-separator-splits-the-log")
class LineSeparatorSplitsTheLog(Log):
    """Only a session that is read back from its file meets the parser."""

    _live: ClassVar[set[Path]] = set()

    def load(self) -> None:
        self._is_resumed = self.path not in self._live
        super().load()
        self._live.add(self.path)

    def lines(self, text: str) -> list[str]:
        return super().lines(text.replace("\u2028", "\n") if self._is_resumed else text)


@fault("busy-flag-outlives-a-kill")
class BusyFlagOutlivesAKill(Agent):
    def drive(self, log: Log) -> Json:
        if log.path.with_suffix(".busy").exists():
            raise AgentError("the session is busy")
        return super().drive(log)

    def ask(self, log: Log) -> Reply:
        flag = log.path.with_suffix(".busy")
        flag.touch()
        try:
            return super().ask(log)
        finally:
            flag.unlink()


@fault("append-after-a-torn-line")
class AppendAfterATornLine(Log):
    def drop_torn_tail(self, size: int) -> None:
        pass


@fault("retries-without-end")
class RetriesWithoutEnd(Provider):
    def may_retry(self, attempt: int) -> bool:
        return True


@fault("retry-keeps-partial-text")
class RetryKeepsPartialText(Provider):
    def ask(self, request: Json) -> Reply:
        self._attempts: list[Reply] = []
        reply = super().ask(request)
        reply.text = "".join(attempt.text for attempt in self._attempts)
        return reply

    def new_reply(self) -> Reply:
        self._attempts.append(super().new_reply())
        return self._attempts[-1]


@fault("arguments-before-the-id-dropped")
class ArgumentsBeforeTheIdDropped(Reply):
    def take_piece(self, piece: Json) -> None:
        if piece.get("id") or piece.get("index") in self._at_index:
            super().take_piece(piece)


@fault("empty-arguments-crash")
class EmptyArgumentsCrash(Agent):
    def normalised(self, arguments: str) -> str:
        return arguments

    def obstacle(self, call: Json) -> str | None:
        if not call["arguments"]:
            json.loads(call["arguments"])
        return super().obstacle(call)


@fault("stop-reason-ends-the-loop")
class StopReasonEndsTheLoop(Agent):
    def is_final(self, entry: Json) -> bool:
        return entry["finish"] == "stop" or super().is_final(entry)


@fault("error-chunk-ignored")
class ErrorChunkIgnored(Reply):
    def take(self, chunk: Json) -> None:
        if chunk.get("error"):
            self.finish = "stop"
        else:
            super().take(chunk)


@fault("one-failure-drops-the-batch")
class OneFailureDropsTheBatch(Agent):
    def run_all(self, log: Log, calls: list[Json]) -> None:
        for call in calls:
            log.add("begun", key=call["key"])
        with ThreadPoolExecutor() as pool:
            outcomes = list(pool.map(self.execute, calls))
        failure = next((text for is_ok, text in outcomes if not is_ok), None)
        for call, (_, text) in zip(calls, outcomes, strict=True):
            log.add("result", key=call["key"], text=failure or text)


@fault("unknown-tool-left-unanswered")
class UnknownToolLeftUnanswered(Agent):
    prompt_type = _Unanswered

    def settle(self, log: Log) -> None:
        for call in log.open_calls():
            if call["name"] not in self._policies:
                log.add("result", key=call["key"], text=None)
                raise AgentError(f"the tool {call['name']} is not found")
        super().settle(log)


@fault("rejection-has-no-result")
class RejectionHasNoResult(Agent):
    prompt_type = _Unanswered

    def reject(self, log: Log, call: Json, decision: Json) -> None:
        log.add("result", key=call["key"], text=None)


@fault("malformed-arguments-sent-back")
class MalformedArgumentsSentBack(Prompt):
    def arguments(self, call: Json) -> str:
        return str(call["arguments"])


@fault("cancel-forgets-the-turn")
class CancelForgetsTheTurn(Agent):
    def send(self, params: Json) -> Json:
        with self.opened(params["run"]) as log:
            saved = log.path.read_bytes()
        outcome = super().send(params)
        if outcome["status"] == "cancelled":
            log.path.write_bytes(saved)
        return outcome


@fault("cancel-hits-the-next-turn")
class CancelHitsTheNextTurn(Agent):
    """The second cancel is under way for half a second after the turn has ended."""

    _lands_by = 0.0

    def end_cancelled(self, log: Log) -> Json:
        self._lands_by = 0.0 if self._lands_by else time.monotonic() + 0.5
        return super().end_cancelled(log)

    def start_request(self) -> None:
        if time.monotonic() < self._lands_by:
            self.cancelled.set()
        else:
            self._lands_by = 0.0
            super().start_request()


@fault("kept-messages-lost-next-time")
class KeptMessagesLostNextTime(Prompt):
    def first_unsummarised(self) -> int:
        summaries = self.log.of_kind("summary")
        return self.log.entries.index(summaries[-1]) + 1 if summaries else 0


@fault("summary-filtered-out")
class SummaryFilteredOut(Prompt):
    def summary_messages(self, text: str) -> list[Json]:
        return []
