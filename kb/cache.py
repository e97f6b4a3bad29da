"""What need not be downloaded or validated twice. It can be deleted at any time."""

import os
import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path


def _path(shelf: str, key: bytes) -> Path:
    folder = os.environ.get("FOURFOLD_CACHE") or user_cache_path("fourfold", appauthor=False)
    return Path(folder, shelf, sha256(key).hexdigest())


def recall(shelf: str, key: bytes) -> bytes | None:
    """What was kept under a key, unless it is gone or damaged."""
    try:
        checksum, _, content = _path(shelf, key).read_bytes().partition(b"\n")
    except OSError:
        return None
    return content if checksum == sha256(content).hexdigest().encode() else None


def keep(shelf: str, key: bytes, content: bytes) -> None:
    """A cache that cannot be written only costs time."""
    path = _path(shelf, key)
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as room:
            staged = Path(room, "entry")
            staged.write_bytes(sha256(content).hexdigest().encode() + b"\n" + content)
            staged.replace(path)
