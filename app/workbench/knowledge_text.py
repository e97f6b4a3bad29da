"""The text of a knowledge file, to which entries are added and from which they are taken."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from itertools import groupby
from typing import NamedTuple

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Decision, Inclusion, Item, Retraction
from fourfold.grammar.parser import parse_statement
from fourfold.grammar.printing import show

_STAMP = re.compile(r"  # decided ((?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d)$")


class KnowledgeEntry(NamedTuple):
    """The lines of one decision, or one line that was written by hand."""

    lines: Sequence[str]
    time: str | None

    @property
    def said(self) -> list[Item | Retraction]:
        return [x for x in map(parse_statement, self.lines) if not isinstance(x, Inclusion)]

    def may_be_deleted(self, today: date) -> bool:
        """An item of an earlier day may have been published, so it is retracted instead."""
        claims = [
            x for x in self.said if isinstance(x, Item) and not isinstance(x.formula, Decision)
        ]
        return bool(self.time) and all(x.date == today.isoformat() for x in claims)


def stamped(said: Iterable[Item | Retraction], time: datetime, text: str) -> list[str]:
    """The lines of a decision, which their common comment keeps together.

    One that a text has since its last retraction is given as it stands, and so not written twice.
    """
    lines = text.split("\n")
    last = max((i for i, x in enumerate(lines) if x.startswith("retract ")), default=0)
    written = {_STAMP.sub("", x): x for x in lines[last:]}
    return [written.get(x) or f"{x}  # decided {time:%H:%M:%S}" for x in map(show, said)]


def entries(text: str) -> list[KnowledgeEntry]:
    lines = (x for x in text.split("\n") if x.strip() and not x.lstrip().startswith("#"))
    found = []
    for (time, _), group in groupby(lines, lambda x: (_time(x), x.partition(' by "')[2])):
        own = list(group)
        found += [KnowledgeEntry(own, time)] if time else [KnowledgeEntry([x], None) for x in own]
    return [x for x in found if x.said]


def with_lines(text: str, lines: Sequence[str]) -> str:
    """The text with some lines at its end, unless it has them."""
    own = text.removesuffix("\n").split("\n") if text else []
    return "\n".join([*own, *(x for x in dict.fromkeys(lines) if x not in own)]) + "\n"


def without_lines(text: str, lines: Sequence[str]) -> str:
    """The text without some lines that the workbench wrote."""
    own = text.split("\n")
    for line in lines:
        if line not in own or not _time(line):
            raise FourfoldError("this is no longer in the knowledge file, as it was.")
        own.remove(line)
    return "\n".join(own)


def _time(line: str) -> str | None:
    stamp = _STAMP.search(line)
    return stamp[1] if stamp else None
