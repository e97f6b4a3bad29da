"""One site's findings on one question, with small verbs that compose."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np
import polars as pl

from fourfold.api.inputs import File
from fourfold.api.listing import Listing
from fourfold.api.reporting import publish, round_off
from fourfold.grammar.errors import require_known
from fourfold.kb.answers.base import MAX_PUBLISHED, Answer
from fourfold.kb.publishing import Imprint, Results, file_names, report, reports
from fourfold.ontology.mapping import to_turtle
from fourfold.runtime.arrays import Codes
from fourfold.runtime.progress import log

Kind = TypeVar("Kind", bound=Answer)


class Findings(Listing, Generic[Kind]):
    """Findings in the order of reading. No verb changes a collection: each gives a new one."""

    def __init__(
        self, answer: Kind, name: str, brief: Sequence[str], beside: Results | None = None
    ) -> None:
        self._answer, self._name, self._brief_columns = answer, name, brief
        self._beside = dict(beside.answers) if beside else {}
        self._rows: Codes | None = None
        self._frames: list[pl.DataFrame] = []  # Built on first use, and shared with selections.

    def __len__(self) -> int:
        return len(self._answer if self._rows is None else self._rows)

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> dict[str, Any] | Self:
        if isinstance(index, slice):
            return self._take(np.arange(len(self))[index])
        return self._whole().row(int(self._positions()[index]), named=True)

    def to_polars(self) -> pl.DataFrame:
        return self._whole() if self._rows is None else self._whole()[self._rows]

    def filter(self, *conditions: pl.Expr, **values: object) -> Self:
        """Keep what meets polars expressions, and has these values, or one of a list of them."""
        tests = [
            pl.col(x).is_in(y if isinstance(y, list | tuple | set) else [y])
            for x, y in values.items()
        ]
        frame = self._with(
            [name for test in (*conditions, *tests) for name in test.meta.root_names()]
        )
        return self._take(
            frame.with_row_index("#").filter(True, *conditions, *tests)["#"].to_numpy()
        )

    def sort(self, *by: str, descending: bool = True) -> Self:
        """Sort by columns, greatest first. Ties keep their order."""
        frame = self._with(by).with_row_index("#")
        ordered = frame.sort(by, descending=descending, nulls_last=True, maintain_order=True)
        return self._take(ordered["#"].to_numpy())

    def top(self, count: int = 10, by: str | None = None) -> Self:
        """The first few, or the best few by a column. A p-value is best when it is small."""
        return (self.sort(by, descending=by != "p_value") if by else self)[:count]

    def to_turtle(self) -> str:
        """A report of all these findings. Counts that single out a few rows are withheld."""
        rows = self._positions()
        if tiny := len(np.setdiff1d(rows, self._answer.shareable())):
            log.warning(
                "RDF withholds the counts of %d findings on fewer than five rows. CSV has them.",
                tiny,
            )
        results = round_off(self._answer.site, self._answers(), everything=False)
        return to_turtle(
            report(self._imprint(), results, chosen={self._name: rows}, beside_lists=False)
        ).decode()

    def report(self, out: File) -> Path:
        """Write a site with a report of these findings, and return the path of its page."""
        chosen = None
        if self._rows is not None:
            chosen = {
                self._name: self._rows[np.isin(self._rows, self._answer.shareable())][
                    :MAX_PUBLISHED
                ]
            }
        site = self._answer.site
        results = [round_off(site, self._answers())]
        publish(results, reports(self._imprint(), results, chosen), Path(out))
        return Path(out, file_names([site.name])[site.name], "index.html")

    def _answers(self) -> dict[str, Answer]:
        return {**self._beside, self._name: self._answer}

    def _imprint(self) -> Imprint:
        return Imprint(self._answer.site.name)

    def _whole(self) -> pl.DataFrame:
        if not self._frames:
            self._frames.append(self._answer.frame())
        return self._frames[0]

    def _positions(self) -> Codes:
        return np.arange(len(self)) if self._rows is None else self._rows

    def _take(self, rows: Codes) -> Self:
        selection = copy(self)
        selection._rows = self._positions()[rows]
        return selection

    def _with(self, names: Sequence[str]) -> pl.DataFrame:
        """The frame, which must have these columns."""
        frame = self.to_polars()
        require_known("column", names, frame.columns)
        return frame

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        if "antecedent" in frame.columns:
            rule = pl.format("{} ⇒ {}", "antecedent", "succedent")
            frame = frame.with_columns(
                rule=pl.concat_str(rule, "condition", separator=" / ", ignore_nulls=True)
            )
        return frame.select(
            x for x in self._brief_columns if not len(frame) or frame[x].null_count() < len(frame)
        )
