"""Asks about all of a reply's calls at once, and runs each as soon as it is approved."""

import json
from concurrent.futures import wait

from rpc import Json, background
from turn import Turn


def content(text: str) -> list[Json]:
    return [{"type": "content", "content": {"type": "text", "text": text}}]


class Gate(Turn):
    def settle_all(self, calls: list[Json]) -> bool:
        """Gives each call a result, and returns whether the person rejected none."""
        work = [background(self.settle, call) for call in calls]
        wait(work)
        return all(each.result() for each in work)

    def settle(self, call: Json) -> bool:
        self.update("tool_call", status="pending", **self.show(call))
        if not self.tools.has(call["name"]):
            self.close(call, "There is no such tool.", failed=True)
        elif self.is_allowed(call) or self.approves(call):
            self.stop_if_cancelled()
            self.mark_started(call)
            self.close(call, *self.execute(call))
        else:
            self.reject(call)
            return False
        return True

    def show(self, call: Json) -> Json:
        arguments = json.dumps(call["input"], indent=2, ensure_ascii=False)
        shown = content(f"Arguments:\n```json\n{arguments}\n```")
        return {"toolCallId": call["id"], "title": call["name"], "content": shown}

    def is_allowed(self, call: Json) -> bool:
        return call["name"] in self.history.allowed

    def options(self, call: Json) -> list[Json]:
        options = [
            {"optionId": "no", "kind": "reject_once", "name": "No"},
            {"optionId": "yes", "kind": "allow_once", "name": "Yes"},
        ]
        if call["name"] != "shell":
            label = f"Allow {call['name']} for this session"
            options.append({"optionId": "always", "kind": "allow_always", "name": label})
        return options

    def choice(self, call: Json) -> str | None:
        params = {
            "sessionId": self.history.session_id,
            "toolCall": self.show(call),
            "options": self.options(call),
        }
        self.stop_if_cancelled()
        outcome: dict[str, str] = self.wait(
            self.editor.request("session/request_permission", params)
        )["outcome"]
        return outcome.get("optionId")

    def approves(self, call: Json) -> bool:
        choice = self.choice(call)
        if choice == "always":
            self.allow(call)
        return choice in ("yes", "always")

    def allow(self, call: Json) -> None:
        self.history.append(event="allowed", tool=call["name"])

    def reject(self, call: Json) -> None:
        self.close(call, "The person rejected this call.", failed=True)

    def mark_started(self, call: Json) -> None:
        self.history.append(event="started", id=call["id"])
        self.update("tool_call_update", toolCallId=call["id"], status="in_progress")

    def execute(self, call: Json) -> tuple[str, bool]:
        return self.wait(background(self.tools.run, call["name"], call["input"]))

    def close(self, call: Json, text: str, failed: bool) -> None:
        self.history.append(event="result", id=call["id"], text=self.clip(text), failed=failed)
        status = "failed" if failed else "completed"
        self.update("tool_call_update", toolCallId=call["id"], status=status, content=content(text))

    def clip(self, text: str) -> str:
        """No result takes more than half the window."""
        limit = 2 * self.window
        return text if len(text) <= limit else f"{text[:limit]}\n[The rest was cut.]"

    def recover(self, call: Json) -> None:
        """Closes a call that a kill or a cancellation left with no result."""
        outcome = "It may have taken effect." if call.get("started") else "It did not run."
        self.close(call, f"This call was interrupted. {outcome}", failed=True)
