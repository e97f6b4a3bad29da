"""Files to bytes and text."""

import gzip
import io
import re
import zlib
from codecs import getincrementaldecoder
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import chardet
import numpy as np

from fourfold.grammar.errors import FourfoldError, at
from fourfold.inputs.files.doubts import DoubtError, choices
from fourfold.runtime.progress import Advance, log

MAX_BYTES = 8 * 10**9
"""Of one file, unpacked. Data is held in memory, and more would exhaust most machines."""
MAX_EXPANSION = 250
"""The compression ratio that marks a decompression bomb. Real data stays below 50."""

_LARGE = 10**8
"""A smaller file fits in memory however well it was packed, so its expansion is not checked."""
PIECE = 2**22
"""The characters handled at once: enough to hide Python's overhead, and cheap to copy."""
SAMPLE = 200
"""The lines that a file's format is guessed from: well past any titles, and quick in Python."""
_ENCODINGS = ("utf-8", "cp1252", "cp1250", "cp1251", "cp932", "gbk", "cp949", "utf-16")
"""The usual ones, which a question offers."""
_EXAMINED = 2**26
"""The bytes that the encoding is detected from. They are held in memory until it is known."""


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


def read_bytes(path: Path) -> bytes:
    """What a file holds, unpacked if its name ends in .gz."""
    with at(path), io.BytesIO() as data:
        data.writelines(byte_pieces(path, PIECE))
        return data.getvalue()


def read_text(path: Path, encoding: str | None = None) -> str:
    """The text of a file, with every line ending in a line feed."""
    with at(path):
        return "".join(text_pieces(path, encoding, PIECE))


def text_pieces(
    path: Path, encoding: str | None, size: int, advance: Advance = lambda share: None
) -> Iterator[str]:
    """The same in pieces of whole lines, from about so many bytes each. Errors name no file.

    ``advance`` hears the share of the file in each piece, once that has been used.
    """
    pieces = byte_pieces(path, size, advance)
    if not encoding:
        start = list(islice(pieces, _EXAMINED // size + 1))
        encoding, pieces = _encoding_of(b"".join(start), path), chain(iter(start), pieces)
        del start
    unfinished, is_first = list[str](), True
    for text in filter(None, _decoded(pieces, encoding)):
        text, is_first = text.removeprefix("\ufeff") if is_first else text, False
        if end := text.rfind("\n") + 1:
            yield "".join([*unfinished, text[:end]])
            unfinished.clear()
        unfinished.append(text[end:])
    if any(unfinished):
        yield "".join(unfinished)


def byte_pieces(path: Path, size: int, advance: Advance = lambda share: None) -> Iterator[bytes]:
    """A file in pieces of so many bytes, unpacked if its name ends in .gz. Errors name no file."""
    try:
        packed, total, done = path.stat().st_size, 0, 0
        check_size(packed, packed)
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
            while piece := file.read(size):
                check_size(total := total + len(piece), total if file is raw else packed)
                yield piece
                if packed:  # A pipe has neither a size nor a position.
                    advance((raw.tell() - done) / packed)
                    done = raw.tell()
    except FourfoldError:
        raise
    except (OSError, EOFError, ValueError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise FourfoldError(f"cannot read this file: {cause}.") from None


def _encoding_of(start: bytes, path: Path) -> str:
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(start, encoding_era=era, max_bytes=_EXAMINED)["encoding"]
    if not found or found == "ascii":  # It names none for a text with control codes.
        return "utf-8"
    if not found.lower().startswith("utf"):
        log.warning("%s: read as %s. If letters look wrong, give --encoding.", path, found)
    return found


def _decoded(pieces: Iterable[bytes], encoding: str) -> Iterator[str]:
    try:
        "".encode(encoding)  # This also refuses codecs that are not for text.
    except (LookupError, ValueError):
        raise FourfoldError(f"unknown encoding {encoding!r}. Write it like cp1252.") from None
    decoder, line = io.IncrementalNewlineDecoder(getincrementaldecoder(encoding)(), True), 1
    for piece in chain(pieces, [b""]):
        try:
            yield decoder.decode(piece, final=not piece)
        except UnicodeError as error:
            line += getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
            cause = f"this is not text in {encoding}. Give its --encoding."
            raise DoubtError(f"line {line}: {cause}", choices("encoding", _ENCODINGS)) from None
        line += line_count(piece)


def line_count(data: bytes) -> int:
    """The line feeds in some bytes. Python's own count takes ten times as long."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def first_lines(text: str) -> list[str]:
    """The first few lines that are neither empty nor a comment."""
    lines = (x[0] for x in re.finditer(".+", text[:PIECE]))
    return list(islice((x for x in lines if x.strip() and not x.startswith("#")), SAMPLE))
