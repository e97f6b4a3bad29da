"""What changed, and which machine is off? Spells in which an attribute is not what is expected."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from fourfold.grammar.arithmetic import columns_in
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import Influence, Law, OutOfStep, attributes_of
from fourfold.grammar.moments import parse_moment
from fourfold.grammar.printing import show
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.base import HOLDS, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.shared.deviation_words import Dates, deviation_sentence
from fourfold.kb.procedures.shared.means import published_mean
from fourfold.kb.procedures.site import Site
from fourfold.miners.deviations.measures import Deviation
from fourfold.miners.deviations.mining import MinedDeviations, Watch, find_deviations
from fourfold.miners.deviations.settings import DeviationSettings
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.kinds.deviations import (
    DeviationAnswer,
    DeviationFinding,
    TracePoint,
    deviation_pattern,
)
from fourfold.runtime.runner import Runner

DeviationResult = Result[DeviationSettings, MinedDeviations]

_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(["machine", "attribute", "start", "end"], pl.String()),
        **dict.fromkeys(["gap", "relative_gap"], pl.Float64()),
        "behaviour": pl.String(),
        **dict.fromkeys(["ongoing", "standing", "leads"], pl.Boolean()),
        **dict.fromkeys(["group", "rows", "_cases"], pl.Int64()),
        **dict.fromkeys(["expected_from", "reading", "formula"], pl.String()),
    }
)


class DeviationProcedure(
    Procedure[DeviationSettings, MinedDeviations, DeviationFinding, Deviation]
):
    settings_type, answer_type, finding_type = DeviationSettings, DeviationAnswer, DeviationFinding
    exposes = (Exposure([pl.col("_cases")]),)
    names_withheld = has_whole_list = False
    brief_columns = ("status", "group", "reading")

    def mine(self, site: Site, settings: DeviationSettings, runner: Runner) -> MinedDeviations:
        """The models start from the known causes, so those are a part of the search's key."""
        return runner.search(find_deviations, site.table.running, watch_of(site, settings))

    def judge(
        self, site: Site, settings: DeviationSettings, mined: MinedDeviations
    ) -> Judgement[DeviationFinding, Deviation]:
        table, rows = site.table, []
        dates = Dates(table, mined.span, is_exact=True)
        for number, group in enumerate(mined.groups, 1):
            rows += [
                _row(x, table, dates) | {"group": number, "leads": x is group[0]} for x in group
            ]
        findings = FindingTable(DeviationFinding, pl.DataFrame(rows, _COLUMNS))
        return Judgement(findings, [x for own in mined.groups for x in own], None, True)

    def describe(
        self,
        result: DeviationResult,
        judged: Judgement[DeviationFinding, Deviation],
        context: ReportContext,
    ) -> FindingTable[DeviationFinding]:
        """Only an open report has days and hours, and names that are no labels of an attribute."""
        table, found, attribute = result.site.table, judged.details, context.formulas.attribute
        is_open = context.disclosure is Disclosure.OPEN
        dates = Dates(table, result.mined.span, is_open)
        machines = [
            x.machine if is_open or _has_public_names(table) else x.machine and "" for x in found
        ]
        patterns = (
            deviation_pattern(attribute(x.name), x.behaviour.value, x.is_standing, y)
            for x, y in zip(found, machines, strict=True)
        )
        findings = context.about(judged.findings, patterns, judged.findings.frame["rank"])
        iris = findings.frame["iri"]
        findings = findings.with_values(
            reading=(
                deviation_sentence(x, table, dates, y) for x, y in zip(found, machines, strict=True)
            ),
            starts=(dates.of_row(x.first) for x in found),
            ends=(dates.of_row(x.last) for x in found),
            start_share=(dates.shares(x)[0] for x in found),
            end_share=(dates.shares(x)[1] for x in found),
            given=(tuple(map(attribute, x.drivers)) for x in found),
            points=(tuple(_points(x, y, dates, context)) for x, y in zip(iris, found, strict=True)),
        )
        return findings.with_columns(HOLDS, pl.col("gap", "relative_gap").round_sig_figs(2))

    def answer(
        self,
        result: DeviationResult,
        findings: FindingTable[DeviationFinding],
        context: ReportContext,
    ) -> DeviationAnswer:
        mined = result.mined
        machines = mined.machines if mined.machines > 1 else None
        return DeviationAnswer(
            **context.header("Which machine is off?" if machines else "What changed?"),
            findings=findings,
            candidates=mined.watched,
            machines=machines,
            not_tried=not_watched(mined),
        )


def watch_of(site: Site, settings: DeviationSettings) -> Watch:
    """A question in the terms of a site's table."""
    table = site.table
    with at("since"):
        since = None if settings.since is None else _time(settings.since, table)
    with at("target"):
        targets = tuple(_measured(x, table) for x in settings.target)
    return Watch(
        tuple(table.schema[x].name for x in settings.columns), targets, since, _causes(site)
    )


def not_watched(mined: MinedDeviations) -> str | None:
    """What the search has left out, in words."""
    if not mined.span:
        return (
            "The rows have no order in time: they are sorted, weighted, in batches or independent. "
            "A column that puts them in order can be named as their time."
        )
    if mined.is_too_short:
        return "The rows are too few to tell what is normal, so only the grossest fault would show."
    if mined.stride > 1:
        return f"The table is very long, so one time in {mined.stride:,} was watched."
    return None


def _time(text: str, table: Table) -> float:
    """A date, or else a number: that of a row, or a time in the table's own unit."""
    if table.is_dated:
        return parse_moment(text.strip())
    try:
        return float(text) - (table.times is None)
    except ValueError:
        what = f"a value of {table.time_column!r}" if table.time_column else "the number of a row"
        raise FourfoldError(
            f"the table has no dates. Give {what}, or name them with --time."
        ) from None


def _measured(name: str, table: Table) -> str:
    if not (attribute := table.schema[name]).numeric:
        raise FourfoldError(f"{attribute.name!r} has labels. Only numbers can deviate.")
    return attribute.name


def _causes(site: Site) -> tuple[tuple[str, str], ...]:
    links = (x.formula for x in site.known if isinstance(x.formula, Influence))
    pairs = (
        (cause, effect)
        for x in links
        for cause in attributes_of(x.cause)
        for effect in attributes_of(x.effect)
    )
    laws = (x.formula for x in site.known if isinstance(x.formula, Law))
    stated = ((y, x.left) for x in laws if isinstance(x.right, str) for y in columns_in(x.right))
    return tuple(sorted({*pairs, *stated}))


def _has_public_names(table: Table) -> bool:
    """Whether the machines are the labels of an attribute, which a report lists anyway."""
    return bool(table.machines and table.machines.column in table.schema)


def _row(own: Deviation, table: Table, dates: Dates) -> dict[str, Any]:
    # Units that were only guessed to be machines may be patients.
    is_a_case = table.machines and not (table.machines.is_declared or _has_public_names(table))
    return {
        "machine": own.machine,
        "attribute": own.name,
        "start": dates.of_row(own.first),
        "end": dates.of_row(own.last),
        "gap": float(f"{own.gap:.3g}"),
        "relative_gap": own.relative_gap and float(f"{own.relative_gap:.3g}"),
        "behaviour": own.behaviour.value,
        "ongoing": own.is_ongoing,
        "standing": own.is_standing,
        "rows": own.rows,
        "_cases": 1 if is_a_case else own.rows,
        "expected_from": ", ".join(own.drivers) or None,
        "reading": deviation_sentence(own, table, dates, own.machine),
        "formula": show(OutOfStep(own.name, own.behaviour.value, own.machine, own.is_standing)),
    }


def _points(iri: str, own: Deviation, dates: Dates, context: ReportContext) -> Iterator[TracePoint]:
    is_open, least = context.disclosure is Disclosure.OPEN, context.smallest_group
    for rank, x in enumerate(own.points, 1):
        yield TracePoint(
            iri=f"{iri}/{rank}",
            rank=rank,
            mean=published_mean(x.actual, x.scatter, x.rows, least),
            expected=published_mean(x.expected, x.scatter, x.rows, least),
            scatter=float(f"{x.scatter:.2g}"),
            is_inside=x.is_inside,
            time=dates.of_time(round(x.time)) if is_open else None,
        )
