"""The columns that a file is sorted by, which make independent rows look like a series."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.inputs.files.headings import is_called
from fourfold.inputs.tables.signals import Groups, Signal, centred, features, midranks
from fourfold.runtime.arrays import Codes, Floats

_ROWS_PER_BIN = 40
"""A sorted measurement is removed by a line in each bin. Smaller bins would remove drift too."""
_FEW_CATEGORIES = 30
"""A label with more runs than this marks batches or periods, and is no sort key."""
_STRETCHES = 8
"""The most sorted parts of a file. A measurement that rises more often is a sawtooth in time."""
_FEWEST_STEPS = 15
"""The shortest such part. Independent values practically never rise so many times in a row."""


class SortKeys(NamedTuple):
    names: frozenset[str]
    groups: Groups | None


def is_clock(name: str, rising: Floats) -> bool:
    """Whether some rising numbers count time or rows, rather than being a sorted measurement.

    The gaps in a sorted sample are as irregular as those between the events of a Poisson process.
    """
    if is_called(name, "time", "date", "counter"):
        return True
    gaps = np.diff(rising)
    if len(gaps) < 20 or (gaps == 0).mean() > 0.05:
        return False
    is_sweep = np.allclose(gaps, gaps[0]) and (rising != np.floor(rising)).any()
    shares = gaps[1:] / (gaps[1:] + gaps[:-1]).clip(1e-300)
    return not is_sweep and float(shares.std()) < 12**-0.5 - max(0.01, 0.5 / np.sqrt(len(gaps)))


def sort_keys(signals: Mapping[str, Signal], timed: bool) -> SortKeys:
    """The columns by which some rows are sorted, one within the other, and their groups.

    Rows that are ``timed`` are sorted by no measurement. A label can still mark their periods.
    """
    ties = np.zeros(len(next(iter(signals.values())).values), np.int64)
    timed = timed or any(x.measured and _counts_up(name, x) for name, x in signals.items())
    codes, slope, names = ties, None, list[str]()
    steps = (x.values for x in signals.values() if not x.measured and _is_in_runs(x.values, ties))
    # Labels that each change once, all at other rows, tell of a history and not of a sort.
    is_history = len({np.flatnonzero(np.diff(_filled(x))).tobytes() for x in steps}) > (
        1 if timed else 3
    )
    while not (is_history and names) and (found := _next_key(signals, names, ties, timed)):
        name, stretches = found
        names.append(name)
        values = signals[name].values
        ties = _split(ties, _filled(values))
        if stretches is None:
            codes = _crossed(codes, _filled(values))
        elif slope is None:
            slope = np.nan_to_num(midranks(values), nan=-1)
            bins = np.floor(slope * (1 + len(slope) // _ROWS_PER_BIN // (codes.max() + 1)))
            codes = _split(_split(codes, stretches), bins * (stretches > 0))
    return SortKeys(frozenset(names), Groups(codes, slope) if names else None)


def _next_key(
    signals: Mapping[str, Signal], taken: list[str], ties: Codes, timed: bool
) -> tuple[str, Codes | None] | None:
    """A column that is sorted within some groups, with a measurement's sorted stretches."""
    left = {name: x for name, x in signals.items() if name not in taken}
    for name, signal in left.items():
        if not signal.measured and _is_in_runs(signal.values, ties):
            return name, None
    measured = {} if timed else {name: x for name, x in left.items() if x.measured}
    found = ((name, _sorted_stretches(name, x, ties)) for name, x in measured.items())
    return next((x for x in found if x[1].any()), None)


def two_parts(signals: Sequence[Signal]) -> Groups:
    """The rows before and after a single change point of some columns, found by CUSUM.

    If neither part is autocorrelated, the file is one sample appended to another.
    """
    series = (centred(x) for signal in signals for x in features(signal))
    sums = sum(np.cumsum(x)[:-1] ** 2 / max(1e-12, float(x @ x)) for x in series)
    rows = np.arange(len(signals[0].values))
    return Groups(1 * (rows > np.argmax(sums / (rows[1:] * rows[:0:-1]))))


def is_cycle(signal: Signal) -> bool:
    """Whether a column is periodic, as shifts, hours and weekdays are."""
    count = len(signal.cells)
    if len(np.unique(signal.cells[: count // 3])) > count // 4:  # Most sensors end here.
        return False
    values = _filled(signal.values)
    if len(sizes := np.unique(values, return_counts=True)[1]) > count // 4:
        return False
    spectrum = np.fft.rfft(centred(features(signal)[0]), 2 * count)
    sums = np.fft.irfft(np.abs(spectrum) ** 2)[: count // 4 + 1]
    period = int(np.where(np.maximum.accumulate(sums <= 0), sums, -np.inf).argmax())
    by_chance = 1 - ((sizes / count) ** 2).sum()
    return bool(period and (values[period:] != values[:-period]).mean() < by_chance / 10)


def _counts_up(name: str, signal: Signal) -> bool:
    rises = bool((np.diff(signal.values) >= 0).all())
    return rises and signal.may_be_clock and is_clock(name, signal.values)


def _filled(values: Floats) -> Floats:
    return np.nan_to_num(values, nan=-1e300)


def _split(groups: Codes, values: Floats | Codes) -> Codes:
    """A number for each run of one value within a group."""
    return np.append(0, np.cumsum((np.diff(groups) != 0) | (np.diff(values) != 0)))


def _crossed(groups: Codes, values: Floats) -> Codes:
    codes = np.unique(values, return_inverse=True)[1]
    return np.unique(groups * (codes.max() + 1) + codes, return_inverse=True)[1]


def _is_in_runs(values: Floats, groups: Codes) -> bool:
    """Whether each of a few categories has one run in each group, which chance would not give."""
    values = _filled(values)
    changes = np.count_nonzero((np.diff(values) != 0) & (np.diff(groups) == 0))
    if not 0 < changes < _FEW_CATEGORIES * (groups[-1] + 1):
        return False
    cells = _crossed(groups, values)
    if changes > cells.max() - groups[-1]:
        return False
    sizes = np.bincount(groups)[groups]
    by_chance = float((1 - np.bincount(cells)[cells] / sizes).sum())
    return bool(changes < by_chance - 2 * np.sqrt(by_chance))


def _sorted_stretches(name: str, signal: Signal, groups: Codes) -> Codes:
    """For each row the number of the stretch in which a measurement is sorted, or 0 if in none."""
    values = signal.values
    known, found = np.flatnonzero(~np.isnan(values)), np.zeros(len(values), np.int64)
    steps, within = np.diff(values[known]), np.diff(groups[known]) == 0
    for sign in (1, -1):
        back, ahead = within & (sign * steps < 0), within & (sign * steps > 0)
        runs = np.append(0, np.cumsum(back))
        long = np.flatnonzero(
            np.bincount(runs[1:], ahead, 1) >= (_FEWEST_STEPS if back.any() else 10)
        )
        inside = np.isin(runs, long)
        if 0 < len(long) <= _STRETCHES and 4 * inside.sum() > len(known):
            gaps = np.abs(steps[inside[1:] & within & ~back])
            rising = np.abs(values[known[0]]) + np.append(0, gaps.cumsum())
            if not (signal.may_be_clock and is_clock(name, rising)):
                found[known] = np.where(inside, runs + 1, 0)
                break
    return found
