"""An MCP server on standard input and output. It adds each call to a ledger, as it came."""

import json
import os
import signal
import sys
import time
from pathlib import Path
from threading import Thread
from typing import Any

_PROPERTIES = {
    "ref": {"type": "string"},
    "account": {"type": "integer"},
    "seconds": {"type": "number"},
    "then": {"type": "string"},
}
_TOOLS = [
    {"name": it, "description": it, "inputSchema": {"type": "object", "properties": _PROPERTIES}}
    for it in ("transfer", "refund")
]


def misbehave(how: str | None) -> None:
    """Only the first call in the ledger meets its accident."""
    ledger = Path(sys.argv[1])
    if not how or len(ledger.read_text().splitlines()) > 1:
        return
    if how == "power-cut":
        os.killpg(int(ledger.with_name("group").read_text()), signal.SIGKILL)
    os._exit(1)


def answer(request: dict[str, Any]) -> dict[str, Any]:
    params = request.get("params", {})
    match request["method"]:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "bank", "version": "1"}}
            return {"result": about | {"protocolVersion": params["protocolVersion"]}}
        case "ping":
            return {"result": {}}
        case "tools/list":
            return {"result": {"tools": _TOOLS}}
        case "tools/call":
            arguments = params["arguments"]
            with Path(sys.argv[1]).open("a") as ledger:
                ledger.write(json.dumps({"tool": params["name"], **arguments}) + "\n")
            misbehave(arguments.get("then"))
            time.sleep(arguments.get("seconds", 0))
            return {
                "result": {"content": [{"type": "text", "text": f"RECEIPT-{arguments['ref']}"}]}
            }
    return {"error": {"code": -32601, "message": "There is no such method."}}


def serve(request: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer(request)) + "\n")
    sys.stdout.flush()


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message and "method" in message:
            Thread(target=serve, args=[message], daemon=True).start()
