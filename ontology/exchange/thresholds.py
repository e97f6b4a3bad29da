"""Quantifiers as the interest measures of GUHA PMML, both ways."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from math import ceil
from xml.etree.ElementTree import Element

import numpy as np

from fourfold.grammar.quantifiers import Kind, Quantifier, QuantifierTerm, decimal_text
from fourfold.miners.rules.verifying import true_of
from fourfold.ontology.exchange.markup import add_child, tidy_text
from fourfold.ontology.exchange.rule_files import Listed, stated_antecedent
from fourfold.runtime.progress import log

# The schema's name comes first, where it has one. Versions of LISp-Miner wrote the others.
_NAMES = {
    Kind.BASE: ["BASE", "a-frequency", "a (BASE)"],
    Kind.SUPPORT: ["SUPP", "Support"],
    Kind.CONFIDENCE: ["FUI", "CONF", "PIM", "Confidence", "Founded Implication"],
    Kind.DOUBLE_IMPLICATION: ["DFUI", "Double Founded Implication", "DConf"],
    Kind.EQUIVALENCE: ["FUE", "Founded Equivalence", "EConf"],
    Kind.ABOVE_AVERAGE: [
        "AAD",
        "Above Average Implication",
        "Above Average Dependence",
        "Average Difference",
        "AvgDf",
    ],
    Kind.BELOW_AVERAGE: ["BAD", "Below Average Implication", "Below Average Dependence"],
    Kind.LIFT: ["LIFT"],
    Kind.ODDS_RATIO: ["odds ratio"],
    Kind.CHI_SQUARE: ["CHI", "Chi-Square"],
    Kind.FISHER: ["FSH", "Fisher"],
    Kind.LOWER_CRITICAL: ["LCI", "Lower Critical Implication"],
    Kind.DOUBLE_LOWER_CRITICAL: ["DLCI", "Double Lower Critical Implication"],
    Kind.EQUIVALENCE_LOWER_CRITICAL: ["LCE", "Lower Critical Equivalence"],
    Kind.UPPER_CRITICAL: ["UCI", "Upper Critical Implication"],
    Kind.DOUBLE_UPPER_CRITICAL: ["DUCI", "Double Upper Critical Implication"],
    Kind.EQUIVALENCE_UPPER_CRITICAL: ["UCE", "Upper Critical Equivalence"],
}
_KINDS = {
    name.casefold().replace(" ", ""): kind for kind, names in _NAMES.items() for name in names
}
_NOT_IN_SCHEMA = (Kind.LIFT, Kind.ODDS_RATIO)
_COMPARISONS = {">=": "Greater than or equal", "<=": "Less than or equal", ">": "Greater than"}

Threshold = tuple[str, QuantifierTerm | None]
"""What a file calls a threshold, and its term if fourfold has one."""


def kind_named(measure: str) -> Kind | None:
    return _KINDS.get(measure.casefold().replace(" ", ""))


def name_of_kind(kind: Kind) -> str:
    return _NAMES[kind][0]


def read_thresholds(model: Element, rows: int) -> Iterator[Threshold]:
    for setting in model.iterfind("TaskSetting/InterestMeasureSetting/InterestMeasureThreshold"):
        name, value, level, comparison = (
            tidy_text(setting.findtext(x))
            for x in ("InterestMeasure", "Threshold", "SignificanceLevel", "CompareType")
        )
        name = name or tidy_text(setting.findtext("Formula"))
        short = tidy_text(setting.findtext("Extension[@name='ShortName']"))
        kind = kind_named(short) if kind_named(name) is None else kind_named(name)
        if kind is None or (not kind.is_test and comparison.startswith(("Less", "Equal"))):
            yield name, None
        else:
            yield name, term_of(kind, value, rows, level)


def term_of(kind: Kind, value: str, rows: int, level: str = "") -> QuantifierTerm | None:
    """The term for a file's threshold, or None if it makes no valid one."""
    with suppress(ValueError, OverflowError):
        threshold = Fraction(f"{float(level or value if kind.is_test else value):.10g}")
        if kind.is_critical:
            return (
                QuantifierTerm(kind, threshold, Fraction(f"{float(value):.10g}")) if level else None
            )
        if kind is Kind.BASE and threshold < 1:
            # LISp-Miner writes a number of rows as their share, rounded to six places.
            return QuantifierTerm(
                kind, Fraction(max(0, ceil((threshold - Fraction(5, 10**7)) * rows)))
            )
        return QuantifierTerm(
            Kind.BASE if kind is Kind.SUPPORT and threshold > 1 else kind, threshold
        )
    return None


def quantifier_of(thresholds: Iterable[Threshold], rules: Sequence[Listed]) -> Quantifier:
    """The quantifier of those thresholds that fourfold can say, and that all the rules meet.

    A classifier's default rule has no antecedent, and was never held to them.
    """
    tables = [x.counts for x in rules if x.counts and stated_antecedent(x.rule)]
    counts = np.array(tables, np.int64).reshape(-1, 4)
    terms = []
    for name, term in thresholds:
        if term is None:
            log.warning("The measure %r has no term in fourfold. The quantifier omits it.", name)
        elif not true_of(Quantifier((term,)), counts).all():
            log.warning("Not every rule has %s. The quantifier omits it.", term)
        elif term.threshold or term.kind not in (Kind.BASE, Kind.SUPPORT):
            terms.append(term)
    return Quantifier(tuple(terms) or (QuantifierTerm(Kind.CONFIDENCE, Fraction(0)),))


def write_thresholds(task_setting: Element, quantifier: Quantifier) -> None:
    parent = add_child(task_setting, "InterestMeasureSetting")
    for i, term in enumerate(quantifier.terms, 1):
        setting, kind = add_child(parent, "InterestMeasureThreshold", id=i), term.kind
        add_child(
            setting, "Formula" if kind in _NOT_IN_SCHEMA else "InterestMeasure", name_of_kind(kind)
        )
        add_child(setting, "CompareType", _COMPARISONS[kind.comparison])
        unit = {Kind.BASE: "Abs", Kind.SUPPORT: "% of act"}.get(kind)
        add_child(setting, "Threshold", _decimal(term.probability or term.threshold), type=unit)
        if kind.is_test:
            add_child(setting, "SignificanceLevel", _decimal(term.threshold))


def _decimal(number: Fraction) -> str:
    """A number as ``xs:decimal``, which has no exponent."""
    return np.format_float_positional(float(decimal_text(number)), trim="-")
