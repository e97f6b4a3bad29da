"""The search for relations and signatures, by the tested method or by one of the papers'."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from math import log as ln
from typing import Any

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.conventions import NEARLY_AS_GOOD
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.sequences import Neighbours, likely_neighbours
from fourfold.miners.chance.streams import ClassStreams
from fourfold.miners.chance.surrogates import Chance
from fourfold.miners.signatures import trees
from fourfold.miners.signatures.links import LinkFinder, quiet_time
from fourfold.miners.signatures.misses import NearMiss, nearest_miss, warns_in_time
from fourfold.miners.signatures.model import TIME_TO_ACT, Path, Relation, Score, Signature
from fourfold.miners.signatures.outlook import outlook
from fourfold.miners.signatures.rates import PathScorer
from fourfold.miners.signatures.refinement import conditioned, is_improved, paired
from fourfold.miners.signatures.roots import RootCause, root_causes
from fourfold.miners.signatures.settings import (
    BJT,
    TESTED,
    TOM4L,
    RelationSettings,
    SignatureSettings,
)
from fourfold.miners.signatures.stochastic import Representation, mean_delay, with_noise
from fourfold.miners.statistics.exact import log_fisher
from fourfold.runtime import progress
from fourfold.runtime.arrays import Flags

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
    roots: Sequence[RootCause] = ()
    likely_neighbours: int = 0
    """How many pairs of devices were taken for neighbours, where none were given."""
    near_miss: NearMiss | None = None
    is_in_time: bool | None = None
    """For signatures of a target, whether any is of use and leaves time to act."""


def relation_finder(
    streams: ClassStreams,
    method: str,
    noise: int = 0,
    seed: int = 0,
    *,
    width: int | None = None,
    **options: Any,
) -> trees.Finder:
    """A method's relations into any classes. ``width`` spares the work on all but the best.

    The ``options`` are those of a ``LinkFinder``.
    """
    log = streams.log
    codes = {name: i for i, name in enumerate(log.classes)}
    if method == TESTED:
        tester = LinkFinder(streams, **options)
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
                max_delay=mean_delay(streams[i], streams[j], log.per_unit),
                probability=float(chain.p[i, j]),
                information=float(information[i, j]),
                weight=float(own[i]),
            )
            for i in np.argsort(-own, kind="stable")[: np.count_nonzero(own)][:width].tolist()
        ]

    return lambda names: [relation for name in names for relation in into(codes[name])]


def mine_relations(
    log: Log,
    targets: Sequence[str],
    asked: RelationSettings,
    neighbours: Neighbours | None = None,
) -> ChainSet:
    """The relations into some classes, each as a chain of one link scored on the whole log.

    Without given ``neighbours`` the fit takes likely ones, but a hit must be on the same device.
    """
    if group := next((x for x in targets if log.code(x) is None), None):
        raise FourfoldError(f"relations are between classes. Ask for signatures of {group!r}.")
    streams, is_tested = log.derived(ClassStreams), asked.method == TESTED
    likely = likely_neighbours(log) if neighbours is None and is_tested else ()
    scorer = PathScorer(streams, neighbours or ())
    near = PathScorer(streams, likely).near if likely else scorer.near
    find = relation_finder(streams, asked.method, asked.noise, asked.seed, near=near)
    relations = sorted(find(targets), key=lambda x: (not x.direct, -x.weight))
    scores = {x: scorer.score([x]) for x in relations if x.direct or asked.indirect}
    lucky = {x for x, y in scores.items() if is_tested and y.anticipation <= y.chance}
    relations = [x for x in relations if x not in lucky]
    scored = [
        Signature((x,), y, outlook([x], y, scorer)) for x, y in scores.items() if x not in lucky
    ]
    pairs = len(targets) * (len(log.classes) - is_tested)
    redundant = [not x.path[0].direct for x in scored]
    return ChainSet(scored, redundant, pairs, relations, root_causes(log, relations), len(likely))


def mine(log: Log, targets: Sequence[str], asked: SignatureSettings) -> ChainSet:
    """The signatures of some classes and groups, most useful first.

    The tested method scores them on the last third of the log, having fitted them on the rest.
    """
    groups = [x for x in targets if log.code(x) is None]
    parts = [(log.with_group(x), [x]) for x in groups]
    if len(groups) < len(targets):
        parts.append((log, [x for x in targets if x not in groups]))
    mined = [_signatures(*part, asked) for part in parts]
    found = {x.path: x for signatures, *_ in mined for x in signatures}
    redundant, routine = redundant_paths(found), _routine(log)

    def rank(x: Signature) -> tuple[bool, bool, float, int]:
        use = x.score.merit
        if log.in_seconds and asked.method == TESTED:
            use *= min(1, (x.score.lead_time or 0) / (asked.min_lead or TIME_TO_ACT))
        return x.path in redundant, x.path[-1].target in routine, -use, len(x.path)

    ranked = sorted(found.values(), key=rank)
    chains = ChainSet(ranked, [x.path in redundant for x in ranked], sum(x[1] for x in mined))
    if not asked.target or asked.method != TESTED or not len(log):
        return chains
    lead = asked.min_lead or TIME_TO_ACT * log.in_seconds
    if any(warns_in_time(x, lead) for x in ranked):
        return replace(chains, is_in_time=True)
    misses = (
        nearest_miss(*x, y[2], lead, _quiet(x[0], asked)) for x, y in zip(parts, mined, strict=True)
    )
    return replace(chains, near_miss=next(filter(None, misses), None), is_in_time=False)


def _quiet(log: Log, asked: SignatureSettings) -> Callable[[int], float]:
    """By class, the time without it after which it is a target again."""
    if (given := asked.quiet) is not None:
        return lambda _: given
    return cache(partial(quiet_time, log.derived(ClassStreams)))


def _routine(log: Log) -> set[str]:
    """The classes that are not failures, if a column of the log marks the failures."""
    group = log.details.failures()
    if not group or (members := log.details.group(group)) is None:
        return set()
    return set(log.classes) - {log.classes[x] for x in np.unique(log.codes[members]).tolist()}


def _signatures(
    log: Log, targets: Sequence[str], asked: SignatureSettings
) -> tuple[list[Signature], int, list[Relation]]:
    """The signatures of some classes, how many chains were tried, and the links into them."""
    if asked.method == TESTED:
        fitting, scoring = (x.derived(ClassStreams) for x in holdout_split(log))
    else:
        fitting = scoring = log.derived(ClassStreams)
    find = relation_finder(
        fitting,
        asked.method,
        asked.noise,
        asked.seed,
        width=asked.width,
        quiet=_quiet(log, asked),
        indirect=bool(asked.min_lead),
    )
    # The classes of a variable that is the target are the failure itself, and no warning of it.
    inner = {x: y for x, y in zip(log.classes, log.variables, strict=True) if x != y}
    named = set(map(folded, asked.target))
    inner = {x: y for x, y in inner.items() if folded(y) in named and x in targets}

    def warns(x: Relation) -> bool:
        return not (x.source in inner and inner[x.source] == inner.get(x.target))

    relations: list[Relation] = []

    def direct(names: Sequence[str]) -> list[Relation]:
        relations.extend(found := list(filter(warns, find(names))))
        return [x for x in found if x.direct]

    paths = trees.grow_paths(direct, targets, asked.depth, asked.width, _KEEPS[asked.method])
    before, wanted = PathScorer(fitting), set(targets)
    if asked.method == TESTED:
        into = [x for x in relations if x.target in wanted]
        # What a later alarm explains may be the only one that leaves the least lead.
        paths += [(x,) for x in into if not x.direct]
        pairs = [x for x in paired(fitting, into) if warns(replace(x, source=x.partners[0]))]
        links = [*(x[0] for x in paths if len(x) == 1), *pairs]
        paths += [(x,) for x in (*pairs, *conditioned(fitting, links))]
    paths = [
        (*x[:-1], replace(x[-1], min_delay=max(x[-1].min_delay, asked.min_lead)))
        for x in paths
        if x[-1].max_delay >= asked.min_lead
    ]
    scorer, found = PathScorer(scoring), []
    with progress.task("Scoring chains", len(paths)) as advance:
        # In this order, paths that begin alike share the search for their instances.
        for path in sorted(paths, key=lambda path: [x.source for x in path]):
            if _may_pass(scorer, path, asked):
                score = scorer.score(path)
                if passes(score, asked.method, *asked.thresholds) and is_improved(scoring, path[0]):
                    earlier = before if fitting is not scoring else None
                    found.append(Signature(path, score, outlook(path, score, scorer, earlier)))
            advance(1)
    return found, len(paths), [x for x in relations if x.direct and x.target in wanted]


def redundant_paths(found: Mapping[Path, Signature]) -> set[Path]:
    """The chains that say no more than another signature does.

    The other is a suffix of the chain whose precision is not significantly lower. Or it is a pair
    or a condition on the same classes, with nearly the recall and at least half the lead time.
    """
    scores, refined = {path: x.score for path, x in found.items()}, defaultdict(list)
    for path in (x for x in found if x[0].partners or x[0].condition):
        refined[path[0].target].append(path)

    def is_outdone(path: Path, other: Path) -> bool:
        own, theirs, names = scores[path], scores[other], {y for x in path for y in x.sources}
        return (
            other != path
            and names <= set(other[0].sources)
            and (other[0].condition is not None or path[0].condition is None)
            and theirs.covered >= NEARLY_AS_GOOD * own.covered
            and 2 * (theirs.lead_time or 0) >= (own.lead_time or 0)
        )

    return {
        x
        for x in found
        if any(is_outdone(x, y) for y in refined[x[-1].target])
        or _is_no_better_than_suffix(x, scores)
    }


def _is_no_better_than_suffix(path: Path, scores: Mapping[Path, Score]) -> bool:
    own = scores[path]
    for start in range(1, len(path)):
        if shorter := scores.get(path[start:]):
            hits, misses = shorter.hits - own.hits, shorter.predictions - shorter.hits
            missed = own.predictions - own.hits
            return log_fisher(own.hits, missed, hits, misses - missed) > ln(ALPHA)
    return False


def _may_pass(scorer: PathScorer, path: Path, asked: SignatureSettings) -> bool:
    hits = len(scorer.leads(path))
    return hits > 0 and hits / len(scorer.predictions(path)) >= asked.thresholds[0]


def passes(score: Score, method: str, anticipation: float, cover: float) -> bool:
    """BJT4S's thresholds. A tested signature must also be significant on the held-out part."""
    beats_chance = score.log_p <= ln(ALPHA) and score.anticipation > score.to_beat
    enough = score.anticipation >= anticipation and score.cover >= cover
    return enough and (beats_chance or method != TESTED)


def holdout_split(log: Log) -> tuple[Log, Log]:
    """The events that signatures are fitted on, and those that they are scored on."""
    if not len(log):
        return log, log
    parts = log.subset(~(late := held_out(log))), log.subset(late)
    for part in parts:
        part.derived(Chance).periods = log.derived(Chance).periods
    return parts


def held_out(log: Log) -> Flags:
    """The last third of the events.

    The split is by time, or by whole cases if there are ten or more and most start at one time.
    """
    _, alike = np.unique(log.ticks[log.starts[:-1]], return_counts=True)
    order = log.sequence if 2 * alike.max() > len(log.sequences) >= 10 else log.ticks
    late: Flags = order >= np.partition(order, k := 2 * len(log) // 3)[k]
    return late
