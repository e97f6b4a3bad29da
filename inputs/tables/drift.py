"""Which columns are autocorrelated in some order of the rows, beyond what sorting does."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.tables.signals import (
    LONGEST_SAMPLE,
    Groups,
    Signal,
    evenly,
    features,
    neighbour_correlation,
    periodogram,
    residuals,
    white_noise_p,
)
from fourfold.inputs.tables.sort_keys import is_cycle, sort_keys, two_parts
from fourfold.runtime.arrays import Codes
from fourfold.runtime.sizes import BLOCK
from fourfold.runtime.tallies import tally
from fourfold.runtime.threads import in_threads

Result = TypeVar("Result")

_DEPENDENCE_LEVEL = 0.001
"""The family-wise level at which independence of the rows is rejected.

It is strict, since a table that is wrongly taken for a series loses its exact tests.
"""
_CLEAR_AUTOCORRELATION = 0.25
"""Sorting by one column leaves a weaker lag-1 autocorrelation than this in the others."""


class Drift(NamedTuple):
    drifting: frozenset[str]
    clocks: frozenset[str]
    is_sorted: bool


def find_drift(signals: Mapping[str, Signal], rows: Codes, may_be_sorted: bool) -> Drift | None:
    """The autocorrelated columns in an order of the rows, or None if there are none.

    In a long table, an evenly spaced sample shows slow drift, and a contiguous stretch shows
    short-range autocorrelation.
    """
    stretch = rows[max(0, len(rows) - LONGEST_SAMPLE) // 2 :][:LONGEST_SAMPLE]
    samples = [rows[evenly(len(rows))], stretch][: 1 + (len(rows) > len(stretch))]
    if signals and may_be_sorted and len(samples) > 1:
        keys = sort_keys({name: x.take(stretch) for name, x in signals.items()}, timed=False).names
        signals = {name: x._replace(may_be_clock=name not in keys) for name, x in signals.items()}
    each = (
        _in_sample({x: y.take(own) for x, y in signals.items()}, may_be_sorted) for own in samples
    )
    if not signals or not (found := [x for x in each if x]):
        return None
    drifting = frozenset().union(*(x.drifting for x in found))
    runs = {x for x in signals.keys() - drifting if _comes_in_runs(signals[x].take(rows))}
    return found[0]._replace(drifting=drifting | runs)


def _in_sample(signals: Mapping[str, Signal], may_be_sorted: bool) -> Drift | None:
    names, groups = sort_keys(signals, timed=False) if may_be_sorted else (frozenset(), None)
    others = {name: x for name, x in signals.items() if name not in names}
    p_values = _white_noise_tests(others, groups)
    level = _DEPENDENCE_LEVEL / len(signals)
    if not (dependent := {name: x for name, x in others.items() if p_values[name] <= level}):
        return None
    if may_be_sorted and groups is None:
        parts = two_parts(list(dependent.values()))
        if min(_white_noise_tests(dependent, parts).values()) > level:
            return None
    if groups and (groups.slope is not None or len(names) > 2):
        plain = sum(
            neighbour_correlation(features(x)[0], groups) > _CLEAR_AUTOCORRELATION
            for x in others.values()
        )
        if 2 * plain <= len(others):
            return None
        names = sort_keys(signals, timed=True).names
    p_values = _white_noise_tests(signals, None) if groups else p_values
    drifting = frozenset(name for name, x in p_values.items() if x <= ALPHA)
    is_clock = _for_each(is_cycle, {x: signals[x] for x in sorted(drifting)})
    return Drift(drifting, frozenset(filter(is_clock.get, drifting)), bool(names))


def _white_noise_tests(signals: Mapping[str, Signal], groups: Groups | None) -> dict[str, float]:
    """Each column's p-value for the hypothesis that it is white noise within some groups."""

    def test(signal: Signal) -> float:
        found = [white_noise_p(periodogram(residuals(x, groups))) for x in features(signal)]
        return len(found) * min(found)

    return _for_each(test, signals)


def _for_each(test: Callable[[Signal], Result], signals: Mapping[str, Signal]) -> dict[str, Result]:
    own = list(signals.values())
    threads = None if sum(len(x.cells) for x in own) > BLOCK else 1
    found = in_threads("Looking for drift", lambda x, _: test(x), own, threads)
    return dict(zip(signals, found, strict=True))


def _comes_in_runs(signal: Signal) -> bool:
    """A runs test: whether a column's gaps, or values of one kind, cluster far beyond chance."""
    if signal.cells.dtype.kind == "i":
        kinds = signal.cells.astype(np.int32) + 1
    else:
        some = signal.cells[evenly(len(signal.cells))]
        usual = np.median(np.append(some[~np.isnan(some)], 0))
        kinds = np.int32(1) * signal.known + (signal.cells >= usual) + (signal.cells > usual)
    size = int(kinds.max()) + 1
    pairs, by_chance = tally(kinds[1:][kinds[1:] == kinds[:-1]], size), tally(kinds, size) ** 2.0
    by_chance /= len(kinds)
    return bool((pairs > by_chance + 5 * np.sqrt(by_chance) + 3).any())
