"""Which of a class's sources are direct, and not explained by a mediator or a common cause.

The target's rate is modelled as a base rate plus what each recent event of a source adds, by its
delay (a Hawkes process). Sources are chosen by stepwise selection on the log likelihood.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from fourfold.miners.chance.streams import ClassStreams, EventStream
from fourfold.miners.signatures.model import Relation
from fourfold.runtime.arrays import Floats

_MOST_EVENTS = 10_000
"""A more frequent target is sampled evenly, which bounds the time and memory of each fit."""
_ALWAYS_EXPLAINED, _NEVER_EXPLAINED = 0.02, 1 / 3
"""What a source adds beside the others, as a share of what it adds alone. Between these shares
it must be significant. The first is above 0 because no model fits a long log exactly."""
_SIGNIFICANT = 10.0
"""A gain in log likelihood with p = 0.001, as about five of a source's weights are free."""
_BANDS = (0, 1, 4, 16, 32, 64, 112, 160, 208, 256)
"""The steps of a source's kernel, in 256ths of its window: finest where short delays pile up."""


def direct_sources(
    streams: ClassStreams, code: int, relations: Sequence[Relation]
) -> list[Relation]:
    """The relations into one class, with ``direct`` set."""
    if not relations:
        return []
    model = _HawkesModel(streams, code, relations)
    base = model.fit([], background=False)[0]
    alone = [model.fit([i], background=False)[0] - base for i in range(len(relations))]
    needed = [np.clip(_SIGNIFICANT, _ALWAYS_EXPLAINED * x, _NEVER_EXPLAINED * x) for x in alone]
    kept: list[int] = []
    best, weights = model.fit(kept)
    for i in sorted(range(len(relations)), key=lambda i: -alone[i]):
        fitted, tried = model.fit([*kept, i], weights)
        if fitted - best >= needed[i]:
            kept, best, weights = [*kept, i], fitted, tried
    for i in sorted(kept[:-1], key=alone.__getitem__):
        others = [x for x in kept if x != i]
        fitted, tried = model.fit(others, weights)
        if best - fitted < needed[i]:
            kept, best, weights = others, fitted, tried
    return [replace(x, direct=i in kept) for i, x in enumerate(relations)]


class _HawkesModel:
    """A Hawkes model of a target's rate. Each column is a density, taken at the target's events.

    Beside the sources there are the base (each sequence's rate, and the target's own repeats) and
    the background of all other classes, which stands for an upset that sets off everything at once.
    """

    def __init__(self, streams: ClassStreams, code: int, relations: Sequence[Relation]) -> None:
        log, target = streams.log, streams[code]
        events = target[np.arange(0, len(target), -(-len(target) // _MOST_EVENTS))]
        windows = [x.window(log) for x in relations]
        spans = streams.ends - streams.begins + 1.0
        shares = np.bincount(target.sequence, minlength=len(spans)) / len(target)
        longest = max(high for _, high in windows)
        bands = [0, *(4**k for k in range(min(29, longest.bit_length() // 2 + 3)))]
        related = map(streams.named, {relations[0].target, *(x.source for x in relations)})
        base = [(shares / spans)[events.sequence], *_densities(target, events, bands)]
        parts = [base, _densities(streams.events, events, bands, list(related))]
        for relation, (low, high) in zip(relations, windows, strict=True):
            inside = (low - 1 + (high - low + 1) * k // 256 for k in _BANDS)
            edges = sorted({0, *inside, 2 * high, 4 * high})
            source = streams.named(relation.source)
            firsts, _ = source.bursts(high // 16)
            parts.append(_densities(source, events, edges))
            if 4 * len(firsts) < 3 * len(source):  # It may be the burst that acts, not each event.
                parts[-1] += _densities(firsts, events, edges)
        self._columns = np.array([x for part in parts for x in part])
        self._sizes, self._sources = [len(x) for x in parts], range(len(relations))

    def fit(
        self, sources: Sequence[int], start: Floats | None = None, background: bool = True
    ) -> tuple[float, Floats]:
        """The greatest log likelihood, by EM, and the events attributed to each column."""
        used = np.repeat([True, background, *(i in sources for i in self._sources)], self._sizes)
        columns, weights = self._columns[used], np.zeros(len(used))
        even = columns.shape[1] / len(columns)
        own = np.full(len(columns), even) if start is None else start[used] + even / 10
        likelihood = -np.inf
        for _ in range(200):
            rates = np.einsum("c,ce->e", own, columns)
            before, likelihood = likelihood, float(np.log(rates).sum() - own.sum())
            if likelihood - before < 0.02:  # Negligible beside a significant gain.
                break
            own = own * np.einsum("ce,e->c", columns, 1 / rates)
        weights[used] = own
        return likelihood, weights


def _densities(
    source: EventStream,
    events: EventStream,
    edges: Sequence[int],
    without: Sequence[EventStream] = (),
) -> list[Floats]:
    """For each band of delays that occurs: the source's events so long before, per tick.

    The source is taken ``without`` some parts of it.
    """
    earlier = [source.until(events, -edge - 1) for edge in edges]
    for part, (own, edge) in product(without, zip(earlier, edges, strict=True)):
        own -= part.until(events, -edge - 1)
    size = len(source) - sum(map(len, without))
    bands = zip(pairwise(earlier), pairwise(edges), strict=True)
    return [
        (near - far) / (float(stop - start) * size)
        for (near, far), (start, stop) in bands
        if (near > far).any()
    ]
