"""Whatever happens to the store's files, each call gives the sound store's answer or a refusal.

With `PROOFRAIL_FLIPS=all`, every byte that is in use is changed, and not a seeded sample.
"""

import os
import random
import shutil
from contextlib import ExitStack
from functools import partial

import pytest
from proofrail_port import RefusedError, StoreError, Workspace
from proofrail_port.approval import Approvals, Call
from proofrail_port.fold import Event, Fact, Folds, Reason
from proofrail_port.lattice import Child, Lattice
from proofrail_port.store import STORE_PATH

FILE = STORE_PATH.name
LOG, WITNESS = f"{FILE}-wal", f"{FILE}-commits"
PAGE, LOG_HEADER, FRAME = 4096, 32, 4120
FLIPS = 200
CORRUPT, FAILED = "store-corrupt", "store-failed"
START = {"unit": "invocations", "role": "main", "marker": "0" * 32}


def pay(call_id, eur=100):
    return Call(call_id, "pay", "bank", f'{{"eur":{eur}}}')


def begin(workspace):
    approvals, lattice = Approvals(workspace), Lattice(workspace)
    for run in ("approved", "begun0", "begun1", "allowed"):
        approvals.start(run, **START)
        for call_id in ("a0", "a1", "a2"):
            approvals.request(run, pay(call_id), "allow")
        if run != "allowed":
            approvals.request(run, pay("c"), "ask")
            approvals.decide(run, pay("c"), "approved")
    (workspace.directory / "S").write_text("spec")
    lattice.open("s", title="t", objective="o", paths=["S"], steps=1)
    lattice.add("s", lattice.refresh("s").receipt, title="root", acceptance="a")
    lattice.split("s", lattice.refresh("s").receipt, "n1", [Child("leaf", "a")] * 5)


def go_on(workspace, turn):
    approvals, folds, lattice = Approvals(workspace), Folds(workspace), Lattice(workspace)
    facts = (Fact("value", f"k{turn}", "v"),)
    folds.append("s", [Event("user", f"zebra only{turn} " + "x" * 400, facts=facts)])
    folds.commit("s", revision=turn, kind="leaf", stop=turn + 1)
    lattice.checkout("s", lattice.refresh("s").receipt, f"n{turn + 2}")
    lattice.checkpoint("s", lattice.refresh("s").receipt, summary="did", refs=["r"], complete=True)
    approvals.begin("allowed", pay(f"a{turn}"))
    approvals.begin(f"begun{turn}", pay("c"))


def attempt(call):
    try:
        given = call()
    except StoreError as error:
        return error.reason
    except RefusedError as error:
        return CORRUPT if error.reason is Reason.UNAVAILABLE else f"refused: {error.reason}"
    return CORRUPT if getattr(given, "damaged", 0) else repr(given)


def ask(directory):
    """No call here depends on an earlier one's success."""
    with ExitStack() as stack:
        try:
            workspace = stack.enter_context(Workspace(directory))
        except StoreError as error:
            return [error.reason]
        approvals, folds, lattice = Approvals(workspace), Folds(workspace), Lattice(workspace)
        claim = Event("assistant", "So.", facts=(Fact("value", "k0", "claimed"),))
        calls = [
            partial(approvals.begin, "approved", pay("c", 900)),
            partial(approvals.checkpoint, "allowed"),
            partial(approvals.begin, "begun0", pay("c")),
            partial(approvals.start, "begun1", **START),
            partial(approvals.request, "allowed", pay("a0"), "allow"),
            partial(approvals.begin, "allowed", pay("a1")),
            partial(approvals.begin, "allowed", pay("a2")),
            partial(folds.search, "s", "zebra"),
            partial(folds.search, "s", "only0", 1),
            partial(folds.recall, "s", 0),
            partial(folds.state, "s"),
            partial(folds.append, "s", [claim]),
            *(partial(lattice.status, node, 2) for node in (None, "n1", "n3")),
            partial(lattice.authorize, "s", "c", "write"),
        ]
        return [attempt(call) for call in calls]


class Sample:
    """One history's files: as a kill leaves them half way and at the end, and after a close."""

    def __init__(self, directory):
        self.directory, self.folder = directory, directory / STORE_PATH.parent
        with Workspace(directory) as workspace:
            begin(workspace)
        with Workspace(directory) as workspace:
            go_on(workspace, 0)
            self.earlier = self.files()
            go_on(workspace, 1)
            self.killed = self.files()
        self.closed = self.files()
        self.expected = self.answers(self.closed)
        assert not {CORRUPT, FAILED} & set(self.expected)

    def files(self):
        paths = (self.folder / name for name in (FILE, LOG, WITNESS))
        return {path.name: path.read_bytes() for path in paths if path.exists()}

    def answers(self, files):
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        for name, content in files.items():
            if content is not None:
                (self.folder / name).write_bytes(content)
        return ask(self.directory)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return Sample(tmp_path_factory.mktemp("sample"))


def flipped(content, at, bit=1):
    return content[:at] + bytes([content[at] ^ bit]) + content[at + 1 :]


def test_a_changed_byte_changes_no_answer(sample):
    sound, chooser, noticed = sample.closed[FILE], random.Random(1), 0
    used = [at for at, byte in enumerate(sound) if byte or at % PAGE < 12]
    # A page's header and first pointers are few bytes, and the ones that can hide a row.
    heads = [at for at in used if at % PAGE < 24]
    places = chooser.sample(used, FLIPS // 2) + chooser.sample(heads, FLIPS // 2)
    if os.environ.get("PROOFRAIL_FLIPS") == "all":
        places = used
    for at in places:
        bit = 1 << chooser.randrange(8)
        answers = sample.answers(sample.closed | {FILE: flipped(sound, at, bit)})
        # The file's header can come to say that it is newer, or read-only.
        refusals = (CORRUPT, FAILED) if at < 100 else (CORRUPT,)
        for answer, expected in zip(answers, sample.expected, strict=False):
            assert answer in (expected, *refusals), (at, bit)
        noticed += answers != sample.expected
    assert noticed > len(places) // 10


def test_a_lost_cut_or_damaged_log_is_refused(sample):
    log = sample.killed[LOG]
    losses = [{LOG: None}, {LOG: None, WITNESS: None}, {FILE: None}, {LOG: flipped(log, 20)}]
    for frame in range((len(log) - LOG_HEADER) // FRAME):
        at = LOG_HEADER + frame * FRAME + frame * 331 % FRAME
        losses += [{LOG: log[:at]}, {LOG: flipped(log, at)}]
    for number, loss in enumerate(losses):
        assert sample.answers(sample.killed | loss) == [CORRUPT], number


def test_an_older_log_or_file_is_refused_and_the_store_is_left_as_it_is(sample):
    for name in (FILE, LOG):
        assert sample.answers(sample.closed | {name: sample.earlier[name]}) == [CORRUPT]
    assert sample.files()[FILE] == sample.closed[FILE]


def test_a_crash_is_never_taken_for_damage(sample):
    # The witness is raised after a commit, so a crash can leave it behind.
    for witness in (sample.killed[WITNESS], sample.killed[WITNESS][:-1], b"\n"):
        assert sample.answers(sample.killed | {WITNESS: witness}) == sample.expected
    # A commit that was never acknowledged may be torn anywhere.
    expected = sample.answers(sample.earlier)
    assert not {CORRUPT, FAILED} & set(expected)
    for more in (1, FRAME, FRAME + 100):
        torn = sample.killed[LOG][: len(sample.earlier[LOG]) + more]
        assert sample.answers(sample.earlier | {LOG: torn}) == expected
