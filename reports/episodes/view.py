"""Episodes and episode rules arranged for the templates."""

from fourfold.grammar.judgements import Status
from fourfold.kb import ranking
from fourfold.ontology.kinds.episodes import EpisodeAnswer, EpisodeFinding
from fourfold.reports import layout


def groups(question: EpisodeAnswer) -> list[list[EpisodeFinding]]:
    """The groups of findings that stand out from chance."""
    return ranking.groups(x for x in question.findings.ranked if x.significant)


def standing(finding: EpisodeFinding) -> str:
    return layout.standing(finding.status or Status.NEW)


def leaders(question: EpisodeAnswer, wanted: str = "new") -> list[EpisodeFinding]:
    """The best of each group that is new, known or in conflict."""
    return [group[0] for group in groups(question) if standing(group[0]) == wanted]
