"""Spells in which one of a group of near-copies goes its own way, as a failing sensor does."""

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from fourfold.runtime.arrays import Codes, Flags, Floats

_BLOCK, _FEWEST_BLOCKS, _SHORTEST = 12, 16, 2
_BRIDGED = 0.02
"""Spells are one if less than this share of the blocks lies between them."""
_TIMES_USUAL, _SCATTERS, _LEAST_GAP = 3.0, 12.0, 0.25
"""A gap must be so many times the usual one, so many of its scatters above it, and so many of the
signal's deviations."""
_FITTED_SHARE, _BANDS = 0.7, 24


class Behaviour(Enum):
    """What an attribute does while it is apart from its group."""

    STUCK = "stuck"
    HIGH = "high"
    LOW = "low"
    ERRATIC = "erratic"


class Parting(NamedTuple):
    """An attribute's spells apart from its group."""

    name: str
    first: int
    last: int
    """The rows with which the longest spell begins and ends."""
    start: float
    end: float
    """The same as shares of the time that the table spans."""
    share: float
    """Of the rows, in all spells together."""
    spells: int
    gap: float
    """The median distance from the group in the longest spell, in standard deviations."""
    behaviour: Behaviour


def partings(
    names: Sequence[str], values: Floats, ranks: Any, signs: Any, rows: Codes
) -> list[Parting]:
    """Those of a group, whose members all rise together, in some rows that are in time order.

    Of just two, the second is said to part, unless the first is stuck.
    """
    blocks = len(rows) // _BLOCK
    if blocks < _FEWEST_BLOCKS:
        return []
    end = blocks * _BLOCK
    values, ranks = values[:, :end], np.where(np.isnan(values), np.nan, ranks)[:, :end]
    lower, middle, upper = np.nanquantile(values, [0.25, 0.5, 0.75], axis=1, keepdims=True)
    spreads = np.where(upper > lower, (upper - lower) / 1.35, np.nanstd(values, 1, keepdims=True))
    scores = (values - middle) / spreads.clip(1e-300)
    centre = _centre(scores)
    scores = np.array([_aligned(x, centre) for x in scores])
    residuals = scores - (centre := _centre(scores))
    gaps, rank_gaps = (_by_block(np.abs(x)) for x in (residuals, ranks - _centre(ranks)))
    found = []
    for i in range(len(names) == 2, len(names)):
        is_apart = _stands_out(gaps[i]) & (rank_gaps[i] > 2 * _median(rank_gaps[i]))
        if len(names) > 2:  # Where all scatter, as in a start-up, none is at fault.
            is_apart &= gaps[i] >= 2 * _median(np.delete(gaps, i, axis=0).T)
        if is_apart.any():
            is_apart &= _stands_out(_gaps_from_curve(scores[i], centre))
        if not (spells := list(_spells(is_apart))):
            continue
        start, stop = max(spells, key=lambda x: x[1] - x[0])
        inside = slice(start * _BLOCK, stop * _BLOCK)
        own = 0 if len(names) == 2 and _is_stuck(values[0, inside]) else i
        distance = float(_median(np.abs(residuals[i, inside])))
        shift = signs[i] * _median(residuals[i, inside]) / distance
        by_shift = (
            Behaviour.ERRATIC
            if abs(shift) < 0.7
            else Behaviour.HIGH
            if shift > 0
            else Behaviour.LOW
        )
        found.append(
            Parting(
                names[own],
                int(rows[inside.start]),
                int(rows[inside.stop - 1]),
                start / blocks,
                stop / blocks,
                sum(y - x for x, y in spells) / blocks,
                len(spells),
                distance,
                Behaviour.STUCK if _is_stuck(values[own, inside]) else by_shift,
            )
        )
    return found


def _median(values: Floats) -> Any:
    """Along the last axis, without NaN. numpy's own is slow along short axes, and warns."""
    ordered, count = np.sort(values), np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True)
    middle = (np.take_along_axis(ordered, x, -1) for x in ((count - 1) // 2, count // 2))
    return (next(middle) + next(middle))[..., 0] / 2


def _centre(members: Floats) -> Floats:
    """What the group reads in each row: the median, or of just two the first."""
    return np.asarray(members[0] if len(members) == 2 else _median(members.T))


def _by_block(gaps: Floats) -> Floats:
    return np.asarray(_median(gaps.reshape(len(gaps), -1, _BLOCK)))


def _aligned(scores: Floats, centre: Floats) -> Floats:
    """A member on the scale of its group, by a line that is fitted where they agree best."""
    for _ in range(2):
        gaps = _by_block(np.abs(scores - centre)[None])[0]
        agree = np.repeat(gaps <= np.nanquantile(gaps, _FITTED_SHARE), _BLOCK)
        x, y = (z[agree & ~np.isnan(scores + centre)] for z in (scores, centre))
        if x.std() > 0:
            scores = (scores - x.mean()) * y.std() / x.std() + y.mean()
    return scores


def _gaps_from_curve(scores: Floats, centre: Floats) -> Floats:
    """By block, how far a member is from what it usually reads when its group is at that level.

    A reading that levels off at full load is apart from a line whenever the load is full.
    """
    known = np.flatnonzero(~np.isnan(scores + centre))
    bands = np.array_split(known[np.argsort(centre[known])], min(_BANDS, len(known)))
    levels, offsets = ([_median(x[rows]) for rows in bands] for x in (centre, scores - centre))
    return np.asarray(
        _by_block(np.abs(scores - centre - np.interp(centre, levels, offsets))[None])[0]
    )


def _stands_out(gaps: Floats) -> Flags:
    usual = _median(gaps)
    by_scatter = usual + _SCATTERS * _median(np.abs(gaps - usual))
    return np.asarray(gaps >= max(_TIMES_USUAL * usual, by_scatter, _LEAST_GAP))


def _spells(is_apart: Flags) -> Iterator[tuple[int, int]]:
    """The first block of each, and the end of the last. A stuck sensor is right now and then."""
    runs = np.flatnonzero(np.diff(is_apart, prepend=False, append=False)).reshape(-1, 2)
    breaks = np.flatnonzero(runs[1:, 0] - runs[:-1, 1] > max(2, _BRIDGED * len(is_apart))) + 1
    for own in np.split(runs, breaks):
        if len(own) and np.diff(own).max() >= _SHORTEST:
            yield int(own[0, 0]), int(own[-1, 1])


def _is_stuck(values: Floats) -> bool:
    return bool(_median(np.abs(np.diff(values))) == 0 and np.mean(values == _median(values)) > 0.5)
