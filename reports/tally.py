"""How much of a report is left to read. Every such figure on a page comes from here."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from fourfold.grammar.judgements import Status
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.kinds.items import ExceptionFinding
from fourfold.ontology.kinds.rules import RuleAnswer
from fourfold.ontology.records import Answer, Finding, Report
from fourfold.reports import layout

TO_READ = ("new", "conflict")


def standing(finding: Finding) -> str:
    """New, conflict, followed, dismissed, known, or else redundant."""
    unjudged = Status.CONFLICT if isinstance(finding, ExceptionFinding) else Status.NEW
    own = layout.standing(finding.status or unjudged)
    return "redundant" if finding.redundant and own in TO_READ else own


def is_decided_on(answer: Answer) -> bool:
    """Whether a question's findings are for an expert to read and decide on."""
    return answer.found is not None and answer.findings.row_type.is_decided_on


def groups(answer: Answer) -> list[list[Finding]]:
    """The groups that a question's section lists."""
    listed = (x for x in answer.findings.ranked if x.group or x.significant is not False)
    return [x for x in layout.groups(listed) if x[0].subject]


def theme(finding: Finding) -> Hashable:
    """What a group has in common with the same group in the answer to another question."""
    pattern = finding.pattern
    has_condition = bool(getattr(pattern, "condition", None))
    return pattern.rdf_types, has_condition, frozenset(x.name for x in pattern.about)


@dataclass(frozen=True, eq=False)
class Tally:
    report: Report

    @cached_property
    def answers(self) -> list[Answer]:
        return list(filter(is_decided_on, self.report.answers))

    @cached_property
    def groups(self) -> dict[str, list[list[Finding]]]:
        """By the name of a question."""
        return {x.name: groups(x) for x in self.answers}

    @property
    def found(self) -> int:
        return sum(x.claims for x in self.answers)

    @property
    def set_aside(self) -> int:
        return sum(x.set_aside for x in self.answers)

    @property
    def left(self) -> int:
        """How many groups are to be read. One that answers two questions counts once."""
        return self.count(*TO_READ) + sum(map(self.unlisted, self.answers))

    @property
    def twice(self) -> int:
        return len(self.leaders(*TO_READ)) - self.count(*TO_READ)

    @property
    def followed(self) -> list[Finding]:
        """One leader for each theme that is being followed up."""
        return list({theme(x): x for x in reversed(self.leaders("followed"))}.values())[::-1]

    def leaders(self, *standings: str, of: Answer | None = None) -> list[Finding]:
        lists = [self.groups[of.name]] if of else self.groups.values()
        return [x for own in lists for x, *_ in own if standing(x) in standings]

    def to_read(self, answer: Answer) -> int:
        return len(self.leaders(*TO_READ, of=answer)) + self.unlisted(answer)

    def unlisted(self, answer: Answer) -> int:
        """The groups to read for which a report that withholds nothing has no room."""
        if self.report.disclosure is not Disclosure.OPEN or not isinstance(answer, RuleAnswer):
            return 0
        return max(0, (answer.groups or 0) - len(self.leaders(*TO_READ, of=answer)))

    def count(self, *standings: str) -> int:
        most: Counter[Hashable] = Counter()
        for answer in self.answers:
            most |= Counter(map(theme, self.leaders(*standings, of=answer)))
        return most.total()
