"""Several reports side by side: for each question and pattern, every site's finding or none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fourfold.grammar.judgements import Outcome, Verdict
from fourfold.kb.sites.alignment import Alignment
from fourfold.kb.sites.translation import Identities, Translator
from fourfold.ontology import guha
from fourfold.ontology.comparisons import RequestedQuestion, kind_of
from fourfold.ontology.records import Finding, Question, Report

_OUTCOMES = {
    Verdict.CONFIRMED: Outcome.HOLDS,
    Verdict.TRUE: Outcome.HOLDS,
    Verdict.TOO_FEW_ROWS: Outcome.TOO_FEW_ROWS,
    Verdict.NOT_TESTED: Outcome.NOT_TESTED,
}


def outcome_of(finding: Finding | None) -> Outcome:
    """How a pattern fares at a site. One that a report does not mention was not tested."""
    if isinstance(finding, guha.ItemFinding):
        return _OUTCOMES.get(finding.verdict, Outcome.FAILS)
    return (finding and finding.outcome) or Outcome.NOT_TESTED


@dataclass(eq=False)
class Line:
    """One pattern."""

    cells: dict[int, Finding] = field(default_factory=dict)
    """By the position of the site."""

    @cached_property
    def first(self) -> Finding:
        """The finding of a site that found the pattern, rather than merely counted it."""
        return min(self.cells.values(), key=lambda x: (x.rank is None, x.rank or 0))

    @cached_property
    def counted(self) -> dict[int, Finding]:
        tested = (Outcome.HOLDS, Outcome.FAILS)
        return {i: x for i, x in sorted(self.cells.items()) if outcome_of(x) in tested}

    @cached_property
    def holds(self) -> int:
        return sum(outcome_of(x) is Outcome.HOLDS for x in self.counted.values())


@dataclass(eq=False)
class Topic:
    """One question, as the sites that ask it or have answered it see it."""

    question: Question
    askers: set[int] = field(default_factory=set)
    lines: dict[tuple[int, ...], Line] = field(default_factory=dict)


def line_up(
    reports: Sequence[Report], alignments: Mapping[str, Alignment] | None = None
) -> list[Topic]:
    """``alignments`` are by the IRI of the report that they apply to.

    Questions are the same if they are of one kind and have one quantifier, and then by name. One
    whose name no other site uses joins the first such question that its site does not ask.
    """
    identities, topics = Identities(), list[Topic]()
    translators = [Translator((alignments or {}).get(x.iri, Alignment())) for x in reports]
    asked = [
        (site, question)
        for site, report in enumerate(reports)
        for question in report.questions
        if not isinstance(question, guha.SuggestionQuestion)
    ]
    own = [(site, x) for site, x in asked if not isinstance(x, RequestedQuestion)]
    names = [(kind_of(x), x.name) for _, x in own]

    for site, question in sorted(own, key=lambda x: names.count((kind_of(x[1]), x[1].name)) == 1):
        free = [
            x for x in topics if kind_of(x.question) == kind_of(question) and site not in x.askers
        ]
        alone = names.count((kind_of(question), question.name)) == 1
        topic = next((x for x in free if alone or x.question.name == question.name), None)
        if topic is None:
            topics.append(topic := Topic(question))
        topic.askers.add(site)
        for finding in map(translators[site], question.findings):
            line = topic.lines.setdefault(identities.of_finding(finding), Line())
            line.cells.setdefault(site, finding)
    for site, answered in ((i, x) for i, x in asked if isinstance(x, RequestedQuestion)):
        alike = [x for x in topics if kind_of(x.question) == answered.asked_as]
        for finding in map(translators[site], answered.findings):
            for line in filter(None, (x.lines.get(identities.of_finding(finding)) for x in alike)):
                line.cells.setdefault(site, finding)
    return sorted((x for x in topics if x.lines), key=lambda x: x.question.rank)
