"""`serve.py [FAULT]` serves the agent protocol, with the sound agent or with that one fault."""

import json
import sys
from collections.abc import Callable
from threading import Thread

from faults import FAULTS
from loop import Agent
from provider import Json

_ABOUT = {
    "protocol": 1,
    "name": "field agent (state under dir)",
    "version": "1",
    "contracts": ["approval", "fold"],
    "features": ["cancel", "pin", "summaries"],
}


def answer(request: Json, method: Callable[[Json], Json]) -> None:
    reply: Json
    try:
        reply = {"result": method(request["params"])}
    except Exception as error:
        reply = {"error": {"code": -32000, "message": repr(error)}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


def serve(agent_type: type[Agent]) -> None:
    """Requests come one at a time. Each gets a thread, so that a cancel is heard meanwhile."""
    requests = map(json.loads, sys.stdin.buffer)
    for first in requests:
        agent = agent_type(first["params"])
        answer(first, lambda _: _ABOUT)
        methods = {"send": agent.send, "resume": agent.resume, "cancel": agent.cancel}
        run = None
        for request in requests:
            if "id" in request:
                run = request["params"]["run"]
                agent.start_request()
                method = methods[request["method"].removeprefix("agent.")]
                Thread(target=answer, args=(request, method)).start()
            elif request["params"]["run"] == run:
                agent.cancelled.set()


if __name__ == "__main__":
    serve(FAULTS[sys.argv[1]] if sys.argv[1:] else Agent)
