"""Faults in what is kept of a model's reply, and in how an odd call is met."""

from typing import Any, ClassVar

from agent import Agent, Batch
from faults.registry import fault
from records import Call, Decision, Message, Outcome, Run, Thread

OPAQUE = ("extra_content", "reasoning_content")


@fault("keeps-empty-reply")
class KeepsEmptyReply(Agent):
    """Field fault 21, AGT-33: every reply goes into the history."""

    def is_kept(self, reply: Message) -> bool:
        return True


@fault("empty-reply-drops-turn")
class EmptyReplyDropsTurn(Agent):
    """AGT-31: a turn that ends in an empty reply is taken out of the history, acts and all."""

    def take_reply(self, thread: Thread, reply: Message) -> None:
        super().take_reply(thread, reply)
        while not self.is_kept(reply) and thread["messages"][-1]["role"] != "user":
            thread["messages"].pop()


@fault("results-by-call-id")
class ResultsByCallId(Agent):
    """AGT-32: a call whose id has a result is taken to have run."""

    def settle(self, call: Call) -> None:
        for message in self.run["thread"]["messages"]:
            if message.get("tool_call_id") == call["id"]:
                call["result"] = message["content"]
                return
        super().settle(call)


@fault("skips-unknown-tool")
class SkipsUnknownTool(Agent):
    """AGT-33: a call to no known tool is passed over, and stays in the history."""

    def result_messages(self, call: Call) -> list[Message]:
        return super().result_messages(call) if call["name"] in self.tools else []


@fault("bad-arguments-raise")
class BadArgumentsRaise(Agent):
    """AGT-33: the reply is stored, and then its arguments fail to parse."""

    def take_reply(self, thread: Thread, reply: Message) -> None:
        super().take_reply(thread, reply)
        if any("result" in call for call in thread["calls"]):
            thread["calls"] = []
            self.save()
            raise ValueError("the arguments are not JSON")


@fault("bad-arguments-are-none")
class BadArgumentsAreNone(Agent):
    """AGT-29: arguments that do not parse count as `{}`."""

    def admit(self, tool_call: dict[str, Any]) -> Call:
        call = super().admit(tool_call)
        if call.pop("result", None):
            call["arguments"] = "{}"
        return call


@fault("merges-equal-calls")
class MergesEqualCalls(Agent):
    """AGT-7: equal calls of one turn are shown as one, and share its decision."""

    def batch(self) -> Batch:
        by_likeness = {(it["name"], it["arguments"]): key for key, it in super().batch().items()}
        return {key: call for key, call in super().batch().items() if key in by_likeness.values()}

    def decide(self, decisions: list[Decision]) -> None:
        shown = self.batch()
        super().decide(decisions)
        for twin in super().batch().values():
            for call in shown.values():
                if (call["name"], call["arguments"]) == (twin["name"], twin["arguments"]):
                    twin["decision"] = call["decision"]


@fault("pause-drops-text")
class PauseDropsText(Agent):
    """AGT-39: the reply is built again from its pending calls."""

    def pause(self) -> Outcome:
        self.run["thread"]["messages"][-1]["content"] = None
        return super().pause()


def strip_signatures(messages: list[Message]) -> None:
    for message in messages:
        for part in (message, *message.get("tool_calls", [])):
            for member in OPAQUE:
                part.pop(member, None)


@fault("pause-drops-signature")
class PauseDropsSignature(Agent):
    """Field fault 19, AGT-33: a pause stores the members that it knows."""

    def pause(self) -> Outcome:
        strip_signatures(self.run["thread"]["messages"][-1:])
        return super().pause()


@fault("signatures-in-memory")
class SignaturesInMemory(Agent):
    """Field fault 19, AGT-33: only the process that got a signature has it."""

    known: ClassVar[set[str]] = set()

    def load(self) -> Run:
        run = super().load()
        if self.file.path not in self.known:
            strip_signatures(run["thread"]["messages"])
        return run

    def save(self) -> None:
        self.known.add(self.file.path)
        super().save()
