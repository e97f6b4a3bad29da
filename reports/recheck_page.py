"""The page of a recheck: each finding then and now. It has no count of the new data."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import exp
from typing import Any

from fourfold.grammar.judgements import Change
from fourfold.kb.editions.comparison import Measured
from fourfold.kb.editions.recheck import Rechecked
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import cards
from fourfold.ontology.records import Report
from fourfold.reports.editions.view import TONES
from fourfold.reports.pages import render

_SHOWN_FROM, _FINE_FROM = 20, 500
"""The fewest rows of which a share is shown to 5%, and to 1%."""


def recheck_page(report: Report, site: Site, found: Sequence[Rechecked]) -> bytes:
    leaders = sorted((x for x in found if x.leads), key=_alarm)
    by_change = {change: [x for x in leaders if x.change is change] for change in Change}
    sections: dict[Any, dict[object, list[Rechecked]]] = defaultdict(lambda: defaultdict(list))
    for x in sorted(found, key=lambda x: (not x.leads, _alarm(x))):
        sections[x.answer][x.then.finding.group or x.then.finding.iri].append(x)
    return render(
        "recheck.html",
        report=report,
        site=site,
        tally=[(x, count) for x in Change if (count := Counter(y.change for y in leaders)[x])],
        changed=cards(x for x in leaders if x.change.is_news),
        holding=cards(by_change[Change.HOLDS]),
        sections=[(x, list(sections[x].values())) for x in report.answers if x in sections],
        tones=defaultdict(lambda: "neutral", TONES),
        shares=_shares,
        odds_ratio=lambda x: exp(x.strength),
    )


def _alarm(found: Rechecked) -> int:
    return list(Change).index(found.change)


def _shares(measured: Measured) -> list[float | None]:
    """The shares among the rows that meet a rule's antecedent, and among the others."""
    a, b, c, d = measured.finding.table or (0, 0, 0, 0)
    sides = [(a, a + b), (c, c + d)] if measured.finding.table else []
    return [_rounded_share(x, rows) for x, rows in sides]


def _rounded_share(part: int, rows: int) -> float | None:
    steps = 100 if rows >= _FINE_FROM else 20
    return round(steps * part / rows) / steps if rows >= _SHOWN_FROM else None
