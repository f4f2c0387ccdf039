"""One test for each vector that applies to this port."""

import hashlib
import json
import os
from pathlib import Path

import pytest
from proofrail_port.contracts import SERVED
from support.port import PROJECT, Port
from support.runner import run_vector

FOLDER = Path(os.environ.get("PROOFRAIL_VECTORS") or PROJECT.parents[1] / "vectors")
GROUPS = ("wire", "digest", *SERVED, "optional/approval")
IDS = sorted(
    path.relative_to(FOLDER).as_posix().removesuffix(".json")
    for group in GROUPS
    for path in (FOLDER / group).rglob("*.json")
)


@pytest.mark.parametrize("vector_id", IDS)
def test_vector(vector_id, tmp_path):
    run_vector(json.loads((FOLDER / f"{vector_id}.json").read_bytes()), tmp_path)


@pytest.mark.parametrize("group", GROUPS)
def test_the_folder_has_all_vectors_of(group):
    found = {f"{vector_id}.json" for vector_id in IDS if vector_id.startswith(f"{group}/")}
    assert found, f"no {group} vectors in {FOLDER}; set PROOFRAIL_VECTORS to a vectors export"
    if (FOLDER / "manifest.json").exists():
        manifest = json.loads((FOLDER / "manifest.json").read_bytes())
        assert manifest["format"] == 1
        files = manifest["files"]
        listed = {path: files[path] for path in files if path.startswith(f"{group}/")}
        actual = {path: hashlib.sha256((FOLDER / path).read_bytes()).hexdigest() for path in found}
        assert actual == listed


def test_the_port_claims_the_contracts_whose_vectors_run(tmp_path):
    with Port() as port:
        assert port.initialize(tmp_path)["contracts"] == list(SERVED)
