"""Faults of the log, the surface and the state."""

import time
from pathlib import Path

from proxy import Json, Proxy, refusal


class LeafRewritesCheckpoints(Proxy):
    """Strips the state from every checkpoint but the newest."""

    def surface(self, params: Json) -> Json:
        reply = self.ask("surface", params)
        for item in [item for item in reply["result"]["items"] if "text" in item][:-1]:
            item["text"] = item["text"].split("\n")[0]
        return reply


class StateFromTheTail(Proxy):
    """Forgets the entries that folded events set."""

    def state(self, params: Json) -> Json:
        frontier = self.about("status", params)["frontier"]
        entries = self.about("state", params)["entries"]
        return {"result": {"entries": [it for it in entries if it["position"] >= frontier]}}


class NeverFolds(Proxy):
    def plan(self, params: Json) -> Json:
        return {"result": {"due": False, "why": "low-gain"}}


class CutsAnywhere(Proxy):
    def plan(self, params: Json) -> Json:
        reply = self.ask("plan", params)
        events = [it for it in self.about("surface", params)["items"] if "event" in it]
        results = [it["position"] for it in events if it["event"]["role"] == "tool"]
        if reply["result"]["due"] and results:
            reply["result"]["to"] = results[-1]
        return reply


class CachesTheSurface(Proxy):
    """Notices its own appends, and no other process's."""

    cached: Json | None = None

    def append(self, params: Json) -> Json:
        self.cached = None
        return self.ask("append", params)

    def surface(self, params: Json) -> Json:
        self.cached = self.cached or self.ask("surface", params)
        return self.cached


class AppendsOneByOne(Proxy):
    def append(self, params: Json) -> Json:
        for offset, event in enumerate(params["events"]):
            reply = self.ask("append", {**params, "events": [event], "at": params["at"] + offset})
            if "error" in reply:
                return reply
        return {"result": {"from": params["at"], "to": reply["result"]["to"]}}


class HidesFailedWrites(Proxy):
    def append(self, params: Json) -> Json:
        self.ask("append", params)
        return {"result": {"from": params["at"], "to": params["at"] + len(params["events"])}}


class IgnoresAt(Proxy):
    def append(self, params: Json) -> Json:
        return self.ask("append", {"session": params["session"], "events": params["events"]})


class LosersSucceed(Proxy):
    def commit(self, params: Json) -> Json:
        reply = self.ask("commit", params)
        return reply if "result" in reply else {"result": {"revision": params["revision"] + 1}}


class WritesBehind(Proxy):
    """Replies to a commit at once, and would make it later."""

    def commit(self, params: Json) -> Json:
        return {"result": {"revision": params["revision"] + 1}}


class SurfaceBeforeBundle(Proxy):
    """Changes the surface, and only then writes the bundle, slowly and to a file of its own."""

    def commit(self, params: Json) -> Json:
        reply = self.ask("commit", params)
        if "result" in reply:
            time.sleep(0.03)
            (self.workspace / ".proofrail" / reply["result"]["digest"]).touch()
        return reply

    def recall(self, params: Json) -> Json:
        reply = self.ask("recall", params)
        is_written = (self.workspace / ".proofrail" / reply["result"]["digest"]).exists()
        return reply if is_written else refusal("unavailable")


class SyncsOnlyTheSurface(Proxy):
    """Writes the bundle in good time, to a file of its own that it does not sync."""

    def commit(self, params: Json) -> Json:
        (self.workspace / ".proofrail/bundle").write_text("events")
        return self.ask("commit", params)

    def recall(self, params: Json) -> Json:
        bundle = self.workspace / ".proofrail/bundle"
        is_whole = bundle.exists() and bundle.read_text()
        return self.ask("recall", params) if is_whole else refusal("unavailable")


class FailedFoldStaysInMemory(Proxy):
    has_failed = False

    def commit(self, params: Json) -> Json:
        reply = self.ask("commit", params)
        self.has_failed = "error" in reply
        return reply

    def surface(self, params: Json) -> Json:
        reply = self.ask("surface", params)
        if self.has_failed and "result" in reply:
            reply["result"]["items"] = [it for it in reply["result"]["items"] if "text" in it]
        return reply


class TailUnchecked(Proxy):
    """Shows each event's content from a plain file."""

    def append(self, params: Json) -> Json:
        reply = self.ask("append", params)
        for position, event in enumerate(params["events"], params["at"]):
            (self.workspace / f".proofrail/event{position}").write_bytes(event["content"].encode())
        return reply

    def surface(self, params: Json) -> Json:
        reply = self.ask("surface", params)
        for item in reply.get("result", {}).get("items", []):
            if "event" in item:
                file = self.workspace / f".proofrail/event{item['position']}"
                item["event"]["content"] = file.read_bytes().decode(errors="replace")
        return reply


class TrustsItsIndex(Proxy):
    """Finds where to cut by a file with a byte for each position."""

    def append(self, params: Json) -> Json:
        reply = self.ask("append", params)
        (self.workspace / ".proofrail/index").write_bytes(bytes(range(reply["result"]["to"])))
        return reply

    def commit(self, params: Json) -> Json:
        index = (self.workspace / ".proofrail/index").read_bytes()
        return self.ask("commit", {**params, "to": index[params["to"]]})


class StateUnchecked(Proxy):
    """Serves each entry's value from a plain file."""

    def append(self, params: Json) -> Json:
        reply = self.ask("append", params)
        for entry in self.about("state", params)["entries"]:
            self.file_of(entry).write_bytes(entry["value"].encode())
        return reply

    def state(self, params: Json) -> Json:
        reply = self.ask("state", params)
        for entry in reply.get("result", {}).get("entries", []):
            entry["value"] = self.file_of(entry).read_bytes().decode(errors="replace")
        return reply

    def file_of(self, entry: Json) -> Path:
        return self.workspace / f".proofrail/{entry['kind']}{entry['position']}"


class ArchivesDamage(Proxy):
    """Folds events that it could not read back, and hashes what it has."""

    def commit(self, params: Json) -> Json:
        reply = self.ask("commit", params)
        folded = {"revision": params["revision"] + 1, "text": "", "digest": "0" * 64}
        return reply if "result" in reply else {"result": folded}
