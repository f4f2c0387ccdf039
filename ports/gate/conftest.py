"""One server and one worker in each language serve all tests. Only a victim is started afresh."""

import pytest
import servers
from workers import LANGUAGES, Worker


@pytest.fixture(scope="session")
def running_server():
    with servers.postgres() as server:
        yield server


@pytest.fixture
def server(running_server):
    running_server.clear()
    return running_server


@pytest.fixture(params=["sqlite", "postgres", "pgbouncer"])
def place(request, tmp_path):
    if request.param == "sqlite":
        yield str(tmp_path)
    elif request.param == "postgres":
        yield request.getfixturevalue("server").url()
    else:
        with request.getfixturevalue("server").bouncer(4) as url:
            yield url


@pytest.fixture(scope="session")
def workers():
    started = {language: Worker(language) for language in LANGUAGES}
    yield started
    for worker in started.values():
        worker.kill()


@pytest.fixture(params=LANGUAGES)
def language(request):
    return request.param


@pytest.fixture
def one(workers, language):
    yield workers[language]
    workers[language].close()


@pytest.fixture
def other(workers, language):
    [worker] = [worker for name, worker in workers.items() if name != language]
    yield worker
    worker.close()
