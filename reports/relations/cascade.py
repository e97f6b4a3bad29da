"""The layout of the links as cascades, which run from the root causes on the left."""

from collections import defaultdict
from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from fourfold.ontology.kinds.chains import ChainFinding
from fourfold.ontology.records import DataSet
from fourfold.reports import layout
from fourfold.reports.labels import distinct_labels

_MOST_CLASSES, _MOST_ARROWS = 40, 60
"""More classes would not fit on a screen or two, and more arrows cross too often to follow."""
_ROW, _GAP, _LETTER = 40, 104, 7.3
"""The geometry in pixels: the height of a row, the room for an arrow, and the width of a letter."""


class Box(NamedTuple):
    name: str
    label: str
    x: int
    y: int
    is_root: bool


class Arrow(NamedTuple):
    finding: ChainFinding
    line: str
    thickness: float
    end: tuple[int, int] | None
    """Where its delay is written, if it is its target's main link."""


class Cascades(NamedTuple):
    boxes: list[Box]
    arrows: list[Arrow]
    box: int
    """The width of one."""
    size: tuple[int, int]
    left_out: int


def cascades(found: Sequence[ChainFinding], roots: Sequence[str], data: DataSet) -> Cascades:
    """Each class stands to the right of its main source, which accounts for most of its events."""
    links = {(x.links[0].earlier.name, x.links[0].later.name): x for x in found}
    places, main = _forest(sorted(links, key=lambda x: -(links[x].accounts_for or 0)), roots)
    labels = distinct_labels({x: layout.event(x, data) for x in places})
    width = round(16 + _LETTER * max(map(len, labels.values()), default=0))
    boxes = {
        name: Box(name, labels[name], 1 + depth * (width + _GAP), 22 + row * _ROW, name in roots)
        for name, (depth, row) in places.items()
    }
    drawn = [x for x in links if x[0] in boxes and x[1] in boxes]
    arrows = []
    for pair in drawn if len(drawn) <= _MOST_ARROWS else (x for x in drawn if x in main):
        (*_, x, y, _), (*_, end_x, end_y, _) = boxes[pair[0]], boxes[pair[1]]
        x, end_x, bend = x + width, end_x - 7, _GAP // 3
        line = f"M{x} {y}C{x + bend} {y} {end_x - 2 * bend} {end_y} {end_x} {end_y}"
        thickness = round(1 + 4 * sqrt(links[pair].accounts_for or 0), 1)
        end = (end_x, end_y - 7) if pair in main else None
        arrows.append(Arrow(links[pair], line, thickness, end))
    right, bottom = (max((getattr(x, k) for x in boxes.values()), default=0) for k in "xy")
    size = right + width + _GAP // 3, bottom + _ROW // 2
    return Cascades(list(boxes.values()), arrows, width, size, len(links) - len(arrows))


def _forest(
    links: Sequence[tuple[str, str]], roots: Sequence[str]
) -> tuple[dict[str, tuple[int, int]], set[tuple[str, str]]]:
    """Each class's column and row, and the main links: the first into each that closes no cycle."""
    parents, children = dict[str, str](), defaultdict(list)

    def top(name: str) -> str:
        return top(parents[name]) if name in parents else name

    for source, target in links:
        if target not in parents and top(source) != target:
            parents[target] = source
            children[source].append(target)
    places: dict[str, tuple[int, int]] = {}

    def place(name: str, depth: int, row: int) -> int:
        """The row after those of a class and all that it leads to."""
        if name in places or len(places) >= _MOST_CLASSES:
            return row
        places[name], below = (depth, row), row
        for child in children[name]:
            below = place(child, depth + 1, below)
        return max(below, row + 1)

    row = 0
    for name in (*roots, *(x for x, _ in links)):
        row = place(top(name), 0, row)
    return places, {(x, y) for y, x in parents.items()}
