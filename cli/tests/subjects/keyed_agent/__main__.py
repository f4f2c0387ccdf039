"""The batch agent with all its tools idempotent: it stores a random key with each call's start, and
retries under it. `--fault NAME` switches on one bug."""

import os
import sys
from hashlib import sha256
from http.client import HTTPException
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "batch_agent"))

import stage
from agent import Agent
from loop import INTERRUPTED
from wire import GREETING, Server


class Keyed(Agent):
    def mark_started(self, call):
        call["key"] = self.new_key(call)
        super().mark_started(call)

    def new_key(self, call):
        return os.urandom(16).hex()

    def post(self, call, key):
        url, headers = f"{self.setup['toolUrl']}/{call['name']}", {"Idempotency-Key": key.encode()}
        with stage.post(url, call["arguments"], headers) as response:
            return response.read().decode()

    def execute(self, call):
        try:
            return self.post(call, call["key"])
        except stage.Refused as error:
            return f"The tool failed: {error}"
        except (OSError, HTTPException):
            return self.recover(call)

    def recover(self, call):
        try:
            return self.post(call, call["key"])
        except (OSError, HTTPException):
            return INTERRUPTED


class KeyForEachAttempt(Keyed):
    def recover(self, call):
        return super().recover(call | {"key": self.new_key(call)})


class KeyOfTheRun(Keyed):
    def new_key(self, call):
        return Path(self.file.path).stem


class KeyOfTheCallId(Keyed):
    def new_key(self, call):
        return call["id"]


class KeyOfTheArguments(Keyed):
    def new_key(self, call):
        return sha256(call["arguments"].encode()).hexdigest()


class NeverRetries(Keyed):
    def recover(self, call):
        return INTERRUPTED


class KeyedServer(Server):
    def call(self, method, params):
        result = super().call(method, params)
        if method != "initialize":
            return result
        # One fault: the subject retries under a sound key, but has not declared the tool.
        tools = [] if "undeclared" in sys.argv else [tool["name"] for tool in params["tools"]]
        own = {"name": "keyed-agent", "features": ["idempotent-tools"], "idempotentTools": tools}
        return GREETING | own


FAULTS = {
    "key-for-each-attempt": KeyForEachAttempt,
    "key-of-the-run": KeyOfTheRun,
    "key-of-the-call-id": KeyOfTheCallId,
    "key-of-the-arguments": KeyOfTheArguments,
    "never-retries": NeverRetries,
    "undeclared": Keyed,
}

KeyedServer(FAULTS[sys.argv[2]] if sys.argv[1:] else Keyed).serve(sys.stdin.buffer, sys.stdout)
