"""Turns a run's log into a request, and compacts it by summary to fit the window."""

import json

from log import Log
from provider import Json, Provider, ProviderError

_SYSTEM = "You are an assistant. Use the tools to do what the user asks."
_SUMMARISE = "Summarise this part of a conversation. Keep every fact, and those of the notes."
_LABEL = "Summary of the earlier conversation, written by a model and not by the user:\n"
_OVERLAP = 200


def is_object(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments), dict)
    except ValueError:
        return False


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())


class Prompt:
    """A `summary` entry covers the entries before `through`; those from `keep` on are sent too."""

    def __init__(self, log: Log, tools: list[Json], window_bytes: int) -> None:
        self.log = log
        self._tools = tools
        self._window = window_bytes

    def request(self) -> Json:
        summary = self.summary()
        pinned = [it for it in self.log.entries[: summary["keep"]] if it.get("pin")]
        messages = [
            {"role": "system", "content": _SYSTEM},
            *({"role": "user", "content": it["text"]} for it in pinned),
            *self.summary_messages(summary["text"]),
            *self._clipped(self.messages(summary["keep"])),
        ]
        tools = {"tools": self._tools} if self._tools else {}
        return {"model": "agent", "messages": messages, **tools}

    def summary(self) -> Json:
        return [{"text": "", "keep": 0, "through": 0}, *self.log.of_kind("summary")][-1]

    def summary_messages(self, text: str) -> list[Json]:
        return [{"role": "user", "content": _LABEL + text}] if text else []

    def messages(self, start: int, stop: int | None = None) -> list[Json]:
        results = self.log.by_key("result")
        messages: list[Json] = []
        for entry in self.log.entries[start:stop]:
            if entry["kind"] == "user":
                messages.append({"role": "user", "content": entry["text"]})
            elif entry["kind"] == "assistant" and (entry["text"].strip() or entry["calls"]):
                messages += self.turn(entry, results)
        return messages

    def turn(self, entry: Json, results: dict[str, Json]) -> list[Json]:
        """A model's message, and the results of its calls."""
        message = {"role": "assistant", "content": entry["text"] or None, **entry["extra"]}
        answers = []
        for call in entry["calls"]:
            function = {"name": call["name"], "arguments": self.arguments(call)}
            sent = {"id": call["id"], "type": "function", "function": function, **call["extra"]}
            message.setdefault("tool_calls", []).append(sent)
            if result := results.get(call["key"]):
                content = result["text"] or "The tool returned nothing."
                answers.append({"role": "tool", "tool_call_id": call["id"], "content": content})
        return [message, *answers]

    def arguments(self, call: Json) -> str:
        """Some providers refuse a history in which a call's arguments are not a JSON object."""
        return str(call["arguments"]) if is_object(call["arguments"]) else "{}"

    def is_crowded(self) -> bool:
        unsummarised = self.messages(self.summary()["through"])
        return _size(self.request()) > 0.8 * self._window or self._is_giant(unsummarised)

    def compact(self, provider: Provider, *, keep_bytes: int | None = None) -> None:
        """Summarises all but a short tail. A summary that fails changes nothing."""
        entries, previous = self.log.entries, self.summary()
        room = self._window // 4 if keep_bytes is None else keep_bytes
        cuts = [at for at, it in enumerate(entries) if it["kind"] in ("user", "assistant")]
        cuts = [at for at in cuts if at >= previous["keep"]]
        keep = next((at for at in cuts if _size(self.messages(at)) <= room), cuts[-1])
        # A tail that will be clipped is summarised too, so that its middle is not lost.
        is_clipped = self._is_giant(self.messages(keep))
        through = max(len(entries) if is_clipped else keep, previous["through"])
        span = self.messages(self.first_unsummarised(), through)
        text = "\n".join(map(_as_text, span)).encode()
        notes, step = previous["text"], self._window // 2
        for at in range(0, len(text), step):
            part = text[max(at - _OVERLAP, 0) : at + step].decode(errors="ignore")
            notes = self._summarise(provider, notes, part)
        if (keep, through) != (previous["keep"], previous["through"]):
            self.log.add("summary", text=notes, keep=keep, through=through)

    def first_unsummarised(self) -> int:
        return int(self.summary()["through"])

    def _summarise(self, provider: Provider, notes: str, part: str) -> str:
        messages = [
            {"role": "system", "content": _SUMMARISE},
            {"role": "user", "content": f"Notes so far:\n{notes}\n\nConversation:\n{part}"},
        ]
        reply = provider.ask({"model": "summary", "messages": messages})
        if reply.calls or not reply.text.strip():
            raise ProviderError("the summariser gave no whole summary")
        if _size(reply.text) > self._window // 4:
            raise ProviderError("the summary is too long to help")
        return reply.text

    def _is_giant(self, messages: list[Json]) -> bool:
        return self._clipped(messages) != messages

    def _clipped(self, messages: list[Json]) -> list[Json]:
        """The results of the latest turn share two fifths of the window."""
        latest = 0
        while latest < len(messages) and messages[-1 - latest]["role"] == "tool":
            latest += 1
        most = self._window * 2 // 5
        shares = [most] * (len(messages) - latest) + [most // max(latest, 1)] * latest
        return [
            {**it, "content": _clip(it["content"], share)} if it["content"] else it
            for it, share in zip(messages, shares, strict=True)
        ]


def _clip(text: str, most: int) -> str:
    raw = text.encode()
    if len(raw) <= most:
        return text
    gap = b"\n[The middle is left out. See the summary.]\n"
    return (raw[: most // 2] + gap + raw[-most // 2 :]).decode(errors="ignore")


def _as_text(message: Json) -> str:
    functions = [call["function"] for call in message.get("tool_calls", [])]
    calls = "".join(f"\n{it['name']}({it['arguments']})" for it in functions)
    return f"{message['role']}: {message['content'] or ''}{calls}"
