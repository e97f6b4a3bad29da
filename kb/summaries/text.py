"""A summary's Markdown, in which a formula between backticks cites a finding."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import Formula, Literal, Subject
from fourfold.grammar.parser import parse_item, parse_subject

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

CITATION = re.compile(r"\[\d+\]\(#cited-(\d{1,9})\)")
"""A citation in a published text, which has the formulas' numbers and not the formulas."""

_CODE = re.compile(r"\\.|(`+)(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)
_SIGN = re.compile(r"[⇒⇝↑≈]|=>|~>|\S ?(\+[+-]|(→|->) ?[-+−]) ?\S| (always )?reads ")
_FREE_FORM = re.compile(r"\S (drives|->) \S|^\{.*\}$")
"""The patterns of drivers, chains and episodes, which are not formulas of the language."""

_FOLLOWABLE = re.compile(r"(https?|mailto):|[^:]*($|[/?#])", re.IGNORECASE)


@cache
def markdown() -> "MarkdownIt":
    """CommonMark with tables. HTML stays text, and a link leads to a page or a mailbox."""
    from markdown_it import MarkdownIt  # Slow to import.

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:  # noqa: N802
            return bool(_FOLLOWABLE.match(url))

    return Parser("commonmark", {"html": False}).enable(["table", "strikethrough"])


class Cited(NamedTuple):
    """A formula as the analyst wrote it."""

    text: str
    formula: Formula | Subject | None
    place: str
    passage: str
    """What the summary says of it: its paragraph, or if it stands alone, its section."""


@dataclass(frozen=True)
class WrittenSummary:
    text: str
    """With a numbered link in the place of each formula, since only the gate lets those out."""
    cited: Sequence[Cited]
    is_for_all: bool

    @classmethod
    def parse(cls, source: str, origin: object, is_for_all: bool) -> "WrittenSummary":
        lines = re.split(r"\r\n?|\n", source)
        tokens, places = markdown().parse(source), dict[str, str]()
        for start, end in sorted({(*x.map,) for x in tokens if x.map and x.type == "inline"}):
            text = _numbered("\n".join(lines[start:end]), origin, start, places)
            lines[start:end] = text.split("\n")
        text = "\n".join(lines).strip("\n")
        passages = list(_passages(text))
        cited = (
            Cited(
                x,
                _formula(x, place),
                place,
                "\n\n".join(dict.fromkeys(y for number, y in passages if number == i)),
            )
            for i, (x, place) in enumerate(places.items(), 1)
        )
        return cls(text, tuple(cited), is_for_all)


def as_citation(formula: str) -> str:
    """A formula between more backticks than it has in a row."""
    ticks = "`" * max((len(x) + 1 for x in re.findall("`+", formula)), default=1)
    gap = " " * (len(ticks) > 1)
    return f"{ticks}{gap}{formula}{gap}{ticks}"


def words_of(passage: str) -> list[str]:
    """What a passage says, whatever it cites and however its lines are broken."""
    return re.findall(r"\w+", CITATION.sub("", passage))


def has_words(block: str) -> bool:
    """Whether a block has more than citations, and the marks of a list."""
    return bool(words_of(re.sub(r"(?m)^\s*\d+[.)]", "", block)))


def _numbered(block: str, origin: object, start: int, places: dict[str, str]) -> str:
    """A block with its citations as links. ``places`` gains each new formula. Lines stay lines."""

    def link(found: re.Match[str]) -> str:
        if not found[1] or not _is_citation(text := " ".join(found[2].split())):
            return found[0]
        line = start + 1 + block.count("\n", 0, found.start())
        places.setdefault(text, f"{origin}, line {line}")
        number = list(places).index(text) + 1
        return f"[{number}](#cited-{number})" + "\n" * found[0].count("\n")

    return _CODE.sub(link, block)


def _is_citation(code: str) -> bool:
    return bool(_SIGN.search(code) or _FREE_FORM.search(code) or _parsed(code))


def _parsed(text: str) -> Formula | Subject | None:
    with suppress(FourfoldError):
        return parse_item(text).formula
    with suppress(FourfoldError):
        subject = parse_subject(text)
        return None if isinstance(subject, Literal) else subject  # It may be a call: max(x).
    return None


def _formula(text: str, place: str) -> Formula | Subject | None:
    if (found := _parsed(text)) or _FREE_FORM.search(text):
        return found
    with at(place):
        return parse_subject(text)


def _passages(text: str) -> Iterator[tuple[int, str]]:
    """The number of each citation, with the passage that it stands in."""
    lines, tokens = text.split("\n"), markdown().parse(text)
    starts = [0, *(x.map[0] for x in tokens if x.map and x.type == "heading_open"), len(lines)]
    for start, end in ((*x.map,) for x in tokens if x.map and x.type == "inline"):
        block = passage = "\n".join(lines[start:end])
        if not has_words(block) or block.lstrip().startswith("#"):
            section = bisect_right(starts, start)
            passage = "\n".join(lines[starts[section - 1] : starts[section]])
        yield from ((int(x), passage.strip()) for x in CITATION.findall(block))
