"""The rules of a report, without the rest of it."""

from collections import defaultdict
from contextlib import suppress
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from fourfold.grammar.attributes import Scale
from fourfold.grammar.errors import FourfoldError, quoted_list
from fourfold.grammar.formulas import Rule, literals
from fourfold.grammar.parser import parse_boolean, parse_quantifier
from fourfold.grammar.quantifiers import Missing
from fourfold.ontology.exchange.fields import Field
from fourfold.ontology.exchange.rule_files import Listed, RuleFile, Task, cedents
from fourfold.ontology.kinds.rules import RuleAnswer
from fourfold.ontology.records import AttributeRecord, Profile, Report
from fourfold.runtime.progress import log

_RARER = "rarer values"


def rule_questions(report: Report) -> list[RuleAnswer]:
    """A report's questions for rules, with a note on whatever else it has."""
    asked = [x for x in report.answers if isinstance(x, RuleAnswer)]
    if not asked:
        raise FourfoldError("this report asks for no rules. It converts to RDF or to a site only.")
    if others := [x.name for x in report.answers if not isinstance(x, RuleAnswer)]:
        log.warning("Only rules are converted, so not the report's %s.", quoted_list(others))
    for question in asked:
        if (found := question.found or 0) > len(question.findings) or question.withheld:
            kept = len(question.findings.ranked)
            log.warning(
                "The report has the counts of %d of the %d rules of %r.", kept, found, question.name
            )
    return asked


def rules_of(report: Report) -> RuleFile:
    parsed, tasks = cache(parse_boolean), []
    attributes = {x.attribute.name: x.attribute for x in report.data_set.profiles}
    for question in rule_questions(report):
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
    return RuleFile.of(data.label, report.generator, data.rows, fields, tasks)


def _field(
    attribute: AttributeRecord, profile: Profile | None, lists: list[tuple[str, ...]]
) -> Field:
    """A report has no list of categories. Its profile has one, unless that is put in words."""
    label, unit = attribute.label * (attribute.label != attribute.name), attribute.unit or ""
    field = Field(attribute.name, label=label, unit=unit)
    scale = next((x for x in Scale if profile and x.value == profile.scale), None)
    used = {x for labels in lists for x in labels}
    if not used:
        return field
    bins = [x for x in (profile.bins if profile else ()) if x.label != _RARER]
    shown = [x.label.removesuffix(f" and {_RARER}").removesuffix(f" {unit}") for x in bins]
    is_listed = used <= set(shown)
    names = shown if is_listed else sorted(used)
    if profile and is_listed and not any(x.label.endswith(_RARER) for x in profile.bins):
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
