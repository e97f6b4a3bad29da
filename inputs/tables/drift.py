"""Which columns resemble their neighbouring rows, and for how long."""

from collections.abc import Mapping
from enum import Enum
from math import inf
from typing import NamedTuple

import numpy as np

from fourfold.inputs.tables.signals import (
    Groups,
    Signal,
    evenly,
    features,
    long_run_variance,
    neighbour_correlation,
    periodogram,
    residuals,
    short_memory,
    white_noise_p,
)
from fourfold.inputs.tables.sort_keys import SortKeys, is_cycle, sort_keys, two_parts, with_cycle
from fourfold.runtime.arrays import Codes
from fourfold.runtime.tallies import tally
from fourfold.runtime.threads import in_threads

UNSORTED = SortKeys(frozenset(), None)

_PLAIN = 0.25
_PROOF, _SUSPICION = 0.001, 0.05
"""The levels at which one column shows that rows hang together, and at which others then count."""
_RARE = 1 / 32
_MANY_CELLS = 10**6


class Arrangement(Enum):
    TIME = "time"
    SERIAL = "serial"
    FILE = "file"
    UNIT = "unit"
    COPIES = "copies"


class Drift(NamedTuple):
    """What some rows show. Each mapping has only the columns that drift."""

    keys: SortKeys
    cycles: frozenset[str]
    memory: dict[str, float]
    """A bound on the design effect of any of a column's links."""
    within_sample: dict[str, float]
    """The same if nothing lasts longer than these rows can show."""


class _Test(NamedTuple):
    """A column as white noise within its groups, and the two bounds on its links."""

    p_value: float
    memory: float
    within_sample: float


def find_drift(signals: Mapping[str, Signal], by: Arrangement, has_times: bool) -> Drift | None:
    """The drift of some columns whose rows are in order, or None if they have none."""
    keys = UNSORTED
    if signals and by is not Arrangement.UNIT:
        keys = sort_keys(signals, timed=by is Arrangement.TIME)
        if keys.groups and (keys.groups.slope is not None or len(keys.names) > 2):
            # Such a sort leaves traces in other columns. Only plain drift in most of them counts.
            others = [features(x)[0] for name, x in signals.items() if name not in keys.names]
            plain = sum(neighbour_correlation(x, keys.groups) > _PLAIN for x in others)
            if 2 * plain <= len(others):
                return None
            keys = sort_keys(signals, timed=True)
    tests = _tests({x: y for x, y in signals.items() if x not in keys.names}, keys.groups)
    proof = _PROOF / max(1, len(signals))
    proven = [x for x, y in tests.items() if y.p_value <= proof]
    if cycles := frozenset(x for x in proven if not signals[x].measured and is_cycle(signals[x])):
        for name in sorted(cycles):
            keys = keys._replace(groups=with_cycle(keys.groups, signals[name]))
        tests = _tests({x: signals[x] for x in tests if x not in cycles}, keys.groups)
    if not (proven := [x for x, y in tests.items() if y.p_value <= proof]):
        return None
    suspects = {x: y for x, y in tests.items() if y.p_value <= _SUSPICION}
    if by is Arrangement.FILE and keys.groups is None and not has_times:
        halves = two_parts([signals[x] for x in proven])
        if all(_test(signals[x], halves).p_value > proof for x in suspects):
            return None
    outages = (name for name, x in signals.items() if _has_outages(x, keys.groups))
    always = dict.fromkeys([*keys.names, *cycles, *outages], inf)
    return Drift(
        keys,
        cycles,
        {x: y.memory for x, y in suspects.items() if y.memory > 1} | always,
        {x: y.within_sample for x, y in suspects.items() if y.within_sample > 1},
    )


def rare_runs(signal: Signal) -> float:
    """How long the runs of a column's gaps or rare values are, as a row within one sees them.

    It is 1 if they are neighbours no more often than by chance. A sample would miss such runs.
    """
    codes = _kinds(signal)
    counts = tally(codes + 1, int(codes.max()) + 2)
    if not (is_rare := (counts > 1) & (counts < _RARE * len(codes))).any():
        return 1.0
    rows = np.flatnonzero(np.isin(codes, np.flatnonzero(is_rare) - 1, kind="table"))
    own = codes[rows] + 1
    starts = np.flatnonzero((np.diff(rows, prepend=-2) > 1) | (np.diff(own, prepend=-1) != 0))
    lengths = np.diff(starts, append=len(rows))
    runs, squares = (np.bincount(own[starts], x, len(counts)) for x in (None, lengths**2.0))
    by_chance = counts**2.0 / len(codes)
    is_clear = is_rare & (counts - runs > by_chance + 5 * np.sqrt(by_chance) + 3)
    return float((squares / counts.clip(1))[is_clear].max(initial=1))


def _kinds(signal: Signal) -> Codes:
    """A column's categories. Those of numbers are: missing, the median, above it, and below it."""
    if signal.cells.dtype.kind == "i":
        return signal.cells.astype(np.int16, copy=False)
    some = signal.cells[evenly(len(signal.cells))]
    usual = np.median(np.append(some[~np.isnan(some)], 0))
    codes = (signal.cells > usual).astype(np.int16) - np.isnan(signal.cells)
    return np.asarray(codes + np.int16(2) * (signal.cells < usual))


def _has_outages(signal: Signal, groups: Groups | None) -> bool:
    """Whether a column's gaps come in runs, whatever its values do."""
    gaps = np.isnan(signal.values).astype(np.float64)
    return bool(gaps.any()) and white_noise_p(periodogram(residuals(gaps, groups))) <= _SUSPICION


def _tests(signals: Mapping[str, Signal], groups: Groups | None) -> dict[str, _Test]:
    own = list(signals.values())
    threads = None if sum(len(x.cells) for x in own) > _MANY_CELLS else 1
    found = in_threads("Looking for drift", lambda x, _: _test(x, groups), own, threads)
    return dict(zip(signals, found, strict=True))


def _test(signal: Signal, groups: Groups | None) -> _Test:
    powers = [periodogram(residuals(x, groups)) for x in features(signal)]
    p_value = len(powers) * min(map(white_noise_p, powers))
    within_sample = 2 * max(map(long_run_variance, powers))
    if groups is None:
        return _Test(p_value, inf, within_sample)
    count = min(20, int(groups.codes.max()) + 1)
    return _Test(p_value, max(short_memory(x, count) for x in powers), within_sample)
