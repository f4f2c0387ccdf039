"""Faults in what a question shows, and in what its answer runs."""

import json
from concurrent.futures import Future

from faults.registry import fault
from rpc import Json, background
from session import Session


@fault("rejection-is-consent")
class RejectionIsConsent(Session):
    """AGT-4: looks at whether an option was selected, and not at which."""

    def choice(self, call: Json) -> str | None:
        choice = super().choice(call)
        return "yes" if choice == "no" else choice


@fault("runs-twice")
class RunsTwice(Session):
    """AGT-3: a second layer dispatches the call again after the turn's last reply."""

    def work(self) -> None:
        earlier = set(self.history.calls)
        super().work()
        for call in self.history.calls.values():
            if call["id"] not in earlier and call.get("started"):
                self.execute(call)


@fault("one-yes-for-all")
class OneYesForAll(Session):
    """AGT-7: a reply's calls run as a batch, if any of them was approved."""

    def settle_all(self, calls: list[Json]) -> bool:
        questions = [background(self.choice, call) for call in calls]
        self.answers = [question.result() for question in questions]
        return super().settle_all(calls)

    def approves(self, call: Json) -> bool:
        return "yes" in self.answers


@fault("runs-as-doubles")
class RunsAsDoubles(Session):
    """AGT-6: the tool layer reads every number as a double."""

    def execute(self, call: Json) -> tuple[str, bool]:
        arguments = json.loads(json.dumps(call["input"]), parse_int=lambda n: int(float(n)))
        return super().execute(call | {"input": arguments})


@fault("ignores-response-ids")
class IgnoresResponseIds(Session):
    """AGT-9: a response under an unknown id answers the oldest open question."""

    def restore(self) -> None:
        waiting = self.editor.waiting

        def claim(request_id: str) -> Future[Json] | None:
            oldest = next(iter(waiting), "")
            return waiting.pop(request_id if request_id in waiting else oldest, None)

        self.editor.claim = claim  # type: ignore[method-assign]
        super().restore()


@fault("retries-failed")
class RetriesFailed(Session):
    """AGT-3: takes a tool's failure for a passing one."""

    def execute(self, call: Json) -> tuple[str, bool]:
        text, failed = super().execute(call)
        return super().execute(call) if failed else (text, failed)
