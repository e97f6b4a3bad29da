"""What need not be mined, downloaded or validated twice. It can be deleted at any time.

An entry is believed only if no one but the user could have written it.
"""

import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from fourfold.runtime.progress import log

MAX_BYTES = 2**29
MAX_ENTRIES = 5000
"""Of one shelf. Past either limit, what has lain unused the longest goes."""

_OURS = re.compile(r"[0-9a-f]{64}(\.\w+\.part)?")
_enabled = ContextVar("enabled", default=True)


def folder() -> Path | None:
    """Where the cache is, unless it is switched off."""
    named = os.environ.get("FOURFOLD_CACHE") or user_cache_path("fourfold", appauthor=False)
    return Path(named) if _enabled.get() else None


@contextmanager
def switched(on: bool) -> Iterator[None]:
    token = _enabled.set(on)
    try:
        yield
    finally:
        _enabled.reset(token)


def is_usable(shelf: str) -> bool:
    return _shelf(shelf) is not None


def recall(shelf: str, key: bytes) -> bytes | None:
    """What was kept under a key, unless it is gone or damaged."""
    if not (place := _shelf(shelf)):
        return None
    path = place / sha256(key).hexdigest()
    try:
        with path.open("rb") as file:
            if not _is_private(path, os.fstat(file.fileno())):
                return None
            checksum, content = file.readline(100), file.read()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    return content if checksum == _checksum(shelf, key, content) else None


def keep(shelf: str, key: bytes, content: bytes) -> None:
    """A cache that cannot be written only costs time."""
    if len(content) > MAX_BYTES // 2 or not (place := _shelf(shelf)):
        return
    name = sha256(key).hexdigest()
    with suppress(OSError):
        descriptor, staged = tempfile.mkstemp(".part", f"{name}.", place)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.writelines([_checksum(shelf, key, content), content])
            Path(staged).replace(place / name)
        finally:
            Path(staged).unlink(missing_ok=True)
        _trim(place)


def _checksum(shelf: str, key: bytes, content: bytes) -> bytes:
    """It covers the entry's place too, so that no entry can pass for another."""
    summary = sha256(sha256(shelf.encode() + b"\n" + key).digest())
    summary.update(content)
    return summary.hexdigest().encode() + b"\n"


def _shelf(name: str) -> Path | None:
    if not (root := folder()):
        return None
    try:
        for path in (root, root / name):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not _is_private(path, path.stat()):
                _warn(path)
                return None
    except OSError:
        return None
    return root / name


def _is_private(path: Path, status: os.stat_result) -> bool:
    if sys.platform == "win32":  # Modes say nothing there, but a user's profile is closed.
        return path.resolve().is_relative_to(Path.home().resolve())
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


@cache
def _warn(path: Path) -> None:
    log.warning(
        "The cache is not used, since others can write to %s. "
        "Set FOURFOLD_CACHE to a folder that is yours alone.",
        path,
    )


def _trim(shelf: Path) -> None:
    """What a killed run left half written ages, and goes, like any entry."""
    entries = []
    for entry in os.scandir(shelf):
        with suppress(OSError):
            if _OURS.fullmatch(entry.name):
                entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.name))
    total = 0
    for count, (_, size, name) in enumerate(sorted(entries, reverse=True), 1):
        total += size
        if total > MAX_BYTES or count > MAX_ENTRIES:
            (shelf / name).unlink(missing_ok=True)
