"""Files to bytes and text."""

import gzip
import zlib
from pathlib import Path

import charset_normalizer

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
    decoded = charset_normalizer.from_bytes(read_bytes(path)).best()
    if decoded is None:
        raise FourfoldError(f"{path}: this is not a text file. Save it as UTF-8.")
    return str(decoded).replace("\r\n", "\n").replace("\r", "\n")
