"""Where nothing warns of a target in time: the class that comes nearest, and what it lacks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.streams import ClassStreams
from fourfold.miners.signatures.links import LinkFinder
from fourfold.miners.signatures.model import USEFUL, Relation, Score, Signature
from fourfold.miners.signatures.rates import PathScorer

TOO_LATE, SELDOM_RIGHT, UNCONFIRMED = "too late", "seldom right", "unconfirmed"
UNDER_WAY = "under way"


class NearMiss(NamedTuple):
    """A link with its score on the whole log, and why it is no warning."""

    link: Relation
    score: Score
    reason: str
    under_way: float | None = None
    """For that reason, the share of its hits that came when the target had already begun."""


def warns_in_time(signature: Signature, lead: float) -> bool:
    first = signature.outlook and signature.outlook.first_lead_time
    is_early = (first or signature.score.lead_time or 0) >= lead
    return is_early and signature.score.anticipation >= USEFUL


def nearest_miss(
    log: Log,
    targets: Sequence[str],
    links: Sequence[Relation],
    lead: float,
    quiet: Callable[[int], float],
) -> NearMiss | None:
    """The best of some ``links`` into the targets' starts.

    Without any, it is the likeliest source of their starts, or else of any of their events.
    """
    streams = log.derived(ClassStreams)
    scorer, codes = PathScorer(streams), [x for x in map(log.code, targets) if x is not None]
    for finder in (LinkFinder(streams, quiet=quiet), LinkFinder(streams)):
        links = links or finder.into(codes, corrected=False)
    if not (scores := {x: scorer.score([x]) for x in links if x.source not in targets}):
        return None
    link, score = max(scores.items(), key=lambda x: x[1].merit)
    warnings = scorer.predictions([link])[scorer.hits([link])]
    before = log.to_ticks(quiet(log.classes.index(link.target)))
    begun = streams.named(link.target).within(warnings, -before, 0) > 0
    if 2 * begun.sum() > len(begun):
        return NearMiss(link, score, UNDER_WAY, float(begun.mean()))
    if (score.lead_time or 0) < lead:
        return NearMiss(link, score, TOO_LATE)
    return NearMiss(link, score, SELDOM_RIGHT if score.anticipation < USEFUL else UNCONFIRMED)
