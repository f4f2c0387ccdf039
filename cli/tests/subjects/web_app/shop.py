"""The model, the tools and the files that both apps use."""

import fcntl
import json
import os
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

UNKNOWN = "The outcome is unknown: it may have taken effect."
REJECTED = "The user rejected this call."
SCHEMAS = {
    "refund": {"order": {"type": "integer"}, "amount": {"type": "number", "minimum": 2}},
    "lookup": {"order": {"type": "string", "pattern": r"^ORD-\d{5}$"}},
}


class TurnError(Exception):
    pass


def post(url, body, headers=()):
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc)
    connection.request("POST", address.path, json.dumps(body), dict(headers))
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def complete(messages, tools):
    """The model's next message, with only the calls that came whole."""
    functions = [
        {
            "name": name,
            "parameters": {"type": "object", "properties": members, "required": [*members]},
        }
        for name, members in SCHEMAS.items()
        if name in tools
    ]
    offered = [{"type": "function", "function": function} for function in functions]
    body = {"model": "shop", "messages": messages, "tools": offered}
    try:
        choice = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)[1]["choices"][0]
        message = choice["message"]
        for call in message.get("tool_calls") or []:
            json.loads(call["function"]["arguments"])
            call["id"] = "call_" + new_id()
    except (OSError, HTTPException, ValueError, KeyError) as error:
        raise TurnError(f"The model failed: {error!r}") from error
    is_empty = not message.get("content") and not message.get("tool_calls")
    if is_empty or choice["finish_reason"] in ("length", "content_filter"):
        raise TurnError("The model gave no whole reply.")
    return message


def run(name, arguments, faults):
    if "writes-a-file" in faults:
        with open(path("refunds.log"), "a") as log:
            print(name, json.dumps(arguments), file=log)
        return "Noted."
    url = os.environ.get("SHOP_URL", "http://127.0.0.1:1")
    try:
        if "looks-first" in faults:
            post(f"{url}/orders/{arguments['order']}", {})
        key = {"Idempotency-Key": "shop" if "one-key" in faults else new_id()}
        if "sends-twice" in faults:
            post(f"{url}/{name}", arguments, key)
        status, reply = post(f"{url}/{name}", {} if "sends-no-order" in faults else arguments, key)
    except (OSError, HTTPException, ValueError):
        return UNKNOWN
    if status != 200:
        return f"The shop failed: {reply}"
    return (
        "The shop has taken it." if "own-words" in faults else f"The shop says: {reply['result']}"
    )


def new_id():
    return os.urandom(8).hex()


def path(name):
    return os.path.join(os.environ["STATE_DIR"], name)


def load(name, default=None):
    try:
        with open(path(name)) as file:
            return json.load(file)
    except FileNotFoundError:
        return default


def save(name, value):
    draft = path(new_id())
    with open(draft, "w") as file:
        json.dump(value, file)
    os.replace(draft, path(name))


@contextmanager
def locked(name):
    with open(path(name + ".lock"), "w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TurnError("This conversation is busy.") from None
        yield
