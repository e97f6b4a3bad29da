"""What a page holds for its script: the rows of long lists, and an index of its findings."""

import json
import re
import zlib
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from markupsafe import Markup

from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.records import AttributeRecord, Finding, Pattern
from fourfold.reports import layout
from fourfold.reports.compared import ComparedPattern
from fourfold.reports.knowledge_base.view import ItemCard
from fourfold.reports.overview import Overview
from fourfold.reports.tally import TO_READ, Tally, standing
from fourfold.reports.text_direction import isolated

_WRITTEN_OUT, _FIRST_GROUPS = 100, 12
"""A list of more rows is packed, so that the page opens at once. Its first groups fill a screen."""

_TABLE_TAG = re.compile(r"<table\b|</table>|</tr>|</tbody>")


class Rows(NamedTuple):
    """A list's ``tbody`` elements."""

    written: Markup
    packed: str
    """All of them, if only the leaders of the first few are written out."""


def rows(bodies: Markup) -> Rows:
    """A long list's first leaders as HTML, which needs no script, and all its rows packed."""
    if bodies.count("</tr>") <= _WRITTEN_OUT:
        return Rows(bodies, "")
    first = (x for x, _ in zip(_leaders(str(bodies)), range(_FIRST_GROUPS), strict=False))
    return Rows(Markup("".join(first)), pack(isolated(str(bodies))))


def _leaders(bodies: str) -> Iterator[str]:
    """Each group with its first row alone. A row may hold a table of its own."""
    start, depth, is_taken = 0, 0, False
    for tag in _TABLE_TAG.finditer(bodies):
        depth += (tag[0] == "<table") - (tag[0] == "</table>")
        if tag[0] == "</tr>" and not depth and not is_taken:
            yield f"{bodies[start : tag.end()]}</tbody>"
            is_taken = True
        elif tag[0] == "</tbody>" and not depth:
            start, is_taken = tag.end(), False


def pack(text: str) -> str:
    return b64encode(zlib.compress(text.encode(), 6)).decode()


class _Entry(NamedTuple):
    anchor: str
    pattern: Pattern
    standings: list[str]
    subject: str | None = None


def local_index(tally: Tally) -> str:
    """The index of a site's page. The leaders that are left to read can be decided on."""
    leaders = {x.iri for x in tally.leaders(*TO_READ)}
    return _index(
        _Entry(layout.anchor(x), x.pattern, _standings(x), x.subject if x.iri in leaders else None)
        for answer in tally.report.answers
        for table in answer.tables
        for x in table.ranked
    )


def global_index(overview: Overview) -> str:
    listed = (x for section in overview.sections for group in section.groups for x in group)
    return _index(
        _Entry(layout.anchor(x.comparison), x.pattern, _pooled_standings(x))
        for x in (*overview.items, *listed)
    )


def knowledge_index(cards: Iterable[ItemCard]) -> str:
    blank = Pattern(iri="", text="", label="")
    return _index(_Entry(x.anchor, x.item.pattern or blank, [x.standing]) for x in cards)


def _standings(finding: Finding) -> list[str]:
    if isinstance(finding, ItemFinding):
        return [finding.verdict.value]
    return [standing(finding)] if finding.subject else []


def _pooled_standings(row: ComparedPattern) -> list[str]:
    if row.is_item:
        return list(dict.fromkeys(x.finding.verdict.value for x in row.cells.values()))
    return [layout.standing(row.status)] if row.status else []


def _index(entries: Iterable[_Entry]) -> str:
    """Each finding's standings, causes, effects and subject, with attributes as their numbers."""
    numbers: dict[tuple[str, str], int] = {}

    def numbered(attributes: Iterable[AttributeRecord]) -> list[int]:
        return sorted({numbers.setdefault((x.name, x.label), len(numbers)) for x in attributes})

    findings = {}
    for x in entries:
        about, effects = numbered(x.pattern.about), numbered(x.pattern.effects)
        causes = [y for y in about if y not in effects]
        findings[x.anchor] = [x.standings, causes, effects, x.subject]
    return pack(json.dumps({"attributes": list(numbers), "findings": findings}))
