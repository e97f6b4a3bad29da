"""What a change of the knowledge does to a report. It is found by making that report."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fourfold.api.layers import Layers
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Decision, Formula, Item, Ruling
from fourfold.grammar.judgements import Verdict
from fourfold.grammar.parser import parse_subject
from fourfold.grammar.printing import show
from fourfold.grammar.sentences import sentence
from fourfold.kb.knowledge.layers import Layer, Statement
from fourfold.kb.knowledge.offers import wider_offers
from fourfold.kb.knowledge.sameness import Sameness
from fourfold.kb.procedures.shared.generalisation import generalised
from fourfold.ontology.records import Answer, Finding
from fourfold.reports.tally import TO_READ, Tally, standing, theme
from fourfold.workbench.knowledge_text import with_lines
from fourfold.workbench.workbench import OpenStudy, UndisclosedReport

_MOST_LINES = 8
"""An offer that needs more lines of knowledge than this is too long for an expert to check."""


class SiteChange(NamedTuple):
    """What a change does at another site."""

    name: str
    has_layer: bool
    """If not, it only tests the items."""
    verdicts: Sequence[Verdict]
    set_aside: int
    hidden: Sequence[str]
    """The conflicts that would go, in words."""
    raised: Sequence[str]

    @property
    def is_alarming(self) -> bool:
        return bool(self.hidden or self.raised or any(x.is_against for x in self.verdicts))


@dataclass(frozen=True, eq=False)
class ReportChange:
    before: Tally
    after: Tally
    meant: Finding | None = None
    """The finding that the change is made for."""
    elsewhere: Sequence[SiteChange] = ()
    overruled: Sequence[Statement] = ()
    """The lines that would give way here, which may be the new ones."""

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
    layers: Layers
    layer: Layer
    """The one that the items would be added to."""
    expert: str

    @property
    def now(self) -> UndisclosedReport:
        return self.study.reading(self.folder, self.layers)

    def reading(self, formulas: Sequence[Formula]) -> UndisclosedReport:
        return self.study.reading(self.folder, self.with_items(formulas))

    def with_items(self, formulas: Sequence[Formula]) -> Layers:
        lines = [show(Item(x, self.expert or "you")) for x in formulas]
        return self.layers.with_text(self.layer, with_lines(self.layer.text, lines))

    def effect(self, formulas: Sequence[Formula], meant: Finding | None = None) -> ReportChange:
        now, then = self.now, self.reading(formulas)
        old = {(x.item, x.layer.origin) for x in now.site.statements if x.overruled_by}
        overruled = [
            x
            for x in then.site.statements
            if x.overruled_by and (x.item, x.layer.origin) not in old
        ]
        elsewhere = list(self._elsewhere(formulas))
        return ReportChange(now.summary.tally, then.tally, meant, elsewhere, overruled)

    def _elsewhere(self, formulas: Sequence[Formula]) -> Iterator[SiteChange]:
        """Every site tests an item. Only where its layer applies does it set findings aside."""
        layers, lines = self.with_items(formulas), self.reading(formulas).site.statements
        old = {x.item for x in self.now.site.statements}
        items = [y for x in lines if x.item not in old for y in x.bound]
        having = {x.site for x in layers if x.origin == self.layer.origin}
        for name, before in self.study.elsewhere(self.folder, self.layers).items():
            has_layer = not having.isdisjoint([None, self.study.study.key_of(name)])
            after = self.study.elsewhere(self.folder, layers)[name] if has_layer else before
            yield SiteChange(
                name,
                has_layer,
                list(filter(None, map(after.verdict, items))),
                after.set_aside - before.set_aside,
                [y for x, y in before.conflicts.items() if x not in after.conflicts],
                [y for x, y in after.conflicts.items() if x not in before.conflicts],
            )

    def offers(self, answer: Answer, group: Sequence[Finding], ruling: Ruling) -> list[Offer]:
        """The ways to decide on a group, from the narrowest to the widest."""
        site, own = self.now.site, Decision(ruling, parse_subject(group[0].subject))
        found, sign = list[Offer](), -1 if getattr(answer, "negative", False) else 1
        wider = wider_offers(ruling, own.subject, site.table, site.log, sign)
        for each in [[generalised(y, site) for y in x] for x in wider]:
            wider += [[x.item.formula for x in each if x]] * all(each)
        for formulas in wider:
            with suppress(FourfoldError):  # It contradicts the knowledge.
                words = " ".join(sentence(x, site.table.schema.describing(x)) for x in formulas)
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
