"""Links that need a second class with their source, or that hold only under a condition."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from math import log as ln

import numpy as np

from fourfold.grammar.formulas import Bounds, Literal
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.files.cells import LabelColumn
from fourfold.inputs.logs.details import as_numbers
from fourfold.inputs.logs.log import natural_sort_key
from fourfold.miners.chance.tracks import Track, Tracks
from fourfold.miners.signatures.model import Relation, TimedLink
from fourfold.miners.signatures.rates import PathScorer, luck_of, triggers
from fourfold.miners.signatures.significance import fit_window, round_outwards
from fourfold.miners.statistics.exact import log_fisher
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Counts, Flags

_SPANS = (0, 1 / 256, 1 / 64, 1 / 16, 1 / 4, 1, 4)
"""How far apart two classes may be, in windows of the link."""
_PARTNERS, _SAMPLE, _NEAREST = 3, 100, 100
"""So many partners are tried, chosen among the nearest events of so many hits and misses."""
_FEWEST = 5
"""A value with fewer trials is in no condition, which would give its name away."""
_SHARPER = 1.5
"""A pair must be so many times as often right as each of its classes is alone."""
_ELSEWHERE = 1 / 3
"""Outside a condition, a link may keep this share of its lead over chance."""


def together(scorer: PathScorer, relations: Sequence[Relation]) -> list[Relation]:
    """The pairs of classes that announce a target far more reliably than either does alone."""
    tracks, found = scorer.tracks, dict[tuple[tuple[str, ...], str], Relation | None]()
    limit = Family(len(relations) * len(tracks.log.classes) * len(_SPANS)).log_level
    for relation in relations:
        for partner in _likely_partners(tracks, relation):
            first, second = sorted((relation.source, partner), key=natural_sort_key)
            if not found.get(key := ((first, second), relation.target)):
                pair = replace(relation, source=first, partners=(second,), direct=True)
                found[key] = _fitted(scorer, pair, limit)
    return [x for x in found.values() if x]


def conditioned(scorer: PathScorer, links: Sequence[Relation]) -> Iterator[Relation]:
    """The links that hold for some values of a column only, each with that condition."""
    tracks, details = scorer.tracks, scorer.tracks.log.details
    columns = {
        name: x
        for name, x in details.columns.items()
        if name not in (details.priority, details.category)
    }
    for link in links if columns else ():
        trials, hits = _trials(tracks, link)
        rows = _rows_at(tracks, link, trials)
        best = min(
            (_best_split(name, x, x.codes[rows], hits) for name, x in columns.items()),
            key=lambda x: x[0],
        )
        if best[0] <= Family(len(links) * len(columns)).log_level:
            narrow = replace(link, condition=best[1])
            inside = tracks.meets(best[1])[rows]
            leads = [
                hits[x].mean() - luck_of(scorer.chance, trials[x], link).rate
                for x in (inside, ~inside)
            ]
            if leads[1] <= _ELSEWHERE * leads[0] > 0:
                yield narrow


def adds(scorer: PathScorer, link: TimedLink) -> bool:
    """Whether a link is significantly more reliable for its partners, and for its condition."""
    tracks = scorer.tracks
    if link.condition:
        trials, hits = _trials(tracks, wider := replace(link, condition=None))
        inside = tracks.meets(link.condition)[_rows_at(tracks, wider, trials)]
        return _log_p(hits[inside], hits[~inside]) <= ln(ALPHA)
    return not link.partners or _log_p_of_pair(tracks, link) <= ln(ALPHA)


def _trials(tracks: Tracks, link: TimedLink) -> tuple[Track, Flags]:
    """The first of each burst of a link's predictions, and whether the target followed it."""
    low, high = link.window(tracks.log)
    firsts, _ = triggers(tracks, link).bursts(high - low)
    return firsts, tracks.named(link.target).within(firsts, low, high) > 0


def _log_p(these: Flags, others: Flags) -> float:
    a, c = int(these.sum()), int(others.sum())
    return log_fisher(a, len(these) - a, c, len(others) - c)


def _rows_at(tracks: Tracks, link: TimedLink, moments: Track) -> Codes:
    """For each prediction, the log's latest event of the link's source."""
    return tracks.rows(link.source)[tracks.named(link.source).until(moments) - 1]


def _likely_partners(tracks: Tracks, link: Relation) -> list[str]:
    """The classes that are near the source when it is right, and not when it is wrong."""
    log, (trials, hits) = tracks.log, _trials(tracks, link)
    if hits.mean() > 0.85:
        return []
    (low, high), rows = link.window(log), _rows_at(tracks, link, trials)
    delays = tracks.named(link.target).delay_after(trials, low)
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


def _fitted(scorer: PathScorer, pair: Relation, limit: float) -> Relation | None:
    """The pair with the span and window that suit it, if it then beats both of its classes."""
    tracks, log = scorer.tracks, scorer.tracks.log
    high, best, most = pair.window(log)[1], pair, 0.0
    for ticks in dict.fromkeys(int(x * high) for x in _SPANS):
        span = round_outwards(0, ticks, log.per_unit)[1] if ticks else 0.0
        hits = _trials(tracks, wide := replace(pair, span=span, min_delay=0.0))[1]
        if (merit := hits.sum() ** 2 / (len(hits) + 5)) > 1.02 * most:
            best, most = wide, merit
    trials, hits = _trials(tracks, best)
    if hits.sum() < 5:
        return None
    luck = luck_of(scorer.chance, trials, best)
    delays = tracks.named(pair.target).delay_after(trials)
    rate = -ln(1 - (luck.hits + 0.5) / (luck.copies + 1)) / high
    low, top = round_outwards(*fit_window(delays, high, rate), log.per_unit)
    best = replace(best, min_delay=low, max_delay=top)
    if _log_p_of_pair(tracks, best) > limit:
        return None
    trials, hits = _trials(tracks, best)
    luck = luck_of(scorer.chance, trials, best)
    return best if luck.log_p(int(hits.sum()), len(hits)) <= limit else None


def _log_p_of_pair(tracks: Tracks, pair: TimedLink) -> float:
    """The test that a pair is far more often right than either class is without the other."""
    both, hits = _trials(tracks, pair)
    span, worst = tracks.log.to_ticks(pair.span), -inf
    for name in pair.sources:
        alone = replace(pair, source=name, partners=())
        trials, lucky = _trials(tracks, alone)
        lucky = lucky[both.within(trials, -span, span) == 0]
        if not len(lucky) or not len(hits) or hits.mean() < _SHARPER * lucky.mean():
            return 0.0
        worst = max(worst, _log_p(hits, lucky))
    return worst


def _best_split(name: str, column: LabelColumn, codes: Codes, hits: Flags) -> tuple[float, Literal]:
    """The values with most hits, or a side of a cut in numbers, with its corrected log p-value."""
    size = len(column.labels)
    trials, right = (np.bincount(x[x >= 0], minlength=size) for x in (codes, codes[hits]))
    used, numbers = np.flatnonzero(trials >= _FEWEST), as_numbers(column.labels)
    graded = len(used) > 2 and None not in numbers
    values = np.array(numbers if graded else -right / trials.clip(1))
    order = used[np.argsort(values[used], kind="stable")]
    best, splits = (
        (0.0, Literal(name, ("",))),
        Family(2 * len(order) if graded else 2 ** len(order)),
    )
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
