"""Whether a report's findings still hold on later data."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from fourfold.api.inputs import read_site, table_sheet
from fourfold.api.listing import Listing
from fourfold.api.logs import log_settings, read_log_site
from fourfold.api.options import File, LogOptions, TableOptions, takes
from fourfold.api.predict import only_report
from fourfold.api.published_columns import published_settings
from fourfold.grammar.errors import FourfoldError, pluralize
from fourfold.grammar.judgements import Change
from fourfold.inputs.files.sheets import Sheet, Source
from fourfold.inputs.files.stacking import read_sheets
from fourfold.inputs.sources import kind_of
from fourfold.inputs.tables.conversions import in_common_units
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.kb.editions.recheck import Rechecked, can_recheck, recheck_findings
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.alignment import texts_of
from fourfold.kb.sites.published_alignment import in_terms, stated_alignments
from fourfold.ontology.records import Report
from fourfold.reports.folder import replace_folder
from fourfold.reports.plot import Plot

_COLUMNS = {
    **dict.fromkeys(["formula", "change"], pl.String),
    **dict.fromkeys("abcd", pl.Int64),
    **dict.fromkeys(["question", "then", "now"], pl.String),
    "p_value": pl.Float64,
    "leads": pl.Boolean,
}


class Recheck(Listing):
    """A row for each finding. ``a`` to ``d`` and ``p_value`` are those of the new data."""

    def __init__(self, report: Report, site: Site, found: Iterable[Rechecked]) -> None:
        self._report, self._site, self._found = report, site, list(found)

    def leaders(self) -> "Recheck":
        """The best finding of each group of near-duplicates."""
        return Recheck(self._report, self._site, (x for x in self._found if x.leads))

    def to_polars(self) -> pl.DataFrame:
        return self._frame

    def summary(self) -> str:
        counts = Counter(self._frame["change"])
        told = ", ".join(f"{x.value} {counts[x.value]:,}" for x in Change if counts[x.value])
        return f"{pluralize(len(self), 'finding')} of {self._report.data_set.label}: {told}."

    def report(self, out: File) -> Path:
        """Write a page with each finding then and now into a folder, and return its path."""
        from fourfold.reports.recheck_page import recheck_page  # Slow to import.

        replace_folder(
            Path(out), {"index.html": recheck_page(self._report, self._site, self._found)}
        )
        return Path(out, "index.html")

    def plot(self) -> Plot:
        """Draw each group's best finding then and now."""
        from fourfold.reports.recheck_page import recheck_page

        return Plot.of(recheck_page(self._report, self._site, [x for x in self._found if x.leads]))

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.select("change", "then", "now", "formula")

    @cached_property
    def _frame(self) -> pl.DataFrame:
        return pl.DataFrame(list(map(_row, self._found)), _COLUMNS, orient="row")


def _row(found: Rechecked) -> Sequence[object]:
    then, now = found.then.finding, found.now.finding
    evidence = then.brief, now.brief, now.p_value, found.leads
    return (
        then.pattern.text,
        found.change.value,
        *(now.table or [None] * 4),
        found.answer.name,
        *evidence,
    )


@takes(LogOptions, TableOptions)
def recheck(report: File, data: Source, **options: Any) -> Recheck:
    """Count a report's findings on a later table or log, and say what has become of each.

    ``report`` is a site's folder, or its ``report.ttl``. ``options`` are those of a table, or of a
    log. The data is translated by the alignment that the report's own was.
    """
    published = only_report(report)
    kinds = [x for x in ("table", "log") if any(can_recheck(y, x) for y in published.answers)]
    if not kinds:
        raise FourfoldError(f"{published.data_set.label} has no findings to check again.")
    if kinds == ["log"] or (
        len(kinds) > 1 and kind_of(read_sheets([data], options.get("sheet"))[0]) == "log"
    ):
        site = _aligned_log(published, data, options)
    else:
        columns = [x.attribute.name for x in published.data_set.profiles]
        sheet = (
            data
            if options.get("baskets")
            else _aligned(published, table_sheet(data, options, columns))
        )
        usual = (
            published_settings(published, columns, sheet.columns)
            if isinstance(sheet, Sheet)
            else {}
        )
        site = read_site(sheet, Knowledge(), [*usual] or columns, False, usual, **options)
    return Recheck(published, site, recheck_findings(published, site))


def _aligned(report: Report, sheet: Sheet) -> Sheet:
    """A sheet in the terms that the report's own data was translated into."""
    for stated in stated_alignments(report.data_set.alignment):
        sheet = in_terms(stated, texts_of(sheet)).sheet(sheet, strict=False)
    units = {x.attribute.name: x for x in report.data_set.profiles if x.attribute.unit}
    settings = {
        name: AttributeSettings(unit=x.attribute.unit or "", missing=x.missing_codes)
        for name, x in units.items()
    }
    return in_common_units([sheet], settings)[0]


def _aligned_log(report: Report, data: Source, options: Mapping[str, Any]) -> Site:
    site, stated = read_log_site(data, **options), stated_alignments(report.data_set.alignment)
    renamed = {
        x: y for own in stated[::-1] for x, y in in_terms(own, site.log.classes).events.items()
    }
    if not renamed:
        return site
    return read_log_site(data, **{**options, "rename": renamed | log_settings(options).rename})
