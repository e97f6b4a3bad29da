"""Hypercells arranged for the templates."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from fourfold.grammar.judgements import Status
from fourfold.kb import ranking
from fourfold.kb.ranking import ROW
from fourfold.ontology.kinds import hypercells
from fourfold.ontology.kinds.hypercells import (
    CellOutline,
    ClassEvidence,
    DensityPicture,
    HypercellAnswer,
    HypercellFinding,
    PictureAxis,
    TargetClass,
    conditions,
)
from fourfold.ontology.records import Finding, Report
from fourfold.reports.labels import distinct_labels

expected_text = hypercells.expected_text

_LETTERS = 20
"""Of a tick's label, which then takes a third of the picture's width."""


def mined(question: HypercellAnswer) -> list[HypercellFinding]:
    return question.findings.ranked.rows


def outlined(question: HypercellAnswer, outline: CellOutline) -> HypercellFinding:
    """The finding that a box in a picture stands for."""
    return question.findings[question.findings.frame["iri"].index_of(outline.outline_of) or 0]


def news(report: Report, question: HypercellAnswer) -> list[HypercellFinding]:
    """The best few distinct patterns that the knowledge does not explain."""
    return _cards(report, question, (None, Status.NEW), [])


def conflicts(
    report: Report, question: HypercellAnswer, shown: Sequence[Finding]
) -> list[HypercellFinding]:
    return _cards(report, question, (Status.CONFLICT,), list(shown))


def _cards(
    report: Report,
    question: HypercellAnswer,
    statuses: tuple[Status | None, ...],
    shown: list[Finding],
) -> list[HypercellFinding]:
    """A question does not repeat the cards of an earlier one with the same model."""
    cards: list[HypercellFinding] = []
    for x in (x for x in report.answers if x.rank <= question.rank):
        if isinstance(x, HypercellAnswer) and x.null_model == question.null_model:
            cards = ranking.cards((y for y in mined(x) if y.status in statuses), shown, ranking.ROW)
            shown += cards
    return cards


def clues(own: TargetClass, sign: int) -> list[ClassEvidence]:
    """The weightiest evidence on one side, of which no two pieces share an attribute."""
    taken: set[str] = set()
    chosen = []
    for clue in own.evidence:
        names = {x.attribute.name for x in conditions(clue.cell)}
        if clue.weight_of_evidence * sign > 0 and not names & taken:
            chosen.append(clue)
            taken |= names
    return chosen[:ROW]


def shades(picture: DensityPicture) -> tuple[int, int, dict[int, str]]:
    """The tiles across and down, and for each shade the path of all tiles at least so dark."""
    lines, paths = picture.shades.split(), defaultdict[int, str](str)
    for shade in range(1, 10):
        for y, line in enumerate(lines):
            x = 0
            for dark, run in groupby(int(digit) >= shade for digit in line):
                width = len(list(run))
                if dark:
                    paths[shade] += f"M{x} {y}h{width}v1h-{width}z"
                x += width
    return len(lines[0]), len(lines), dict(paths)


def tick_labels(axis: PictureAxis | None) -> list[str]:
    ticks = axis.ticks if axis else ()
    return list(distinct_labels(dict(enumerate(x.label for x in ticks)), _LETTERS).values())


def labelled(outlines: Sequence[CellOutline], width: float, height: float) -> list[CellOutline]:
    """The boxes whose residuals can be written in their middles, clear of a stronger one's."""
    found: list[CellOutline] = []
    for x in outlines:
        across = (x.left_edge + x.right_edge - y.left_edge - y.right_edge for y in found)
        upwards = (x.top_edge + x.bottom_edge - y.top_edge - y.bottom_edge for y in found)
        apart = zip(across, upwards, strict=True)
        if all(abs(i) / 2 * width > 42 or abs(j) / 2 * height > 13 for i, j in apart):
            found.append(x)
    return found
