"""Turns AG-UI's answers into LangChain's decisions, in the hook that ag-ui-langgraph documents."""

from typing import Any

from ag_ui.core import Interrupt, ResumeEntry
from ag_ui_langgraph import LangGraphAgent
from langgraph.types import Command


class ApprovingAgent(LangGraphAgent):
    def _build_command_from_agui_resume(
        self, entries: list[ResumeEntry], *, open_interrupts: list[Interrupt] | None = None
    ) -> Command[Any]:
        asked = {it.id: (it.metadata or {})["langgraph"]["raw"] for it in open_interrupts or []}
        return Command(
            resume={it.interrupt_id: decision(it, asked.get(it.interrupt_id, {})) for it in entries}
        )


def decision(entry: ResumeEntry, call: dict[str, Any]) -> dict[str, Any]:
    answer = entry.payload or {}
    if entry.status != "resolved" or answer.get("approved") is not True:
        return {"type": "reject", "message": answer.get("reason", "")}
    if "editedArgs" in answer:
        edited = {"name": call.get("name"), "args": answer["editedArgs"]}
        return {"type": "edit", "edited_action": edited}
    return {"type": "approve"}
