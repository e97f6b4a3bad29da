"""One pattern of a global report, with what each site says of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import copysign, hypot
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.judgements import Outcome, Status, Verdict
from fourfold.kb.sites.matching import Topic
from fourfold.kb.sites.pooling import Z
from fourfold.ontology.comparisons import ComparedQuestion, Comparison
from fourfold.ontology.individuals import Spread
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.records import Pattern

_KNOWN = tuple(x for x in Status if x.known)


class Cell(NamedTuple):
    """One site's finding on a pattern."""

    finding: Any
    outcome: str
    effect: float | None
    error: float | None
    alike: bool = True
    """Whether it was counted in the same windows and by the same events as at the other sites."""


_NOT_TESTED = Cell(None, Outcome.NOT_TESTED.value, None, None)


class _Cells:
    """A topic's cells by pattern. Only those that a page shows become records."""

    def __init__(self, topic: Topic) -> None:
        cells = topic.cells.sort("line", "site")
        self.tables, self.asked = [x.own for x in topic.sources], topic.question
        self._frame = cells["site", "source", "row", "outcome", "effect", "error", "alike"]
        self._starts = np.searchsorted(cells["line"].to_numpy(), range(len(topic) + 1)).tolist()

    def of(self, line: int) -> dict[int, Cell]:
        own = self._frame[self._starts[line] : self._starts[line + 1]].rows()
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
    first_site: int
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
        """The finding whose wording is shown: if possible one in shared terms, of a site that found
        it."""
        return self.cells[self.first_site].finding

    @property
    def is_item(self) -> bool:
        return self.row_type is ItemFinding

    @property
    def quantifier(self) -> str | None:
        """That of its question, if that has one."""
        return getattr(self._cells.asked, "quantifier", None)

    @cached_property
    def effects(self) -> dict[int, tuple[float, float]]:
        """By site, the log odds ratio and its standard error."""
        cells = self.cells.items()
        return {i: (x.effect, x.error) for i, x in cells if x.effect is not None and x.error}

    @property
    def reversed_at(self) -> list[int]:
        """The sites whose 95% interval lies on the other side of no effect."""
        direction = copysign(1, self.effects.get(self.first_site, (1,))[0])
        return [i for i, (effect, error) in self.effects.items() if direction * effect < -Z * error]

    def gap(self, one: int, other: int) -> float:
        """How far apart two sites' effects are, in standard errors."""
        (x, x_error), (y, y_error) = self.effects[one], self.effects[other]
        return abs(x - y) / hypot(x_error, y_error)

    def typical(self, without: int) -> int:
        """The site whose effect is the median of all but one's."""
        others = sorted((x, i) for i, (x, _) in self.effects.items() if i != without)
        return others[len(others) // 2][1]

    def gap_from_typical(self, site: int) -> float:
        return self.gap(site, self.typical(site))

    @property
    def contradicted_at(self) -> list[int]:
        return [i for i, x in self.cells.items() if x.finding.is_contradicted]

    @property
    def confirmed_at(self) -> list[int]:
        return [i for i, x in self.cells.items() if x.finding.is_confirmed]

    def by_outcome(self, sites: int) -> dict[str, list[int]]:
        """The sites with each outcome, or for an item each verdict, that any site has."""
        found: dict[str, list[int]] = {x.value: [] for x in (Verdict if self.is_item else Outcome)}
        for i in range(sites):
            x = self.cells.get(i, _NOT_TESTED)
            found[x.finding.verdict.value if self.is_item and x.finding else x.outcome].append(i)
        return {name: own for name, own in found.items() if own}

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
    cells = topic.cells.with_columns(
        own_terms=~shared | ~pl.col("alike"), counted_only=~mined & shared
    )
    lines = (
        cells.sort("line", "own_terms", "counted_only", "site")
        .group_by("line", maintain_order=True)
        .agg(
            pl.col("site", "source", "pattern").first(),
            significant=(mined & likely).any(),
            solid=(mined & likely & ~pl.col("redundant").fill_null(False)).any(),
            rank=pl.col("rank").min().fill_null(0),
        )
    )
    lines = lines.with_columns(question.comparisons.frame["sites_holding"])
    by_line, found = _Cells(topic), []
    spreads, statuses = map(question.comparisons.values, ("spread", "status"))
    for spread, own, row in zip(spreads, statuses, lines.iter_rows(), strict=True):
        line, site, source, iri, significant, solid, rank, holding = row
        table = by_line.tables[source]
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
