"""Changing a file that a person may be editing too."""

import codecs
import os
from collections.abc import Callable
from pathlib import Path

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.text import read_bytes, read_text
from fourfold.reports.files import replace_file


def edit(path: Path, change: Callable[[str], str]) -> None:
    """Replace a file's text in one step. If someone saves it meanwhile, start from theirs.

    It keeps its line endings and its byte order mark, and becomes UTF-8.
    """
    if not os.access(path, os.W_OK) and path.exists():
        raise FourfoldError(f"{path} is read-only.")
    while True:
        before = read_bytes(path)
        text = change(read_text(path)).replace("\n", "\r\n" if b"\r" in before else "\n")
        after = text.encode("utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8")
        try:
            return replace_file(path, after, before.__eq__)
        except FourfoldError:
            if read_bytes(path) == before:
                raise
