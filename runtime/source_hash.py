"""Checksums of the code that is running. An install can change without a new version number."""

import os
import sys
from functools import cache, lru_cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_LIBRARIES = ("numba", "numpy", "polars", "pydantic", "scipy")


def _stamps() -> dict[str, tuple[int, int]]:
    """When each Python file of the package was last changed, and its size."""
    found, folders = {}, [("", str(_PACKAGE))]
    for prefix, folder in folders:
        for entry in os.scandir(folder):
            if entry.name.endswith(".py") and entry.is_file():
                found[prefix + entry.name] = entry.stat().st_mtime_ns, entry.stat().st_size
            elif entry.is_dir() and entry.name != "__pycache__":
                folders.append((f"{prefix}{entry.name}/", entry.path))
    return found


_AT_IMPORT = _stamps()


@cache
def source_hash(*folders: str) -> str:
    """A checksum of the Python files in some top-level folders, or in the whole package."""
    checksum = sha256()
    for name in sorted(_stamps()):
        if not folders or name.partition("/")[0] in folders:
            source = (_PACKAGE / name).read_bytes().replace(b"\r\n", b"\n")
            checksum.update(name.encode() + sha256(source).digest())
    return checksum.hexdigest()[:16]


@cache
def versions() -> dict[str, str]:
    """The version of everything that a result depends on, by name."""
    return {
        "fourfold": f"{version('fourfold')}+{source_hash()}",
        "Python": "{}.{}".format(*sys.version_info),
        **{name: version(name) for name in _LIBRARIES},
    }


def is_edited() -> bool:
    """Whether the source has changed under this process, which may run either version or a mix."""
    return _stamps() != _AT_IMPORT


def may_have_run_edits() -> bool:
    """The same, but quick. Edited source only runs once it is imported, so it looks only then."""
    return _is_edited_with(len(sys.modules))


@lru_cache(1)
def _is_edited_with(modules: int) -> bool:
    return is_edited()
