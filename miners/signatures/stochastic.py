"""The stochastic representation of a log, and the measures of the two papers on it.

Le Goc and Benayadi (2008) give the BJ-measure; Benayadi and Le Goc (2010) give TOM4L.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.streams import INFINITE, EventStream
from fourfold.miners.statistics.exact import TIE
from fourfold.runtime.arrays import Counts, Floats
from fourfold.runtime.jit import kernel

MAX_CLASSES = 2000
"""The measures are dense matrices over all pairs of classes, of 32 MB each at this size."""
NOISE = "\0noise"


@kernel
def _count_transitions(points: Counts, sequence: Counts, codes: Counts, n: Floats) -> None:
    for k in range(len(points) - 2):
        first, second, end = points[k], points[k + 1], points[k + 2]
        if sequence[first] == sequence[second]:
            share = 1.0 / ((second - first) * (end - second))
            for i in range(first, second):
                for j in range(second, end):
                    n[codes[i], codes[j]] += share


@dataclass(frozen=True, eq=False)
class Representation:
    """A log as a Markov chain. Every matrix has i in its rows and j in its columns."""

    n: Floats
    """How often j directly follows i. Between time points of u and v events, a pair is 1/(u·v)."""

    @classmethod
    def of(cls, log: Log) -> Self:
        if len(log.classes) > MAX_CLASSES:
            raise FourfoldError(
                f"the papers' methods take up to {MAX_CLASSES:,} classes, and this log has "
                f"{len(log.classes):,}. Use the method 'tested'."
            )
        n = np.zeros((len(log.classes),) * 2)
        points = np.flatnonzero(EventStream(log.sequence, log.ticks).gaps())
        _count_transitions(points, log.sequence, log.codes, n)
        return cls(n)

    @cached_property
    def p(self) -> Floats:
        """p(j|i)."""
        return _ratio(self.n, self.n.sum(axis=1, keepdims=True))

    @property
    def b(self) -> Floats:
        """p(j|i) · p(i, j), by which BJT4T ranks the relations into a class."""
        return _ratio(self.p * self.n, self.n.sum())

    def bj_measure(self) -> Floats:
        """BJM(i → j), which exists where p(j|i) > p(j) and is NaN elsewhere."""
        q, prior = self.p, _ratio(self.n.sum(axis=0), self.n.sum())
        measure = _bits(q, prior) + _bits(1 - q, 1 - prior) / self._others
        return np.where(q > prior + TIE, measure, np.nan)

    def bj_length(self) -> Floats:
        """The BJ-length BJL: the bits that an i gives about the next event."""
        forward, _, p_j, _ = self._channel
        return np.where(forward > p_j + TIE, kl_divergence(forward, p_j), 0)

    def bj_width(self) -> Floats:
        """The BJ-width BJW: the bits that a j gives about the previous event."""
        forward, backward, p_j, p_i = self._channel
        return np.where(forward > p_j + TIE, kl_divergence(backward, p_i), 0)

    def m_measure(self) -> Floats:
        """The M-measure: at least 1/2 for the relations that TOM4L induces, and otherwise 0."""
        forward, backward, p_j, p_i = self._channel
        greatest = np.hypot(_bits(np.ones_like(p_j), p_j), _bits(np.ones_like(p_i), p_i))
        norm = _ratio(np.hypot(self.bj_length(), self.bj_width()), greatest)
        return np.where(forward * backward > 1 / 4 + TIE, 1 / 2 + norm / 2, 0)

    @property
    def _others(self) -> int:
        return max(1, len(self.n) - 1)

    @cached_property
    def _channel(self) -> tuple[Floats, Floats, Floats, Floats]:
        """p(j|i), p(i|j), p(j) and p(i), where "not" is the average of the other classes."""
        n, rows, columns = self.n, self.n.sum(axis=1, keepdims=True), self.n.sum(axis=0)
        with_i, with_j = n + (rows - n) / self._others, n + (columns - n) / self._others
        total = with_i + with_j - n + (n.sum() - rows - columns + n) / self._others**2
        return _ratio(n, with_i), _ratio(n, with_j), _ratio(with_j, total), _ratio(with_i, total)


def kl_divergence(q: Floats, p: Floats) -> Floats:
    """The Kullback-Leibler divergence in bits between two Bernoulli distributions."""
    return _bits(q, p) + _bits(1 - q, 1 - p)


def _ratio(part: Floats, whole: Floats | np.float64) -> Floats:
    shares: Floats = part / np.where(whole > 0, whole, np.inf)
    return shares


def _bits(q: Floats, p: Floats) -> Floats:
    """q·log(q/p), which is 0 where either is."""
    ratio = _ratio(q, p)
    return q * np.log2(np.where(ratio > 0, ratio, 1))


def mean_delay(source: EventStream, target: EventStream, per_unit: int) -> float:
    """τ: the mean delay from an i to a directly following j, among those two classes alone."""
    delays, to_next = target.delay_after(source), source.gaps()[1:]
    direct = (delays <= to_next) & (delays < INFINITE)
    ties = (1 + target.within(source, 0, 0)) * (1 + (delays == to_next))
    quarters, delays = 4 // ties[direct], delays[direct]
    total = float(quarters @ delays.astype(np.float64))
    return total / (int(quarters.sum()) * per_unit) if len(delays) else 0.0


def with_noise(log: Log, events: int, seed: int = 0) -> Log:
    """The log with one more class, whose times are uniform over its sequences."""
    first, last = log.ticks[log.starts[:-1]], log.ticks[log.starts[1:] - 1]
    if not events or not (spans := (last - first).astype(np.float64)).sum():
        return log
    # A stream of its own, or it might repeat the times of a log that was simulated with this seed.
    (random,) = np.random.default_rng(seed).spawn(1)
    own = random.choice(len(spans), events, p=spans / spans.sum())
    # A noise event falls between two ticks, so it is placed by rank and not by time.
    ticks = first[own] + random.integers(0, (last - first)[own])
    sequence = np.concatenate([log.sequence, own])
    order = np.lexsort((np.concatenate([2 * log.ticks, 2 * ticks + 1]), sequence))
    noisy = order >= len(log)
    moves = np.diff(np.concatenate([log.ticks, ticks])[order], prepend=0) != 0
    return replace(
        log,
        ticks=np.cumsum(moves | noisy | np.roll(noisy, 1)),
        codes=np.concatenate([log.codes, np.full(events, len(log.classes))])[order],
        starts=np.searchsorted(sequence[order], np.arange(len(log.starts))),
        classes=(*log.classes, NOISE),
        variables=(*log.variables, NOISE),
    )
