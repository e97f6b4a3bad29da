"""A PostgreSQL server in a temporary folder, which listens only on a socket there."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from urllib.parse import quote

import psutil

PASSWORD = "c0rrect-horse"


def programs():
    """The folder of the server's programs, or None."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


@contextmanager
def server():
    """Gives its ``url`` and ``process``, and ``execute``, which runs some SQL."""
    with TemporaryDirectory(prefix="pg") as folder:
        user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
        if user:
            shutil.chown(folder, user)
        url = f"postgresql://reader@/postgres?host={quote(folder)}"

        def run(program, *arguments, **options):
            line = [programs() / program, *arguments]
            subprocess.run(line, check=True, cwd=folder, stdout=subprocess.DEVNULL, **options)

        def execute(sql):
            run("psql", "-v", "ON_ERROR_STOP=1", "-c", sql, url, env={"PGPASSWORD": PASSWORD})

        (secret := Path(folder, "password")).write_text(PASSWORD)
        run(
            "initdb",
            "-N",
            "-U",
            "reader",
            "-A",
            "password",
            "-E",
            "UTF8",
            "--no-locale",
            "--pwfile",
            secret,
            "data",
            user=user,
        )
        settings = f"-F -k {folder} -c listen_addresses=''"
        run("pg_ctl", "-D", "data", "-l", "log", "-o", settings, "start", user=user)
        try:
            pid = int(Path(folder, "data/postmaster.pid").read_text().split()[0])
            yield SimpleNamespace(url=url, execute=execute, process=psutil.Process(pid))
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop", user=user)
