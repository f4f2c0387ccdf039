"""A PostgreSQL server that can be restarted, and a PgBouncer before it, both on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

USER = "postgres" if os.geteuid() == 0 else None  # Neither server runs as root.


def program(name):
    """Debian keeps the servers' programs off `PATH`."""
    debian = sorted([*Path("/usr/lib/postgresql").glob(f"*/bin/{name}")])
    found = debian[-1] if debian else shutil.which(name) or shutil.which(name, path="/usr/sbin")
    assert found, f"{name} is missing; on Debian, install postgresql and pgbouncer"
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, folder):
        self.folder, self.port, self.password = Path(folder), free_port(), secrets.token_hex(16)
        (self.folder / "password").write_text(self.password)
        if USER:
            shutil.chown(folder, USER)
        self.run(
            "initdb", "-Ugate", "--auth=md5", "--pwfile=password", "-EUTF8", "--no-locale", "-N"
        )
        self.control("start")

    def run(self, name, *arguments):
        command = [program(name), "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self.folder, user=USER, check=True, stdout=subprocess.DEVNULL)

    def control(self, *arguments):
        self.run("pg_ctl", *arguments, "--log=log", "-o", f"-h 127.0.0.1 -p {self.port} -k ''")

    def url(self, port=None, role="gate"):
        return f"postgresql://{role}:{self.password}@127.0.0.1:{port or self.port}/postgres"

    def sql(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def clear(self):
        self.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public; ALTER ROLE gate RESET ALL")

    @contextmanager
    def bouncer(self, size):
        """Gives the URL of a PgBouncer in transaction mode, with this many server connections."""
        port = free_port()
        (self.folder / "users").write_text(f'"gate" "{self.password}"\n')
        (self.folder / "bouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_file = users\npool_mode = transaction\ndefault_pool_size = {size}\n"
            "server_round_robin = 1\n"
        )
        command = [program("pgbouncer"), "--quiet", "bouncer.ini"]
        with subprocess.Popen(command, cwd=self.folder, user=USER) as process:
            try:
                while process.poll() is None:
                    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                        break
                    time.sleep(0.02)
                yield self.url(port)
            finally:
                process.kill()


@contextmanager
def postgres():
    with TemporaryDirectory(prefix="proofrail-postgres-") as folder:
        server = Postgres(folder)
        try:
            yield server
        finally:
            server.control("stop", "--mode=immediate")
