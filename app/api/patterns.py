"""Pattern discovery for one table."""

from typing import Any, Self

import numpy as np
import polars as pl

from fourfold.api.ask import ask, keywords_of, read_keywords
from fourfold.api.findings import Findings
from fourfold.api.inputs import KnowledgeSource, table_sheet
from fourfold.api.options import Threads, takes
from fourfold.grammar.errors import FourfoldError, pluralize
from fourfold.grammar.formulas import attributes_of
from fourfold.inputs.files.sheets import Source
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.knowledge.filtering.hypercell_rules import HypercellRules
from fourfold.kb.procedures.patterns import PatternResult, target_of
from fourfold.miners.hypercells.sql import SqlWriter
from fourfold.runtime.arrays import Codes

_COLUMNS = ["residual", "observed", "expected", "pattern"]


class Patterns(Findings):
    """Significant hypercells, by the size of their adjusted residual."""

    _result: PatternResult

    def __init__(self, result: PatternResult, queries: SqlWriter) -> None:
        super().__init__(result)
        self._queries = queries

    @property
    def _table(self) -> Table:
        return self._result.site.table_for(not self._result.settings.corrected)

    @property
    def _size(self) -> int:
        return len(self._result.mined)

    def leaders(self) -> Self:
        """The best pattern on each set of columns."""
        return self.filter(pl.col("group").is_first_distinct())

    def rows(self, index: int) -> Codes:
        """The positions in the table of the rows in a pattern, counted from 0."""
        cells = self._result.mined
        formula = cells.formula(cells.cells[self._positions()[index]])
        return np.flatnonzero(self._table.truth(formula) == TRUE)

    def rules(self) -> pl.DataFrame:
        """Each pattern as rules, with each of its conditions in turn as the succedent."""
        cells, site = self._result.mined, self._result.site
        if cells.literals is None:
            raise FourfoldError("a concentration claims no dependence, so it makes no rules.")
        rules = HypercellRules.of(cells, self._table, site.checks)
        own = self.to_polars().select(
            "pattern", "residual", at=pl.Series(self._positions(), dtype=pl.Int64)
        )
        every = rules.frame().with_columns(at=rules.pattern.astype(np.int64))
        return own.join(every, on="at", maintain_order="left_right").drop("at")

    def queries(self, table: str | None = None, *, with_target: bool = True) -> list[str]:
        """For each pattern, the SQL that selects its rows from a table of this name.

        Without the target's condition, a query also finds the rows whose class is not known.
        """
        result, found = self._result, []
        apart = () if with_target else (target_of(result.site, result.settings),)
        for i in self._positions().tolist():
            parts = [x for x in result.mined.parts(i) if attributes_of(x) != apart]
            found.append(self._queries.select(table or result.site.name, parts))
        return found

    def to_sql(self, table: str | None = None, *, with_target: bool = True) -> str:
        return "".join(f"{query}\n" for query in self.queries(table, with_target=with_target))

    def summary(self) -> str:
        if self._rows is not None:
            return f"{len(self):,} of {self._size:,} patterns."
        return f"{self._outcome()} {self._result.mined.not_tried}".rstrip()

    def _outcome(self) -> str:
        result = self._result
        tried = f"{result.mined.candidates:,} cells on {result.site.table.rows:,} rows"
        if not self._size and result.mined.drifting:
            drift = f"{result.mined.drifting:,} could be drift"
            return f"No pattern stands out from chance among {tried}. {drift}."
        if not self._size:
            return (
                f"No pattern stands out from chance among {tried}: "
                "there is none, or too little data to show it."
            )
        more = int(np.count_nonzero(result.mined.residual > 0))
        warning = " The test is not corrected, so many may be chance."
        return (
            f"{pluralize(self._size, 'pattern')} of {tried}: {more:,} with more rows "
            f"than expected, {self._size - more:,} with fewer."
        ) + warning * (not result.settings.corrected)

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        judged = self._result.site.items and "status" in frame
        return frame.select(["status", *_COLUMNS, "explained_by"] if judged else _COLUMNS)


@takes(*keywords_of("patterns"))
def patterns(
    table: Source, *, knowledge: KnowledgeSource = None, threads: Threads = None, **keywords: Any
) -> Patterns:
    """Find the hypercells that hold significantly more, or fewer, rows than expected.

    ``model`` is ``"dependency"`` or ``"concentration"``, and ``test`` is ``"corrected"`` or
    ``"wong-wang"``. With a ``target``, every pattern is about it, and a report has its classifier.
    """
    asked, options = read_keywords("patterns", keywords)
    sheet = table_sheet(table, options, asked.settings.named_columns)
    result = ask("patterns", sheet, knowledge, threads, keywords)
    return Patterns(result, SqlWriter(result.site.table, sheet))
