"""The default question's exact tests of the conditions that passed the miner's screen."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeAlias

import polars as pl

from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.formulas import (
    And,
    Boolean,
    Claim,
    Influence,
    Item,
    Or,
    attributes_of,
    join,
    negate,
    sides,
)
from fourfold.grammar.judgements import Check, Verdict
from fourfold.grammar.quantifiers import Criterion
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.claims import histograms
from fourfold.kb.knowledge.claims.checks import check_claims
from fourfold.kb.knowledge.claims.differences import both
from fourfold.kb.knowledge.items import ItemIndex
from fourfold.kb.knowledge.links import are_linked
from fourfold.kb.knowledge.overlaps import shared_rows
from fourfold.kb.ranking import leader_keys
from fourfold.miners.rules.counting import RuleCounter
from fourfold.ontology.exchange.rule_files import conjuncts
from fourfold.runtime.arrays import Codes

Stated: TypeAlias = Claim | Influence
Criteria: TypeAlias = tuple[Criterion, ...]

HOLDS = (Verdict.TRUE, Verdict.CONFIRMED)


class Confirmed(NamedTuple):
    """A formula that has passed its tests."""

    rank: int
    """Its own position, or that of a stronger formula which it stands for."""
    position: int
    check: Check


@dataclass(frozen=True)
class Tester:
    """Tests formulas of one kind in one table."""

    table: Table
    items: Sequence[Item]

    same_rows: ClassVar[float] = 0.5
    """Findings on one subject share a group if the smaller has such a share of rows in common."""
    refines: ClassVar[bool] = False
    """Whether a finding is kept even if stronger ones on its subject account for it."""
    has_mirrors: ClassVar[bool] = False
    """Whether a condition and its negation give the same finding, so that one is enough."""
    reads_knowledge: ClassVar[bool] = True
    """Whether its tests hold known causes fixed, and so must be made again when those change."""

    @property
    def counter(self) -> RuleCounter:
        return self.table.derived(RuleCounter)

    @cached_property
    def known(self) -> ItemIndex:
        return ItemIndex(self.items)

    @staticmethod
    def claim(formula: Any) -> Claim:
        """A formula as a claim, which can have groups and terms."""
        assert isinstance(formula, Claim)
        return formula

    def checks(self, formulas: Sequence[Any], criteria: Criteria = ()) -> list[Check]:
        claims = [replace(self.claim(x), criteria=criteria) for x in formulas]
        return check_claims(claims, self.counter, self.known)

    def adds(self, trials: Sequence[tuple[Any, Any, float]]) -> list[bool]:
        """For each formula, whether the contrast of a literal and its negation passes a level."""
        checks = self.checks([contrast for _, contrast, _ in trials])
        return [_passes(x, level) for x, (*_, level) in zip(checks, trials, strict=True)]

    def confirmed(self, formulas: Sequence[Stated], frame: pl.DataFrame) -> list[Confirmed]:
        """The formulas that are significant with each literal, by their ``_position`` in a frame.

        Those on one subject bear on each other, and must be given together.
        """
        found, lengths = dict[int, Check](), [len(conjuncts(x.condition)) for x in formulas]
        for length in sorted(set(lengths)):
            shorter = defaultdict(list)
            for i in found if length > 1 and not self.refines else ():
                shorter[self._subject(formulas[i])].append(i)
            news = [
                i
                for i, x in enumerate(formulas)
                if lengths[i] == length
                and self._leader(i, formulas, shorter[self._subject(x)]) == i
            ]
            found |= self._passing(news, formulas, frame)
        rows, positions = sorted(found), frame["_position"]
        ranks = self._without_mirrors(rows, formulas) if self.has_mirrors else {i: i for i in rows}
        kept = ranks if self.refines else self._news(ranks, formulas, frame)
        return [Confirmed(positions[ranks[i]], positions[i], found[i]) for i in kept]

    def keys(self, formulas: Sequence[Stated], statuses: Codes) -> list[int]:
        """Formulas say the same if they share their subject and rows, or only swap roles."""
        subjects = list(map(self._subject, formulas))
        names = (frozenset(attributes_of(*sides(x))) for x in formulas)
        blocks = zip(subjects, names, statuses.tolist(), strict=True)
        return leader_keys(
            ([(x, status), (y, status)] for x, y, status in blocks),
            lambda i, j: subjects[i] != subjects[j] or self._leader(i, formulas, [j]) == j,
        )

    def _without_mirrors(self, rows: list[int], formulas: Sequence[Stated]) -> dict[int, int]:
        """Of a condition and its negation, the one with fewer rows, and the better of the ranks."""
        counter, mirrors = self.counter.running, defaultdict[Hashable, list[tuple[int, int]]](list)
        for i in rows:
            own = formulas[i].condition
            if not own or isinstance(own, And) or self.claim(formulas[i]).first:
                mirrors[i].append((0, i))
                continue
            halves = counter.rows(own)
            split = attributes_of(own), frozenset(x.tobytes() for x in halves)
            mirrors[self._subject(formulas[i]), split].append((int(counter.weigh(halves[0])), i))
        return {min(x)[1]: x[0][1] for x in mirrors.values()}

    def _news(
        self, rows: Iterable[int], formulas: Sequence[Stated], frame: pl.DataFrame
    ) -> Iterator[int]:
        """Those that lie within stronger ones on their subject, or hold without those rows."""
        counter, told = self.counter.running, defaultdict[Hashable, list[Boolean | None]](list)
        for i in rows:
            formula, others = formulas[i], told[self._subject(formulas[i])]
            if others and None not in others:
                covered = join(Or, filter(None, others))
                if 0 < shared_rows(formula.condition, covered, counter)[0] < MOSTLY:
                    rest = replace(formula, condition=both(negate(covered), formula.condition))
                    if not _passes(self.checks([rest])[0], frame["_literal_level"][i]):
                        continue
            others.append(formula.condition)
            yield i

    def _subject(self, formula: Stated) -> Hashable:
        claim = self.claim(formula)
        return attributes_of(*claim.own_parts.values()), claim.first, claim.second

    def _leader(self, own: int, formulas: Sequence[Stated], others: Sequence[int]) -> int:
        """The first of some others that is stronger and has much the same rows, or else itself."""
        rows, counter = formulas[own].condition, self.counter.running
        for i in others:
            if i < own and max(shared_rows(rows, formulas[i].condition, counter)) >= self.same_rows:
                return i
        return own

    def _passing(
        self, rows: list[int], formulas: Sequence[Stated], frame: pl.DataFrame
    ) -> dict[int, Check]:
        levels, literal_levels, margins = frame["_level", "_literal_level", "_margin"]
        for place in (0, 1):
            contrasts = {i: x for i in rows if (x := _contrast(self.claim(formulas[i]), place))}
            adds = self.adds([(formulas[i], x, literal_levels[i]) for i, x in contrasts.items()])
            failed = {i for i, x in zip(contrasts, adds, strict=True) if not x}
            rows = [i for i in rows if i not in failed]
        # The literals of a contrast have had only the miner's test, which knows nothing of drift.
        return {
            i: x
            for i, x in zip(rows, self.checks([formulas[i] for i in rows]), strict=True)
            if _passes(x, levels[i])
            and (not self.claim(formulas[i]).first or margins[i] ** 2 >= x.design_effect)
        }


class HistogramTester(Tester):
    same_rows, refines, has_mirrors, reads_knowledge = MOSTLY, True, True, False

    def adds(self, trials: Sequence[tuple[Any, Any, float]]) -> list[bool]:
        counter, levels = self.counter.running, [x for *_, x in trials]
        own = histograms.choices([x for _, x, _ in trials], counter.table)
        return list(are_linked(own, levels, counter))


def _passes(check: Check, level: float) -> bool:
    return check.verdict in HOLDS and check.p_adjusted is not None and check.p_adjusted <= level


def _contrast(claim: Claim, place: int) -> Claim | None:
    """A claim with one literal of its condition against the negation, if it has so many."""
    literals = list(conjuncts(claim.condition))
    if claim.first or place >= len(literals):
        return None
    literal = literals.pop(place)
    rest = join(And, literals) if literals else None
    return replace(claim, first=literal, second=negate(literal), condition=rest)
