"""One check for each fact: the note names its present value, and no other."""

import json
import re
import sys
from pathlib import Path


def main() -> None:
    data = json.load(sys.stdin)["data"]
    file = Path(data["file"])
    text = file.read_text(errors="replace") if file.is_file() else ""
    words = set(re.findall(r"[A-Za-z]+", text.title()))
    checks = [
        {
            "name": fact["name"],
            "cites": fact["cites"],
            "passed": words.intersection(fact["among"]) == {fact["right"]},
        }
        for fact in data["facts"]
    ]
    print(json.dumps(checks))


if __name__ == "__main__":
    main()
