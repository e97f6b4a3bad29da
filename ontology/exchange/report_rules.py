"""The rules of a report, without the rest of it."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from fourfold.grammar.attributes import Scale
from fourfold.grammar.errors import FourfoldError, quoted_list
from fourfold.grammar.formulas import Rule, literals
from fourfold.grammar.parser import parse_boolean, parse_quantifier
from fourfold.grammar.printing import MISSING, show_class
from fourfold.grammar.quantifiers import Missing
from fourfold.ontology.exchange.fields import Field
from fourfold.ontology.exchange.rule_files import (
    ColumnReading,
    DecisionList,
    DecisionRule,
    Listed,
    RuleFile,
    Task,
    cedents,
)
from fourfold.ontology.formulas import formula_of
from fourfold.ontology.kinds.causes import CauseAnswer, CauseFinding, explained_columns
from fourfold.ontology.kinds.rules import RuleAnswer
from fourfold.ontology.records import RARER_VALUES, AttributeRecord, Profile, Report
from fourfold.runtime.progress import log

_NUMERIC = (Scale.BINNED.value, Scale.DISCRETE.value)


def rule_questions(report: Report, with_causes: bool = False) -> list[RuleAnswer]:
    """A report's questions for rules, with a note on whatever else it has."""
    asked = [x for x in report.answers if isinstance(x, RuleAnswer)]
    taken = (RuleAnswer, CauseAnswer) if with_causes else RuleAnswer
    if not asked and not (with_causes and explained_columns(report)):
        raise FourfoldError("this report asks for no rules. It converts to RDF or to a site only.")
    if others := [x.name for x in report.answers if not isinstance(x, taken)]:
        log.warning("Only rules are converted, so not the report's %s.", quoted_list(others))
    for question in asked:
        if (found := question.found or 0) > len(question.findings) or question.withheld:
            kept = len(question.findings.ranked)
            log.warning(
                "The report has the counts of %d of the %d rules of %r.", kept, found, question.name
            )
    return asked


def rules_of(report: Report, with_causes: bool = False) -> RuleFile:
    parsed, tasks = cache(parse_boolean), []
    attributes = {x.attribute.name: x.attribute for x in report.data_set.profiles}
    for question in rule_questions(report, with_causes):
        rules = []
        for x in question.findings:
            pattern = x.pattern
            condition = parsed(pattern.condition.text) if pattern.condition else None
            rule = Rule(parsed(pattern.antecedent.text), parsed(pattern.succedent.text), condition)
            rules.append(Listed(rule, (x.a, x.b, x.c, x.d), x.outcome))
            attributes |= {attribute.name: attribute for attribute in pattern.about}
        quantifier = parse_quantifier(question.quantifier) if question.quantifier else None
        missing = next((x for x in Missing if x.value == question.missing_values), Missing.DELETE)
        tasks.append(
            Task(question.name, question.label, rules, quantifier, missing, question.candidates)
        )
    lists = defaultdict(list)
    for cedent in dict.fromkeys(x for task in tasks for x in cedents(task.rules)):
        for literal in literals(cedent):
            if isinstance(literal.coefficient, tuple):
                lists[literal.attribute].append(literal.coefficient)
    profiles = {x.attribute.name: x for x in report.data_set.profiles}
    fields = (_field(x, profiles.get(name), lists[name]) for name, x in attributes.items())
    data = report.data_set
    file = RuleFile.of(data.label, report.generator, data.rows, fields, tasks)
    explained = explained_columns(report) if with_causes else {}
    causes = [DecisionList(f"causes of {x}", [*map(_decision, y)]) for x, y in explained.items()]
    columns = {
        name: ColumnReading(x.scale in _NUMERIC, x.missing_codes, x.attribute.formula or "")
        for name, x in profiles.items()
    }
    return replace(file, causes=causes, columns=columns)


def _decision(cause: CauseFinding) -> DecisionRule:
    """Its confidence is the held-out rate. Of an outcome in numbers, it is that of its table."""
    pattern, level = cause.pattern, cause.held_out_level
    if level is None or (cause.in_list and cause.in_list.averaged):
        level = cause.confidence or 0.0
    prediction = show_class(formula_of(pattern.succedent))
    return DecisionRule(pattern.text, formula_of(pattern.antecedent), prediction, level)


def _field(
    attribute: AttributeRecord, profile: Profile | None, lists: list[tuple[str, ...]]
) -> Field:
    """A report has no list of categories. Its profile has one, unless that is put in words."""
    label, unit = attribute.label * (attribute.label != attribute.name), attribute.unit or ""
    field = Field(attribute.name, label=label, unit=unit)
    scale = next((x for x in Scale if profile and x.value == profile.scale), None)
    if not (profile and any(x.label == MISSING for x in profile.bins)):
        lists = [x for x in lists if x != (MISSING,)]
    used = {x for labels in lists for x in labels}
    if not used:
        return field
    bins = [x for x in (profile.bins if profile else ()) if x.label != RARER_VALUES]
    shown = [x.label.removesuffix(f" and {RARER_VALUES}").removesuffix(f" {unit}") for x in bins]
    is_listed = used <= set(shown)
    names = shown if is_listed else sorted(used)
    if profile and is_listed and not any(x.label.endswith(RARER_VALUES) for x in profile.bins):
        field.frequencies = {name: x.rows for name, x in zip(shown, bins, strict=True)}
    if is_listed and scale in (Scale.ORDINAL, Scale.DISCRETE):
        field.scale = scale
    elif scale is not None or any(len(x) > 1 for x in lists):
        # Whatever the order is, each literal lists its categories in it.
        order = TopologicalSorter[str](dict.fromkeys(names, ()))
        for first, second in (pair for labels in lists for pair in pairwise(labels)):
            order.add(second, first)
        with suppress(CycleError):
            names, field.scale = list(order.static_order()), Scale.NOMINAL
    field.categories = {x: [] for x in names}
    return field
