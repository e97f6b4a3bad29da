"""Files to bytes and text."""

import gzip
import zlib
from pathlib import Path

from bs4.dammit import UnicodeDammit

from fourfold.grammar.errors import FourfoldError


def read_bytes(path: Path) -> bytes:
    try:
        data = path.read_bytes()
        return gzip.decompress(data) if path.suffix.lower() == ".gz" else data
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise FourfoldError(f"{path}: cannot read this file: {cause}.") from None


def read_text(path: Path) -> str:
    """The text of a file, with every line ending in a line feed."""
    # Left to itself, charset-normalizer takes some valid UTF-8 for another encoding.
    text = UnicodeDammit(read_bytes(path), user_encodings=["utf-8"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")
