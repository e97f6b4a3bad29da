"""Bins that are kept from the edition before, so that findings keep their formulas."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import inf

import numpy as np
import scipy

from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.formulas import Bounds, literals
from fourfold.grammar.schema import name_key
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.rebinning import with_cuts
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.site import Site
from fourfold.ontology.formulas import formula_of
from fourfold.ontology.kinds.rules import RuleAnswer
from fourfold.ontology.records import Report

Cuts = Mapping[str, tuple[float, ...]]


def cuts_of(report: Report) -> Cuts:
    """A report's cuts. One that does not state them has them in its rules, if those use all."""
    if report.edition:
        stated = (x for x in report.data_set.profiles if x.cuts)
        return {x.attribute.name: tuple(map(float, (x.cuts or "").split())) for x in stated}
    rules = (
        y.pattern for x in report.answers if isinstance(x, RuleAnswer) for y in x.findings.ranked
    )
    ends: dict[str, set[float]] = {}
    for cedent in {y for x in rules for y in (x.antecedent, x.succedent)}:
        for literal in literals(formula_of(cedent)):
            if isinstance(bounds := literal.coefficient, Bounds):
                ends.setdefault(literal.attribute, set()).update((bounds.lower, bounds.upper))
    bins = {x.attribute.name: len(x.bins) for x in report.data_set.profiles}
    found = {name: tuple(sorted(x - {-inf, inf})) for name, x in ends.items()}
    return {name: x for name, x in found.items() if len(x) + 1 == bins.get(name)}


def with_kept_bins(
    sites: Sequence[Site], cuts: Cuts, settings: Mapping[str, AttributeSettings]
) -> list[Site]:
    """The sites with earlier cuts, unless the study sets others or the data has left them.

    It has left them if they keep less than most of the entropy that fresh bins have.
    """
    tables, chosen = [x.table for x in sites], {name_key(x): y for x, y in settings.items()}
    schema, usual = tables[0].schema, AttributeSettings()

    def is_free(name: str) -> bool:
        own = chosen.get(name_key(name), usual)
        is_recounted = own.asks_for_bins and len(cuts[name]) != len(schema[name].cuts)
        return not (own.cuts or own.words or own.low or own.high or is_recounted)

    free = {
        x: y for x, y in cuts.items() if x in schema.positions and schema[x].cuts and is_free(x)
    }
    tried = [with_cuts(x, free) for x in tables]
    kept = {x: y for x, y in free.items() if _entropy(x, tried) >= MOSTLY * _entropy(x, tables)}
    return [replace(x, table=with_cuts(x.table, kept)) for x in sites]


def _entropy(name: str, tables: Collection[Table]) -> float:
    counts = np.sum([x.frequencies(name) for x in tables], axis=0)
    return float(scipy.special.entr(counts / max(1, counts.sum())).sum())
