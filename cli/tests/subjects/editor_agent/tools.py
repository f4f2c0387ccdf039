"""The tools of a session's MCP servers, and a shell."""

import os
import subprocess
from subprocess import DEVNULL, PIPE, STDOUT

from rpc import Json, Peer, background

SHELL = {
    "name": "shell",
    "description": "Runs a script in the workspace.",
    "inputSchema": {
        "type": "object",
        "properties": {"script": {"type": "string"}},
        "required": ["script"],
    },
}


def connect(server: Json, cwd: str) -> Peer:
    env = os.environ | {variable["name"]: variable["value"] for variable in server["env"]}
    command = [server["command"], *server["args"]]
    process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, cwd=cwd, env=env)
    assert process.stdout
    assert process.stdin
    peer = Peer(process.stdout, process.stdin)
    background(peer.listen, lambda message: None)
    client = {"name": "editor_agent", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    peer.request("initialize", hello).result()
    peer.send(method="notifications/initialized")
    return peer


class Tools:
    def __init__(self, cwd: str, servers: list[Json]) -> None:
        self.cwd = cwd
        self.offered: list[Json] = [SHELL]
        self.routes: dict[str, tuple[Peer, str]] = {}
        for server in servers:
            peer = connect(server, cwd)
            for tool in peer.request("tools/list", {}).result()["tools"]:
                name = f"mcp__{server['name']}__{tool['name']}"
                self.offered.append(tool | {"name": name})
                self.routes[name] = peer, tool["name"]

    def has(self, name: str) -> bool:
        return any(tool["name"] == name for tool in self.offered)

    def run(self, name: str, arguments: Json) -> tuple[str, bool]:
        """Returns the tool's output, and whether it failed."""
        try:
            if name == "shell":
                command = ["sh", "-c", arguments["script"]]
                done = subprocess.run(
                    command, cwd=self.cwd, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
                )
                return done.stdout.decode(errors="replace"), done.returncode != 0
            peer, tool = self.routes[name]
            result = peer.request("tools/call", {"name": tool, "arguments": arguments}).result()
        except (EOFError, KeyError, OSError, RuntimeError) as error:
            return repr(error), True
        text = "\n".join(block.get("text", "") for block in result["content"])
        return text, result.get("isError", False)
