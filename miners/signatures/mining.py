"""Relations and signatures by any of the methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log as ln

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.tracks import Tracks
from fourfold.miners.signatures import trees
from fourfold.miners.signatures.model import Path, Relation, Score, Signature
from fourfold.miners.signatures.rates import PathScorer
from fourfold.miners.signatures.settings import (
    BJT,
    TESTED,
    TOM4L,
    RelationSettings,
    SignatureSettings,
)
from fourfold.miners.signatures.significance import RelationFinder
from fourfold.miners.signatures.stochastic import Representation, mean_delay, with_noise
from fourfold.miners.statistics.exact import log_fisher
from fourfold.runtime import progress

_KEEPS = {
    TESTED: trees.while_rising_without_repeats,
    BJT: trees.until_maximum,
    TOM4L: trees.while_rising,
}


@dataclass(frozen=True)
class ChainSet:
    """Scored chains of relations, best first."""

    signatures: list[Signature]
    redundant: list[bool]
    """By chain, whether others explain it. Those that are come last."""
    candidates: int
    relations: Sequence[Relation] = ()
    """Where relations were asked for: all that were found, the indirect ones too."""


def relation_finder(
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
        tester = RelationFinder(tracks, threads)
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


def mine_relations(
    log: Log, targets: Sequence[str], asked: RelationSettings, threads: int | None = None
) -> ChainSet:
    """The relations into some classes, each as a chain of one link scored on the whole log."""
    tracks = Tracks(log)
    find, scorer = (
        relation_finder(tracks, asked.method, asked.noise, asked.seed, threads=threads),
        PathScorer(tracks),
    )
    relations = sorted(find(targets), key=lambda x: (not x.direct, -x.weight))
    shown = [x for x in relations if x.direct or asked.indirect]
    pairs = len(targets) * (len(log.classes) - (asked.method == TESTED))
    scored = [Signature((x,), scorer.score([x])) for x in shown]
    return ChainSet(scored, [not x.direct for x in shown], pairs, relations)


def mine(
    log: Log, targets: Sequence[str], asked: SignatureSettings, threads: int | None = None
) -> ChainSet:
    """The signatures of some classes, best first. The tested method scores them on the last third
    of the log, having found and fitted them on the rest."""
    if asked.method == TESTED:
        fitting, scoring = map(Tracks, holdout_split(log))
    else:
        fitting = scoring = Tracks(log)
    find = relation_finder(
        fitting, asked.method, asked.noise, asked.seed, width=asked.width, threads=threads
    )
    # The classes of a variable that is the target are the failure itself, and no warning of it.
    inner = {x: y for x, y in zip(log.classes, log.variables, strict=True) if x != y}
    named = set(map(folded, asked.target))
    inner = {x: y for x, y in inner.items() if folded(y) in named and x in targets}

    def warns(x: Relation) -> bool:
        return x.direct and not (x.source in inner and inner[x.source] == inner.get(x.target))

    paths = trees.grow_paths(
        lambda names: list(filter(warns, find(names))),
        targets,
        asked.depth,
        asked.width,
        _KEEPS[asked.method],
    )
    scorer, found = PathScorer(scoring), []
    with progress.task("Scoring chains", len(paths)) as advance:
        # In this order, paths that begin alike share the search for their instances.
        for path in sorted(paths, key=lambda path: [x.source for x in path]):
            if _may_pass(scorer, path, asked):
                score = scorer.score(path)
                if passes(score, asked.method, *asked.thresholds):
                    found.append(Signature(path, score))
            advance(1)
    scores = {x.path: x.score for x in found}
    redundant = {x.path: _is_redundant(x, scores) for x in found}
    found.sort(key=lambda x: (redundant[x.path], -x.score.merit, len(x.path)))
    return ChainSet(found, [redundant[x.path] for x in found], len(paths))


def _is_redundant(signature: Signature, scores: dict[Path, Score]) -> bool:
    """Whether a shorter end of the chain is a signature too, and not clearly less reliable."""
    own = signature.score
    for start in range(1, len(signature.path)):
        if shorter := scores.get(signature.path[start:]):
            hits, misses = shorter.hits - own.hits, shorter.predictions - shorter.hits
            missed = own.predictions - own.hits
            return log_fisher(own.hits, missed, hits, misses - missed) > ln(ALPHA)
    return False


def _may_pass(scorer: PathScorer, path: Path, asked: SignatureSettings) -> bool:
    hits = len(scorer.leads(path))
    return hits > 0 and hits / len(scorer.predictions(path)) >= asked.thresholds[0]


def passes(score: Score, method: str, anticipation: float, cover: float) -> bool:
    """BJT4S. A tested signature must also beat chance where it is scored."""
    beats_chance = score.log_p <= ln(ALPHA) and score.anticipation > score.chance
    enough = score.anticipation >= anticipation and score.cover >= cover
    return enough and (beats_chance or method != TESTED)


def holdout_split(log: Log) -> tuple[Log, Log]:
    """The first two thirds of the events, and the rest.

    Cases that each count time from their own start are divided whole.
    """
    if not len(log):
        return log, log
    _, alike = np.unique(log.ticks[log.starts[:-1]], return_counts=True)
    order = log.sequence if 2 * alike.max() > len(log.sequences) >= 10 else log.ticks
    early = order < np.partition(order, k := 2 * len(log) // 3)[k]
    return log.subset(early), log.subset(~early)
