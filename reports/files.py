"""Writing one file: all of it or nothing, and not over a file that fourfold did not write."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from fourfold.grammar.errors import FourfoldError


def sealed(content: bytes, comment: str) -> bytes:
    """The content, and a last line with its checksum. ``comment`` has ``{}`` for the words."""
    words = f"Written by fourfold, checksum {sha256(content).hexdigest()[:16]}"
    return content + comment.format(words).encode() + b"\n"


def is_sealed(content: bytes, comment: str) -> bool:
    """Whether fourfold wrote this, and no one has edited it since."""
    return content == sealed(content[: content.rfind(b"\n", 0, -1) + 1], comment)


@contextmanager
def folder_beside(target: Path, prefix: str) -> Iterator[Path]:
    """A temporary folder from which a file or folder can be renamed into its place."""
    with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent) as name:
        if sys.platform == "win32":
            # Python gives it an owner-only access list, which all that is made in it would keep.
            Path(name).rmdir()
            Path(name).mkdir()
        yield Path(name)


def replace_file(out: Path, content: bytes, may_replace: Callable[[bytes], bool]) -> None:
    """Write beside the file, then rename. ``may_replace`` is asked last, about what is there."""
    try:
        target = out.resolve()
        if target.exists() and not target.is_file():
            raise FourfoldError(f"{out} is not an ordinary file. Name another.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with folder_beside(target, ".fourfold-") as room:
            with (staged := Path(room, "file")).open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists() and not may_replace(target.read_bytes()):
                raise FourfoldError(
                    f"{out} exists, and fourfold did not write it or it was edited since. "
                    "Name another file, or replace it with --force."
                )
            if target.exists():
                shutil.copymode(target, staged)
            staged.replace(target)
    except OSError as error:
        raise FourfoldError(f"{out}: cannot write this file: {error.strerror or error}.") from None
