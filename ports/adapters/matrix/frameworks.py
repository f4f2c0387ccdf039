"""The frameworks of the table, and the subject of each of its cells."""

from dataclasses import dataclass
from pathlib import Path

ADAPTERS = Path(__file__).resolve().parent.parent
REPOSITORY = ADAPTERS.parent.parent
APPS = REPOSITORY / "examples" / "apps"

QUICK, ADVISED, GATED = "quick", "advised", "gated"
KEYS = "keys"
"""The advised app, with a service that honours its idempotency keys. Only what failed is rerun."""
ADAPTER = "adapter"
"""An adapter beside an app, for the checks that the advised app skips."""


@dataclass(frozen=True)
class Framework:
    name: str
    title: str
    short_title: str
    package: str
    """The package whose version the table gives."""
    environment: str | None = "common"
    """Frameworks with the same name here share a Python. `None` is for Node.js."""


@dataclass(frozen=True)
class Cell:
    framework: Framework
    column: str
    subject: Path
    """A subject file, or an adapter's script."""
    server: str | None = None

    @property
    def name(self) -> str:
        return f"{self.framework.name}/{self.column}"

    @property
    def is_app(self) -> bool:
        return self.subject.suffix == ".toml"

    @property
    def folder(self) -> Path:
        """It has the subject's `requirements.txt` or `package.json`."""
        folder = self.subject.parent
        return folder.parent if folder.name == "src" else folder


def _app(framework: Framework, *, has_keys: bool = True, adapter: str = "") -> list[Cell]:
    columns = [QUICK, ADVISED, *[KEYS] * has_keys, GATED]
    cells = [Cell(framework, it, APPS / framework.name / f"{it}.toml") for it in columns]
    return cells + [Cell(framework, ADAPTER, ADAPTERS / framework.name / adapter)] * bool(adapter)


def _adapters(framework: Framework) -> list[Cell]:
    scripts = {QUICK: "adapter.py", ADVISED: "advised.py", GATED: "gated.py"}
    return [Cell(framework, it, ADAPTERS / framework.name / scripts[it]) for it in scripts]


def _engine(framework: Framework, server: str, *, has_keys: bool = False) -> list[Cell]:
    scripts = {ADVISED: f"on_{framework.name}.py", KEYS: f"on_{framework.name}_keys.py"}
    columns = [ADVISED, *[KEYS] * has_keys]
    return [Cell(framework, it, ADAPTERS / "durable" / scripts[it], server) for it in columns]


CELLS = (
    *_app(Framework("langgraph", "LangGraph", "LangGraph", "langgraph"), adapter="adapter.py"),
    *_adapters(Framework("openai-agents", "OpenAI Agents SDK", "OpenAI", "openai-agents")),
    *_app(
        Framework("pydantic-ai", "Pydantic AI", "Pydantic", "pydantic-ai-slim"),
        adapter="adapter.py",
    ),
    *_app(Framework("vercel-ai", "Vercel AI SDK", "Vercel", "ai", None), adapter="src/adapter.ts"),
    *_app(
        Framework(
            "agent-framework",
            "Microsoft Agent Framework",
            "Microsoft",
            "agent-framework-core",
            "ms",
        ),
        has_keys=False,
    ),
    *_app(Framework("mastra", "Mastra", "Mastra", "@mastra/core", None)),
    *_app(Framework("google-adk", "Google ADK", "ADK", "google-adk", "google")),
    *_engine(Framework("dbos", "Pydantic AI on DBOS", "DBOS", "dbos"), "postgres", has_keys=True),
    *_engine(
        Framework("temporal", "Pydantic AI on Temporal", "Temporal", "temporalio"), "temporal"
    ),
)
FRAMEWORKS = tuple(dict.fromkeys(cell.framework for cell in CELLS))
