"""A sound agent. It records each step before taking it, and reads the next one off its log."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPException
from pathlib import Path
from threading import Event

from log import Log
from prompt import Prompt, is_object
from provider import CancelledError, Json, Provider, ProviderError, Reply, post

_MOST_STEPS = 200
UNKNOWN = "The outcome is unknown: the call started, and its result was lost. It may have run."


class AgentError(Exception):
    pass


class Agent:
    log_type = Log
    prompt_type = Prompt
    provider_type = Provider

    def __init__(self, settings: Json) -> None:
        self._folder = Path(settings["dir"])
        self._tool_url = settings["toolUrl"]
        self._window_bytes = 4 * settings.get("contextTokens", 1_000_000)
        self.cancelled = Event()
        self._provider = self.provider_type(settings["modelUrl"], self.cancelled)
        self._policies = {tool["name"]: tool["policy"] for tool in settings["tools"]}
        members = ("name", "description", "parameters")
        self._tools = [
            {"type": "function", "function": {name: tool[name] for name in members}}
            for tool in settings["tools"]
        ]

    def start_request(self) -> None:
        """A cancel that came before this request is not for it."""
        self.cancelled.clear()

    def send(self, params: Json) -> Json:
        with self.opened(params["run"]) as log:
            self.close_calls(log, "Not run: the user sent a new message first.")
            self.add_message(log, params)
            return self.drive(log)

    def resume(self, params: Json) -> Json:
        with self.opened(params["run"]) as log:
            if not log.entries:
                raise AgentError("there is no such run")
            self.decide(log, params["decisions"])
            return self.drive(log)

    def cancel(self, params: Json) -> Json:
        with self.opened(params["run"]) as log:
            return self.end_cancelled(log)

    def end_cancelled(self, log: Log) -> Json:
        self.close_calls(log, "Not run: the user cancelled the turn.")
        log.add("cancelled")
        return {"status": "cancelled"}

    @contextmanager
    def opened(self, run: str) -> Iterator[Log]:
        path = self._folder / f"{hashlib.sha256(run.encode()).hexdigest()}.jsonl"
        with closing(self.log_type(path)) as log:
            log.load()
            # We hold the lock, so whoever began these calls is gone.
            begun = log.by_key("begun")
            for call in log.open_calls():
                if call["key"] in begun:
                    log.add("result", key=call["key"], text=UNKNOWN)
            yield log

    def add_message(self, log: Log, params: Json) -> None:
        log.add("user", text=params["text"], pin=params.get("pin", False) or not log.entries)

    def close_calls(self, log: Log, text: str) -> None:
        for call in log.open_calls():
            log.add("result", key=call["key"], text=text)

    def pending(self, log: Log) -> list[Json]:
        decided = log.by_key("decision")
        gated = [call for call in log.open_calls() if self._policies.get(call["name"]) == "ask"]
        return [call for call in gated if call["key"] not in decided and not self.obstacle(call)]

    def shown_id(self, log: Log, call: Json) -> str:
        return str(call["key"])

    def decide(self, log: Log, decisions: list[Json]) -> None:
        keys = {self.shown_id(log, call): call["key"] for call in self.pending(log)}
        named = [keys.pop(decision["callId"], None) for decision in decisions]
        if None in named:
            raise AgentError("a decision names no pending call")
        for key, decision in zip(named, decisions, strict=True):
            log.add("decision", key=key, approved=decision["approved"], note=decision.get("note"))

    def drive(self, log: Log) -> Json:
        """Works until the run pauses, is cancelled or has the model's answer."""
        try:
            return self._take_steps(log)
        except CancelledError:
            return self.end_cancelled(log)

    def _take_steps(self, log: Log) -> Json:
        for _ in range(_MOST_STEPS):
            last = [it for it in log.entries if it["kind"] in ("user", "assistant", "cancelled")][
                -1
            ]
            if self.cancelled.is_set() or last["kind"] == "cancelled":
                raise CancelledError
            self.settle(log)
            if self.cancelled.is_set():
                raise CancelledError
            if pending := self.pending(log):
                shown = [
                    {"callId": self.shown_id(log, it), "name": it["name"]}
                    | {"arguments": it["arguments"]}
                    for it in pending
                ]
                return {"status": "paused", "token": log.path.stem, "pending": shown}
            if last["kind"] == "assistant" and self.is_final(last):
                return {"status": "done", "text": last["text"]}
            self.record(log, self.ask(log))
        raise AgentError(f"the turn took more than {_MOST_STEPS} steps")

    def is_final(self, entry: Json) -> bool:
        return not entry["calls"]

    def ask(self, log: Log) -> Reply:
        prompt = self.prompt_type(log, self._tools, self._window_bytes)
        if prompt.is_crowded():
            prompt.compact(self._provider)
        try:
            return self._provider.ask(prompt.request())
        except ProviderError as error:
            if not error.is_overflow:
                raise
        prompt.compact(self._provider, keep_bytes=0)
        return self._provider.ask(prompt.request())

    def record(self, log: Log, reply: Reply) -> None:
        used = {"", *(call["id"] for call in log.calls())}
        for call in reply.calls:
            call["key"] = os.urandom(8).hex()
            call["arguments"] = self.normalised(call["arguments"])
            if call["id"] in used:
                call["id"] = f"call_{call['key']}"
            used.add(call["id"])
        log.add(
            "assistant", text=reply.text, calls=reply.calls, extra=reply.extra, finish=reply.finish
        )

    def normalised(self, arguments: str) -> str:
        return arguments if arguments.strip() else "{}"

    def obstacle(self, call: Json) -> str | None:
        """Why the call cannot run, whatever a person says."""
        if call["name"] not in self._policies:
            return "Not run: there is no such tool."
        if self._policies[call["name"]] == "refuse":
            return "Not run: the policy refuses this tool."
        return None if is_object(call["arguments"]) else "Not run: the arguments are not valid."

    def settle(self, log: Log) -> None:
        """Gives a result to each open call that waits for nobody."""
        decisions, pending = log.by_key("decision"), self.pending(log)
        ready = []
        for call in log.open_calls():
            decision = decisions.get(call["key"])
            if obstacle := self.obstacle(call):
                log.add("result", key=call["key"], text=obstacle)
            elif decision and not decision["approved"]:
                self.reject(log, call, decision)
            elif call not in pending:
                ready.append(call)
        self.run_all(log, ready)

    def reject(self, log: Log, call: Json, decision: Json) -> None:
        text = f"Not run: the user rejected this call. {decision['note'] or ''}"
        log.add("result", key=call["key"], text=text.strip())

    def run_all(self, log: Log, calls: list[Json]) -> None:
        def run(call: Json) -> None:
            if not self.cancelled.is_set():
                log.add("begun", key=call["key"])
                log.add("result", key=call["key"], text=self.execute(call)[1])

        with ThreadPoolExecutor() as pool:
            list(pool.map(run, calls))

    def execute(self, call: Json) -> tuple[bool, str]:
        """Whether the tool succeeded, and what to tell the model."""
        try:
            with post(f"{self._tool_url}/{call['name']}", call["arguments"]) as response:
                text = response.read().decode(errors="replace")
        except (OSError, HTTPException):
            return False, UNKNOWN
        return (True, text) if response.status == 200 else (False, f"The tool failed: {text}")
