"""How much of a report is left to read: the sum of its questions' own tallies."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from fourfold.grammar.judgements import Status
from fourfold.kb import ranking
from fourfold.kb.ranking import firsts
from fourfold.kb.tally import Funnel, funnel
from fourfold.ontology.formulas import rule_of
from fourfold.ontology.kinds.items import ExceptionFinding
from fourfold.ontology.kinds.links import MapAnswer, MapCover, mapped_rules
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
    return [x for x in ranking.groups(listed) if x[0].subject]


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

    @cached_property
    def funnels(self) -> dict[str, Funnel]:
        """By the name of a question. Of a report that states none, what it lists is counted."""
        covered = {y.name: x.groups_covered or 0 for x, y in filter(None, [self._mapped])}
        return {
            x.name: funnel(x.findings.ranked)
            if x.groups_to_read is None
            else Funnel(
                x.claims or 0, x.set_aside or 0, groups=x.groups_to_read - covered.get(x.name, 0)
            )
            for x in self.answers
        }

    @cached_property
    def _mapped(self) -> tuple[MapAnswer, RuleAnswer] | None:
        return mapped_rules(self.report)

    @cached_property
    def on_map(self) -> set[str]:
        """The IRIs of the leading rules that the map stands for. They are counted in its links."""
        if not self._mapped:
            return set()
        coverage, rules = MapCover.of(self._mapped[0].findings), self._mapped[1].findings.ranked
        leaders = (x for x in rules.filter(firsts(rules)) if not x.joint)
        return {
            x.iri for x in leaders if x.status and coverage.covers(rule_of(x.pattern), x.status)
        }

    @property
    def links(self) -> int:
        """How many of the groups that are left are links."""
        return self.funnels[self._mapped[0].name].groups if self._mapped else 0

    @property
    def found(self) -> int:
        return sum(x.claims for x in self.funnels.values())

    @property
    def set_aside(self) -> int:
        return sum(x.known for x in self.funnels.values())

    @property
    def left(self) -> int:
        """How many links and other groups are to be read, whether or not this report lists them."""
        return sum(x.groups for x in self.funnels.values())

    @property
    def listed(self) -> int:
        return sum(x.iri not in self.on_map for x in self.leaders(*TO_READ))

    def leaders(self, *standings: str, of: Answer | None = None) -> list[Finding]:
        lists = [self.groups[of.name]] if of else self.groups.values()
        return [x for own in lists for x, *_ in own if standing(x) in standings]

    def listed_in(self, answer: Answer) -> int:
        return len(self.leaders(*TO_READ, of=answer))
