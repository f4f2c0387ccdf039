"""The lattice's side of the agent: the model's tools, the guard and the intake."""

import json
from contextlib import suppress
from hashlib import sha256
from http.client import HTTPException
from typing import Any

import stage
from agent import Agent
from port import Json, Port, Refusal
from records import Call, Thread, Tool

# Each tool's method, and the params that the model may give.
PLAN_TOOLS = {
    "lattice_intake": ("intake", "steps framing questions"),
    "lattice_reframe": ("reframe", "steps framing questions receipt"),
    "lattice_open": ("open", "title objective paths steps intake"),
    "lattice_refresh_context": ("refresh", ""),
    "lattice_adopt_context": ("adopt", "receipt paths"),
    "lattice_add": ("add", "receipt parent title acceptance"),
    "lattice_split": ("split", "receipt node children"),
    "lattice_update": ("update", "receipt node title acceptance block unblock reconcile"),
    "lattice_archive": ("archive", "receipt node note"),
    "lattice_checkout": ("checkout", "receipt node takeover"),
    "lattice_release": ("release", "receipt"),
    "lattice_checkpoint": ("checkpoint", "receipt summary refs complete"),
    "lattice_status": ("status", "node maxNodes"),
}
# Those that give a reading, in the order in which they run at the end of a turn.
READERS = ["lattice_reframe", "lattice_adopt_context", "lattice_open", "lattice_refresh_context"]


class Planner(Agent):
    def __init__(self, setup: Any, run_name: str, port: Port) -> None:
        super().__init__(setup, run_name, None)
        self.options: Json = setup
        self.port = port
        self.session = short_name(run_name)
        if port.config is not None:
            self.tools |= {name: plan_tool(name) for name in PLAN_TOOLS}

    def lattice(self, method: str, params: Json) -> Json:
        session = {} if method == "status" else {"session": self.session}
        return self.port.call(f"lattice.{method}", params | session)

    def settle_turn(self, thread: Thread) -> bool:
        thread["calls"].sort(key=self.rank)
        return super().settle_turn(thread)

    def rank(self, call: Call) -> int:
        """Readings come last, so that no call is judged by one that the model has not seen."""
        return READERS.index(call["name"]) if call["name"] in READERS else -1

    def execute(self, call: Call) -> str:
        if self.port.config is None:
            return super().execute(call)
        try:
            return self.plan(call) if call["name"] in PLAN_TOOLS else self.guard(call)
        except Refusal as refusal:
            return f"Refused, {refusal}"

    def guard(self, call: Call) -> str:
        guarded = self.authorize(call)
        outcome, result = self.act(call)
        if guarded:
            self.report(call, outcome)
        return result

    def authorize(self, call: Call) -> bool:
        params = {"call": short_name(call["id"]), "tool": call["name"]}
        return bool(self.lattice("authorize", params)["guarded"])

    def act(self, call: Call) -> tuple[str, str]:
        try:
            return "ok", stage.call_tool(
                self.setup["toolUrl"], call["name"], call["arguments"], None
            )
        except (OSError, HTTPException) as error:
            return "failed", f"The tool failed: {error}"

    def report(self, call: Call, outcome: str) -> None:
        self.lattice("acted", {"call": short_name(call["id"]), "outcome": outcome})

    def recover(self, call: Call) -> str:
        if self.port.config is not None:
            # Refused if the call was unguarded, or died before it was authorised.
            with suppress(Refusal):
                self.report(call, "unknown")
            if call["name"] in READERS:
                self.lattice("compacted", {})
        return super().recover(call)

    def plan(self, call: Call) -> str:
        method, params = PLAN_TOOLS[call["name"]][0], self.params(call)
        if method == "intake":
            return self.show_result(self.intake(params))
        if method == "reframe":
            receipt = params.pop("receipt", "")
            params = {"receipt": receipt, "intake": self.intake(params)["sha256"]}
        return self.show_result(self.lattice(method, params))

    def params(self, call: Call) -> Json:
        allowed = PLAN_TOOLS[call["name"]][1].split()
        given = json.loads(call["arguments"])
        return {name: given[name] for name in allowed if name in given}

    def show_result(self, result: Json) -> str:
        return str(result["text"])

    def intake(self, params: Json) -> Json:
        if self.intake_mode() == "off":
            raise Refusal("intake-off: open the lattice without an intake")
        policy = self.choose_policy(params)
        if policy == "autonomous":
            return self.lattice("intake", params | {"policy": policy, "questions": []})
        questions = [self.answer(entry) for entry in params.get("questions", [])]
        draft = params | {"policy": policy, "questions": questions}
        shown = self.lattice("intake", draft)
        if not self.approves(shown["document"]):
            raise Refusal("the person declined this intake")
        return self.lattice("intake", draft | {"approve": shown["sha256"]})

    def intake_mode(self) -> str:
        return str((self.port.config or {}).get("intake", "off"))

    def choose_policy(self, params: Json) -> str:
        if self.intake_mode() == "guided":
            return "guided"
        return self.ask("policy", params.get("framing", {}).get("request", ""))

    def answer(self, entry: Json) -> Json:
        return {"question": entry["question"], "answer": self.ask("question", entry["question"])}

    def approves(self, document: str) -> bool:
        return self.ask("approval", document) == "yes"

    def ask(self, kind: str, text: str) -> str:
        body = json.dumps({"kind": kind, "text": text})
        with stage.post(self.options["personUrl"], body, {}) as response:
            return response.read().decode()


def short_name(text: str) -> str:
    """A valid lattice name, whatever the run or the call is called."""
    return sha256(text.encode()).hexdigest()[:16]


def plan_tool(name: str) -> Tool:
    method, params = PLAN_TOOLS[name]
    schema = {"type": "object", "properties": {param: {} for param in params.split()}}
    return {"name": name, "description": method, "parameters": schema, "policy": "allow"}
