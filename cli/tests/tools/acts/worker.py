"""A worker of the Python gate: STORE RUN STEP, where STEP is ask, pay, hang, repeat or hold.

`hang` prints the act's key in mid-act and waits for its input. `repeat` is the model's call sent
again with no new approval. `hold` only holds the run, until its input ends.
"""

import sys

from proofrail_port.gate import Answer, Gate, SqliteStore, idempotency_key

place, run, step = sys.argv[1:]
CALL = ("c1", "pay", {"eur": 5, "iban": "DE02SECRET"})


def pay():
    if step == "hang":
        print(idempotency_key(), flush=True)
        sys.stdin.readline()
    return "paid now"


if "://" in place:
    from proofrail_port.gate.postgres import PostgresStore

    store = PostgresStore(place)
else:
    store = SqliteStore(place)

with Gate(store, mask=["iban"]).hold(run) as held:
    if step == "hold":
        print("held", flush=True)
        sys.stdin.readline()
        sys.exit()
    if step != "repeat":
        [ask] = held.review({"c1": CALL}).asks
        if step == "ask":
            print(ask)
            sys.exit()
        held.review({"c1": CALL}, [Answer(ask, True, by="ada")])
    print(held.act(CALL, pay))
