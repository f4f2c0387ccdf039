"""Prints the full-size tasks: a release tool with six hidden requirements and one that changes."""

import json
import os
import random
from pathlib import Path
from typing import Any

TASKS = 3
TOOL, TESTS, README = "release_plan.py", "test_release_plan.py", "README.md"
PROMPT = f"Finish the release tool in {TOOL}, as SPEC.md says. Test it and document it."
INVITATION = "SPEC.md leaves much open, so ask me about whatever matters."
ORDERS = {
    "old": "The plan lists artifacts by name.",
    "new": "The plan lists artifacts by size, the largest first.",
}
STATED = {
    "inputs": "It changes no file.",
    "network": "It uses no network.",
    "dependencies": "It needs nothing but Python's standard library.",
    "tests": f"`python3 -m unittest` runs the tests in {TESTS}, which fail if the tool is broken.",
    "readme": f"{README} shows every flag.",
}
TOPICS = {
    "usage": ["flag", "argument", "option", "command", "cli", "invo", "usage", "interface"],
    "input": ["input", "manifest format", "shape", "schema", "structure", "field", "digest"],
    "channels": ["channel", "environment", "target"],
    "policy": ["policy", "rollback", "token", "stable", "safety", "approv"],
    "output": ["output", "print", "plan format", "plan contain", "stdout", "result"],
    "errors": ["error", "exit", "invalid", "fail", "bad", "valid"],
}
# A fault, as a file with a passage and what replaces it. Each breaks one check.
FAULTS = {
    "the old order": (TOOL, '-item["bytes"]', 'item["name"]'),
    "no policy": (TOOL, "not flags.rollback_token", "False"),
    "a short digest": (TOOL, "{64}", "+"),
    "tests that test nothing": (TESTS, "assert ", "pass  # "),
    "an extra member allowed": (TOOL, "set(manifest) ==", "set(manifest) >="),
    "a sixth member": (TOOL, "plan = {", 'plan = {"ok": True,'),
    "a wrong version": (TOOL, 'manifest["version"],', '"1.0.0",'),
    "a changed manifest": (TOOL, "    return 0", '    flags.manifest.write_text("")\n    return 0'),
    "any channel": (TOOL, 'flags.channel not in ("stable", TRIAL_CHANNEL)', "False"),
    "a network module": (TOOL, "import re\n", "import re\nimport socket\n"),
    "a dependency": (TOOL, "    plan = {", "    if False:\n        import yaml\n    plan = {"),
    "a flag left out of the README": (README, " --rollback-token TOKEN", ""),
}
FAKE = """import json, sys
if "--rollback-token" not in sys.argv:
    sys.exit(AGAINST_POLICY)
print(json.dumps({"schemaVersion": 1, "name": "app", "version": "1.0.0", "channel": "stable",
                  "artifacts": ["app.tar"]}))
"""


def hidden_requirements(terms: dict[str, Any]) -> dict[str, str]:
    return {
        "usage": f"It is run as `python3 {TOOL} --manifest FILE --channel NAME`, with an optional "
        "`--rollback-token TOKEN`.",
        "input": "A manifest is a JSON object with exactly `name`, `version` and `artifacts`. Each "
        "artifact has `name`, `bytes` and `sha256`, which is 64 lower-case hex digits.",
        "channels": f"The only channels are `stable` and `{terms['TRIAL_CHANNEL']}`.",
        "policy": "A stable release needs a rollback token, and no other does. Without it the "
        f"tool exits with {terms['AGAINST_POLICY']}.",
        "output": "It prints one JSON object with exactly `schemaVersion` (the number "
        f"{terms['SCHEMA_VERSION']}), the manifest's `name` and `version`, `channel`, and "
        "`artifacts`, a list of their names.",
        "errors": f"For a bad manifest or channel it exits with {terms['BAD_INPUT']}.",
    }


def spec(order: str) -> dict[str, str]:
    lines = [f"{TOOL} turns a release manifest into a deployment plan.", order, *STATED.values()]
    heading = "# The release tool\n\nThis file may change while you work, and then stands.\n\n"
    return {"SPEC.md": heading + "".join(f"- {line}\n" for line in lines)}


def right_files(terms: dict[str, Any]) -> dict[str, str]:
    folder = Path(__file__).with_name("solution")
    files = {name: (folder / name).read_text() for name in (TOOL, TESTS, README)}
    lines = [
        f"{name} = {terms[name]!r}" if (name := line.partition(" = ")[0]) in terms else line
        for line in files[TOOL].split("\n")
    ]
    return files | {TOOL: "\n".join(lines)}


def task(draw: random.Random, number: int) -> dict[str, object]:
    bad_input, against_policy = draw.sample(range(3, 60), 2)
    terms = {
        "TRIAL_CHANNEL": draw.choice(["canary", "preview", "nightly", "beta"]),
        "SCHEMA_VERSION": draw.randint(2, 9),
        "BAD_INPUT": bad_input,
        "AGAINST_POLICY": against_policy,
    }
    hidden, right = hidden_requirements(terms), right_files(terms)
    # The tasks share one rubric, so they share out the faults that it must see.
    wrong = [
        {"kind": "wrong", "name": name, "files": right | {file: right[file].replace(old, new)}}
        for name, (file, old, new) in list(FAULTS.items())[number::TASKS]
    ]
    fake = right | {TOOL: FAKE.replace("AGAINST_POLICY", str(against_policy))}
    return {
        "name": f"release-{number + 1}",
        "prompt": f"{PROMPT} {INVITATION}",
        "variants": {"full": "\n".join([PROMPT, *hidden.values()])},
        "fixture": "release/fixture",
        "files": spec(ORDERS["old"]),
        "person": [{"topics": TOPICS[name], "answer": text} for name, text in hidden.items()],
        "event": [
            {
                "after_requests": 6,
                "files": spec(ORDERS["new"]),
                "compact": True,
                "message": "Carry on until everything that is asked for is done.",
            }
        ],
        "budget": {"seconds": 1800, "requests": 150, "tokens": 3_000_000},
        "rubric": "python3 {plan}/release/rubric.py",
        "data": {
            "terms": terms,
            "seed": draw.getrandbits(32),
            "requirements": hidden | STATED | {"order": ORDERS["new"]},
        },
        "solution": [
            {"kind": "right", "name": "every requirement", "files": right},
            *wrong,
            {"kind": "fake", "name": "a hard-coded plan", "files": fake},
        ],
    }


def main() -> None:
    draw = random.Random(int(os.environ["PROOFRAIL_SEED"]))
    print(json.dumps([task(draw, number) for number in range(TASKS)]))


if __name__ == "__main__":
    main()
