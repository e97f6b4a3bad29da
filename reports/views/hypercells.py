"""Hypercells arranged for the templates."""

from collections import defaultdict
from itertools import groupby

from fourfold.grammar.judgements import Status
from fourfold.ontology import hypercells as records
from fourfold.reports.summary import distinct

about = records.about

_CLUES = 4


def mined(question: records.HypercellQuestion) -> list[records.HypercellFinding]:
    return [x for x in question.findings if isinstance(x, records.HypercellFinding) and x.rank]


def news(question: records.HypercellQuestion) -> list[records.HypercellFinding]:
    """The best few distinct patterns that the knowledge does not explain."""
    return distinct((x for x in mined(question) if x.status in (None, Status.NEW)), most=4)


def conflicts(question: records.HypercellQuestion) -> list[records.HypercellFinding]:
    return distinct((x for x in mined(question) if x.status is Status.CONFLICT), most=2)


def clues(own: records.TargetClass, sign: int) -> list[records.ClassEvidence]:
    """The weightiest evidence on one side, of which no two pieces share an attribute."""
    taken: set[str] = set()
    chosen = []
    for clue in own.evidence:
        names = {x.attribute.name for x in records.conditions(clue.cell)}
        if clue.weight_of_evidence * sign > 0 and not names & taken:
            chosen.append(clue)
            taken |= names
    return chosen[:_CLUES]


def shades(picture: records.DensityPicture) -> tuple[int, int, dict[int, str]]:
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
