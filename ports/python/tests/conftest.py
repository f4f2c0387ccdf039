"""The gate on each store. PostgreSQL's cases need a database in PROOFRAIL_POSTGRES."""

import secrets

import pytest
from proofrail_port.gate import Gate, SqliteStore
from support.gate import postgres


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    return SqliteStore(tmp_path) if request.param == "sqlite" else postgres()


@pytest.fixture
def gate(store):
    return Gate(store, allow=["look"])


@pytest.fixture
def run():
    return secrets.token_hex(8)
