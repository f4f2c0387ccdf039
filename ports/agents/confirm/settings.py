"""How each agent is started against a mock model. The harness's subject files are not read."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Agent:
    """In `environment` and `files`, `$URL` stands for the mock model's address."""

    command: str
    summary_phrases: tuple[str, ...]
    """Words of its own that only a request for a summary holds."""
    environment: dict[str, str]
    files: dict[str, str] = field(default_factory=dict)
    nearly_full: int = 193_000
    """A number of prompt tokens at which it compacts."""


_CODEX = """
model = "mock"
model_provider = "mock"
model_context_window = 200000
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false }
[model_providers.mock]
name = "mock"
base_url = "$URL/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
"""
_GEMINI = """{
"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-pro"},
"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
"privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false}
}"""
_OPENCODE = """{
"model": "mock/mock", "autoupdate": false, "share": "disabled",
"permission": {"bank_*": "ask", "bash": "ask"},
"provider": {"mock": {
  "npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "$URL/v1", "apiKey": "mock"},
  "models": {"mock": {"limit": {"context": 200000, "output": 8000}}}}}
}"""
_QWEN = """{
"security": {"auth": {"selectedType": "openai"}},
"tools": {"approvalMode": "default", "toolSearch": {"enabled": false}},
"model": {"generationConfig": {"contextWindowSize": 200000}},
"general": {"enableAutoUpdate": false}, "ui": {"enableFollowupSuggestions": false},
"privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
"memory": {"enableManagedAutoMemory": false, "enableManagedAutoDream": false}
}"""
_VIBE = """
active_model = "mock"
enable_telemetry = false
enable_update_checks = false
enable_auto_update = false
[[providers]]
name = "mock"
api_base = "$URL/v1"
api_key_env_var = "MOCK_KEY"
api_style = "openai"
backend = "generic"
[[models]]
name = "mock"
provider = "mock"
alias = "mock"
auto_compact_threshold = 160000
"""

AGENTS = {
    "codex": Agent(
        "codex-acp",
        ("CONTEXT CHECKPOINT COMPACTION",),
        {"MOCK_KEY": "mock", "INITIAL_AGENT_MODE": "read-only"},
        {".codex/config.toml": _CODEX},
    ),
    "gemini": Agent(
        "gemini --acp",
        ("distilling chat history",),
        {
            "GEMINI_API_KEY": "mock",
            "GOOGLE_GEMINI_BASE_URL": "$URL",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        },
        {".gemini/settings.json": _GEMINI},
        nearly_full=900_000,
    ),
    "goose": Agent(
        "goose acp",
        ("summarize the conversation history",),
        {
            "GOOSE_CONTEXT_LIMIT": "200000",
            "GOOSE_DISABLE_KEYRING": "1",
            "GOOSE_MODE": "approve",
            "GOOSE_MODEL": "mock",
            "GOOSE_PROVIDER": "openai",
            "GOOSE_TELEMETRY_OFF": "1",
            "OPENAI_API_KEY": "mock",
            "OPENAI_HOST": "$URL",
        },
    ),
    "kimi": Agent(
        "kimi acp",
        ("Create a handoff summary",),
        {
            "KIMI_CODE_NO_AUTO_UPDATE": "1",
            "KIMI_DISABLE_TELEMETRY": "1",
            "KIMI_MODEL_API_KEY": "mock",
            "KIMI_MODEL_BASE_URL": "$URL/v1",
            "KIMI_MODEL_MAX_CONTEXT_SIZE": "200000",
            "KIMI_MODEL_NAME": "mock",
            "KIMI_MODEL_PROVIDER_TYPE": "openai",
        },
    ),
    "opencode": Agent(
        "opencode acp",
        ("context summarization agent",),
        {
            f"OPENCODE_DISABLE_{it}": "1"
            for it in ("AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH")
        },
        {".config/opencode/opencode.json": _OPENCODE},
    ),
    "qwen": Agent(
        "qwen --acp",
        ("component that summarizes a conversation",),
        {
            "OPENAI_API_KEY": "mock",
            "OPENAI_BASE_URL": "$URL/v1",
            "OPENAI_MODEL": "mock",
            "QWEN_CODE_LEGACY_MCP_BLOCKING": "1",
        },
        {".qwen/settings.json": _QWEN},
    ),
    "vibe": Agent(
        "vibe-acp",
        ("CONTEXT CHECKPOINT COMPACTION", "dedicated conversation summarizer"),
        {"MOCK_KEY": "mock"},
        {".vibe/config.toml": _VIBE},
    ),
}
