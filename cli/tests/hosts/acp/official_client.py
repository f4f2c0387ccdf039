"""Drives `proofrail agent --acp` with the official ACP client and an official MCP server.

Usage: official_client.py PROOFRAIL MODEL_URL FOLDER, or with no arguments to be that server.
The model makes the calls that a message lists.
"""

import asyncio
import json
import sys


def serve():
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("bank")

    @server.tool()
    def transfer(eur: int, to: str) -> str:
        return f"Sent {eur} to {to}"

    server.run()


async def drive(proofrail, model_url, cwd):
    import acp
    from acp import schema

    class Editor:
        def __init__(self):
            self.updates, self.asked = [], []

        async def session_update(self, session_id, update, **_):
            self.updates.append(update)

        async def request_permission(self, session_id, tool_call, options, **_):
            self.asked.append(tool_call.raw_input)
            kind = "allow_once" if len(self.asked) == 1 else "reject_once"
            chosen = next(option.option_id for option in options if option.kind == kind)
            outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen)
            return schema.RequestPermissionResponse(outcome=outcome)

        def saw(self):
            kinds = [update.session_update for update in self.updates]
            return [kind for kind in kinds if kind != "available_commands_update"]

    def text(words):
        return schema.TextContentBlock(type="text", text=words)

    def spawn(editor):
        flags = ["--acp", "--model", "mock", "--model-url", model_url]
        return acp.spawn_agent_process(editor, proofrail, "agent", *flags)

    pay, command = {"eur": 5, "to": "Ann"}, {"command": "true"}
    calls = [["mcp__bank__transfer", json.dumps(pay)], ["bash", json.dumps(command)]]
    bank = schema.McpServerStdio(name="bank", command=sys.executable, args=[__file__], env=[])
    async with spawn(editor := Editor()) as (agent, _):
        hello = await agent.initialize(protocol_version=1)
        assert hello.agent_info.name == "proofrail"
        assert hello.agent_capabilities.load_session
        session = (await agent.new_session(cwd=cwd, mcp_servers=[bank])).session_id
        ended = await agent.prompt(session_id=session, prompt=[text(json.dumps(calls))])
        assert ended.stop_reason == "end_turn"
        assert editor.asked == [pay, command]
        shown = ["tool_call"] * 2 + ["tool_call_update"] * 3 + ["agent_message_chunk"]
        assert editor.saw() == shown, editor.saw()
        assert [listed.name for listed in editor.updates[0].available_commands] == [
            "compact",
            "pin",
        ]
        link = schema.ResourceContentBlock(type="resource_link", name="a", uri="file:///a.txt")
        await agent.prompt(session_id=session, prompt=[text("See"), link])

    async with spawn(editor := Editor()) as (agent, _):
        await agent.initialize(protocol_version=1)
        await agent.load_session(cwd=cwd, session_id=session, mcp_servers=[])
        asked, answered = "user_message_chunk", "agent_message_chunk"
        results = ["tool_call"] * 2 + ["tool_call_update"] * 2
        assert editor.saw() == [asked, *results, answered, asked, answered], editor.saw()
        assert "file:///a.txt" in editor.updates[6].content.text
    print("passed")


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(asyncio.wait_for(drive(*sys.argv[1:]), 120))
    else:
        serve()
