"""A screen for pure three-way interactions, as when a switch reverses a trend.

No two of the three attributes are then correlated. Each is split at its median, and the interaction
shows in the third central moment of the halves, which takes one popcount for 64 rows.
"""

from math import comb, sqrt
from threading import Event

import numpy as np

from fourfold.inputs.tables.signals import evenly
from fourfold.miners.screen.pairs import CLEAR, Scores
from fourfold.runtime.arrays import Bits, Codes, Floats, popcount
from fourfold.runtime.jit import kernel
from fourfold.runtime.threads import in_threads

_WORDS_IN_ALL = 4 * 10**9
"""The budget of popcounts for all triples together, which is a few seconds."""
_FEWEST_WORDS, _MOST_WORDS = 8, 512
"""Under 512 rows only a blatant interaction would show, and more than 32,768 add little power."""
_MOST_TRIPLES = 2000
"""So many of the clearest triples are searched. Each costs a pass over all rows."""


def rows_looked_at(attributes: int, has_target: bool) -> int:
    """How many rows the budget allows for each triple. It is 0 if they would be too few."""
    words = _WORDS_IN_ALL // max(1, comb(attributes - has_target, 3 - has_target))
    return 64 * min(words, _MOST_WORDS) if words >= _FEWEST_WORDS else 0


def hidden_triples(
    codes: Codes,
    weights: Codes | None,
    design_effects: Scores,
    target: int | None,
) -> Codes:
    """The triples whose moment stands out, the clearest first."""
    ends = np.arange(1, codes.shape[1] + 1) if weights is None else np.cumsum(weights)
    count, total = len(codes), int(ends[-1])
    if not (most := rows_looked_at(count, target is not None)):
        return np.empty((0, 3), np.int64)
    order = np.roll(np.arange(count), -(target or 0))
    rows = np.searchsorted(ends, evenly(total, most), "right")
    halves = np.array([_half(codes[i, rows]) for i in order])
    bits = np.packbits(np.pad(halves, [(0, 0), (0, -len(rows) % 64)]), axis=1).view(np.uint64)
    shares = (ones := halves.astype(np.float32)) @ ones.T / np.float32(len(rows))
    means = shares.diagonal().astype(np.float64)
    worth = len(rows) / (design_effects[np.ix_(order, order)] * (len(rows) / total)).clip(1)

    def score(x: int, stop: Event) -> Floats:
        out = np.zeros((_MOST_TRIPLES, 4))
        _score_triples(bits, len(rows), means, shares, worth, x, np.empty_like(bits[0]), out)
        return out[out[:, 3] > 0]

    firsts = range(count - 2 if target is None else 1)
    found = np.vstack(list(in_threads("Screening triples of columns", score, firsts)))
    clearest = np.argsort(-found[:, 3], kind="stable")[:_MOST_TRIPLES]
    return np.asarray(order[found[clearest, :3].astype(np.int64)])


def _half(codes: Codes) -> Codes:
    """Whether each row is in the first categories, which hold as near to half as can be."""
    return np.asarray(codes <= np.abs(np.cumsum(np.bincount(codes)) - len(codes) / 2).argmin())


@kernel
def _score_triples(
    bits: Bits,
    rows: int,
    means: Floats,
    shares: Scores,
    worth: Scores,
    x: int,
    both: Bits,
    out: Floats,
) -> None:
    """Keep the triples of x and two later attributes that have the greatest z, each with its z."""
    p, weakest, least = means[x], 0, CLEAR**2
    for y in range(x + 1, len(bits)):
        for i in range(len(both)):
            both[i] = bits[x, i] & bits[y, i]
        q = means[y]
        pair, spread = shares[x, y] - 2 * p * q, p * (1 - p) * q * (1 - q)
        for z in range(y + 1, len(bits)):
            count, r, own = 0, means[z], bits[z]
            for i in range(len(both)):
                count += popcount(both[i] & own[i])
            moment = count / rows - r * pair - p * shares[y, z] - q * shares[x, z]
            gap = moment * moment * max(worth[x, y], worth[x, z], worth[y, z])
            if gap > least * spread * r * (1 - r) > 0:
                out[weakest, 0], out[weakest, 1], out[weakest, 2] = x, y, z
                out[weakest, 3] = sqrt(gap / (spread * r * (1 - r)))
                if not out[-1, 3]:  # There is still room.
                    weakest += 1
                    continue
                for i in range(len(out)):
                    if out[i, 3] < out[weakest, 3]:
                        weakest = i
                least = out[weakest, 3] ** 2
