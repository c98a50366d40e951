"""PostgreSQL and MariaDB servers on loopback, each with its data in a temporary directory."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import sqlalchemy as sa

PASSWORD = "molten-iron"
_IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
_STARTUP_TIMEOUT_SECONDS = 120


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def find_program(name, *directories):
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, directories)]))
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return Path(path).resolve()


def run_server(server_class):
    # pytest's temporary directories are not accessible to the postgres user.
    with tempfile.TemporaryDirectory() as directory:
        server = server_class(Path(directory))
        server.start()
        yield server
        server.stop()


def execute_sql(url, *statements):
    """Commit `statements`, and return the rows of the last one."""
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        results = [connection.exec_driver_sql(statement) for statement in statements]
        return results[-1].all() if results[-1].returns_rows else None


class Postgres:
    SLEEP_FUNCTION = "pg_sleep"
    OTHER_SESSIONS_SQL = """select pid from pg_stat_activity
        where backend_type = 'client backend' and pid <> pg_backend_pid()"""

    def __init__(self, directory):
        pg_ctl = find_program("pg_ctl", *Path("/usr/lib/postgresql").glob("*/bin"))
        self.bin_directory, self.directory, self.port = pg_ctl.parent, directory, find_free_port()
        self.user = "postgres" if _IS_ROOT else None
        self.url = f"postgresql+psycopg://historian:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        (directory / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(directory, self.user)
        self.call("initdb", "-U", "historian", "--pwfile=password", "-A", "password", "--no-sync")

    def call(self, program, *arguments):
        command = [self.bin_directory / program, "-D", "data", *arguments]
        subprocess.run(
            command,
            cwd=self.directory,
            user=self.user,
            check=True,
            timeout=_STARTUP_TIMEOUT_SECONDS,
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c timezone=America/New_York"
        self.call("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        self.call("pg_ctl", "stop", "-w", "-m", "fast")


class MariaDb:
    SLEEP_FUNCTION = "sleep"
    OTHER_SESSIONS_SQL = "select id from information_schema.processlist where id <> connection_id()"

    def __init__(self, directory):
        self.directory, self.port = directory, find_free_port()
        self.program = find_program("mariadbd", "/usr/sbin")
        self.url = f"mysql+pymysql://historian:{PASSWORD}@127.0.0.1:{self.port}/plant"
        self.options = ["--no-defaults", f"--datadir={directory}/data", "--innodb-log-file-size=4M"]
        self.options += ["--user=root"] * _IS_ROOT
        install = [find_program("mariadb-install-db"), *self.options, "--skip-test-db"]
        subprocess.run(install, check=True, capture_output=True, timeout=_STARTUP_TIMEOUT_SECONDS)
        (directory / "init.sql").write_text(
            "create database if not exists plant;\n"
            f"grant all on plant.* to historian@'127.0.0.1' identified by '{PASSWORD}';\n"
        )

    def start(self):
        options = [f"--port={self.port}", "--bind-address=127.0.0.1", "--skip-name-resolve"]
        options += [f"--socket={self.directory}/socket", f"--init-file={self.directory}/init.sql"]
        options += ["--sql-mode=ANSI_QUOTES"]
        self.process = subprocess.Popen([self.program, *self.options, *options])
        deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
        while True:
            try:
                return execute_sql(self.url, "select 1")
            except sa.exc.OperationalError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    self.stop()
                    raise
                time.sleep(0.1)

    def stop(self):
        self.process.kill()
        self.process.wait()
