"""Rules with their counts but without their table: what passes between fourfold and other tools."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple, Self

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.errors import FourfoldError, at, require_known
from fourfold.grammar.formulas import And, Boolean, Or, Rule, literals, negate, substitute
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import FourFold, Missing, Quantifier
from fourfold.grammar.schema import Schema, canonical
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.ontology.exchange.fields import Coefficient, Field, read_field
from fourfold.runtime.progress import log

PartialFourFold = tuple[int | None, int | None, int | None, int | None]
"""A four-fold table, as far as a file gives it."""

UNCOUNTED: PartialFourFold = (None, None, None, None)


@dataclass(frozen=True, slots=True)
class Listed:
    """A rule as a file lists it, with the counts that the file gives."""

    rule: Rule
    cells: PartialFourFold = UNCOUNTED
    outcome: Outcome = Outcome.HOLDS

    @property
    def counts(self) -> FourFold | None:
        a, b, c, d = self.cells
        return None if a is None or b is None or c is None or d is None else FourFold(a, b, c, d)


@dataclass(frozen=True)
class Task:
    """One run of a miner: a model of PMML, or a question of a report."""

    name: str
    title: str
    rules: Sequence[Listed]
    quantifier: Quantifier | None
    """None for fourfold's default question."""
    missing: Missing = Missing.DELETE
    candidates: int | None = None


class DecisionRule(NamedTuple):
    """A rule as an engine applies it. Without ``where`` it is true of every row."""

    text: str
    where: Boolean | None
    prediction: str
    confidence: float


class DecisionList(NamedTuple):
    """Rules of which the first that is true of a row predicts for it."""

    name: str
    decisions: Sequence[DecisionRule]


class ColumnReading(NamedTuple):
    """What a report says of how an attribute's values were got from the table."""

    numeric: bool = False
    missing: tuple[str, ...] = ()
    formula: str = ""


@dataclass(frozen=True)
class RuleFile:
    """Tasks on one data set. Its rules are canonical, and each occurs once in a task."""

    name: str
    miner: str
    rows: int
    schema: Schema
    frequencies: Mapping[str, list[int]]
    tasks: Sequence[Task]
    causes: Sequence[DecisionList] = ()
    columns: Mapping[str, ColumnReading] = field(default_factory=dict)
    """These two are for scoring engines, and only a report has them."""

    @classmethod
    def of(
        cls, name: str, miner: str, rows: int, fields: Iterable[Field], tasks: Sequence[Task]
    ) -> Self:
        """A file in canonical form, from rules whose literals have the file's own labels."""
        used: dict[str, dict[Coefficient, None]] = defaultdict(dict)
        for cedent in dict.fromkeys(x for task in tasks for x in cedents(task.rules)):
            for literal in literals(cedent):
                used[literal.attribute][literal.coefficient] = None
        declared = {x.name: x for x in fields if x.categories or x.name in used}
        declared |= {x: Field(x) for x in used if x not in declared}
        readings = {x: read_field(own, used[x]) for x, own in declared.items()}
        schema = Schema(x.attribute for x in readings.values())

        @cache
        def spelt(cedent: Boolean) -> Boolean:
            own = substitute(cedent, lambda x: readings[x.attribute].literal(x.coefficient))
            return schema.bind_boolean(own)

        def respelt(rule: Rule) -> Rule:
            condition = rule.condition and spelt(rule.condition)
            return Rule(spelt(rule.antecedent), spelt(rule.succedent), condition)

        tasks = [
            replace(
                task, rules=_without_repeats(replace(x, rule=respelt(x.rule)) for x in task.rules)
            )
            for task in tasks
        ]
        frequencies = {x: y.frequencies for x, y in readings.items() if y.frequencies}
        return cls(name, miner, rows, schema, frequencies, tasks)

    def __len__(self) -> int:
        return sum(len(x.rules) for x in self.tasks) + sum(len(x.decisions) for x in self.causes)

    def only(self, name: str) -> Self:
        """A copy with just one task or list of causes."""
        require_known(
            "question", [name], [*(x.name for x in self.causes), *(x.name for x in self.tasks)]
        )
        tasks, causes = [x for x in self.tasks if x.name == name], self.causes
        return replace(self, tasks=tasks, causes=[x for x in causes if x.name == name])

    def described(self, settings: Mapping[str, AttributeSettings]) -> Self:
        """A copy with the labels, units and orders of some settings. Other keys need cells."""
        attributes, frequencies = {x.name: x for x in self.schema}, dict(self.frequencies)
        for name, own in settings.items():
            if name not in attributes:
                log.warning("The rules have no attribute %r, so its settings are not used.", name)
                continue
            old = attributes[name]
            new = replace(old, label=own.label or old.label, unit=own.unit or old.unit)
            if own.order and not old.numeric:
                with at(f"attributes.{name}"):
                    new = _with_order(new, own.order)
                if name in frequencies:
                    counts = dict(zip(old.categories, frequencies[name], strict=True))
                    frequencies[name] = [counts.get(x, 0) for x in new.categories]
            attributes[name] = new
        schema = Schema(attributes.values())
        tasks = [
            replace(task, rules=[replace(x, rule=schema.bind_rule(x.rule)) for x in task.rules])
            for task in self.tasks
        ]
        return replace(self, schema=schema, frequencies=frequencies, tasks=tasks)


def _with_order(attribute: Attribute, order: Sequence[str]) -> Attribute:
    if lacking := [x for x in attribute.categories if x not in order]:
        raise FourfoldError(f"the order lacks the category {lacking[0]!r}.")
    return replace(attribute, scale=Scale.ORDINAL, categories=tuple(order))


def _without_repeats(rules: Iterable[Listed]) -> list[Listed]:
    found: dict[Rule, Listed] = {}
    repeats = 0
    for listed in rules:
        repeats += listed.rule in found
        if found.setdefault(listed.rule, listed) != listed:
            raise FourfoldError(f"{show(listed.rule)} is listed twice, with different counts.")
    if repeats:
        log.warning("%d rules repeat others of the same task, and are kept once.", repeats)
    return list(found.values())


def cedents(rules: Iterable[Listed]) -> Iterator[Boolean]:
    for rule in (x.rule for x in rules):
        yield from filter(None, (rule.antecedent, rule.succedent, rule.condition))


def conjuncts(cedent: Boolean | None) -> tuple[Boolean, ...]:
    return cedent.operands if isinstance(cedent, And) else (cedent,) if cedent else ()


def empty_antecedent(succedent: Boolean) -> Boolean:
    """ψ ∨ ¬ψ, which stands for an empty antecedent: it is true wherever ψ is known."""
    return canonical(Or, [succedent, negate(succedent)])


def stated_antecedent(rule: Rule) -> Boolean | None:
    """The antecedent, or None if it stands for an empty one."""
    is_empty = isinstance(rule.antecedent, Or) and rule.antecedent == empty_antecedent(
        rule.succedent
    )
    return None if is_empty else rule.antecedent
