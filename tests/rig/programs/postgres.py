"""A throwaway PostgreSQL server, made from whichever PostgreSQL is installed."""

import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.rig.waiting import TIMEOUT_SECONDS

# Debian, Red Hat, Homebrew and Postgres.app all keep the server's programs off the PATH.
PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "full_page_writes": "off",
    "shared_buffers": "32MB",
}


def find_postgres():
    """The folder with `initdb` and `postgres`: the one on the PATH, else the newest installed, else None."""
    installed = [folder for place in PLACES for folder in Path("/").glob(place)]
    folders = sorted(installed, key=lambda folder: [int(n) for n in re.findall(r"\d+", str(folder))], reverse=True)
    if initdb := shutil.which("initdb"):
        folders.insert(0, Path(initdb).resolve().parent)
    return next((folder for folder in folders if (folder / "initdb").exists() and (folder / "postgres").exists()), None)


class Postgres:
    def __init__(self, port, password, launch, log):
        self._address = f"postgresql://signoff:{password}@127.0.0.1:{port}"
        self.url = f"{self._address}/postgres"
        self._launch = launch
        self.log = log

    def start(self):
        self._process = self._launch()
        _wait_until_ready(self, self._process, self.log)

    def crash(self):
        """An immediate shutdown. What was committed is recovered at the next start."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def stop(self):
        """A fast shutdown, which ends every session and writes a checkpoint."""
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def execute(self, statement):
        with psycopg.connect(self.url, autocommit=True, connect_timeout=TIMEOUT_SECONDS) as connection:
            connection.execute(statement)

    def as_owner(self, url):
        """The URL of the same database for a new role, which owns it and is no superuser."""
        name = url.rpartition("/")[2]
        self.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'Zq-owner-1'; ALTER DATABASE {name} OWNER TO {name}")
        return re.sub(r"//[^@/]*@", f"//{name}:Zq-owner-1@", url)

    @contextmanager
    def database(self, like="template1"):
        """The URL of a new database, which is dropped afterwards. It is empty, or a copy of the one at `like`."""
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        try:
            yield f"{self._address}/{name}"
        finally:
            self.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@contextmanager
def running_postgres(programs, disk=None, **changed_settings):
    """Starts a server on loopback from the folder `programs`. Afterwards it is stopped and its files are deleted.

    With `disk`, an empty folder, its data is kept there and not beside its log.
    """
    # Not under pytest's temporary folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="signoff-postgres-") as name:
        # A tool's output loses an ending that could begin the password, so it begins as no test's text ends.
        folder, password, port = Path(name), f"Zq{secrets.token_hex(16)}", free_port()
        (folder / "password").write_text(password)
        log = folder / "log"
        with log.open("w") as output:
            options = {"cwd": folder, "stdout": output, "stderr": output, "env": os.environ | {"LC_ALL": "C"}}
            options |= hand_over(folder)
            data = disk / "data" if disk else "data"
            if disk:
                hand_over(disk)
            initdb = [programs / "initdb", "-D", data, "-U", "signoff", "-E", "UTF8", "--no-sync"]
            # With SCRAM, hashing the password would be much of the cost of a connection.
            if subprocess.run([*initdb, "--auth=md5", "--pwfile=password"], **options).returncode:
                raise RuntimeError(f"initdb failed:\n{log.read_text()}")
            settings = [f"--{setting}={value}" for setting, value in (SETTINGS | changed_settings).items()]
            command = [programs / "postgres", "-D", data, "-p", str(port), *settings]
            server = Postgres(port, password, lambda: subprocess.Popen(command, **options), log)
            try:
                server.start()
                yield server
            finally:
                server.crash()


def hand_over(folder):
    """Some servers refuse to run as root. For root, gives `folder` to "nobody" and returns Popen's options for that."""
    if os.geteuid() != 0:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    for path in (folder, *folder.iterdir()):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _wait_until_ready(server, process, log):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return server.execute("SELECT 1")
        except psycopg.OperationalError:
            time.sleep(0.05)
    raise RuntimeError(f"PostgreSQL did not start:\n{log.read_text()}")
