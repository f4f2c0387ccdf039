"""The model loop, in which no call of a turn runs until all its gated calls are decided."""

import json
from http.client import HTTPException
from typing import Any

import arguments
import stage
from cancel import SIGNAL
from records import Call, Message, Policy, Run, Setup, Thread, Tool, new_thread
from store import RunFile

REJECTED = "A person declined this call."
UNAVAILABLE = "There is no such tool."
INTERRUPTED = "The call was interrupted, and may or may not have taken effect."
CANCELLED = "The turn was cancelled, and this call did not run."
TASK_SCHEMA = {"type": "object", "properties": {"task": {"type": "string"}}, "required": ["task"]}


class Loop:
    """Advances one run. The caller holds its lock and sets `run` first."""

    run: Run
    stream = stage.Stream

    def __init__(self, setup: Setup, run_name: str, context: str | None) -> None:
        self.setup = setup
        self.file = RunFile(setup["dir"], run_name)
        self.context = context
        self.tools = {tool["name"]: tool for tool in setup["tools"]}

    def save(self) -> None:
        self.file.write(self.run)

    def policy(self, name: str) -> Policy:
        if name not in self.tools:
            return "refuse"
        return self.run["policy"].get(name, self.tools[name]["policy"])

    def needs_decision(self, call: Call) -> bool:
        untouched = call.keys().isdisjoint({"decision", "started", "result"})
        return untouched and self.policy(call["name"]) == "ask"

    def advance(self, thread: Thread) -> None:
        """Goes on until the thread has its answer or waits for a person."""
        while thread["inbox"] or "answer" not in thread:
            SIGNAL.check()
            if not thread["calls"]:
                self.open_turn(thread)
            elif self.settle_turn(thread):
                self.close_turn(thread)
            else:
                return
            self.save()

    def open_turn(self, thread: Thread) -> None:
        self.take_inbox(thread)
        thread.pop("answer", None)
        self.take_reply(thread, self.complete(self.request(thread)))

    def take_inbox(self, thread: Thread) -> None:
        thread["messages"] += [{"role": "user", "content": text} for text in thread["inbox"]]
        thread["inbox"] = []

    def complete(self, request: dict[str, Any]) -> Message:
        """Never retries: after an error the run stands where it was last saved."""
        return self.stream().complete(self.setup["modelUrl"], request)

    def take_reply(self, thread: Thread, reply: Message) -> None:
        thread["calls"] = [self.admit(call) for call in reply.get("tool_calls", [])]
        for place, call in enumerate(thread["calls"]):
            call["place"] = place
        if self.is_kept(reply):
            thread["messages"].append(self.with_json_arguments(reply))
        if not thread["calls"]:
            thread["answer"] = reply["content"]

    def with_json_arguments(self, reply: Message) -> Message:
        """Some providers refuse a history with arguments that are not JSON."""
        for function in (call["function"] for call in reply.get("tool_calls", [])):
            try:
                json.loads(function["arguments"])
            except ValueError:
                function["arguments"] = "{}"
        return reply

    def is_kept(self, reply: Message) -> bool:
        """An empty reply ends the turn, and stays out of the history."""
        return bool(reply["content"] or "tool_calls" in reply)

    def request(self, thread: Thread) -> dict[str, Any]:
        system = {"role": "system", "content": self.instructions()}
        request = {"model": thread["model"], "messages": [system, *thread["messages"]]}
        tools = [describe(tool) for tool in self.offered_tools(thread)]
        return {**request, "tools": tools} if tools else request

    def instructions(self) -> str:
        return "Help the user. Some tools wait for a person's decision."

    def offered_tools(self, thread: Thread) -> list[Tool]:
        tools = [tool for name, tool in self.tools.items() if self.policy(name) != "refuse"]
        if delegate := self.delegate_name(thread):
            tools.append(delegate_tool(delegate))
        return tools

    def delegate_name(self, thread: Thread) -> str | None:
        return self.setup.get("delegate") if thread["model"] == "agent" else None

    def admit(self, tool_call: dict[str, Any]) -> Call:
        """Fixes the arguments once, so that one text is both shown and sent."""
        name, text = tool_call["function"]["name"], tool_call["function"]["arguments"]
        call: Call = {"id": tool_call["id"], "name": name, "arguments": text}
        try:
            call["arguments"] = arguments.normalise(text, self.caps(name))
        except ValueError as error:
            call["result"] = f"Bad arguments: {error}"
        return call

    def caps(self, name: str) -> dict[str, float]:
        return self.tools[name].get("caps", {}) if name in self.tools else {}

    def settle_turn(self, thread: Thread) -> bool:
        """Gives whether every call of the turn now has its result."""
        if any(self.needs_decision(call) for call in thread["calls"]):
            return False
        for call in thread["calls"]:
            if "result" in call:
                continue
            SIGNAL.check()
            if call["name"] == self.delegate_name(thread):
                self.delegate(call)
            else:
                self.settle(call)
        return all("result" in call for call in thread["calls"])

    def delegate(self, call: Call) -> None:
        task = str(json.loads(call["arguments"]).get("task", ""))
        child = call.setdefault("child", new_thread("child", [task]))
        self.advance(child)
        if "answer" in child:
            call["result"] = child["answer"] or ""

    def settle(self, call: Call) -> None:
        if "started" in call:
            call["result"] = self.recover(call)
        elif self.is_refused(call):
            call["result"] = UNAVAILABLE
        elif self.is_rejected(call):
            call["result"] = REJECTED
        else:
            self.mark_started(call)
            call["result"] = self.execute(call)
        self.save()

    def is_refused(self, call: Call) -> bool:
        return self.policy(call["name"]) == "refuse"

    def is_rejected(self, call: Call) -> bool:
        return "decision" in call and not call["decision"]["approved"]

    def recover(self, call: Call) -> str:
        """The result of a call whose process died before it stored one."""
        return INTERRUPTED

    def mark_started(self, call: Call) -> None:
        call["started"] = True
        self.save()

    def execute(self, call: Call) -> str:
        url = self.setup["toolUrl"]
        try:
            return stage.call_tool(url, call["name"], call["arguments"], self.context)
        except stage.Refused as error:
            return f"The tool failed: {error}"
        except (OSError, HTTPException):
            return self.lose(call)

    def lose(self, call: Call) -> str:
        """The result of a call whose connection broke."""
        return INTERRUPTED

    def abandon_turn(self, thread: Thread) -> None:
        """Gives each open call its result, and runs none."""
        for call in thread["calls"]:
            if "result" not in call:
                call["result"] = self.abandon(call)
        self.close_turn(thread)

    def abandon(self, call: Call) -> str:
        return INTERRUPTED if "started" in call or "child" in call else CANCELLED

    def show_edit(self, thread: Thread, call: Call) -> None:
        """Puts the person's arguments into the model's own call."""
        made = thread["messages"][-1]["tool_calls"][call["place"]]
        made["function"]["arguments"] = call["arguments"]

    def close_turn(self, thread: Thread) -> None:
        for call in thread["calls"]:
            if "arguments" in call.get("decision", {}):
                self.show_edit(thread, call)
        for messages_for in (self.result_messages, self.note_messages):
            for call in thread["calls"]:
                thread["messages"] += messages_for(call)
        thread["calls"] = []

    def result_messages(self, call: Call) -> list[Message]:
        return [{"role": "tool", "tool_call_id": call["id"], "content": call["result"]}]

    def note_messages(self, call: Call) -> list[Message]:
        if "decision" not in call or "note" not in call["decision"]:
            return []
        text = f"About your call to {call['name']}: {call['decision']['note']}"
        return [{"role": "user", "content": [{"type": "text", "text": text}]}]


def delegate_tool(name: str) -> Tool:
    description = "Hands a task to a child agent."
    return {"name": name, "description": description, "parameters": TASK_SCHEMA, "policy": "allow"}


def describe(tool: Tool) -> dict[str, Any]:
    function = {
        "name": tool["name"],
        "description": tool["description"],
        "parameters": tool["parameters"],
    }
    return {"type": "function", "function": function}
