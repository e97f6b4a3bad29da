"""The drivers of an outcome, and what their model expects of new rows."""

from collections.abc import Mapping
from functools import cached_property, partial
from math import inf
from typing import Any

import polars as pl

from fourfold.api.ask import ask, keywords_of
from fourfold.api.explain import bound_to_new_rows
from fourfold.api.findings import Findings
from fourfold.api.inputs import KnowledgeSource
from fourfold.api.listing import Listing
from fourfold.api.options import Threads, takes
from fourfold.api.published_columns import read_new_rows
from fourfold.grammar.errors import FourfoldError, pluralize
from fourfold.grammar.formulas import substitute
from fourfold.grammar.judgements import Verdict
from fourfold.grammar.printing import show
from fourfold.grammar.schema import find_column
from fourfold.inputs.files.sheets import Source as Data
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.drivers import DriverResult
from fourfold.kb.procedures.shared.driver_records import clock_of, effect_of
from fourfold.kb.sites.publishing import ReportMetadata, SiteResults, publish_site
from fourfold.miners.drivers.model import Clock, OutcomeModel, Source
from fourfold.miners.statistics.additive import LinkFunction
from fourfold.ontology.formulas import Cedent, formula_of
from fourfold.ontology.kinds.drivers import Factor, attributes_behind, modelled_columns, text_of
from fourfold.ontology.records import Report
from fourfold.runtime.arrays import Floats


class Drivers(Findings):
    """The terms of an additive model by their share of the variance, then those that could be
    drift.
    """

    _result: DriverResult

    def summary(self) -> str:
        if self._rows is not None:
            return f"{len(self):,} of {pluralize(self._size, 'driver')}."
        lines = []
        for own in self._result.mined:
            name = own.side if isinstance(own.side, str) else show(own.side)
            used = sum(x.is_used for x in own.drivers)
            if not own.model:
                lines.append(f"There are too few rows that differ in {name} to find its drivers.")
            elif not used:
                tried = pluralize(own.candidates, "attribute")
                lines.append(f"None of {tried} stands out from chance and drift for {name}.")
            else:
                count = pluralize(used, "driver explains", "drivers explain")
                line = f"{count} {own.explained:.0%} of the variance of {name} in held-out rows"
                if f"{own.explained:.0%}" != f"{own.explained_in_blocks:.0%}":
                    line += f", and {own.explained_in_blocks:.0%} in held-out blocks"
                lines.append(f"{line}.")
                if doubtful := sum(
                    x.is_used and x.verdict is Verdict.CONSISTENT for x in own.drivers
                ):
                    lines.append(
                        f"{doubtful} of them could be drift." if used > 1 else "It could be drift."
                    )
            if own.drift and own.drift >= 0.005:
                lines.append(f"{own.drift:.0%} of the variance is left as drift.")
        return " ".join(lines) or "The target does not vary."

    def predict(self, data: Data, *, target: str | None = None, **options: Any) -> "Expectations":
        """What the model expects of new rows, as ``predict`` gives it from a report."""
        return expect(self._published, data, target, **options)

    @cached_property
    def _published(self) -> Report:
        own = self._disclosed_as("open")
        alone = SiteResults(own.site, {self._name: own.results[self._name]})
        return publish_site(ReportMetadata(own.site.name), alone, beside_lists=False).report

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        further = {"target": len(self._result.mined) > 1, "status": bool(self._result.site.items)}
        return frame.select(*(x for x, y in further.items() if y), *self._brief_columns)


@takes(*keywords_of("drivers"))
def drivers(
    table: Data,
    target: str | None = None,
    *,
    knowledge: KnowledgeSource = None,
    threads: Threads = None,
    **keywords: Any,
) -> Drivers:
    """Find what drives a column or a formula, by how much, and what is left unexplained.

    With knowledge, the model starts from the known causes.
    """
    return Drivers(ask("drivers", table, knowledge, threads, keywords | {"target": target}))


class Expectations(Listing):
    """A row for each row of the data, with the mean or the rate that a model expects."""

    def __init__(self, expected: Mapping[str, Floats], beside: Listing | None = None) -> None:
        """``expected`` is by outcome. ``beside`` has other predictions for the same rows."""
        self.expected, self._beside = expected, beside

    def to_polars(self) -> pl.DataFrame:
        first = pl.Series("expected", next(iter(self.expected.values())))
        each = [pl.Series(x, y) for x, y in self.expected.items()] * (len(self.expected) > 1)
        if self._beside is None:
            return pl.DataFrame([first, *each]).with_row_index("row", 1)
        return self._beside.to_polars().with_columns(first, *each)

    def summary(self) -> str:
        if self._beside is not None:
            return self._beside.summary()
        return f"Predicted {next(iter(self.expected))} for {pluralize(len(self), 'row')}."

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        own = frame if self._beside is None else self._beside._brief(frame)
        return own.with_columns(frame["expected"])


def expect(report: Report, data: Data, target: str | None, **options: Any) -> Expectations:
    """Apply a report's drivers to new rows, which are read as its own were."""
    if not (found := modelled_columns(report)):
        raise FourfoldError("there were too few rows that differ to fit a model of the target.")
    if len(found) > 1 and not target:
        raise FourfoldError(f"the report models {', '.join(found)}. Choose one with --target.")
    chosen = found[find_column(target, found) if target else next(iter(found))]
    if any(x.withheld for x, _ in chosen):
        raise FourfoldError("the report withholds a driver, so it cannot predict.")
    models = {model: [x for x in answer.drivers_of(model) if x.is_used] for answer, model in chosen}
    factors = [y for own in models.values() for x in own for y in x.pattern.factors]
    names = [y.name for x in factors if not x.clock for y in attributes_behind(x.part)]
    table = read_new_rows(report, data, names, options)
    expected = {}
    for model, own in models.items():
        sources = ([_source(y, table) for y in x.pattern.factors] for x in own)
        effects = tuple(map(effect_of, sources, (x.points for x in own)))
        fitted = OutcomeModel(
            LinkFunction(model.link), model.intercept or 0.0, effects, model.ceiling or inf
        )
        expected[text_of(model.driven)] = fitted.expected(table)
    return Expectations(expected)


def _source(factor: Factor, table: Table) -> Source:
    if isinstance(factor.part, Cedent):
        return Source(substitute(formula_of(factor.part), partial(bound_to_new_rows, table.schema)))
    if not (clock := clock_of(factor)):
        return Source(table.schema[factor.part.name].name)
    if table.times is None or not (table.is_dated or clock is Clock.TIME):
        raise FourfoldError(
            f"the model needs the times in {factor.part.name!r}. Name them with --time."
        )
    return Source(factor.part.name, clock)
