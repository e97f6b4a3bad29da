"""A Virtuoso server in a temporary folder, which listens only on the loopback address."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.publishers import closed_port

PROGRAM = shutil.which("virtuoso-t")
ACCOUNT = "dba:dba"
"""What a new database is made with."""

SETTINGS = """[Parameters]
ServerPort = {sql}
DisableUnixSocket = 1
NumberOfBuffers = 10000
[HTTPServer]
ServerPort = {http}
ServerRoot = .
ServerThreads = 4
[SPARQL]
ResultSetMaxRows = {rows}
"""


@contextmanager
def server(rows):
    """The address of an empty server, which cuts an answer off after so many rows."""
    with closed_port() as sql, closed_port() as url:
        pass
    with TemporaryDirectory() as folder:
        ports = {"sql": sql.removeprefix("http://"), "http": url.removeprefix("http://")}
        Path(folder, "virtuoso.ini").write_text(SETTINGS.format(rows=rows, **ports))
        line = [PROGRAM, "+foreground"]
        with subprocess.Popen(line, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert any("Server online" in x for x in process.stderr)
                yield url
            finally:
                process.kill()
