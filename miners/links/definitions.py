"""Attributes that follow from others, as a code follows from a name or a total from its parts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import FEW_ROWS, FEWEST
from fourfold.inputs.tables.ranks import Ranks
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.miners.drivers.model import Source
from fourfold.miners.drivers.search import EXACT
from fourfold.miners.statistics.samples import PILOT_ROWS
from fourfold.runtime.arrays import Codes, Floats

_SLIPS = 1e-3
"""The share of the rows that may break a definition, as slips of typing do."""


class Definition(NamedTuple):
    name: str
    by: tuple[str, ...]
    is_mutual: bool = False
    """Whether any of them could be worked out from the others."""
    copies: tuple[str, ...] = ()
    """In place of ``by``, its near-copies, for which it stands."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.by, *self.copies


def fixed_pairs(table: Table, pairs: Iterable[tuple[str, str]], rows: Codes) -> list[Definition]:
    """Those of some pairs in which one is a function of the other, each told once."""
    found: dict[frozenset[str], Definition] = {}
    some = rows[evenly(len(rows), PILOT_ROWS)]
    ranks = cache(lambda name: _ranks(table, name, some))
    for pair in sorted(sorted(x, key=table.schema.positions.__getitem__) for x in pairs):
        ways = [(x, y) for x, y in (pair, pair[::-1]) if _fixes(ranks(x), ranks(y))]
        if ways and _fixes(*(_ranks(table, x, rows) for x in ways[0])):
            found[frozenset(pair)] = Definition(ways[0][1], ways[0][:1], len(ways) > 1)
    # Of several that all fix each other, the first column stands for the rest.
    twins = {x.name for x in found.values() if x.is_mutual}
    return [
        x for x in found.values() if x.by[0] not in twins and (x.is_mutual or x.name not in twins)
    ]


def _ranks(table: Table, name: str, rows: Codes) -> Ranks:
    return Ranks.of(Source(name).values(table, rows))


def _fixes(one: Ranks, other: Ranks) -> bool:
    """Whether equal values of one have equal values of the other.

    That is no test of values that hardly repeat, so there the other must also only rise or fall.
    That says nothing of a column that itself only rises along the rows, as a totaliser does.
    """
    is_known = (one.codes >= 0) & (other.codes >= 0)
    x, y = (own.codes[is_known].astype(np.int64) for own in (one, other))
    if len(x) < FEW_ROWS:
        return False
    pairs = np.sort(x << 32 | y)
    is_tie, steps = np.diff(pairs >> 32) == 0, np.diff(pairs & 2**32 - 1)
    if is_tie.mean() >= 1 - 1 / FEWEST:
        # Each value's rows beyond its commonest partner's are slips.
        runs = np.flatnonzero(np.append(True, ~is_tie | (steps != 0)))
        starts = np.flatnonzero(np.append(True, ~is_tie)[runs])
        commonest = np.maximum.reduceat(np.diff(runs, append=len(x)), starts).sum()
        return bool(len(x) - commonest <= _SLIPS * (len(x) - np.bincount(y).max()))
    changes = np.diff(x)
    is_sorted = (changes >= 0).all() or (changes <= 0).all()
    is_monotone = (steps >= 0).all() or (steps <= 0).all()
    return bool(
        is_monotone and not is_sorted and np.count_nonzero(steps[is_tie]) <= _SLIPS * len(x)
    )


def formulas_among(
    table: Table, near: Mapping[str, Collection[str]], rows: Codes, known: Sequence[Definition]
) -> list[Definition]:
    """The numbers that are a weighted sum, or a product of powers, of some of their neighbours."""
    some, found = rows[evenly(len(rows), PILOT_ROWS // 8)], list(known)
    values = {x: table.values(x)[some] for x in near if table.schema[x].numeric}
    for name in sorted(values, key=lambda x: (-len(near[x]), x)):
        others = sorted(values.keys() & near[name])
        if len(others) > 1 and (
            by := _formula(values[name], np.array([values[x] for x in others]))
        ):
            names = {name, *(others[i] for i in by)}
            if len(names) > 2 and not any(names >= set(x.names) for x in found):
                found.append(Definition(name, tuple(others[i] for i in by), True))
    return found[len(known) :]


def _formula(y: Floats, xs: Floats) -> list[int]:
    """The positions of the columns that an exact fit needs, in values or in logarithms."""
    with np.errstate(divide="ignore", invalid="ignore"):
        scales = [np.vstack([xs, y]), np.log(np.vstack([xs, y]))]
    for own in scales:
        is_usable = np.isfinite(own).mean(axis=1) > 1 / 2
        kept = own[is_usable][:, np.isfinite(own[is_usable]).all(axis=0)]
        if not is_usable[-1] or kept.shape[1] < max(FEW_ROWS, FEWEST * len(kept)):
            continue
        kept = (kept - kept.mean(axis=1, keepdims=True)) / kept.std(axis=1, keepdims=True).clip(
            1e-300
        )
        slopes = np.linalg.lstsq(kept[:-1].T, kept[-1])[0]
        if np.mean((kept[-1] - slopes @ kept[:-1]) ** 2) < EXACT * np.mean(kept[-1] ** 2):
            return [int(x) for x in np.flatnonzero(is_usable)[:-1][slopes**2 > EXACT]]
    return []
