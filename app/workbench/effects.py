"""What a change of the knowledge does to a report. It is found by making that report."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Decision, Formula, Item, Ruling
from fourfold.grammar.parser import parse_subject
from fourfold.grammar.printing import show
from fourfold.grammar.sentences import sentence
from fourfold.kb.knowledge.offers import wider_offers
from fourfold.kb.knowledge.sameness import Sameness
from fourfold.ontology.records import Answer, Finding
from fourfold.reports.tally import TO_READ, Tally, standing, theme
from fourfold.workbench.knowledge_text import with_lines
from fourfold.workbench.workbench import OpenStudy, UndisclosedReport

_MOST_LINES = 8
"""An offer that needs more lines of knowledge than this is too long for an expert to check."""


@dataclass(frozen=True, eq=False)
class ReportChange:
    before: Tally
    after: Tally
    meant: Finding | None = None
    """The finding that the change is made for."""
    elsewhere: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By each other site, the conflicts that it would hide there, in words."""

    @property
    def set_aside(self) -> int:
        return self.after.set_aside - self.before.set_aside

    @cached_property
    def hidden(self) -> list[Finding]:
        """The conflicts that would go with it."""
        gone = _lacking(self.before, self.after, "conflict")
        return [x for x in gone if not self.meant or theme(x) != theme(self.meant)]

    @cached_property
    def raised(self) -> list[Finding]:
        """The conflicts that it would bring."""
        return _lacking(self.after, self.before, "conflict")


def _lacking(one: Tally, other: Tally, *standings: str) -> list[Finding]:
    """The leaders in one report whose like the other lacks."""

    def key(finding: Finding) -> Hashable:
        return theme(finding), standing(finding)

    others = set(map(key, other.leaders(*standings)))
    return list({key(x): x for x in one.leaders(*standings) if key(x) not in others}.values())


@dataclass(frozen=True)
class Offer:
    formulas: Sequence[Formula]
    words: str
    effect: ReportChange

    @property
    def text(self) -> str:
        return "\n".join(map(show, self.formulas))


@dataclass(frozen=True)
class WhatIf:
    """One site's report as it is, and as it would be with further items."""

    study: OpenStudy
    folder: str
    text: str
    expert: str

    @property
    def now(self) -> UndisclosedReport:
        return self.study.reading(self.folder, self.text)

    def reading(self, formulas: Sequence[Formula]) -> UndisclosedReport:
        return self.study.reading(self.folder, self._with(formulas))

    def _with(self, formulas: Sequence[Formula]) -> str:
        return with_lines(self.text, [show(Item(x, self.expert or "you")) for x in formulas])

    def effect(self, formulas: Sequence[Formula], meant: Finding | None = None) -> ReportChange:
        before, after = (
            self.study.conflicts(self.folder, x) for x in (self.text, self._with(formulas))
        )
        hidden = {
            site: [y for x, y in own.items() if x not in after[site]]
            for site, own in before.items()
        }
        tallies = self.now.summary.tally, self.reading(formulas).summary.tally
        return ReportChange(*tallies, meant, {site: x for site, x in hidden.items() if x})

    def offers(self, answer: Answer, group: Sequence[Finding], ruling: Ruling) -> list[Offer]:
        """The ways to decide on a group, from the narrowest to the widest."""
        site, own = self.now.site, Decision(ruling, parse_subject(group[0].subject))
        found, sign = list[Offer](), -1 if getattr(answer, "negative", False) else 1
        for formulas in wider_offers(ruling, own.subject, site.table, site.log, sign):
            with suppress(FourfoldError):  # It contradicts the knowledge.
                words = " ".join(sentence(x, site.table.schema) for x in formulas)
                found += self._whole(
                    Offer(formulas, words, self.effect(formulas, group[0])), answer, group, ruling
                )
        found.sort(key=lambda x: (x.effect.set_aside, -x.effect.after.left))
        narrowest = Offer(
            [own], "Just this finding, and those that say the same.", self.effect([own], group[0])
        )
        return [narrowest, *found]

    def _whole(
        self, offer: Offer, answer: Answer, group: Sequence[Finding], ruling: Ruling
    ) -> list[Offer]:
        """The offer with a decision on each variant that it leaves, or nothing if they are many."""
        sameness, own = Sameness(self.now.site.table), parse_subject(group[0].subject)

        def is_alike(finding: Finding) -> bool:
            return (other := parse_subject(finding.subject)) == own or sameness.is_variant(
                own, other
            )

        while siblings := list(filter(is_alike, _siblings(offer.effect, answer.name, group))):
            formulas = [
                *offer.formulas,
                *(Decision(ruling, parse_subject(x.subject)) for x in siblings),
            ]
            if len(formulas) > _MOST_LINES:
                return []
            offer = Offer(formulas, offer.words, self.effect(formulas, group[0]))
        return [offer]


def _siblings(effect: ReportChange, question: str, group: Sequence[Finding]) -> list[Finding]:
    """The findings that would be left to read in a group's place."""
    before, after = (
        [x for x, *_ in tally.groups.get(question, ()) if standing(x) in TO_READ]
        for tally in (effect.before, effect.after)
    )
    members, others = {x.pattern.iri for x in group}, {x.pattern.iri for x in before}
    alike = [[x for x in own if theme(x) == theme(group[0])] for own in (before, after)]
    risen = [x for x in alike[1] if x.pattern.iri not in others and len(alike[1]) >= len(alike[0])]
    return [x for x in after if x.pattern.iri in members or x in risen]
