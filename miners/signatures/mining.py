"""Relations and signatures by any of the methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log as ln

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.logs.log import Log
from fourfold.miners.signatures import trees
from fourfold.miners.signatures.model import Path, Relation, Score, Signature
from fourfold.miners.signatures.rates import Rater
from fourfold.miners.signatures.settings import BJT, TESTED, TOM4L, SignatureSettings
from fourfold.miners.signatures.significance import Tester
from fourfold.miners.signatures.stochastic import Representation, mean_delay, with_noise
from fourfold.miners.signatures.tracks import Tracks
from fourfold.runtime import progress

_KEEPS = {
    TESTED: trees.while_rising_without_repeats,
    BJT: trees.until_maximum,
    TOM4L: trees.while_rising,
}


@dataclass(frozen=True)
class Mined:
    signatures: list[Signature]
    rater: Rater
    """On the part of the log that the scores are from."""
    candidates: int


def finder(
    tracks: Tracks,
    method: str,
    noise: int = 0,
    seed: int = 0,
    *,
    width: int | None = None,
    threads: int | None = None,
) -> trees.Finder:
    """A method's relations into any classes. ``width`` spares the work on all but the best."""
    log = tracks.log
    codes = {name: i for i, name in enumerate(log.classes)}
    if method == TESTED:
        tester = Tester(tracks, threads)
        return lambda names: tester.into([codes[x] for x in names])
    chain = Representation.of(with_noise(log, noise, seed))
    if method == BJT:
        information = chain.bj_measure()
        weights = np.where(np.isnan(information), 0, chain.b)
    else:
        information, weights = chain.bj_length(), chain.m_measure()

    def into(j: int) -> list[Relation]:
        own = weights[: len(codes), j]
        return [
            Relation(
                source=log.classes[i],
                target=log.classes[j],
                min_delay=0.0,
                max_delay=mean_delay(tracks[i], tracks[j], log.per_unit),
                probability=float(chain.p[i, j]),
                information=float(information[i, j]),
                weight=float(own[i]),
            )
            for i in np.argsort(-own, kind="stable")[: np.count_nonzero(own)][:width].tolist()
        ]

    return lambda names: [relation for name in names for relation in into(codes[name])]


def mine(
    log: Log, targets: Sequence[str], asked: SignatureSettings, threads: int | None = None
) -> Mined:
    """The signatures of some classes, best first. The tested method scores them on the last third
    of the log, having found and fitted them on the rest."""
    if asked.method == TESTED:
        fitting, scoring = map(Tracks, held_out(log))
    else:
        fitting = scoring = Tracks(log)
    find = finder(
        fitting, asked.method, asked.noise, asked.seed, width=asked.width, threads=threads
    )
    # The classes of a variable that is the target are the failure itself, and no warning of it.
    inner = {x: y for x, y in zip(log.classes, log.variables, strict=True) if x != y}
    named = set(map(folded, asked.target))
    inner = {x: y for x, y in inner.items() if folded(y) in named and x in targets}

    def warns(x: Relation) -> bool:
        return x.direct and not (x.source in inner and inner[x.source] == inner.get(x.target))

    paths = trees.grow(
        lambda names: list(filter(warns, find(names))),
        targets,
        asked.depth,
        asked.width,
        _KEEPS[asked.method],
    )
    rater, found = Rater(scoring), []
    with progress.task("Scoring chains", len(paths)) as advance:
        # In this order, paths that begin alike share the search for their instances.
        for path in sorted(paths, key=lambda path: [x.source for x in path]):
            if _may_pass(rater, path, asked):
                score = rater.score(path)
                if passes(score, asked.method, *asked.thresholds):
                    found.append(Signature(path, score))
            advance(1)
    return Mined(sorted(found, key=lambda x: (-x.score.merit, len(x.path))), rater, len(paths))


def _may_pass(rater: Rater, path: Path, asked: SignatureSettings) -> bool:
    hits = len(rater.leads(path))
    return hits > 0 and hits / len(rater.predictions(path)) >= asked.thresholds[0]


def passes(score: Score, method: str, anticipation: float, cover: float) -> bool:
    """BJT4S. A tested signature must also beat chance where it is scored."""
    beats_chance = score.log_p <= ln(ALPHA) and score.anticipation > score.chance
    enough = score.anticipation >= anticipation and score.cover >= cover
    return enough and (beats_chance or method != TESTED)


def held_out(log: Log) -> tuple[Log, Log]:
    """The first two thirds of the events, and the rest.

    Cases that each count time from their own start are divided whole.
    """
    if not len(log):
        return log, log
    _, alike = np.unique(log.ticks[log.starts[:-1]], return_counts=True)
    order = log.sequence if 2 * alike.max() > len(log.sequences) >= 10 else log.ticks
    early = order < np.partition(order, k := 2 * len(log) // 3)[k]
    return log.subset(early), log.subset(~early)
