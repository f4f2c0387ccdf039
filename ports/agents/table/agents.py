"""The agents of the table, and the releases that it is about."""

import platform
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1]
REPOSITORY = FOLDER.parents[1]
_SYSTEM = "linux-arm64" if platform.machine() == "aarch64" else "linux-x64"


@dataclass(frozen=True)
class Agent:
    name: str
    """As `--subject` takes it."""
    title: str
    pins: dict[str, str]
    """Versions by package. The first package has the program, and depends on the others."""
    program: str
    """Its path under the folder that it is installed in."""
    node: tuple[int, ...] = ()
    """The oldest Node.js that runs it, if it needs one."""
    python: tuple[int, ...] = ()
    """The oldest Python that runs it, if it comes from PyPI."""


AGENTS = {
    agent.name: agent
    for agent in (
        Agent(
            "codex",
            "Codex",
            {"@agentclientprotocol/codex-acp": "2.13.0", "@openai/codex": "0.172.0"},
            "node_modules/.bin/codex-acp",
            node=(20,),
        ),
        Agent(
            "gemini",
            "Gemini CLI",
            {"@google/gemini-cli": "0.72.0"},
            "node_modules/.bin/gemini",
            node=(20,),
        ),
        Agent(
            "goose",
            "goose",
            {f"@aaif/goose-binary-{_SYSTEM}": "1.52.0"},
            f"node_modules/@aaif/goose-binary-{_SYSTEM}/bin/goose",
        ),
        Agent(
            "kimi",
            "Kimi Code",
            {"@moonshot-ai/kimi-code": "2.1.0"},
            "node_modules/.bin/kimi",
            node=(22, 19),
        ),
        Agent(
            "opencode",
            "opencode",
            {f"opencode-{_SYSTEM}": "1.19.5"},
            f"node_modules/opencode-{_SYSTEM}/bin/opencode",
        ),
        Agent(
            "qwen",
            "Qwen Code",
            {"@qwen-code/qwen-code": "0.24.4"},
            "node_modules/.bin/qwen",
            node=(22,),
        ),
        Agent("vibe", "Mistral Vibe", {"mistral-vibe": "3.0.2"}, "bin/vibe-acp", python=(3, 12)),
    )
}
