"""4ft-Filter for rules that come without their table.

Logic, cuts and conflicts need no rows. Padding and Fr items are judged where the file has the
counts that they need. The model of the knowledge and intervals need rows, so they explain nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from fourfold.grammar.attributes import members
from fourfold.grammar.formulas import (
    And,
    Boolean,
    Frequency,
    Influence,
    Item,
    Rule,
    attributes_of,
    literals,
    sides,
)
from fourfold.grammar.judgements import Explanation, Step
from fourfold.grammar.quantifiers import FourFold, Quantifier
from fourfold.grammar.schema import canonical
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge import cons
from fourfold.kb.knowledge.filtering.cores import CoreJudge, CoreJudgement
from fourfold.kb.knowledge.filtering.declarations import declared_step
from fourfold.kb.knowledge.filtering.labels import Reasons, RuleLabels, below_bounds
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.measures import oriented
from fourfold.miners.rules.verifying import true_of
from fourfold.miners.statistics.exact import log_fisher
from fourfold.miners.statistics.family import Family
from fourfold.ontology.exchange.rule_files import RuleFile, conjuncts


@dataclass(frozen=True, eq=False)
class Margins(Table):
    """A table without its rows: only their number, and perhaps each category's frequency."""

    total: int = 0
    counted: Mapping[str, list[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, file: RuleFile) -> "Margins":
        codes = {x.name: np.empty(0, np.int32) for x in file.schema}
        return cls(file.schema, codes, {}, 0, total=file.rows, counted=file.frequencies)

    @property
    def rows(self) -> int:
        return self.total

    def frequencies(self, name: str) -> NDArray[np.int64]:
        return np.array(self.counted.get(name, [0] * self.schema[name].size), np.int64)


class _ListedCounter(RuleCounter):
    """The four-fold tables that a file lists or implies. Any other is empty."""

    def __init__(self, table: Table, listed: Mapping[Rule, FourFold]) -> None:
        super().__init__(table)
        self.listed = listed
        self._succedents = {x.succedent: y for x, y in listed.items() if not x.condition}

    def four_fold(self, rule: Rule) -> FourFold:
        if rule.antecedent != rule.succedent or rule.condition:
            return self.listed.get(rule, FourFold(0, 0, 0, 0))
        found = self.table.schema.as_categories(rule.succedent)
        if found and (counts := self.table.frequencies(found[0].name).tolist()) and any(counts):
            having = sum(counts[i] for i in members(found[1]))
            return FourFold(having, 0, 0, sum(counts) - having)
        a, b, c, d = self._succedents.get(rule.succedent, (0, 0, 0, 0))
        return FourFold(a + c, 0, 0, b + d)


class _ImportedCoreJudge(CoreJudge):
    """A judge for rules that come without rows."""

    def deduce(self, rule: Rule) -> tuple[Explanation | None, ...]:
        """As the base class, but none if both the item and its opposite give the rule.

        Without rows, logic cannot choose between the two. The cuts may.
        """
        found = super().deduce(rule)
        is_member = found[0] is not None and found[0].step is Step.MEMBERSHIP
        if not is_member and all(self._reasoner.premises(rule, x) for x in (False, True)):
            return None, None, None
        return found


def label_imported_rules(
    listed: Mapping[Rule, FourFold], items: Sequence[Item], table: Table, claim: Quantifier
) -> RuleLabels:
    """Each listed rule's explanation by 4ft-Filter, given bound items of knowledge."""
    counts = np.array(list(listed.values()), np.int64).reshape(-1, 4)
    a, b, c, d = oriented(counts, claim.negative).T
    labels = RuleLabels.unexplained((a + c) / np.maximum(1, a + b + c + d))
    lookup, everyone = _ListedCounter(table, listed), np.arange(len(listed))
    for item in items:
        if isinstance(item.formula, Frequency):
            found = list(_explain_by_frequency(item, item.formula, lookup, claim))
        elif isinstance(item.formula, Influence | Rule):
            found = list(_explain_by_item(item, lookup, claim))
        else:
            steps = (declared_step(item, *_attributes(rule)) for rule in listed)
            found = [step and Explanation(step, (item,)) for step in steps]
        if isinstance(item.formula, Influence) and item.formula.bounds:
            for i in np.flatnonzero(~true_of(item.formula.bounds, counts)).tolist():
                found[i] = below_bounds(found[i])
        labels.offer(Reasons.of(everyone, found, everyone))
    return labels


def _explain_by_frequency(
    item: Item, frequency: Frequency, lookup: _ListedCounter, claim: Quantifier
) -> Iterator[Explanation | None]:
    """Each rule's explanation by ConsM, from the file's confidence for antecedent ⇒ subject."""
    limits, subject = cons.confidence_band(frequency, lookup), cons.frequent_subject(frequency)
    schema, names = lookup.table.schema, set(attributes_of(subject))
    for rule, own in lookup.listed.items():
        weaker = None
        if limits and names & set(attributes_of(rule.succedent)):
            weaker = cons.is_weaker_consequence(subject, rule.succedent, claim, schema)
        a, b, _, _ = lookup.four_fold(replace(rule, succedent=subject)) if weaker else own
        if limits and weaker is not None and a + b and limits[0] <= Fraction(a, a + b) <= limits[1]:
            yield Explanation(Step.DEDUCTION if weaker else Step.MEMBERSHIP, (item,))
        else:
            yield None


def _explain_by_item(
    item: Item, lookup: _ListedCounter, claim: Quantifier
) -> Iterator[Explanation | None]:
    parts = sides(item.formula)
    main, further = set(attributes_of(*parts[:2])), set(attributes_of(*parts[2:]))
    cores = {rule: _core(rule, main, further) for rule in lookup.listed}
    known = {x for core in set(cores.values()) if core for x in _literals(core)}
    judge, judged = (
        _ImportedCoreJudge(item, lookup, claim, known, False),
        dict[Rule, CoreJudgement](),
    )
    for rule, core in cores.items():
        a, b, c, d = lookup.listed[rule].oriented(claim.negative)
        judgement = CoreJudgement()
        if core:
            judgement = judged[core] = judged.get(core) or judge.judge(core)
        if any(_is_mixed(x, main) for x in (rule.antecedent, rule.succedent)):
            # A rule may follow from the item despite other attributes, if those are alternatives.
            own, against, _ = _ImportedCoreJudge(
                item, lookup, claim, _literals(rule), False
            ).deduce(rule)
            if own or against:
                judgement, core = CoreJudgement(own, against), rule
        if judgement.opposition and a * d > b * c:
            yield judgement.opposition
        elif not core or not judgement.support or (core == rule and not judgement.wider):
            yield judgement.support
        else:
            shorter = Rule(*judgement.wider) if judgement.wider else core
            idle = _padding_adds_nothing(rule, shorter, lookup.listed, claim)
            yield replace(judgement.support, step=Step.PADDING) if idle else None


def _attributes(rule: Rule) -> tuple[set[str], set[str]]:
    causes = attributes_of(*filter(None, [rule.antecedent, rule.condition]))
    return set(causes), set(attributes_of(rule.succedent))


def _literals(rule: Rule) -> list[Boolean]:
    cedents = filter(None, (rule.antecedent, rule.succedent, rule.condition))
    return [x for cedent in cedents for x in literals(cedent)]


def _is_mixed(cedent: Boolean, names: set[str]) -> bool:
    about = (set(attributes_of(x)) for x in conjuncts(cedent))
    return any(x & names and x - names for x in about)


def _core(rule: Rule, main: set[str], further: set[str]) -> Rule | None:
    """A rule without its conjuncts on other attributes than an item's."""

    def kept(cedent: Boolean | None, names: set[str]) -> Boolean | None:
        own = [x for x in conjuncts(cedent) if names.issuperset(attributes_of(x))]
        return canonical(And, own) if own else None

    x, y = kept(rule.antecedent, main), kept(rule.succedent, main)
    return Rule(x, y, kept(rule.condition, further)) if x and y else None


def _padding_adds_nothing(
    rule: Rule, core: Rule, listed: Mapping[Rule, FourFold], claim: Quantifier
) -> bool:
    """Whether the file has the core too, and one side's padding makes the rule no stronger."""
    if core not in listed:
        return False
    (a, b, c, _), known = listed[rule], listed[core]
    if rule.succedent == core.succedent:
        cells = (a, b, known.a - a, known.b - b)
    elif (rule.antecedent, rule.condition) == (core.antecedent, core.condition):
        cells = (a, known.a - a, c, known.c - c)
    else:
        return False
    if min(cells) < 0:  # Missing values left other rows out of the two tables.
        return False
    return log_fisher(*FourFold(*cells).oriented(claim.negative)) > Family().log_level
