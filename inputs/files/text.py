"""Files to bytes and text."""

import gzip
import io
import re
import zlib
from itertools import islice
from pathlib import Path

import chardet

from fourfold.grammar.errors import FourfoldError, at
from fourfold.runtime.progress import Advance, log

MAX_BYTES = 8 * 10**9
"""Of one file, unpacked."""
MAX_EXPANSION = 250
"""How many times larger a large file may be than its packed form. Real data stays below 50."""

_LARGE, _PIECE = 10**8, 2**22


def check_size(size: int, packed: int) -> None:
    """Refuse a file that is too large, or that unpacks like a decompression bomb."""
    if size > MAX_BYTES:
        raise FourfoldError(
            f"it holds more than the limit of {MAX_BYTES / 1e9:g} GB. "
            "Split it, or leave out columns."
        )
    if size > max(_LARGE, MAX_EXPANSION * packed):
        raise FourfoldError(
            f"it unpacks to more than {MAX_EXPANSION} times its size. If that is right, "
            "give the data unpacked."
        )


def read_bytes(path: Path, advance: Advance = lambda share: None) -> bytes:
    """What a file holds, unpacked if its name ends in .gz. ``advance`` hears each share of it."""
    with at(path):
        try:
            packed = path.stat().st_size
            check_size(packed, packed)
            with path.open("rb") as raw, io.BytesIO() as data:
                file = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
                while size := data.write(file.read(_PIECE)):
                    check_size(data.tell(), packed if file is not raw else data.tell())
                    advance(size / packed if file is raw and packed else 0)
                return data.getvalue()
        except FourfoldError:
            raise
        except (OSError, EOFError, ValueError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise FourfoldError(f"cannot read this file: {cause}.") from None


class TextFile:
    """A file that is decoded a piece at a time, with every line ending in a line feed."""

    def __init__(self, path: Path, data: bytes, encoding: str | None = None) -> None:
        self.data = data
        if not encoding:
            era = chardet.EncodingEra.MODERN_WEB
            found = chardet.detect(self.data, encoding_era=era, max_bytes=len(self.data) + 1)
            encoding = found["encoding"] or "utf-8"  # It names none for a text with control codes.
            if not encoding.lower().startswith(("utf", "ascii")):
                told = "%s: read as %s. If letters look wrong, give --encoding."
                log.warning(told, path, encoding)
        try:
            self._text = io.TextIOWrapper(io.BytesIO(self.data), encoding)
        except (LookupError, ValueError):
            raise FourfoldError(f"unknown encoding {encoding!r}. Write it like cp1252.") from None

    def read(self, size: int = -1) -> str:
        """The next lines, of about so many characters. At the end there are none."""
        first = not self._text.buffer.tell()
        try:
            text = self._text.read(size) + self._text.readline()
        except UnicodeError as error:
            after = len(getattr(error, "object", b"")) - getattr(error, "start", 0)
            line = self.data.count(b"\n", 0, self._text.buffer.tell() - after) + 1
            raise FourfoldError(
                f"line {line}: this is not text in {self._text.encoding}. Give its --encoding."
            ) from None
        return text.removeprefix("\ufeff") if first else text


def read_text(path: Path, encoding: str | None = None) -> str:
    """The text of a file, with every line ending in a line feed."""
    file = TextFile(path, read_bytes(path), encoding)
    with at(path):
        return file.read()


def first_lines(text: str, count: int = 200) -> list[str]:
    """The first few lines that are neither empty nor a comment."""
    lines = (x[0] for x in re.finditer(".+", text[: 2**22]))
    return list(islice((x for x in lines if x.strip() and not x.startswith("#")), count))
