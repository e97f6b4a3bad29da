"""The text of a knowledge file, to which entries are added and from which they are taken."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Item
from fourfold.grammar.printing import show

_STAMP = re.compile(r"  # decided (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)$")
_WITHDRAWN = "# Withdrawn: "


class KnowledgeEntry(NamedTuple):
    """The lines of one decision, or one line that was written by hand."""

    lines: Sequence[str]
    time: str | None


def stamped(items: Iterable[Item], time: datetime, text: str) -> list[str]:
    """The lines of a decision, which their common comment keeps together.

    One that a text has already is given as it stands there, so that it is not written twice.
    """
    written = {_STAMP.sub("", x): x for x in text.split("\n")}
    lines = map(show, items)
    return [written.get(x) or f"{x}  # decided {time:%Y-%m-%d %H:%M:%S}" for x in lines]


def entries(text: str) -> list[KnowledgeEntry]:
    lines = (x for x in text.split("\n") if x.strip() and not x.lstrip().startswith("#"))
    found = []
    for (time, _), group in groupby(lines, lambda x: (_time(x), x.partition(' by "')[2])):
        own = list(group)
        found += [KnowledgeEntry(own, time)] if time else [KnowledgeEntry([x], None) for x in own]
    return found


def with_lines(text: str, lines: Sequence[str]) -> str:
    """The text with some lines at its end, or where they stood before they were withdrawn."""
    own = text.removesuffix("\n").split("\n") if text else []
    for line in lines:
        if _WITHDRAWN + line in own:
            own[own.index(_WITHDRAWN + line)] = line
        elif line not in own:
            own.append(line)
    return "\n".join(own) + "\n"


def without_lines(text: str, lines: Sequence[str]) -> str:
    """The text without some lines. One that was written by hand stays, as a comment."""
    own = text.split("\n")
    for line in lines:
        if line not in own:
            raise FourfoldError("this is no longer in the knowledge file, as it was.")
        place = own.index(line)
        own[place : place + 1] = [] if _time(line) else [_WITHDRAWN + line]
    return "\n".join(own)


def _time(line: str) -> str | None:
    stamp = _STAMP.search(line)
    return stamp[1] if stamp else None
