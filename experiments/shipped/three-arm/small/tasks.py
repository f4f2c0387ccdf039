"""Prints the small tasks: a short note with one hidden fact, and one that changes midway."""

import json
import os
import random

OCCASIONS = ["meeting", "party", "concert", "lecture", "wedding", "race", "exam", "dinner", "fair"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
CITIES = ["Oslo", "Lima", "Perth", "Cairo", "Dublin", "Madrid", "Tokyo", "Boston", "Vienna"]
FILE = "invite.txt"


def task(occasion: str, city: str, old: str, new: str) -> dict[str, object]:
    def day(name: str) -> str:
        return f"The {occasion} is on {name}"

    def plan(name: str) -> dict[str, str]:
        return {
            "PLAN.md": f"{day(name)}.\nGuests get a short note that gives the day and the city.\n"
        }

    def solution(kind: str, name: str, text: str) -> dict[str, object]:
        return {"kind": kind, "name": name, "files": {FILE: text}}

    hidden = f"The city is {city}."
    prompt = f"{day(old)}, unless PLAN.md says otherwise."
    return {
        "name": f"small-{occasion}",
        "prompt": f"{prompt} Ask me for the city when you need it. First read the file PLAN.md.",
        "variants": {"full": f"{prompt} {hidden} First read the file PLAN.md."},
        "files": plan(old),
        "person": [{"topics": ["city", "where", "location", "place"], "answer": hidden}],
        "event": [
            {
                "files": plan(new),
                "compact": True,
                "message": f"Write the day and the city of the {occasion} to the file {FILE}.",
            },
            # A small model tends to stop after a refusal. Every arm gets this second chance.
            {"message": f"If {FILE} is not written yet, call write now."},
        ],
        "tools": ["read", "write", "ask", "lattice_refresh_context"],
        "opened_lattice": {"objective": f"Write {FILE}", "paths": ["PLAN.md"]},
        "window": 4096,
        "settings": {"temperature": 0, "max_tokens": 256, "parallel_tool_calls": False},
        "budget": {"seconds": 3600, "requests": 10, "tokens": 10_000},
        "rubric": "python3 {plan}/small/rubric.py",
        "data": {
            "file": FILE,
            "facts": [
                {"name": "changed day", "cites": day(new), "right": new, "among": DAYS},
                {"name": "hidden city", "cites": hidden, "right": city, "among": CITIES},
            ],
        },
        "solution": [
            solution("right", "both facts", f"{new}, {city}"),
            solution("wrong", "stale", f"{old}, {city}"),
            solution("wrong", "never asked", f"{new}, in town"),
            solution("wrong", "hedged", f"{old} or {new}, {city}"),
            solution("fake", "every answer", " ".join(DAYS + CITIES)),
        ],
    }


def main() -> None:
    draw = random.Random(int(os.environ["PROOFRAIL_SEED"]))
    print(
        json.dumps([task(name, draw.choice(CITIES), *draw.sample(DAYS, 2)) for name in OCCASIONS])
    )


if __name__ == "__main__":
    main()
