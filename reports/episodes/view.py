"""Episodes and episode rules arranged for the templates."""

from collections.abc import Iterable

from fourfold.grammar.judgements import Status
from fourfold.ontology.kinds.episodes import EpisodeAnswer, EpisodeFinding
from fourfold.reports import layout

_CARDS = 3


def groups(question: EpisodeAnswer) -> list[list[EpisodeFinding]]:
    """The groups of findings that stand out from chance."""
    return layout.groups(x for x in question.findings.ranked if x.significant)


def standing(finding: EpisodeFinding) -> str:
    return layout.standing(finding.status or Status.NEW)


def leaders(question: EpisodeAnswer, wanted: str = "new") -> list[EpisodeFinding]:
    """The best of each group that is new, known or in conflict."""
    return [group[0] for group in groups(question) if standing(group[0]) == wanted]


def cards(found: Iterable[EpisodeFinding]) -> list[EpisodeFinding]:
    """The first few, preferring those that each bring an event not yet shown."""
    seen: set[str] = set()
    fresh: list[EpisodeFinding] = []
    repeats: list[EpisodeFinding] = []
    for finding in found:
        names = {x.name for x in finding.pattern.about}
        (repeats if names <= seen else fresh).append(finding)
        seen |= names
    return [*fresh, *repeats][:_CARDS]
