"""What a change of the knowledge does to a report. It is found by making that report."""

from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Decision, Formula, Item, Ruling
from fourfold.grammar.parser import parse_subject
from fourfold.grammar.printing import show
from fourfold.grammar.sentences import sentence
from fourfold.kb.knowledge.offers import wider_offers
from fourfold.ontology.records import Answer, Finding
from fourfold.reports.tally import TO_READ, Tally, standing, theme
from fourfold.workbench.knowledge_text import with_lines
from fourfold.workbench.workbench import OpenStudy, Reading


@dataclass(frozen=True, eq=False)
class Effect:
    before: Tally
    after: Tally
    meant: Finding | None = None
    """The finding that the change is made for."""

    @property
    def set_aside(self) -> int:
        return self.after.set_aside - self.before.set_aside

    @cached_property
    def hidden(self) -> list[Finding]:
        """The conflicts, and what was being followed up, that would go with it."""
        gone = _lacking(self.before, self.after, "conflict", "followed")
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
    effect: Effect

    @property
    def text(self) -> str:
        return "\n".join(map(show, self.formulas))


@dataclass(frozen=True)
class Trials:
    """One site's report as it is, and as it would be with further items."""

    study: OpenStudy
    folder: str
    text: str
    expert: str

    @property
    def now(self) -> Reading:
        return self.study.reading(self.folder, self.text)

    def reading(self, formulas: Sequence[Formula]) -> Reading:
        lines = [show(Item(x, self.expert or "you")) for x in formulas]
        return self.study.reading(self.folder, with_lines(self.text, lines))

    def effect(self, formulas: Sequence[Formula], meant: Finding | None = None) -> Effect:
        return Effect(self.now.summary.tally, self.reading(formulas).summary.tally, meant)

    def offers(self, answer: Answer, group: Sequence[Finding], ruling: Ruling) -> list[Offer]:
        """The ways to decide on a group, from the narrowest to the widest. Each takes all of it."""
        table, leader = self.now.site.table, group[0]
        own = Decision(ruling, parse_subject(leader.subject))
        found, sign = list[Offer](), -1 if getattr(answer, "negative", False) else 1
        for formulas in wider_offers(ruling, own.subject, table, sign):
            with suppress(FourfoldError):  # It contradicts the knowledge.
                words = " ".join(sentence(x, table.schema) for x in formulas)
                effect = self.effect(formulas, leader)
                if _leaves_a_sibling(effect, answer.name, group):
                    effect = self.effect(formulas := [*formulas, own], leader)
                found.append(Offer(formulas, words, effect))
        found.sort(key=lambda x: (x.effect.set_aside, -x.effect.after.left))
        return [
            Offer([own], "Just this finding, and those like it.", self.effect([own], leader)),
            *found,
        ]


def _leaves_a_sibling(effect: Effect, question: str, group: Sequence[Finding]) -> bool:
    """Whether one of a group's findings, or one like its leader, would still be left to read."""
    before, after = (
        [x for x, *_ in tally.groups.get(question, ()) if standing(x) in TO_READ]
        for tally in (effect.before, effect.after)
    )
    alike = (Counter(map(theme, x))[theme(group[0])] for x in (after, before))
    members = {x.pattern.iri for x in group}
    return next(alike) >= next(alike) or any(x.pattern.iri in members for x in after)
