"""A density picture as a report may show it: blurred shades, no points and no extreme values."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import ceil, floor, log10

import numpy as np

from fourfold.grammar.attributes import Scale, members, runs
from fourfold.grammar.formulas import And, Bounds, Literal
from fourfold.grammar.schema import canonical
from fourfold.inputs.tables.binning import Distribution
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.ranking import HANDFUL, ROW
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.kinds.hypercells import (
    CellOutline,
    DensityPicture,
    HypercellFinding,
    PictureAxis,
    PictureTick,
)
from fourfold.ontology.resources import Iri
from fourfold.runtime.arrays import Codes, Floats

TILES = 32
"""Along a numeric axis: about ten pixels each."""

MOST_CATEGORIES = 12
"""Along an axis of labels: as many as have room to be read."""

Drawn = tuple[HypercellFinding, Mapping[str, Literal]]
"""A finding, and its conditions by attribute."""


class _Numbers:
    """An axis between two round numbers, beyond which lie only the outermost rows."""

    size = TILES

    def __init__(self, table: Table, name: str, shown: Sequence[Literal], least: int) -> None:
        found = Distribution.of(table.numbers[name], table.weights)
        tail = min(0.5, max(0.01, least / found.cumulative[-1]))
        ends = [found.values[found.position(x)] for x in (tail, 1 - tail)]
        bounds = (x.coefficient for x in shown if isinstance(x.coefficient, Bounds))
        cuts = [x for own in bounds for x in (own.lower, own.upper) if np.isfinite(x)]
        room = (max(ends + cuts) - min(ends + cuts) or abs(ends[0]) or 1) / 10
        low = min(ends[0], *(x - room for x in cuts))
        high = max(ends[1], *(x + room for x in cuts))
        unit = 10.0 ** floor(log10((high - low) / 5))
        step = next(x * unit for x in (1, 2, 5, 10) if x * unit >= (high - low) / 5)
        first, last = floor(low / step * 4) / 4, ceil(high / step * 4) / 4
        self._low, self._high = first * step, last * step
        self.ticks = [
            ((i - first) / (last - first), f"{i * step:.10g}")
            for i in range(ceil(first), floor(last) + 1)
        ]
        along = np.nan_to_num(self._along(table.numbers[name]), nan=-1)
        inside = (along >= 0) & (along <= 1)
        self.tiles: Codes = np.where(inside, (along * TILES).clip(0, TILES - 1), -1).astype(
            np.int64
        )

    def spans(self, literal: Literal) -> list[tuple[float, float]]:
        bounds = literal.coefficient
        assert isinstance(bounds, Bounds)
        start, stop = self._along(np.array([bounds.lower, bounds.upper])).clip(0, 1).tolist()
        return [(start, stop)]

    def blur(self, rows: float) -> Floats:
        """The weight of each tile in each other. The fewer the rows, the further it reaches."""
        reach = max(2, TILES * 0.45 * max(1, rows) ** (-1 / 5))
        apart = np.abs(np.arange(TILES) - np.arange(TILES)[:, None])
        return np.asarray(np.maximum(0, 1 - apart / reach))

    def _along(self, values: Floats) -> Floats:
        return np.asarray((values - self._low) / (self._high - self._low))


class _Categories:
    """An axis of the commonest categories, and of those in the first cell."""

    def __init__(self, table: Table, name: str, shown: Sequence[Literal], least: int) -> None:
        self._attribute, counts = table.schema[name], table.frequencies(name)
        first = self._attribute.mask(shown[0].coefficient) or 0
        common = np.flatnonzero(counts >= least).tolist()
        common.sort(key=lambda i: (not first >> i & 1, -counts[i]))
        self._kept = sorted(common[:MOST_CATEGORIES])
        self.size = max(1, len(self._kept))
        words = self._attribute.words or self._attribute.categories
        self.ticks = [((i + 0.5) / self.size, words[x]) for i, x in enumerate(self._kept)]
        places = np.full(self._attribute.size + 1, -1)
        places[self._kept] = np.arange(len(self._kept))
        self.tiles: Codes = places[table.codes[name]]

    def spans(self, literal: Literal) -> list[tuple[float, float]]:
        inside = set(members(self._attribute.mask(literal.coefficient) or 0))
        mask = sum(1 << i for i, x in enumerate(self._kept) if x in inside)
        return [(start / self.size, stop / self.size) for start, stop in runs(mask)]

    def blur(self, rows: float) -> Floats:
        return np.eye(self.size)


def _axis(table: Table, name: str, shown: Sequence[Literal], least: int) -> _Numbers | _Categories:
    attribute = table.schema[name]
    as_bins = attribute.words or attribute.size <= 2 or attribute.scale is not Scale.BINNED
    whole_bins = all(attribute.mask(x.coefficient) is not None for x in shown)
    return (_Categories if as_bins and whole_bins else _Numbers)(table, name, shown, least)


def pictures(
    found: Sequence[Drawn], table: Table, context: ReportContext, concentration: bool
) -> Iterator[DensityPicture]:
    """The best cells on different pairs of attributes, each with its neighbours.

    A dependency of a higher order is drawn among the rows that meet its other conditions.
    """
    leaders: dict[frozenset[str], tuple[Drawn, list[str]]] = {}
    known_last = sorted(found, key=lambda x: bool(x[0].status and x[0].status.known))
    plain = [x for x in known_last if len(x[1]) <= 2]  # These are the easiest to read.
    for offered, most in ((plain, ROW + 1), (known_last, 2 * ROW)):
        for finding, cell in offered:
            names = sorted(cell, key=lambda x: table.schema[x].scale is not Scale.BINNED)[:2]
            if len(leaders) < most:
                leaders.setdefault(frozenset(names), ((finding, cell), names))
    for rank, ((finding, cell), names) in enumerate(leaders.values(), 1):
        within = [] if concentration else [x for name, x in cell.items() if name not in names]
        alike = [x for x in found if x[1].keys() == cell.keys() and _has(x[1], within)]
        drawn = [(finding, cell), *(x for x in alike if x[0] is not finding)][:HANDFUL]
        iri = f"{context.iri}/picture/{rank}"
        yield _picture(iri, rank, table, context, names, within, drawn)


def _has(cell: Mapping[str, Literal], conditions: Sequence[Literal]) -> bool:
    return all(cell[x.attribute] == x for x in conditions)


def _picture(
    iri: str,
    rank: int,
    table: Table,
    context: ReportContext,
    names: Sequence[str],
    within: Sequence[Literal],
    drawn: Sequence[Drawn],
) -> DensityPicture:
    """Cells over the density of one or two attributes, among the rows that meet some conditions."""
    formulas, least = context.formulas, context.smallest_group
    axes = [_axis(table, name, [cell[name] for _, cell in drawn], least) for name in names]
    condition = canonical(And, within) if within else None
    usable = np.all([x.tiles >= 0 for x in axes], axis=0)
    if condition:
        usable &= table.truth(condition) == TRUE
    width, height = axes[0].size, axes[1].size if len(axes) > 1 else 1
    tiles = axes[0].tiles + width * (axes[1].tiles if len(axes) > 1 else 0)
    counts = table.count(np.where(usable, tiles + 1, 0), width * height + 1)[1:].reshape(height, -1)
    across, upwards, *_ = *(x.blur(counts.sum()) for x in axes), np.eye(1)
    density = upwards @ counts @ across / np.outer(upwards.sum(axis=1), across.sum(axis=0))
    near = (upwards > 0) @ counts @ (across > 0)
    shades = np.round(9 * (density / (density.max() or 1)) ** 0.75).astype(int)
    shades[near < least] = 0
    first, second, *_ = *_axis_records(iri, formulas, names, axes), None
    assert first
    return DensityPicture(
        iri=iri,
        rank=rank,
        across=first,
        upwards=second,
        condition=formulas.cedent(condition) if condition else None,
        shades=" ".join("".join(map(str, line)) for line in shades[::-1].tolist()),
        outlines=tuple(_outlines(iri, dict(zip(names, axes, strict=True)), drawn)),
    )


def _axis_records(
    iri: str, formulas: FormulaRecords, names: Sequence[str], axes: Sequence[_Numbers | _Categories]
) -> Iterator[PictureAxis]:
    for side, name, axis in zip("xy", names, axes, strict=False):
        ticks = (
            PictureTick(iri=f"{iri}/{side}/{i}", label=words, rank=i, along=round(at, 4))
            for i, (at, words) in enumerate(axis.ticks, 1)
        )
        yield PictureAxis(
            iri=f"{iri}/{side}", attribute=formulas.attribute(name), ticks=tuple(ticks)
        )


def _outlines(
    iri: str, axes: Mapping[str, _Numbers | _Categories], drawn: Sequence[Drawn]
) -> Iterator[CellOutline]:
    rank = 0
    for finding, cell in drawn:
        spans = [*(axis.spans(cell[name]) for name, axis in axes.items()), [(0.0, 1.0)]]
        for (left, right), (bottom, top) in product(spans[0], spans[1]):
            rank += 1
            yield CellOutline(
                iri=f"{iri}/{rank}",
                rank=rank,
                outline_of=Iri(finding.iri),
                left_edge=round(left, 4),
                right_edge=round(right, 4),
                bottom_edge=round(bottom, 4),
                top_edge=round(top, 4),
            )
