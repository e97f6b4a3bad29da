"""What need not be computed, downloaded or validated twice. It can be deleted at any time.

An entry is trusted only if no one but the user could have written it.
"""

import os
import re
import stat
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from fourfold.runtime.progress import log

MAX_BYTES = 2**29
"""The disk space of one section, small enough to go unnoticed. Eviction is least recently used."""
MAX_ENTRIES = 5000
"""The files of one section, each of which must be looked at to trim it."""
_SLACK = 0.05
"""Trimming lists the whole folder, so it waits until this share of a limit has been added."""
_written: defaultdict[Path, float] = defaultdict(lambda: _SLACK)

_OURS = re.compile(r"[0-9a-f]{64}(\.\w+\.part)?")


def cache_folder() -> Path:
    """The folder that ``FOURFOLD_CACHE`` names, or else ours in the user's cache folder."""
    return Path(os.environ.get("FOURFOLD_CACHE") or user_cache_path("fourfold", appauthor=False))


@dataclass(frozen=True)
class Cache:
    """Bytes by key, in one section of the cache folder."""

    section: str

    def get(self, key: bytes) -> bytes | None:
        """What was put under a key, or None if it is gone or damaged."""
        if not (folder := self.folder()):
            return None
        path = folder / sha256(key).hexdigest()
        try:
            with path.open("rb") as file:
                if not _is_private(path, os.fstat(file.fileno())):
                    return None
                checksum, content = file.readline(100), file.read()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        return content if checksum == _checksum(self.section, key, content) else None

    def put(self, key: bytes, content: bytes) -> None:
        """Keep some bytes if that can be done. A cache that cannot be written only costs time."""
        if len(content) > MAX_BYTES // 2 or not (folder := self.folder()):
            return
        name = sha256(key).hexdigest()
        with suppress(OSError):
            descriptor, staged = tempfile.mkstemp(".part", f"{name}.", folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.writelines([_checksum(self.section, key, content), content])
                Path(staged).replace(folder / name)
            finally:
                Path(staged).unlink(missing_ok=True)
            _written[folder] += max(len(content) / MAX_BYTES, 1 / MAX_ENTRIES)
            if _written[folder] >= _SLACK:
                _written[folder] = 0
                _trim(folder)

    def folder(self) -> Path | None:
        """The section's folder, or None if it cannot be made or is not the user's alone."""
        root = cache_folder()
        try:
            for path in (root, root / self.section):
                if not path.is_dir():
                    path.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not _is_private(path, path.stat()):
                    _warn(path)
                    return None
        except OSError:
            return None
        return root / self.section


def _checksum(section: str, key: bytes, content: bytes) -> bytes:
    """A hash of an entry and of its place, so that no entry can pass for another."""
    summary = sha256(sha256(section.encode() + b"\n" + key).digest())
    summary.update(content)
    return summary.hexdigest().encode() + b"\n"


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


def _trim(folder: Path) -> None:
    """Delete the least recently used entries past the limits, half-written ones among them."""
    entries = []
    for entry in os.scandir(folder):
        with suppress(OSError):
            if _OURS.fullmatch(entry.name):
                entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.name))
    total = 0
    for count, (_, size, name) in enumerate(sorted(entries, reverse=True), 1):
        total += size
        if total > MAX_BYTES or count > MAX_ENTRIES:
            (folder / name).unlink(missing_ok=True)
