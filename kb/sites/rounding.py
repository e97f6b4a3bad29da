"""A report with every count rounded, and its measures taken from the rounded counts.

Each field's mark says what it is.
A sentence that has a count is written with the rounded one in the first place.
"""

from dataclasses import replace
from math import ceil, log10
from typing import Any, TypeVar

from fourfold.grammar.quantifiers import FourFold
from fourfold.kb.procedures.shared.four_fold import measured
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.records import Counted, Finding, Report
from fourfold.ontology.resources import Figure, Property, Resource, properties, rounded
from fourfold.ontology.vocabulary import is_shared

Published = TypeVar("Published", Report, FindingTable[Any])

_RATIOS = {"anticipation": ("hits", "predictions"), "cover": ("covered", "target_events")}


def with_rounded_counts(counted: Published, step: int) -> Published:
    """A report or a table whose counts are multiples of a step. 0 stands for any under it."""
    done: dict[str, Resource] = {}

    def convert(value: Any, column: Property, is_measured: bool) -> Any:
        if isinstance(value, tuple):
            return tuple(convert(x, column, is_measured) for x in value)
        if isinstance(value, FindingTable):
            return table(value)
        if isinstance(value, Resource):
            if not is_shared(value.iri) and value.iri not in done:
                done[value.iri] = record(value)
            return done.get(value.iri, value)
        if type(value) is int and column.figure is not Figure.EXACT:
            return to_step(value, step)
        return _blurred(value, column, is_measured) if type(value) is float else value

    def record(old: Any) -> Any:
        is_measured, columns = isinstance(old, Finding | Counted), properties(type(old)).items()
        new = replace(old, **{x: convert(getattr(old, x), y, is_measured) for x, y in columns})
        return replace(new, **_measures(old, new, step))

    def table(old: Any) -> Any:
        rows = (vars(record(x)) for x in old)
        return FindingTable.of(old.row_type, rows).published() if len(old) else old

    result: Published = table(counted) if isinstance(counted, FindingTable) else record(counted)
    return result


def to_step(count: int, step: int) -> int:
    return 0 if count < step else step * round(count / step)


def _blurred(value: float, column: Property, is_measured: bool) -> float:
    """A figure with too few digits to give back the counts that it came from."""
    if column.predicate in ("ff:pValue", "ff:pAdjusted"):
        return value and 10.0 ** ceil(log10(value))
    if column.figure is Figure.MEAN:
        return float(f"{value:.4g}")
    return float(f"{value:.2g}") if is_measured and column.figure is not Figure.EXACT else value


def _measures(old: Any, new: Any, step: int) -> dict[str, Any]:
    """The fields of a record that follow from its rounded counts."""
    found: dict[str, Any] = {}
    if isinstance(new, Counted) and new.a is not None:
        found |= measured(FourFold(*(getattr(new, x) for x in "abcd")))
    for name, (part, whole) in _RATIOS.items():
        if getattr(new, name, None) is not None:
            found[name] = getattr(new, part) / (getattr(new, whole) or 1)
    for name in ("y", "mean"):  # A mean of zeros and ones is a count.
        if getattr(old, "rows", None) and 0 <= (share := getattr(old, name, -1)) <= 1:
            count = share * old.rows
            if abs(count - round(count)) < 1e-5 * old.rows and getattr(old, "is_share", True):
                found[name] = rounded(to_step(round(count), step) / (new.rows or 1))
    return found
