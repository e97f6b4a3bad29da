"""The joint fit: one class's rate as a linear Hawkes process of all its possible sources.

The rate is a baseline for each sequence, plus what each earlier event adds within windows of
delays. The class's own events are part of the baseline, and stand for its chatter and drift. So are
the events of all classes together, which stand for floods and shutdowns.
Windows are added by forward selection, and sources removed by backward elimination, so that a path
through a mediator and a common cause both fall away.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import log, sqrt
from typing import NamedTuple

import numpy as np
import scipy

from fourfold.miners.chance.streams import ClassStreams, EventStream
from fourfold.runtime.arrays import Counts, Floats

MAX_EVENTS = 20_000
"""A fit takes an even sample of so many events of its target, which keeps it within 200 MB."""
ACTIVITY = -1
"""The code of the source that is all events together."""
_ROUNDS = 6
"""Each round may add a window of every source, and halves the steps around it. So many bring them
to about 3% of the delay."""
_CONVERGED = 0.05
"""A gain in log likelihood that is negligible beside that of one parameter, which is 0.5."""


class Window(NamedTuple):
    """The delays above ``low`` and up to ``high`` after some events, and about what they gain."""

    gain: float
    low: int
    high: int
    kernel: "DelayKernel"


class Source(NamedTuple):
    """A source's log p-value, against a model that lacks it."""

    log_p: float
    windows: list[Window]
    """The one that would add most to that model, and the one that brings most events."""
    share: float = 0.0
    """The share of the target's events, repeats aside, that the whole model puts down to it."""


class DelayKernel:
    """How many of one stream's events come before each of the target's, by steps of delay."""

    def __init__(
        self, code: int, stream: EventStream, target: EventStream, ends: Counts, edges: Counts
    ) -> None:
        self.code, self.stream, self._target = code, stream, target
        step = 1 + len(stream) // MAX_EVENTS
        self._left = np.sort(ends[stream.sequence[::step]] - stream.ticks[::step])
        self._left_sums = np.append(0, self._left.cumsum(dtype=np.float64))
        self._earlier, self._edges = stream.until(target, -1), list[int]()
        self._counts = np.empty((len(edges) + 4 * _ROUNDS, len(target)))
        """By edge, the events within that delay. The rows of finer steps are filled later."""
        self._exposures, self._dispersions = np.empty((2, len(self._counts)))
        self._add_edges(edges.tolist())

    def best_window(self, rates: Floats) -> Window:
        """The window that would add most to a model with these rates, by a quasi-Poisson score."""
        edges, inverse = np.array(self._edges), 1 / rates
        counts, (low, high) = self._counts[: len(edges)], np.nonzero(edges[:, None] < edges)
        sums = counts @ inverse, counts @ inverse**2, self._exposures
        seen, spread, expected = (x[high] - x[low] for x in sums)
        some = np.flatnonzero((seen > expected) & (expected > 0) & (spread > 0))
        if not len(some):
            return Window(0.0, 0, 0, self)
        seen, expected, scale = seen[some], expected[some], (spread * self._dispersions[high])[some]
        gains = (seen * np.log(seen / expected) - seen + expected) * seen / scale
        best = some[np.argmax(gains)]
        return Window(float(gains.max()), self._edges[low[best]], self._edges[high[best]], self)

    def density(self, window: Window) -> Floats:
        """At each event of the target, the density of one event that a window brings about."""
        low, high = map(self._edges.index, (window.low, window.high))
        counts: Floats = self._counts[high] - self._counts[low]
        return counts / float(self._exposures[high] - self._exposures[low])

    def refine(self, window: Window, grid: int) -> None:
        """Halve the steps on both sides of a window's ends."""
        steps = (x for x in pairwise(sorted(self._edges)) if window.low in x or window.high in x)
        self._add_edges(sorted({sum(x) // (2 * grid) * grid for x in steps} - {*self._edges}))

    def _add_edges(self, edges: list[int]) -> None:
        left, rows = self._left, slice(len(self._edges), len(self._edges) + len(edges))
        for edge, row in zip(edges, counts := self._counts[rows], strict=True):
            np.subtract(self._earlier, self.stream.until(self._target, -edge - 1), out=row)
        shorter, sums = np.searchsorted(left, edges), counts.sum(axis=1)
        exposures = self._left_sums[shorter] + (len(left) - shorter) * np.array(edges, np.float64)
        self._exposures[rows] = exposures * len(self.stream) / len(left)
        ratios = (
            np.einsum("ij,ij->i", counts, counts) / np.maximum(sums, 1) - sums / counts.shape[1]
        )
        self._dispersions[rows], self._edges = np.maximum(ratios, 1), self._edges + edges


class HawkesFit:
    """The fit of some events of the class ``code``. Each source may have several streams."""

    def __init__(
        self,
        streams: ClassStreams,
        code: int,
        target: EventStream,
        sources: Mapping[int, Sequence[EventStream]],
        edges: Counts,
    ) -> None:
        self._code, self._grid, self._penalty = code, streams.grid, log(len(edges))
        lengths = (streams.ends - streams.begins + float(streams.grid))[target.sequence]
        flat = np.bincount(target.sequence)[target.sequence] / lengths / len(target)
        self._windows: list[Window] = []
        self._columns, self._weights = flat[None], np.array([1.0 * len(target)])
        self._kernels = {
            x: [DelayKernel(x, y, target, streams.ends, edges) for y in own]
            for x, own in sources.items()
        }
        self._select([code])
        rates = self._weights @ self._columns
        best = {x: self._best_window(x, rates) for x in sources if x != code}
        self.alone = {x: Source(self._log_p(y.gain), [y]) for x, y in best.items() if x != ACTIVITY}
        """Each source as it seems without the others."""
        self._select([code, *(x for x, y in best.items() if 2 * y.gain > self._penalty)])

    def needed(self, limit: float) -> Iterator[tuple[int, Source]]:
        """The sources whose likelihood-ratio test has a log p-value within a limit.

        The weakest is tested first, and leaves the model if it fails.
        """
        codes = np.array([x.kernel.code for x in self._windows], np.int64)
        owners, columns, weights = np.append(self._code, codes), self._columns, self._weights
        found = {}
        whole = _likelihood(columns, weights)
        tested = {*codes} - {self._code, ACTIVITY}
        for code in sorted(tested, key=lambda x: (weights[owners == x].sum(), x)):
            others = owners != code
            start = weights[others]
            start[0] += weights[~others].sum()
            without, refitted = maximize(columns[others], start)
            gain = whole - without - np.count_nonzero(weights[~others]) + 1
            if self._log_p(gain) <= limit:
                best = self._best_window(code, refitted @ columns[others])
                busiest = self._windows[np.argmax(self._weights[1:] * (codes == code))]
                found[int(code)] = Source(self._log_p(gain), [best, busiest])
            else:
                owners, columns, weights, whole = owners[others], columns[others], refitted, without
        fresh = weights.sum() - weights[1:][owners[1:] == self._code].sum()
        for code, source in found.items():
            yield code, source._replace(share=float(weights[owners == code].sum() / fresh))

    def _select(self, codes: Sequence[int]) -> None:
        """Forward selection, with a penalty for each window as in Bonferroni's correction."""
        for _ in range(_ROUNDS):
            rates = self._weights @ self._columns
            best = [self._best_window(x, rates) for x in codes]
            codes = [x.kernel.code for x in best if 2 * x.gain > self._penalty]
            if not (added := [x for x in best if x.gain > self._penalty]):
                return
            columns = np.vstack([self._columns, *(x.kernel.density(x) for x in added)])
            guess = np.append(self._weights, [min(x.gain, len(rates)) for x in added])
            weights = maximize(columns, guess)[1]
            kept = np.append(True, weights[1:] > 0)
            self._windows = [x for x, y in zip(self._windows + added, kept[1:], strict=True) if y]
            self._columns, self._weights = columns[kept], weights[kept]
            for window in (x for x in added if x.kernel.code != self._code):
                window.kernel.refine(window, self._grid)

    def _best_window(self, code: int, rates: Floats) -> Window:
        return max((x.best_window(rates) for x in self._kernels[code]), key=lambda x: x.gain)

    def _log_p(self, gain: float) -> float:
        """The one-sided tail of a likelihood ratio, corrected for the choice of a window."""
        return min(0.0, float(scipy.special.log_ndtr(-sqrt(2 * max(0, gain)))) + self._penalty)


def maximize(columns: Floats, weights: Floats) -> tuple[float, Floats]:
    """The greatest log likelihood of a sum of densities, and the events that each then brings.

    Steps of EM, which are safe far from the maximum, alternate with Newton's steps under the
    constraint that no weight is negative.
    """
    best, gain = -np.inf, np.inf
    while gain > _CONVERGED:
        weights = weights * (columns @ (1 / (weights @ columns)))
        ratios = columns / (weights @ columns)
        hessian = ratios @ ratios.T
        scale = np.sqrt(np.diag(hessian))
        root = np.linalg.cholesky(hessian / np.outer(scale, scale) + 1e-9 * np.eye(len(scale)))
        goal = np.linalg.solve(root, (2 * ratios.sum(axis=1) - 1) / scale)
        aim = scipy.optimize.nnls(root.T, goal, maxiter=100 * len(scale))[0] / scale
        aim[0] = max(aim[0], _CONVERGED / 10)  # The baseline keeps every rate above 0.
        now = _likelihood(columns, weights)
        for step in 0.5 ** np.arange(8):
            if (reached := _likelihood(columns, tried := weights + step * (aim - weights))) > now:
                now, weights = reached, tried
                break
        best, gain = now, now - best
    return best, weights


def _likelihood(columns: Floats, weights: Floats) -> float:
    return float(np.log(weights @ columns).sum() - weights.sum())
