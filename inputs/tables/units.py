"""Clusters of rows (units), such as the rows of a batch or a patient, and duplicated rows."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.files.columns import QUICK_LOOK
from fourfold.inputs.tables.signals import LONGEST_SAMPLE, Signal, evenly
from fourfold.runtime.arrays import Codes, Flags, Floats, distinct_share

_UNIT_NAME = re.compile(
    r"(?i:(.*[ _.-])?(batch|lot|charge|run|cast|coil|wafer|campaign|patient|subject|person"
    r"|participant|case|customer|cluster|unit|serial|id|uuid|mrn)"
    r"([ _.-]?(id|no|nr|num|number|code|key))?)|.*[a-z]I[Dd]"
)
_FEWEST_UNITS = 20
"""Fewer clusters than this are the categories of an attribute, unless their name says otherwise."""
_PROBED_COLUMNS = 24
"""The columns tested for similarity within clusters. All would take quadratic time."""


def is_named_unit(name: str, column: Signal) -> bool:
    """A charge or a cost per unit is named like one too, but an identifier has no fractions."""
    return bool(_UNIT_NAME.fullmatch(name)) and not (column.cells[:LONGEST_SAMPLE] % 1 > 0).any()


def probed_columns(signals: Mapping[str, Signal]) -> dict[str, Signal]:
    """A sample of columns, spread evenly over a table."""
    names = list(signals)
    return {names[i]: signals[names[i]] for i in evenly(len(names), _PROBED_COLUMNS)}


def is_held_reading(column: Signal, timeline: Codes | None) -> bool:
    """Whether numbers are sampled and held, as a lab value is, and do not count up."""
    rows = slice(LONGEST_SAMPLE) if timeline is None else timeline[:LONGEST_SAMPLE]
    if not column.graded or (steps := np.diff(column.take(rows).values)).size == 0:
        return False
    changes = steps[np.abs(steps) > 0]
    return bool(len(changes) <= (steps == 0).sum() and 2 * (changes == 1).sum() <= len(changes))


def is_unit(name: str, column: Signal, others: Sequence[Signal]) -> bool:
    """Whether a column identifies clusters: other columns vary less within its values than between.

    A numeric column is compared with its neighbouring values, since rows of one age also resemble
    those of the next age, while those of one patient do not resemble those of the next.
    """
    named = is_named_unit(name, column)
    rows = _whole_units(column, QUICK_LOOK if column.measured and not named else LONGEST_SAMPLE)
    _, codes, sizes = np.unique(column.cells[rows], return_inverse=True, return_counts=True)
    if len(rows) < 1.2 * len(sizes) or len(rows) ** 2 < (FEWEST if named else _FEWEST_UNITS) * max(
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
    values = np.array([x.take(rows).values for x in others]).reshape(len(others), len(rows))
    gaps = values.take(order[np.array(partners)], axis=1)
    gaps -= values.take(order[paired], axis=1)[:, None]
    gaps *= gaps
    labels = [i for i, x in enumerate(others) if not x.graded]
    gaps[labels] = np.sign(gaps[labels])
    if column.measured and not named:  # Copies of whole rows do not make each sensor a unit.
        gaps = gaps.compress((gaps[:, 0] > 0).any(axis=0), axis=2)
    # Each has three rows: within a unit, against the next, and against any.
    counts, means, variances = (x.T for x in _moments(gaps))
    rival = 2 if named or not column.graded else 1
    errors = np.sqrt((variances / counts.clip(1))[[0, rival]].sum(axis=0))
    least = np.maximum(4 * errors, (0.03 if named else 0.2 if column.graded else 0.1) * means[2])
    is_alike = (means[rival] - means[0] > least) & (2 * means[rival] > means[2])
    alike = int(np.count_nonzero(is_alike & (counts[:2].min(axis=0) >= _FEWEST_UNITS)))
    return alike >= (1 if named else min(2, max(1, len(others))))


def _moments(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Along the last axis, the number, mean and variance of the values that are known."""
    known, counts = values, np.full(values.shape[:-1], values.shape[-1])
    if (is_missing := np.isnan(values)).any():
        known, counts = np.where(is_missing, 0, values), counts - is_missing.sum(axis=-1)
    means = known.sum(axis=-1) / counts.clip(1)
    return counts, means, (np.vecdot(known, known) / counts.clip(1) - means**2).clip(0)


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
    """A number that a row shares with its duplicates, or None if chance explains the equal rows.

    Under chance, rows that agree in all columns but one would often differ in that one.
    """
    columns = list(probed_columns(signals).values())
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
    is_rare: Flags = (np.log(shares.to_numpy()).sum(axis=1) < np.log(ALPHA / count)) & (
        size <= max(50, count / 30)
    )
    is_copy = is_rare & (first < np.arange(count))
    if is_copy.sum() < 0.02 * count or hashes.n_unique() < _FEWEST_UNITS:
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
