"""Links made more precise by a second source class (a partner), or by a condition on a column."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from math import log as ln

import numpy as np

from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.formulas import Bounds, Literal
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.files.cells import LabelColumn
from fourfold.inputs.logs.details import as_numbers
from fourfold.inputs.logs.log import natural_sort_key
from fourfold.miners.chance.streams import ClassStreams, EventStream
from fourfold.miners.signatures.links import round_outwards
from fourfold.miners.signatures.model import Relation, TimedLink
from fourfold.miners.signatures.rates import chance_of, followed, targets_of, triggers
from fourfold.miners.statistics.exact import log_fisher
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Counts, Flags

_SPANS = (0, 1 / 256, 1 / 64, 1 / 16, 1 / 4, 1, 4)
"""How far apart a pair may be, in windows of the link: from simultaneous up, in steps of four."""
_PARTNERS, _SAMPLE, _NEAREST = 3, 100, 100
"""So many partners are tried, chosen among so many events around so many hits and misses. These
bound the time for a link, and a weaker partner could hardly raise its precision enough."""
_GAIN = 1.5
"""A pair needs so many times the precision of each class alone, or it adds only a longer name."""
_ELSEWHERE = 1 / 3
"""Outside a condition, a link may keep this share of its excess over chance. With more it holds
there too, and the condition would lose true warnings."""


def paired(streams: ClassStreams, relations: Sequence[Relation]) -> list[Relation]:
    """The pairs of classes that announce a target far more precisely than either does alone."""
    found = dict[tuple[tuple[str, ...], str], Relation | None]()
    limit = Family(len(relations) * len(streams.log.classes) * len(_SPANS)).log_level
    for relation in relations:
        for partner in _likely_partners(streams, relation):
            first, second = sorted((relation.source, partner), key=natural_sort_key)
            if not found.get(key := ((first, second), relation.target)):
                pair = replace(relation, source=first, partners=(second,), direct=True)
                found[key] = _fitted(streams, pair, limit)
    return [x for x in found.values() if x]


def conditioned(streams: ClassStreams, links: Sequence[Relation]) -> Iterator[Relation]:
    """The links that hold for some values of a column only, each with that condition."""
    details = streams.log.details
    columns = {
        name: x
        for name, x in details.columns.items()
        if name not in (details.priority, details.category)
    }
    for link in links if columns else ():
        trials, hits = _trials(streams, link)
        rows = _rows_at(streams, link, trials)
        best = min(
            (_best_split(name, x, x.codes[rows], hits) for name, x in columns.items()),
            key=lambda x: x[0],
        )
        if best[0] <= Family(len(links) * len(columns)).log_level:
            inside = streams.meets(best[1])[rows]
            here, elsewhere = (
                hits[x].mean() - max(chance_of(streams, trials[x], link)[1:])
                for x in (inside, ~inside)
            )
            if elsewhere <= _ELSEWHERE * here > 0:
                yield replace(link, condition=best[1])


def is_improved(streams: ClassStreams, link: TimedLink) -> bool:
    """Whether a link is significantly more precise for its partners, and for its condition."""
    if link.condition:
        trials, hits = _trials(streams, wider := replace(link, condition=None))
        inside = streams.meets(link.condition)[_rows_at(streams, wider, trials)]
        return _log_p(hits[inside], hits[~inside]) <= ln(ALPHA)
    return not link.partners or _log_p_of_pair(streams, link) <= ln(ALPHA)


def _trials(streams: ClassStreams, link: TimedLink) -> tuple[EventStream, Flags]:
    """The first of each burst of a link's predictions, and whether the target followed it."""
    low, high = link.window(streams.log)
    firsts, _ = triggers(streams, link).bursts(high - low)
    return firsts, followed(streams, firsts, link)


def _log_p(these: Flags, others: Flags) -> float:
    a, c = int(these.sum()), int(others.sum())
    return log_fisher(a, len(these) - a, c, len(others) - c)


def _rows_at(streams: ClassStreams, link: TimedLink, moments: EventStream) -> Codes:
    """For each prediction, the log's latest event of the link's source."""
    return streams.rows(link.source)[streams.named(link.source).until(moments) - 1]


def _likely_partners(streams: ClassStreams, link: Relation) -> list[str]:
    """The classes that are near the source's hits more often than its misses: by over 0.3."""
    log, (trials, hits) = streams.log, _trials(streams, link)
    if hits.mean() > 0.85 or hits.sum() < FEWEST:  # There is too little to gain, or to go on.
        return []
    (low, high), rows = link.window(log), _rows_at(streams, link, trials)
    delays = targets_of(streams, link).delay_after(trials, low)
    wait = int(np.median(delays[hits])) if hits.any() else high
    best = np.zeros(len(log.classes))
    for reach in (high // 16, high, 4 * high):
        shares = []
        for own in (np.flatnonzero(hits), np.flatnonzero(~hits)):
            own = own[:: 1 + len(own) // _SAMPLE]
            near = (rows[own, None] + np.arange(-_NEAREST, _NEAREST + 1)).clip(0, len(log) - 1)
            lags, until = log.ticks[near] - trials.ticks[own, None], delays[own, None]
            fits = (log.sequence[near] == trials.sequence[own, None]) & (lags >= -reach)
            fits &= (lags <= reach) & (lags < np.where(until <= high, until, wait))
            seen = np.zeros((len(own), len(log.classes)), np.bool_)
            seen[np.nonzero(fits)[0], log.codes[near[fits]]] = True
            shares.append(seen.sum(axis=0) / max(1, len(own)))
        best = np.maximum(best, shares[0] - shares[1])
    names = (log.classes[x] for x in np.argsort(-best, kind="stable").tolist() if best[x] > 0.3)
    return [x for x in names if x not in (link.source, link.target)][:_PARTNERS]


def _fitted(streams: ClassStreams, pair: Relation, limit: float) -> Relation | None:
    """The pair with the span and window that suit it, if it then beats both of its classes."""
    log = streams.log
    high, best, most = pair.window(log)[1], pair, 0.0
    for ticks in dict.fromkeys(int(x * high) for x in _SPANS):
        span = round_outwards(0, ticks, log.per_unit)[1] if ticks else 0.0
        hits = _trials(streams, wide := replace(pair, span=span, min_delay=0.0))[1]
        # The hits times their precision. A wider span must raise that by 2%.
        if (merit := hits.sum() ** 2 / (len(hits) + FEWEST)) > 1.02 * most:
            best, most = wide, merit
    trials, hits = _trials(streams, best)
    if hits.sum() < FEWEST:
        return None
    delays = targets_of(streams, pair).delay_after(trials[hits])
    low, top = round_outwards(int(delays.min()), int(delays.max()), log.per_unit)
    best = replace(best, min_delay=low, max_delay=top)
    if _log_p_of_pair(streams, best) > limit:
        return None
    return best if chance_of(streams, _trials(streams, best)[0], best).log_p <= limit else None


def _log_p_of_pair(streams: ClassStreams, pair: TimedLink) -> float:
    """Fisher's test that a pair is more precise than either class is without the other."""
    both, hits = _trials(streams, pair)
    span, worst = streams.log.to_ticks(pair.span), -inf
    for name in pair.sources:
        alone = replace(pair, source=name, partners=())
        trials, own_hits = _trials(streams, alone)
        own_hits = own_hits[both.within(trials, -span, span) == 0]
        if not len(own_hits) or not len(hits) or hits.mean() < _GAIN * own_hits.mean():
            return 0.0
        worst = max(worst, _log_p(hits, own_hits))
    return worst


def _best_split(name: str, column: LabelColumn, codes: Codes, hits: Flags) -> tuple[float, Literal]:
    """The values with most hits, or a side of a cut in numbers, with its corrected log p-value.

    A value with too few trials for a rate is in no condition, so a report never names a rare one.
    """
    size = len(column.labels)
    trials, right = (np.bincount(x[x >= 0], minlength=size) for x in (codes, codes[hits]))
    used, numbers = np.flatnonzero(trials >= FEWEST), as_numbers(column.labels)
    graded = len(used) > 2 and None not in numbers
    values = np.array(numbers if graded else -right / trials.clip(1))
    order = used[np.argsort(values[used], kind="stable")]
    best = 0.0, Literal(name, ("",))
    splits = Family(2 * len(order) if graded else 2 ** len(order))
    for k in range(1, len(order)):
        for side, lower in ((order[:k], True), (order[k:], False))[: 1 + graded]:
            log_p = splits.adjusted_log(_log_p_of_side(trials, right, side))
            if log_p < best[0]:
                cut = float(values[order[k - 1]])
                labels = sorted((column.labels[x] for x in side), key=natural_sort_key)
                bounds = Bounds(upper=cut) if lower else Bounds(lower=cut)
                best = log_p, Literal(name, bounds if graded else tuple(labels))
    return best


def _log_p_of_side(trials: Counts, right: Counts, side: Codes) -> float:
    a, inside = int(right[side].sum()), int(trials[side].sum())
    c = int(right.sum()) - a
    return log_fisher(a, inside - a, c, int(trials.sum()) - inside - c)
