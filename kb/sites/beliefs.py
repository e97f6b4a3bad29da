"""The lines of a site's knowledge as its report states them, and the way back to lines."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import Decision, Formula, Item, Retraction
from fourfold.grammar.parser import parse_item
from fourfold.grammar.printing import show
from fourfold.grammar.rescaling import with_units
from fourfold.kb.knowledge.layers import Statement
from fourfold.ontology.beliefs import Agent, RetractionRecord
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.iris import digest, part_iri
from fourfold.ontology.kinds.items import ItemFinding, item_wording
from fourfold.ontology.records import Belief, Pattern, Report
from fourfold.ontology.resources import Iri


def beliefs(
    statements: Sequence[Statement], report: str, formulas: FormulaRecords
) -> tuple[Belief, ...]:
    """The records of some lines, those of the widest layer first."""
    ordered = sorted(statements, key=lambda x: (-x.breadth, x.is_in_force))
    found = [_belief(x, rank, report, formulas) for rank, x in enumerate(ordered, 1)]
    by_place = {x.place: own for x, own in zip(ordered, found, strict=True)}
    return tuple(
        replace(own, overruled_by=by_place[x.overruled_by.place]) if x.overruled_by else own
        for x, own in zip(ordered, found, strict=True)
    )


def _belief(statement: Statement, rank: int, report: str, formulas: FormulaRecords) -> Belief:
    item = statement.bound[0] if len(statement.bound) == 1 else statement.item
    pattern = formulas.pattern(item.formula) if len(statement.bound) == 1 else None
    own = _record(item, pattern, rank, report)
    if said := statement.retraction:
        retraction = RetractionRecord(
            iri=f"{own.iri}/retraction",
            reason=said.note or "",
            source=_agent(said, report),
            date=_moment(said),
        )
        own = replace(own, retraction=retraction)
    origin = Iri(statement.layer.report) if statement.layer.report else None
    return replace(own, layer=statement.layer.name, quoted_from=origin)


def _record(item: Item, pattern: Pattern | None, rank: int, report: str) -> Belief:
    return Belief(
        iri=part_iri(report, f"belief/{rank}"),
        rank=rank,
        text=(text := show(item.formula)),
        label=item_wording(pattern, text) if pattern else text,
        pattern=pattern,
        source=_agent(item, report),
        date=_moment(item),
        note=item.note,
    )


def _agent(item: Item, report: str) -> Agent | None:
    name = item.source
    return Agent(iri=part_iri(report, f"source/{digest(name)[:12]}"), label=name) if name else None


def _moment(item: Item) -> datetime | None:
    return datetime.fromisoformat(item.date).replace(tzinfo=UTC) if item.date else None


def item_findings(report: Report) -> list[ItemFinding]:
    """A report's verdicts, on its own items and on those of other sites."""
    tables = (x for answer in report.answers for x in answer.tables)
    return [
        x
        for table in tables
        if table.row_type is ItemFinding
        for x in table
        if isinstance(x, ItemFinding)
    ]


def beliefs_of(report: Report) -> Sequence[Belief]:
    """A report that states none, as those of the first release do, has them in its verdicts."""
    found = list(report.beliefs)
    for x in [] if found else [x for x in item_findings(report) if x.rank]:
        with suppress(FourfoldError):
            found.append(_record(parse_item(x.line), x.pattern, len(found) + 1, report.iri))
    return found


def lines_of(report: Report) -> Iterator[str]:
    """The items that a report passes on, with the retracted ones and their reasons.

    It keeps what it has from other reports, or two that include each other would never forget.
    Bounds and laws state the report's units.
    """
    measured = [x.attribute for x in report.data_set.profiles]
    measured += (y for x in beliefs_of(report) if x.pattern for y in x.pattern.about)
    units = {x.name: x.unit for x in measured if x.unit}
    for x in sorted(beliefs_of(report), key=lambda x: x.is_in_force):
        with at(f"the report of {report.data_set.label}"):
            formula = parse_item(x.text).formula
        if x.quoted_from or x.overruled_by or isinstance(formula, Decision):
            continue
        formula = with_units(formula, units)
        yield show(_item(formula, x.source, x.note, x.date))
        if own := x.retraction:
            yield show(Retraction(_item(formula, own.source, own.reason, own.date)))


def _item(formula: Formula, source: Agent | None, note: str | None, date: datetime | None) -> Item:
    return Item(
        formula, source.label if source else None, note, date.date().isoformat() if date else None
    )
