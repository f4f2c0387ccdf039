"""A PostgreSQL server with SCRAM, and TLS under a new authority, whose certificate goes to the
folder given. Prints its URL, and ends with its input."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

sys.path.insert(0, str(Path(__file__).parents[4] / "ports/adapters/matrix"))
from postgres import server


def certify(name, *options):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
    command = ["openssl", "req", "-x509", *key, *files, "-subj", f"/CN={name}", *options]
    subprocess.run(command, check=True, capture_output=True)


os.chdir(sys.argv[1])
certify("authority")
certify("stranger")
certify(
    "server",
    *("-CA", "authority.crt", "-CAkey", "authority.key"),
    *("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"),
)
with server() as url, psycopg.connect(url, autocommit=True) as connection:
    [data] = connection.execute("SHOW data_directory").fetchone()
    for name in ("server.crt", "server.key"):
        shutil.chown(shutil.copy(name, data), Path(data).owner())
    connection.execute("SET password_encryption = 'scram-sha-256'")
    connection.execute(f"ALTER USER gate PASSWORD '{urlsplit(url).password}'")
    connection.execute("CREATE SCHEMA python; CREATE SCHEMA node")
    connection.execute("ALTER SYSTEM SET ssl = on")
    connection.execute("SELECT pg_reload_conf()")
    while connection.execute("SHOW ssl").fetchone() != ("on",):
        pass
    print(url, flush=True)
    sys.stdin.read()
