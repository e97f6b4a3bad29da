"""The items of all sites by subject: who holds each, and where and when it holds or fails."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import LeadsTo, attributes_of, sides
from fourfold.grammar.judgements import Verdict
from fourfold.grammar.parser import parse_item
from fourfold.kb.ranking import grouped
from fourfold.kb.sites.knowledge_base import KnownItem, SiteEvidence
from fourfold.kb.sites.track_records import apart
from fourfold.ontology.beliefs import ItemTrial, PooledEvidence
from fourfold.ontology.iris import digest
from fourfold.ontology.kinds.items import ItemFinding, item_wording
from fourfold.ontology.records import Belief, Report
from fourfold.reports import layout

MOST_SITES = 50
"""The sites that an item lists one by one, with those at which it fails first. A thousand would
make a page of tens of megabytes."""

_STANDINGS = {
    "disputed": "conflict",
    "contradicted": "conflict",
    "with exceptions": "conflict",
    "inconsistent": "inconsistent",
    "confirmed": "known",
    "true": "known",
    "consistent": "consistent",
    **dict.fromkeys(["not true", "no evidence", "too few rows", "not tested"], "neutral"),
    **dict.fromkeys(["overruled", "retracted", "removed"], "neutral"),
}
"""How an item can stand, with its colour, in the order of reading."""


def words(verdict: Verdict) -> str:
    return "not true" if verdict is Verdict.FALSE else str(verdict.value)


def tone(standing: str) -> str:
    return _STANDINGS[standing]


class SiteLine(NamedTuple):
    """One site's part in an item."""

    name: str
    link: str
    finding: ItemFinding | None
    trials: list[tuple[str, ItemTrial, bool]]
    """Each with its edition in words, and whether it counts in the pooled evidence."""
    pooled: PooledEvidence | None

    @property
    def pooling_tells_more(self) -> bool:
        own = self.finding
        return bool(
            self.pooled and own and not own.exceptions and self.pooled.verdict is not own.verdict
        )

    @property
    def has_exceptions(self) -> bool:
        """Whether an item on classes fails for some of its instances here, and holds for most."""
        own = self.finding
        return bool(
            own and own.exceptions and 2 * sum(x.holds for x in own.instances) >= len(own.instances)
        )

    @property
    def standing(self) -> str:
        return (
            "with exceptions"
            if self.has_exceptions
            else words(self.finding.verdict)
            if self.finding
            else ""
        )

    @property
    def holds(self) -> bool:
        """In the latest edition, or else in its editions together."""
        if not self.finding or self.finding.verdict.is_against or self.finding.exceptions:
            return False
        is_open = self.finding.says_more_often or not self.finding.is_contradicted
        together = self.pooled.verdict if self.pooled and is_open else None
        return self.finding.verdict.is_for or together in (Verdict.CONFIRMED, Verdict.TRUE)

    @property
    def fails(self) -> bool:
        if not self.finding or self.holds or self.has_exceptions:
            return False
        return self.finding.is_contradicted or bool(
            self.pooled and self.pooled.verdict is Verdict.CONTRADICTED
        )


class Word(NamedTuple):
    """One line of knowledge, and the sites that have it."""

    belief: Belief
    sites: list[str]
    fates: Sequence["Word"] = ()
    """The same line where it is retracted or overruled."""
    in_force_at: Collection[str] = ()


@dataclass(frozen=True, eq=False)
class ItemCard:
    item: KnownItem
    lines: list[SiteLine]
    """Those at which it fails come first."""
    said: list[Word]

    @property
    def anchor(self) -> str:
        return "n" + digest(self.item.text)[:12]

    @property
    def wording(self) -> str:
        return (
            item_wording(self.item.pattern, self.item.text) if self.item.pattern else self.item.text
        )

    @cached_property
    def subject(self) -> str:
        """What it says something about: its effect, or else its first attribute."""
        if (pattern := self.item.pattern) and pattern.about:
            return (pattern.effects or pattern.about)[0].label
        with suppress(FourfoldError):
            if isinstance(formula := parse_item(self.item.text).formula, LeadsTo):
                return formula.effect
            return attributes_of(*sides(formula)[1:2], *sides(formula))[0]
        return "other"

    @cached_property
    def standing(self) -> str:
        beliefs, tested = (
            [y for x in self.item.sites.values() for y in x.beliefs],
            [x.finding for x in self.lines if x.finding],
        )
        if beliefs and not any(x.is_in_force for x in beliefs):
            return "overruled" if any(x.overruled_by for x in beliefs) else "retracted"
        if not tested:
            return "not tested" if beliefs else "removed"
        together = self.item.pooled and self.item.pooled.verdict
        if failing := [x.finding for x in self.lines if x.fails and x.finding]:
            if any(x.holds or x.has_exceptions for x in self.lines):
                return "disputed"
            if not all(x.says_more_often for x in failing):  # Such a rule may just lack rows.
                return "contradicted"
        if any(x.has_exceptions for x in self.lines):
            return "with exceptions"
        if together and (together.is_for or together.is_against):
            return words(together)
        return min((words(x.verdict) for x in tested), key=list(_STANDINGS).index)

    @property
    def is_on_classes(self) -> bool:
        return any(len(x.finding.instances) > 1 for x in self.lines if x.finding)

    @property
    def left_out(self) -> int:
        """How many verdicts could be pooled, if they did not share rows with others."""
        return sum(y.z is not None and not counts for x in self.lines for _, y, counts in x.trials)


@dataclass(frozen=True, eq=False)
class KnowledgePage:
    cards: list[ItemCard]
    sites: int

    @cached_property
    def subjects(self) -> list[list[ItemCard]]:
        """In the order of the alphabet, and within each the most alarming first."""
        order = list(_STANDINGS)
        cards = sorted(self.cards, key=lambda x: (x.subject.casefold(), order.index(x.standing)))
        return grouped(cards, lambda x: x.subject.casefold())

    @property
    def standings(self) -> list[tuple[str, int]]:
        counts = Counter(x.standing for x in self.cards)
        return [(x, counts[x]) for x in _STANDINGS if counts[x]]

    @property
    def sources(self) -> set[str]:
        return {y.belief.source.label for x in self.cards for y in x.said if y.belief.source}

    @cached_property
    def layers(self) -> set[str]:
        return {y.belief.layer for x in self.cards for y in x.said if y.belief.layer}


def knowledge_page(
    items: Sequence[KnownItem],
    reports: Sequence[Report],
    names: Sequence[str],
    folders: Sequence[str],
) -> KnowledgePage:
    def card(item: KnownItem) -> ItemCard:
        sites = sorted(item.sites.items())
        lines = [
            _line(x, reports[i], names[i], folders[i]) for i, x in sites if x.finding or x.track
        ]
        lines.sort(
            key=lambda x: (
                not x.fails,
                not x.has_exceptions,
                not any(y.contradicts for _, y, _ in x.trials),
            )
        )
        said = grouped(
            ((y, names[i]) for i, x in sites for y in x.beliefs), lambda x: _line_of(x[0])
        )
        return ItemCard(item, lines, list(map(_word, said)))

    return KnowledgePage(list(map(card, items)), len(reports))


def _word(uses: Sequence[tuple[Belief, str]]) -> Word:
    def of(own: Sequence[tuple[Belief, str]]) -> Word:
        return Word(own[0][0], list(dict.fromkeys(site for _, site in own)))

    ended = grouped((x for x in uses if not x[0].is_in_force), lambda x: _fate_of(x[0]))
    in_force_at = {site for x, site in uses if x.is_in_force}
    return of(uses)._replace(fates=list(map(of, ended)), in_force_at=in_force_at)


def _line_of(belief: Belief) -> Hashable:
    """What is the same wherever one line is used."""
    source = belief.source and belief.source.label
    return belief.text, belief.layer, source, belief.date, belief.note


def _fate_of(belief: Belief) -> Hashable:
    ended, winner = belief.retraction, belief.overruled_by
    return ended and (ended.reason, ended.date), winner and _line_of(winner)


def _line(own: SiteEvidence, report: Report, name: str, folder: str) -> SiteLine:
    trials = own.track.trials if own.track else ()
    counted = apart(trials)
    labelled = [
        (x.period.label if x.period else f"edition {x.rank}", x, x in counted) for x in trials
    ]
    link = f"{folder}/index.html" + (f"#{layout.anchor(own.finding)}" if own.finding else "")
    return SiteLine(name, link, own.finding, labelled, own.track.pooled if own.track else None)
