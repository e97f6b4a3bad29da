"""Rows that belong together wherever they stand: those of a batch or a patient, and copies."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from fourfold.inputs.tables.signals import LONGEST_SAMPLE, Signal, evenly
from fourfold.runtime.arrays import Codes, Flags, distinct_share

_UNIT_NAME = re.compile(
    r"(?i:(.*[ _.-])?(batch|lot|charge|run|cast|coil|wafer|campaign|patient|subject|person"
    r"|participant|case|customer|cluster|unit|serial|id|uuid|mrn)"
    r"([ _.-]?(id|no|nr|num|number|code|key))?)|.*[a-z]I[Dd]"
)
_MANY, _SEVERAL = 20, 5
"""The fewest units that a column must tell apart, and the fewest if it is named like a unit."""
_WITNESSES = 24
"""At most so many other columns are asked whether a unit's rows are alike."""
_FEWEST_ORIGINALS = 30
_SENSOR_ROWS = 2**12
"""A measurement is seldom a unit, and a table may have a thousand. So many rows settle it."""


def is_named_unit(name: str, column: Signal) -> bool:
    """A charge or a cost per unit is named like one too, but an identifier has no fractions."""
    return bool(_UNIT_NAME.fullmatch(name)) and not (column.cells[:LONGEST_SAMPLE] % 1 > 0).any()


def witnesses(signals: Mapping[str, Signal]) -> dict[str, Signal]:
    """Some columns from all over a table."""
    names = list(signals)
    return {names[i]: signals[names[i]] for i in evenly(len(names), _WITNESSES)}


def is_held_reading(column: Signal, timeline: Codes | None) -> bool:
    """Whether numbers stay for a few rows at a time, as a lab value does, and do not count up."""
    rows = slice(LONGEST_SAMPLE) if timeline is None else timeline[:LONGEST_SAMPLE]
    if not column.graded or (steps := np.diff(column.take(rows).values)).size == 0:
        return False
    changes = steps[np.abs(steps) > 0]
    return bool(len(changes) <= (steps == 0).sum() and 2 * (changes == 1).sum() <= len(changes))


def is_unit(name: str, column: Signal, others: Sequence[Signal]) -> bool:
    """Whether a column is a recurring identifier, within which other columns are alike.

    Rows of one age are alike too, but so are those of the next age. Those of the next patient are
    not.
    """
    named = is_named_unit(name, column)
    rows = _whole_units(column, _SENSOR_ROWS if column.measured and not named else LONGEST_SAMPLE)
    _, codes, sizes = np.unique(column.cells[rows], return_inverse=True, return_counts=True)
    if len(rows) < 1.2 * len(sizes) or len(rows) ** 2 < (_SEVERAL if named else _MANY) * max(
        1, int(sizes @ sizes)
    ):
        return False
    mixed = np.random.default_rng(0).permutation(len(rows))
    order = mixed[np.argsort(codes[mixed], kind="stable")]
    codes, starts = codes[order], np.cumsum(sizes) - sizes
    after = np.where(codes < codes[-1], codes + 1, codes - 1)
    place = np.arange(len(codes)) - starts[codes]
    paired = np.flatnonzero(place < np.minimum(sizes[codes] - 1, sizes[after]))
    partners = paired + 1, starts[after[paired]] + place[paired], mixed[paired]
    places = rows[order[np.array([paired, *partners])]]
    steps = [x[0] - x[1:] for x in (z.take(places).values for z in others)]
    counts, alike = np.ones(len(paired), np.bool_), 0
    if column.measured and not named:  # Copies of whole rows do not make each sensor a unit.
        counts = np.any([np.zeros(len(paired)), *(np.abs(x[0]) > 0 for x in steps)], axis=0)
    for other, own in zip(others, steps, strict=True):
        gaps = (x[counts] ** 2 if other.graded else np.abs(np.sign(x[counts])) for x in own)
        within, next_door, anywhere = (x[~np.isnan(x)] for x in gaps)
        if min(len(within), len(next_door)) < _MANY:
            continue
        rival = anywhere if named or not column.graded else next_door
        error = np.sqrt(within.var() / len(within) + rival.var() / len(rival))
        least = max(4 * error, (0.03 if named else 0.2 if column.graded else 0.1) * anywhere.mean())
        alike += rival.mean() - within.mean() > least and 2 * rival.mean() > anywhere.mean()
    return alike >= (1 if named else min(2, max(1, len(others))))


def _whole_units(column: Signal, most: int) -> Codes:
    """The rows that have a value, or in a long table all rows of some of the values."""
    known = None if column.known.all() else np.flatnonzero(column.known)
    own = column if known is None else column.take(known)
    rows = evenly(count := len(own.cells), most)
    if count > most and 4 * len(np.unique(own.cells[rows])) >= len(rows):
        hashes, step = pl.Series(own.values).hash().to_numpy(), count // most
        rows = np.flatnonzero(hashes // step * step == hashes)[: 4 * most]
    return rows if known is None else known[rows]


def copies(signals: Mapping[str, Signal]) -> Codes | None:
    """A number that a row shares with its copies. None if chance would give the equal rows.

    By chance, rows that agree in all columns but one would often differ in that one.
    """
    columns = list(witnesses(signals).values())
    count = len(columns[0].cells)
    if len(columns) < 2 or any(len(np.unique(x.cells[:LONGEST_SAMPLE])) == count for x in columns):
        return None
    cells = pl.DataFrame([x.cells for x in columns], orient="col")
    if distinct_share(cells.hash_rows().to_numpy()) > 0.98:
        return None
    frame = pl.DataFrame([x.values for x in columns], orient="col")
    hashes = frame.hash_rows()
    shares = frame.select(pl.len().over(x).alias(x) / count for x in frame.columns)
    whole = pl.DataFrame({"hash": hashes}).with_row_index("row")
    first, size = (
        whole.select(pl.col("row").first().over("hash"), pl.len().over("hash")).to_numpy().T
    )
    is_rare: Flags = (np.log(shares.to_numpy()).sum(axis=1) < np.log(0.05 / count)) & (
        size <= max(50, count / 30)
    )
    is_copy = is_rare & (first < np.arange(count))
    if is_copy.sum() < 0.02 * count or hashes.n_unique() < _FEWEST_ORIGINALS:
        return None
    pairs = float((size[is_rare] - 1.0).sum())
    for name in frame.columns:
        nearly = frame.drop(name).hash_rows().to_frame("hash").select(pl.len().over("hash"))
        by_chance = shares[name].to_numpy()[is_rare] @ (nearly.to_numpy()[is_rare, 0] - 1.0)
        if pairs < min(3 * by_chance, 0.9 * float((nearly.to_numpy()[is_rare, 0] - 1.0).sum())):
            return None
    # The numbers rise with the rows' hashes, so that the order of the file does not come into them.
    return np.asarray(
        hashes.rank("ordinal").to_numpy()[np.where(is_copy, first, np.arange(count))], np.int64
    )
