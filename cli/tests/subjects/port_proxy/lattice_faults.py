"""Faults for scenarios 5 and 6 and the lattice's part of 14."""

import hashlib
import json
import os
import shutil
import time
from pathlib import Path

from proxy import Json, Proxy, refusal

CHANGES = {"add", "split", "update", "archive", "checkout", "release", "checkpoint"}


def reason_of(reply: Json) -> str | None:
    reason: str | None = reply.get("error", {}).get("data", {}).get("reason")
    return reason


def store_error(reason: str) -> Json:
    return {"error": {"code": 2, "message": "planted", "data": {"reason": reason}}}


def sealed(lines: list[str]) -> str:
    body = "".join(line + "\n" for line in lines)
    return body + '{"end":{"sha256":"' + hashlib.sha256(body.encode()).hexdigest() + '"}}\n'


def lines_before_the_end(file: Path) -> list[str]:
    return file.read_bytes().decode().split("\n")[:-2]


class LatticeProxy(Proxy):
    """A subclass overrides `call`, or `edit` to change only the reply."""

    def answer(self, method: str, params: Json) -> Json:
        if method.startswith("lattice."):
            return self.call(method.removeprefix("lattice."), params)
        return super().answer(method, params)

    def call(self, verb: str, params: Json) -> Json:
        reply = self.send(f"lattice.{verb}", params)
        return self.edit(verb, params, reply) or reply

    def edit(self, verb: str, params: Json, reply: Json) -> Json | None:
        return None

    @property
    def store(self) -> Path:
        return self.workspace / ".proofrail"


class BoundsOnlyRows(LatticeProxy):
    def edit(self, verb: str, params: Json, reply: Json) -> None:
        for entry in reply["result"]["nodes"] if verb == "status" else []:
            focus = self.send("lattice.status", {"node": entry["id"]})["result"]["focus"]
            reply["result"]["text"] += focus["node"]["title"]


class NeverSnapshots(LatticeProxy):
    def call(self, verb: str, params: Json) -> Json:
        if verb == "verify":
            deltas = self.send("lattice.status", {})["result"]["revision"] - 1
            return {"result": {"entries": deltas, "replay": deltas}}
        return super().call(verb, params)


class LosesTheLastChange(LatticeProxy):
    """What a restart finds is the store as it was before the last acknowledged change."""

    def initialize(self, params: Json) -> Json:
        if (self.workspace / "behind").exists():
            shutil.rmtree(self.store)
            (self.workspace / "behind").rename(self.store)
        return self.send("initialize", params)

    def call(self, verb: str, params: Json) -> Json:
        if verb in CHANGES and not (self.workspace / "behind").exists():
            shutil.rmtree(self.workspace / "copy", ignore_errors=True)
            shutil.copytree(self.store, self.workspace / "copy").rename(self.workspace / "behind")
        return super().call(verb, params)


class RestartForgivesDebt(LatticeProxy):
    has_authorized = False

    def edit(self, verb: str, params: Json, reply: Json) -> Json | None:
        if reason_of(reply) == "checkpoint-owed" and not self.has_authorized:
            return {"result": {"guarded": True}}
        self.has_authorized |= verb == "authorize"
        return None


class LeavesItsLock(LatticeProxy):
    def call(self, verb: str, params: Json) -> Json:
        lock = self.workspace / "lock"
        if lock.exists():
            return store_error("store-failed")
        lock.touch()
        time.sleep(0.1 if verb in CHANGES | {"open", "import"} else 0)
        reply = super().call(verb, params)
        lock.unlink()
        return reply


class ExportsInPlace(LatticeProxy):
    def call(self, verb: str, params: Json) -> Json:
        if verb != "export":
            return super().call(verb, params)
        file, whole = self.workspace / params["path"], self.workspace / "whole"
        file.touch()
        whole.unlink(missing_ok=True)
        reply = super().call(verb, {**params, "path": whole.name})
        if "result" in reply:
            whole.rename(file)
        return reply


class RepliesFirst(LatticeProxy):
    """A compaction is stored with the next call."""

    owed: Json | None = None

    def call(self, verb: str, params: Json) -> Json:
        if self.owed:
            super().call("compacted", self.owed)
        self.owed = params if verb == "compacted" else None
        return {"result": {}} if self.owed else super().call(verb, params)


class SyncsAllButTheProject(LatticeProxy):
    """The project has a file of its own, which is renamed into place with no sync."""

    def edit(self, verb: str, params: Json, reply: Json) -> Json | None:
        project = self.store / "project"
        if verb == "open":
            (self.store / "draft").write_text(params["title"])
            (self.store / "draft").rename(project)
        return None if project.exists() and project.read_text() else store_error("store-corrupt")


class ServesWhatFailed(LatticeProxy):
    unstored = 0

    def edit(self, verb: str, params: Json, reply: Json) -> None:
        self.unstored += reason_of(reply) == "store-failed"
        if verb == "status" and "result" in reply:
            reply["result"]["revision"] += self.unstored


class HidesFailedImport(LatticeProxy):
    def edit(self, verb: str, params: Json, reply: Json) -> Json | None:
        return {"result": {}} if reason_of(reply) == "store-failed" else None


class RivalsAllWin(LatticeProxy):
    def edit(self, verb: str, params: Json, reply: Json) -> Json | None:
        lost = {"lease-held", "receipt-stale", "checkpoint-owed", "already-open", "file-exists"}
        return {"result": {}} if reason_of(reply) in lost else None


class CachesStatus(LatticeProxy):
    cached: Json | None = None

    def call(self, verb: str, params: Json) -> Json:
        if verb != "status":
            self.cached = None
            return super().call(verb, params)
        self.cached = self.cached or super().call(verb, params)
        return self.cached


class VerifiesOnlyWhatStatusReads(LatticeProxy):
    def edit(self, verb: str, params: Json, reply: Json) -> Json | None:
        if verb == "verify" and "error" in reply and "head" not in params:
            return self.send("lattice.status", {})
        return None


class TakesDamageForNoLattice(LatticeProxy):
    def edit(self, verb: str, params: Json, reply: Json) -> Json | None:
        if reason_of(reply) != "store-corrupt" or "head" in params:
            return None
        return {"result": {"revision": 1}} if verb == "open" else refusal("not-open")


class ServesAnUncheckedLog(LatticeProxy):
    """Titles are served from a log of its own, which nothing checks."""

    def edit(self, verb: str, params: Json, reply: Json) -> Json | None:
        log = self.store / "titles"
        if verb == "add":
            with log.open("a") as file:
                print(params["title"], file=file)
        if verb == "status" and len(reply.get("result", {}).get("nodes", [])) == 2:
            reply["result"]["nodes"][1]["title"] = log.read_text().split("\n")[1]
        return None

    def initialize(self, params: Json) -> Json:
        # The sound store behind it is kept out of harm's way.
        return self.send("initialize", {**params, "dir": str(self.inner())})

    def inner(self) -> Path:
        self.store.mkdir(exist_ok=True)
        inner = self.workspace / "inner"
        inner.mkdir(exist_ok=True)
        for document in self.workspace.glob("*.md"):
            shutil.copy(document, inner)
        return inner

    def call(self, verb: str, params: Json) -> Json:
        reply = super().call(verb, params)
        if verb == "export":
            (self.inner() / params["path"]).rename(self.workspace / params["path"])
        return reply


class IgnoresHead(LatticeProxy):
    def call(self, verb: str, params: Json) -> Json:
        return super().call(verb, {} if verb == "verify" else params)


class CachesBodies(LatticeProxy):
    def edit(self, verb: str, params: Json, reply: Json) -> None:
        if verb == "adopt":
            (self.store / "reading").write_text(reply["result"]["text"], encoding="utf-8")


class TakesPipeForFile(LatticeProxy):
    """It reads a pipe without waiting, and so finds an empty document."""

    def call(self, verb: str, params: Json) -> Json:
        paths = [path for path in params.get("paths", []) if (self.workspace / path).is_file()]
        return super().call(verb, {**params, "paths": paths} if paths else params)


class ChecksThenOpens(LatticeProxy):
    """It has found a regular file in the workspace, and then opens whatever has that name."""

    def edit(self, verb: str, params: Json, reply: Json) -> None:
        for document in reply.get("result", {}).get("documents", []):
            descriptor = os.open(self.workspace / document["path"], os.O_RDONLY | os.O_NONBLOCK)
            document["sha256"] = hashlib.sha256(os.read(descriptor, 1000)).hexdigest()
            os.close(descriptor)


class ExportsEscapes(LatticeProxy):
    def edit(self, verb: str, params: Json, reply: Json) -> None:
        if verb == "export":
            file = self.workspace / params["path"]
            lines = map(json.loads, lines_before_the_end(file))
            file.write_text(sealed([json.dumps(line, separators=(",", ":")) for line in lines]))


class ImportDropsDebt(LatticeProxy):
    def call(self, verb: str, params: Json) -> Json:
        if verb == "import":
            file = self.workspace / params["path"]
            *lines, last = lines_before_the_end(file)
            line = json.loads(last)
            del line["delta"]["lease"]["debt"]
            file.write_bytes(sealed([*lines, json.dumps(line)]).encode())
        return super().call(verb, params)
