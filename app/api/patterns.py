"""Pattern discovery for one table."""

from collections.abc import Sequence
from typing import Self, Unpack

import numpy as np
import polars as pl

from fourfold.api.findings import Findings
from fourfold.api.inputs import KnowledgeSource, TableOptions, given, read_knowledge, read_site
from fourfold.grammar.errors import FourfoldError, how_many
from fourfold.grammar.formulas import attributes_of
from fourfold.inputs.files.sheets import Source, read_sheet
from fourfold.inputs.tables.table import TRUE
from fourfold.kb.answers.hypercells import HypercellAnswer, HypercellAsking
from fourfold.miners.hypercells.sql import Queries
from fourfold.runtime.arrays import Codes

_COLUMNS = ["residual", "observed", "expected", "pattern"]


class Patterns(Findings[HypercellAnswer]):
    """Significant hypercells, by the size of their adjusted residual."""

    def __init__(self, answer: HypercellAnswer, queries: Queries) -> None:
        judged = answer.site.items and answer.cells.as_literals
        brief = ["status", *_COLUMNS, "explained_by"] if judged else _COLUMNS
        super().__init__(answer, "patterns", brief)
        self._queries = queries

    def leaders(self) -> Self:
        """The best pattern on each set of columns."""
        return self.filter(pl.col("group").is_first_distinct())

    def rows(self, index: int) -> Codes:
        """The positions in the table of the rows in a pattern, counted from 0."""
        cells = self._answer.cells
        formula = cells.formula(cells.cells[self._positions()[index]])
        return np.flatnonzero(self._answer.site.table.truth(formula) == TRUE)

    def rules(self) -> pl.DataFrame:
        """Each pattern as rules, with each of its conditions in turn as the succedent."""
        rules = self._answer.all_rules
        if rules is None:
            raise FourfoldError("a concentration claims no dependence, so it makes no rules.")
        own = self.to_polars().select(
            "pattern", "residual", at=pl.Series(self._positions(), dtype=pl.Int64)
        )
        every = rules.frame().with_columns(at=rules.pattern.astype(np.int64))
        return own.join(every, on="at", maintain_order="left_right").drop("at")

    def queries(self, table: str | None = None, *, with_target: bool = True) -> list[str]:
        """For each pattern, the SQL that selects its rows from a table of this name.

        Without the target's condition, a query also finds the rows whose class is not known.
        """
        answer, found = self._answer, []
        apart = () if with_target else (answer.target,)
        for i in self._positions().tolist():
            parts = [x for x in answer.cells.parts(i) if attributes_of(x) != apart]
            found.append(self._queries.select(table or answer.site.name, parts))
        return found

    def to_sql(self, table: str | None = None, *, with_target: bool = True) -> str:
        return "".join(f"{query}\n" for query in self.queries(table, with_target=with_target))

    def summary(self) -> str:
        answer = self._answer
        if self._rows is not None:
            return f"{len(self):,} of {len(answer):,} patterns."
        tried = f"{answer.cells.candidates:,} cells on {answer.site.table.rows:,} rows"
        if not len(answer):
            return (
                f"No pattern stands out from chance among {tried}: "
                "there is none, or too little data to show it."
            )
        more = int(np.count_nonzero(answer.cells.residual > 0))
        warning = " The test is not corrected, so many may be chance."
        return (
            f"{how_many(len(answer), 'pattern')} of {tried}: {more:,} with more rows "
            f"than expected, {len(answer) - more:,} with fewer."
        ) + warning * (not answer.question.corrected)

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.select(self._brief_columns)


def patterns(
    table: Source,
    *,
    target: str | None = None,
    columns: Sequence[str] | None = None,
    order: int | None = None,
    model: str | None = None,
    test: str | None = None,
    alpha: float | None = None,
    refine: bool = True,
    knowledge: KnowledgeSource = None,
    threads: int | None = None,
    **options: Unpack[TableOptions],
) -> Patterns:
    """Find the hypercells that hold significantly more, or fewer, rows than expected.

    ``model`` is ``"dependency"`` or ``"concentration"``, and ``test`` is ``"corrected"`` or
    ``"wong-wang"``. With a ``target``, every pattern is about it, and a report has its classifier.
    """
    keys = given(target=target, columns=columns, order=order, model=model, test=test, alpha=alpha)
    asked = HypercellAsking.check({**keys, "refine": refine})
    known, sheet = read_knowledge(knowledge), read_sheet(table, options.get("sheet"))
    site = read_site(sheet, known, asked.named_columns, bool(asked.columns), **options)
    return Patterns(asked.answer(site, threads), Queries(site.table, sheet))
