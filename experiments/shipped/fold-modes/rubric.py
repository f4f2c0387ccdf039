"""The answer must name the right room and the right box, and no other of either."""

import json
import re
import sys


def main() -> None:
    run = json.load(sys.stdin)
    data, words = run["data"], set(re.findall(r"[a-z]+|\d+", run["answer"].lower()))
    named = {
        "room": words.intersection(data["rooms"]),
        "box": {word for word in words if word.isdigit() and len(word) == len(data["box"])},
    }
    checks = [
        {"name": name, "cites": data["fact"], "passed": found == {data[name]}}
        for name, found in named.items()
    ]
    print(json.dumps(checks))


if __name__ == "__main__":
    main()
