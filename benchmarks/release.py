"""Running this version or the last release in a new process."""

import io
import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parent.parent
RELEASE = "e18e674"
FOLDERS = ("grammar", "runtime", "inputs", "miners", "ontology", "kb", "reports", "web")


def _released(folder):
    archive = subprocess.check_output(["git", "archive", "--format=zip", RELEASE], cwd=ROOT)
    with ZipFile(io.BytesIO(archive)) as files:
        files.extractall(folder / "checkout")
    package = (folder / "checkout/app").rename(folder / "fourfold")
    for name in FOLDERS:
        (folder / "checkout" / name).rename(package / name)
    return folder


def versions(folder, with_release=True):
    """By name, the folder from which Python imports each version, with its kernels compiled."""
    (empty := folder / "empty").mkdir(parents=True)
    found = {"now": os.environ.get("PYTHONPATH", "")}
    found |= {RELEASE: _released(folder)} if with_release else {}
    for path in found.values():
        python("-m", "fourfold.api.precompile", path=path, cwd=empty)
    return found


def start(*arguments, path, cwd, **settings):
    """A new Python, with a folder at the front of its path, and a cache of results in ``cwd``."""
    settings |= {"FOURFOLD_CACHE": str(Path(cwd, "cache")), "PYTHONPATH": str(path)}
    settings = {x: y for x, y in os.environ.items() if x != "PYTHONDONTWRITEBYTECODE"} | settings
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *arguments], cwd=cwd, env=settings, **pipes)


def python(*arguments, **options):
    """What a new Python prints."""
    printed, said = (process := start(*arguments, **options)).communicate()
    if process.returncode:
        raise ChildProcessError(said.strip().splitlines()[-1])
    return printed
