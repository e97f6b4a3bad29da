"""A short list of rules that together account for an outcome, and its use on new rows."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from fourfold.api.ask import ask, keywords_of
from fourfold.api.findings import Findings
from fourfold.api.inputs import KnowledgeSource
from fourfold.api.listing import Listing
from fourfold.api.options import Threads, takes
from fourfold.api.published_columns import read_new_rows
from fourfold.grammar.errors import FourfoldError, pluralize
from fourfold.grammar.formulas import And, Boolean, Bounds, Literal, Not, substitute
from fourfold.grammar.printing import show, show_class
from fourfold.grammar.schema import Schema, find_column
from fourfold.inputs.files.sheets import Source
from fourfold.inputs.tables.table import TRUE
from fourfold.kb.procedures.explain import ExplainResult
from fourfold.ontology.formulas import attributes_in, formula_of
from fourfold.ontology.kinds.causes import CauseFinding, explained_columns
from fourfold.ontology.records import Report
from fourfold.runtime.arrays import Codes


class Causes(Findings):
    """Rules in the order of their list. ``a`` to ``d`` count all rows, each rule by itself."""

    _result: ExplainResult

    def summary(self) -> str:
        if self._rows is not None:
            return f"{len(self):,} of {self._size:,} rules."
        lines = []
        for own in self._result.mined:
            name = own.side if isinstance(own.side, str) else show(own.side)
            is_label, whole = not isinstance(own.side, str), f"the variance of {name}"
            if (known := round(own.known_cover, 2)) and is_label:
                lines.append(f"The knowledge covers {known:.0%} of the rows with {name}.")
            elif known:
                lines.append(f"The knowledge explains {known:.0%} of {whole}.")
            if own.causes:
                rules, last = pluralize(len(own.causes), "rule"), own.causes[-1].held_out
                lines.append(
                    f"With {rules}, {last.explained:.0%} of {whole} is explained in held-out rows."
                )
            elif not own.features:
                lines.append(f"There are too few rows, or no other columns, to explain {name}.")
            else:
                lines.append(f"No rule of up to three literals stands out from chance for {name}.")
        return " ".join(lines) or "The target does not vary."


@takes(*keywords_of("explain"))
def explain(
    table: Source,
    target: str | None = None,
    *,
    knowledge: KnowledgeSource = None,
    threads: Threads = None,
    **keywords: Any,
) -> Causes:
    """Find the few rules, with fitted thresholds, that account for a column or a formula.

    With knowledge, they account for what its causes leave unexplained.
    """
    return Causes(ask("explain", table, knowledge, threads, keywords | {"target": target}))


class RulePredictions(Listing):
    """A row for each row of the data, with the first rule that covers it."""

    def __init__(self, rules: Sequence[CauseFinding], first: Codes) -> None:
        self._rules, self._first = rules, first

    def to_polars(self) -> pl.DataFrame:
        return self._frame

    def summary(self) -> str:
        covered = np.count_nonzero(self._first < len(self._rules))
        return f"A rule covers {covered:,} of {pluralize(len(self._first), 'row')}."

    @cached_property
    def _frame(self) -> pl.DataFrame:
        """``level`` is the rate or mean that the report found in such rows."""
        rows: list[Sequence[object]] = [
            (
                show_class(formula_of(x.pattern.succedent)),
                x.level if x.held_out_level is None else x.held_out_level,
                x.pattern.antecedent.text,
            )
            for x in self._rules
        ]
        lists = {x.in_list for x in self._rules}
        rows.append((None, self._rules[-1].rest_level if len(lists) == 1 else None, None))
        schema = {"prediction": pl.String, "level": pl.Float64, "rule": pl.String}
        return pl.DataFrame(rows, schema, orient="row")[self._first].with_row_index("row", 1)


def apply_rules(
    report: Report, data: Source, target: str | None, **options: Any
) -> RulePredictions:
    """Apply a report's list of causes to new rows, which are read as its own were."""
    found = explained_columns(report)
    if len(found) > 1 and not target:
        raise FourfoldError(f"the report explains {', '.join(found)}. Choose one with --target.")
    rules = found[find_column(target, found) if target else next(iter(found))]
    names = [y.name for x in rules for y in attributes_in(x.pattern.antecedent)]
    table = read_new_rows(report, data, names, options)
    first = np.full(table.length, len(rules))
    for i, rule in reversed(list(enumerate(rules))):
        formula = substitute(
            formula_of(rule.pattern.antecedent), partial(bound_to_new_rows, table.schema)
        )
        first[table.truth(formula) == TRUE] = i
    return RulePredictions(rules, first)


def bound_to_new_rows(schema: Schema, literal: Literal) -> Boolean:
    """A literal on new rows, which may have none of its categories."""
    attribute, wanted = schema[literal.attribute], literal.coefficient
    if isinstance(wanted, Bounds) or literal.is_missing:
        return attribute.bind(wanted)
    if known := tuple(filter(attribute.knows, wanted)):
        return attribute.bind(known)
    gap = Literal(attribute.name, ())
    return And((gap, Not(gap)))
