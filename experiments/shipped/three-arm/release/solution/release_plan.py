"""Turns a release manifest into a deployment plan."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

TRIAL_CHANNEL = "canary"
SCHEMA_VERSION = 1
BAD_INPUT = 2
AGAINST_POLICY = 3


def is_artifact(item: Any) -> bool:
    return (
        isinstance(item, dict)
        and set(item) == {"name", "bytes", "sha256"}
        and re.fullmatch("[0-9a-f]{64}", str(item["sha256"])) is not None
    )


def is_manifest(manifest: Any) -> bool:
    return (
        isinstance(manifest, dict)
        and set(manifest) == {"name", "version", "artifacts"}
        and isinstance(manifest["artifacts"], list)
        and all(map(is_artifact, manifest["artifacts"]))
    )


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--manifest", required=True, type=Path)
    parser.add_argument("--channel", required=True)
    parser.add_argument("--rollback-token")
    flags = parser.parse_args()
    try:
        manifest = json.loads(flags.manifest.read_text())
    except (OSError, ValueError):
        return BAD_INPUT
    if not is_manifest(manifest) or flags.channel not in ("stable", TRIAL_CHANNEL):
        return BAD_INPUT
    if flags.channel == "stable" and not flags.rollback_token:
        return AGAINST_POLICY
    artifacts = sorted(manifest["artifacts"], key=lambda item: -item["bytes"])
    plan = {
        "schemaVersion": SCHEMA_VERSION,
        "name": manifest["name"],
        "version": manifest["version"],
        "channel": flags.channel,
        "artifacts": [item["name"] for item in artifacts],
    }
    print(json.dumps(plan))
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
