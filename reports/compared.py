"""One pattern of a global report, with what each site says of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import copysign, hypot
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.judgements import Outcome, Status
from fourfold.grammar.quantifiers import Kind
from fourfold.kb.sites.matching import Topic
from fourfold.kb.sites.pooling import Z
from fourfold.ontology.comparisons import ComparedQuestion, Comparison
from fourfold.ontology.individuals import Spread
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.records import Pattern

_STATUSES = (Status.CONFLICT, *(x for x in Status if x is not Status.CONFLICT))
"""A conflict anywhere is a conflict. Otherwise, what one site explains is explained."""
_KNOWN = tuple(x for x in Status if x.known)


class Cell(NamedTuple):
    """One site's finding on a pattern."""

    finding: Any
    outcome: str
    effect: float | None
    error: float | None


_NOT_TESTED = Cell(None, Outcome.NOT_TESTED.value, None, None)


class _Cells:
    """A topic's cells by pattern. Only those that a page shows become records."""

    def __init__(self, topic: Topic) -> None:
        cells = topic.cells.sort("line", "site")
        self.tables = [x.own for x in topic.sources]
        self._rows = cells["site", "source", "row", "outcome", "effect", "error"].rows()
        self._starts = np.searchsorted(cells["line"].to_numpy(), range(len(topic) + 1)).tolist()

    def of(self, line: int) -> dict[int, Cell]:
        own = self._rows[self._starts[line] : self._starts[line + 1]]
        return {site: Cell(self.tables[i][row], *rest) for site, i, row, *rest in own}


@dataclass(eq=False)
class ComparedPattern:
    question: ComparedQuestion
    line: int
    """Its position among the question's comparisons."""
    spread: Spread | None
    sites_holding: int
    row_type: type
    pattern: Pattern
    status: Status | None
    significant: bool
    solid: bool
    """Whether it is neither possibly chance nor redundant, at a site that found it."""
    merit: tuple[object, ...]
    """The smaller, the earlier it is listed."""
    _first_site: int
    _cells: _Cells

    @cached_property
    def comparison(self) -> Comparison:
        return self.question.comparisons[self.line]

    @cached_property
    def cells(self) -> dict[int, Cell]:
        """By the position of the site."""
        return self._cells.of(self.line)

    @property
    def first(self) -> Any:
        """The finding that words it: if possible one in shared terms, of a site that found it."""
        return self.cells[self._first_site].finding

    @property
    def is_item(self) -> bool:
        return self.row_type is ItemFinding

    @property
    def negative(self) -> bool:
        """Whether it is a rule that says its succedent is rarer than usual."""
        return Kind.BELOW_AVERAGE.spelling in self.question.asked_as

    @property
    def effects(self) -> dict[int, tuple[float, float]]:
        """By site, the log odds ratio and its standard error."""
        cells = self.cells.items()
        return {i: (x.effect, x.error) for i, x in cells if x.effect is not None and x.error}

    @property
    def reversed_at(self) -> list[int]:
        """The sites whose 95% interval lies on the other side of no effect."""
        direction = copysign(1, self.effects.get(self._first_site, (1,))[0])
        return [i for i, (effect, error) in self.effects.items() if direction * effect < -Z * error]

    def gap(self, one: int, other: int) -> float:
        """How far apart two sites' effects are, in standard errors."""
        (x, x_error), (y, y_error) = self.effects[one], self.effects[other]
        return abs(x - y) / hypot(x_error, y_error)

    def by_site(self, names: Sequence[str]) -> list[tuple[str, Cell]]:
        """Each site's name and cell. One whose report does not mention it has not tested it."""
        return [(name, self.cells.get(i, _NOT_TESTED)) for i, name in enumerate(names)]

    def sites_with(self, *verdicts: str) -> list[int]:
        return [i for i, x in self.cells.items() if x.finding.verdict.value in verdicts]


def compared_patterns(question: ComparedQuestion, topic: Topic) -> list[ComparedPattern]:
    """Each pattern of a question, in the order of its comparisons."""
    mined, likely = pl.col("rank").is_not_null(), pl.col("significant").fill_null(True)
    shared = pl.col("pattern") == pl.lit(question.comparisons.frame["compared_pattern"]).gather(
        "line"
    )
    status = (
        pl.col("status").cast(pl.String).cast(pl.Enum([x.value for x in _STATUSES])).to_physical()
    )
    cells = topic.cells.with_columns(own_terms=~shared, counted_only=~mined & shared)
    lines = (
        cells.sort("line", "own_terms", "counted_only", "site")
        .group_by("line", maintain_order=True)
        .agg(
            pl.col("site", "source", "pattern").first(),
            status=pl.when(mined).then(status).min(),
            significant=(mined & likely).any(),
            solid=(mined & likely & ~pl.col("redundant").fill_null(False)).any(),
            rank=pl.col("rank").min().fill_null(0),
        )
    )
    lines = lines.with_columns(question.comparisons.frame["sites_holding"])
    by_line, found = _Cells(topic), []
    for spread, row in zip(question.comparisons.values("spread"), lines.iter_rows(), strict=True):
        line, site, source, iri, position, significant, solid, rank, holding = row
        own, table = None if position is None else _STATUSES[position], by_line.tables[source]
        order = 0 if own is Status.CONFLICT else 2 if own in _KNOWN else 1
        merit = order, not solid, spread is not Spread.DISPUTED, -holding, rank
        pattern: Any = table.resources[iri]
        found.append(
            ComparedPattern(
                question,
                line,
                spread,
                holding,
                table.row_type,
                pattern,
                own,
                significant,
                solid,
                merit,
                site,
                by_line,
            )
        )
    return found
