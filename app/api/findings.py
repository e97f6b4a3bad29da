"""One site's findings on one question, with small verbs that compose."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, overload

import numpy as np
import polars as pl

from fourfold.api.listing import Listing
from fourfold.api.options import File
from fourfold.api.reporting import website_files
from fourfold.grammar.errors import FourfoldError, require_known
from fourfold.kb.procedures.base import AnyResult
from fourfold.kb.ranking import MAX_PUBLISHED
from fourfold.kb.sites.disclosure import shortlisted, too_small
from fourfold.kb.sites.imputation import imputed
from fourfold.kb.sites.publishing import ReportMetadata, SiteResults, publish_site
from fourfold.kb.study import add_standard_questions, add_verdicts, at_site
from fourfold.miners.statistics.sample_size import describe_rows
from fourfold.ontology.file_names import file_names
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.turtle import to_turtle
from fourfold.reports.folder import replace_folder
from fourfold.reports.plot import MAX_PLOTTED, Plot
from fourfold.runtime.arrays import Codes
from fourfold.runtime.memory import no_cycle_collection
from fourfold.runtime.progress import log


class Findings(Listing):
    """Findings in the order of reading. No verb changes a collection: each gives a new one."""

    def __init__(self, result: AnyResult, beside: Mapping[str, AnyResult] | None = None) -> None:
        """``beside`` has the results, by name, that a report of these findings shows too."""
        self._result, self._name = result, result.procedure.name.replace("_", " ")
        self._site = SiteResults(result.site, {**(beside or {}), self._name: result})
        self._rows: Codes | None = None

    def __len__(self) -> int:
        return self._size if self._rows is None else len(self._rows)

    @property
    def _size(self) -> int:
        """How many there are in all. A subclass may know this without judging them."""
        return len(self._result.findings)

    @property
    def _listing(self) -> pl.DataFrame:
        return self._result.listing

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> dict[str, Any] | Self:
        if isinstance(index, slice):
            return self._take(np.arange(len(self))[index])
        return self._listing.row(int(self._positions()[index]), named=True)

    def to_polars(self) -> pl.DataFrame:
        return self._listing if self._rows is None else self._listing[self._rows]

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

    def sort(self, *columns: str, descending: bool = True) -> Self:
        """Sort by columns, greatest first. Ties keep their order."""
        frame = self._with(columns).with_row_index("#")
        ordered = frame.sort(columns, descending=descending, nulls_last=True, maintain_order=True)
        return self._take(ordered["#"].to_numpy())

    def top(self, count: int = 10, measure: str | None = None) -> Self:
        """The first few, or the best few by a measure. A p-value is best when it is small."""
        is_p_value = measure in ("p_value", "p_adjusted")
        return (self.sort(measure, descending=not is_p_value) if measure else self)[:count]

    def formulas(self) -> list[str]:
        """Each finding as a formula, which ``check`` and a knowledge file can take."""
        if "formula" not in self._listing:
            raise FourfoldError(f"{self._name} are not formulas. Give rules or items of knowledge.")
        return self.to_polars()["formula"].to_list()

    def notes(self) -> list[str]:
        """Notes on the rows: their autocorrelation, effective sample size and standstills."""
        return describe_rows(self._result.site.table)

    def to_turtle(self, disclosure: str = "protected") -> str:
        """A report of all these findings, at a level of disclosure as in a study."""
        own = add_verdicts(self._disclosed_as(disclosure), self._result.runner)
        metadata, picked = ReportMetadata(own.site.name), {self._name: self._among(own)}
        report = publish_site(metadata, own, picked, beside_lists=False).report
        (answer,) = (x for x in report.answers if x.name == self._name)
        if private := len(self._chosen()) - len(answer.findings.ranked) if answer.withheld else 0:
            log.warning(
                "RDF withholds the counts of %d findings, which would single out fewer than five "
                "rows. CSV has them.",
                private,
            )
        return to_turtle(report).decode()

    def report(self, out: File, disclosure: str = "protected") -> Path:
        """Write a website with a report of these findings, and return the path of its page."""
        own = add_standard_questions(self._disclosed_as(disclosure), self._result.runner)
        picked, name = {}, own.site.name
        if self._rows is not None:
            rows = self._among(own)
            shareable = rows[~too_small(own.results[self._name])[rows]]
            picked[self._name] = shareable[:MAX_PUBLISHED]
        with no_cycle_collection():
            published = publish_site(ReportMetadata(name), own, picked)
            replace_folder(Path(out), website_files([published]))
        return Path(out, file_names([name])[name], "index.html")

    def plot(self, count: int = 10) -> Plot:
        """Draw a report's pictures of the first few that were chosen, or else of groups' leaders.

        Nothing is withheld.
        """
        from fourfold.reports.pages import render  # Slow to import.
        from fourfold.reports.summary import summarise

        if not 0 < count <= MAX_PLOTTED:
            raise FourfoldError(f"a plot draws 1 to {MAX_PLOTTED} findings. For more, use report.")
        own = add_verdicts(self._disclosed_as("open"), self._result.runner)
        rows, result = None if self._rows is None else self._chosen(), own.results[self._name]
        if rows is None:
            rows = shortlisted(result, np.zeros(len(result.findings), np.bool_), count)
        picked = {self._name: rows[:count]}
        report = publish_site(ReportMetadata(own.site.name), own, picked, beside_lists=False).report
        (answer,) = (x for x in report.answers if x.name == self._name)
        page = render(
            "plot.html", report=report, question=answer, summary=summarise(report), alone=True
        )
        return Plot.of(page)

    def _disclosed_as(self, level: str) -> SiteResults:
        require_known("level of disclosure", [level], [x.value for x in Disclosure])
        site = self._site.site
        if Disclosure(level) is not site.disclosure:
            site = replace(site, disclosure=Disclosure(level))
        return at_site(self._site, imputed(site))

    def _among(self, own: SiteResults) -> Codes:
        """The positions of these findings in a report's results, whose table may be imputed."""
        if own.site.table is self._result.site.table:
            return self._chosen()
        places = {x: i for i, x in enumerate(_identities(own.results[self._name]))}
        keys = _identities(self._result)
        return np.array([places[keys[i]] for i in self._chosen() if keys[i] in places], np.int64)

    def _chosen(self) -> Codes:
        """The positions of the findings behind the rows."""
        return self._positions()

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

    @property
    def _brief_columns(self) -> Sequence[str]:
        return self._result.procedure.brief_columns or self._listing.columns

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        if "rule" in self._brief_columns and "rule" not in frame:
            rule = pl.format("{} ⇒ {}", "antecedent", "succedent")
            frame = frame.with_columns(
                rule=pl.concat_str(rule, "condition", separator=" / ", ignore_nulls=True)
            )
        listed = (x for x in self._brief_columns if x in frame)
        return frame.select(
            x for x in listed if not len(frame) or frame[x].null_count() < len(frame)
        )


def _identities(result: AnyResult) -> list[object]:
    """What tells each finding from the others."""
    if "formula" in result.listing:
        return result.listing["formula"].to_list()
    return list(result.procedure.subjects(result, result.judgement))
