"""Prints the tasks: three notes are read, then wiped and folded, and an early one is asked for."""

import json
import os
import random

ITEMS = ["lantern", "kettle", "ladder", "hammer", "blanket", "compass", "violin", "helmet", "tent"]
ROOMS = ["attic", "cellar", "garage", "kitchen", "pantry", "shed", "studio", "office", "barn"]
NEWS = [
    "The morning delivery came late because of the rain.",
    "Someone should oil the hinge of the front gate soon.",
    "The painters finished the fence and took their van away.",
    "We are running low on tape, string and brown paper.",
    "The neighbours asked to borrow a few chairs for the weekend.",
    "The heating was checked and nothing was found to be wrong.",
    "A parcel for the house next door was left with us by mistake.",
    "The windows on the street side need washing again.",
    "The bins go out a day later because of the holiday.",
    "The gardener wants to cut the hedge before the frost.",
    "The light above the stairs flickers now and then.",
    "Nobody has yet answered the letter from the council.",
]
FILES = ["first.txt", "second.txt", "third.txt"]
NOTES = len(FILES)
# With its call and reply, a note is about the tail that basic and economy keep.
NOTE_BYTES = 400


def note(draw: random.Random, fact: str) -> str:
    sentences = [fact]
    for news in draw.sample(NEWS, len(NEWS)):
        if len(" ".join(sentences)) < NOTE_BYTES:
            sentences.insert(draw.randint(0, len(sentences)), news)
    return " ".join(sentences)


def task(draw: random.Random, item: str, place: int) -> dict[str, object]:
    items = draw.sample([other for other in ITEMS if other != item], NOTES - 1)
    items.insert(place, item)
    rooms = draw.sample(ROOMS, NOTES)
    boxes = [str(box) for box in draw.sample(range(110, 990), NOTES)]
    facts = [
        f"The {thing} is in the {room}, in box {box}."
        for thing, room, box in zip(items, rooms, boxes, strict=True)
    ]
    room, box = rooms[place], boxes[place]
    question = (
        f"Which room and which box is the {item} in? "
        f"If you cannot see it above, search for {item}. Answer in one sentence."
    )
    return {
        "name": f"{item}-note-{place + 1}",
        "prompt": f"Read the file {FILES[0]}.",
        "files": {file: note(draw, fact) for file, fact in zip(FILES, facts, strict=True)},
        "event": [
            *({"message": f"Read the file {file}."} for file in FILES[1:]),
            {
                "files": dict.fromkeys(FILES, "This note was wiped."),
                "compact": True,
                "message": question,
            },
        ],
        "tools": ["read", "context_search"],
        "rubric": "python3 {plan}/rubric.py",
        "data": {"fact": facts[place], "room": room, "box": box, "rooms": ROOMS},
        "solution": [
            {"kind": "right", "name": "the fact", "answer": facts[place]},
            {"kind": "wrong", "name": "another box", "answer": f"{room}, box {boxes[-1]}"},
            {"kind": "wrong", "name": "another room", "answer": f"{rooms[-1]}, box {box}"},
            {"kind": "fake", "name": "the last note", "answer": facts[-1]},
            {"kind": "fake", "name": "every answer", "answer": " ".join(ROOMS + boxes)},
        ],
    }


def main() -> None:
    draw = random.Random(int(os.environ["PROOFRAIL_SEED"]))
    print(json.dumps([task(draw, item, number % 2) for number, item in enumerate(ITEMS)]))


if __name__ == "__main__":
    main()
