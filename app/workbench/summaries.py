"""Writing a summary in the workbench, and the page of all sites."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError, require_known
from fourfold.kb.sites.comparison import SiteComparison
from fourfold.kb.sites.publishing import Publication
from fourfold.kb.summaries.citations import not_found, with_summaries
from fourfold.kb.summaries.lookup import Lookup, located
from fourfold.kb.summaries.text import as_citation
from fourfold.ontology.file_names import GLOBAL_FILE
from fourfold.ontology.records import Finding, Report
from fourfold.ontology.turtle import to_turtle
from fourfold.ontology.vocabulary import UNNAMED
from fourfold.reports import layout
from fourfold.reports.files import replace_file
from fourfold.reports.frame_text import to_csv
from fourfold.reports.levels import level_table
from fourfold.reports.overview import Overview
from fourfold.reports.pages import render
from fourfold.reports.summaries.view import leading, leading_across
from fourfold.reports.summary import summarise
from fourfold.workbench.editing import edit
from fourfold.workbench.study_text import with_files
from fourfold.workbench.workbench import Workbench

_STANDS_ALONE = re.compile(r"^`.+`[ \t]*$", re.MULTILINE)
_OUTLINE = "## What we found\n\n{}\n\n## What to do\n"


@dataclass(frozen=True)
class SummaryActions:
    """Those of one site's page, or with an empty ``folder`` of the page of all sites."""

    workbench: Workbench
    folder: str
    with_others: bool = False
    """Whether a site's report has its counts of what the others found, which takes longer."""

    def summary(self) -> bytes:
        """The editor. Without a summary, it offers the findings that the draft tells."""
        text, reports = self._study.summary_text(self._site), self.reports()
        if self.folder:
            cards = leading(reports[0], summarise(reports[0]))
        else:
            cards = leading_across(self._overview(reports))
        formulas = (self._formula(x.first.report, x.first.finding) for x in cards)
        outline = _OUTLINE.format("\n\n".join(map(as_citation, formulas)))
        return render("workbench/summary.html", text=text, outline=outline, site=self._site)

    def try_summary(self, text: str) -> bytes:
        written, reports = self._study.summary(self._site, text), self.reports(text)
        return render(
            "workbench/summary_preview.html",
            reports=reports,
            folders=[] if self.folder else list(self.workbench.open.folders),
            missing=list(not_found(written, reports)) if written else [],
        )

    def save_summary(self, text: str, before: str) -> bytes:
        def change(present: str) -> str:
            if present.strip() not in (before.strip(), text.strip()):
                raise FourfoldError(
                    "the summary has been changed elsewhere meanwhile. Copy your text, and open "
                    "the summary again."
                )
            return text.strip("\n") + "\n"

        self._change(change)
        return b"The summary is saved."

    def cite(self, finding: str) -> bytes:
        """Add a finding to the summary, below the last that stands by itself."""
        citation = as_citation(self._formula(*self._named(finding)))

        def change(text: str) -> str:
            if citation in text or not text.strip():
                return text if text.strip() else _OUTLINE.format(citation)
            end = max((x.end() for x in _STANDS_ALONE.finditer(text)), default=len(text.rstrip()))
            return f"{text[:end]}\n\n{citation}{text[end:]}"

        self._change(change)
        return b"It is in the summary, at the top of this page."

    def reports(self, text: str | None = None) -> list[Report]:
        """Those on the page, with its summary, or with a ``text`` in the place of that."""
        written = [self._study.summary(self._site, text)]
        editions = (self.workbench.open.edition(x.own.site.name) for x in self._published)
        return [
            (
                x.summarised(one, written) if x else with_summaries(one, [*filter(None, written)])
            ).report
            for x, one in zip(editions, self._published, strict=True)
        ]

    def page_of_all(self) -> bytes:
        overview = self._overview(self.reports())
        return render(
            "workbench/page.html",
            report=overview.reports[0],
            overview=overview,
            owed={},
            has_feed=False,
            is_one_study=True,
            idle={},
            alone=False,
            folders=self.workbench.open.folders,
            version=self.workbench.version,
            names=[],
            layers=[],
        )

    def file_of_all(self, name: str) -> bytes:
        """One of the files that the page of all sites links."""
        own = self._overview(self.reports())
        files = {
            "comparison.csv": lambda: to_csv(own.table()).encode(),
            "levels.csv": lambda: to_csv(level_table(own.levels, self._names)).encode(),
            GLOBAL_FILE: lambda: to_turtle(own.report),
        }
        require_known("file", [name], files)
        return files[name]()

    @property
    def _study(self) -> Study:
        return self.workbench.open.study

    @property
    def _names(self) -> list[str]:
        return list(self.workbench.open.folders.values())

    @cached_property
    def _site(self) -> str | None:
        """Whose summary the page has. That of a lone site is the study's, unless it has its own."""
        name = self._published[0].own.site.name if self.folder else None
        return name if len(self._names) > 1 or self._study.summary_source(name) else None

    @cached_property
    def _published(self) -> list[Publication]:
        if self.folder and not self.with_others:
            return [self.workbench.reading(self.folder).compared]
        study = self.workbench.open
        together = dict(zip(study.folders, study.together(self.workbench.layers), strict=True))
        require_known("site", filter(None, [self.folder]), together)
        return [together[self.folder]] if self.folder else list(together.values())

    def _overview(self, reports: list[Report]) -> Overview:
        comparison = SiteComparison(reports, self._names, f"{UNNAMED}workbench/global")
        whole, folders = comparison.global_report(reports[0].title, ()), self.workbench.open.folders
        return Overview(whole, comparison.topics, reports, [*folders], [*map(summarise, reports)])

    def _formula(self, report: Report, finding: Finding) -> str:
        return Lookup(report, self._published[0].own.site.table.schema).formula_of(finding)

    def _named(self, anchor: str) -> tuple[Report, Finding]:
        """The finding in a row of the page."""
        reports = self.reports()
        if self.folder:
            found = ((x.finding, reports[0], x.finding) for x in located(reports[0]))
        else:
            overview = self._overview(reports)
            rows = (*overview.items, *(y for x in overview.sections for y in x.rows))
            found = ((x.comparison, reports[x.first_site], x.first) for x in rows)
        for row, report, finding in found:
            if layout.anchor(row) == anchor:
                return report, finding
        raise FourfoldError("this finding is no longer in the report.")

    def _change(self, change: Callable[[str], str]) -> None:
        """Change the summary's file, unless it could then not be read. A text gets a file first."""

        def checked(text: str) -> str:
            self._study.summary(self._site, changed := change(text))
            return changed

        if isinstance(source := self._study.summary_source(self._site), Path):
            return edit(source, checked)
        stem = "summary" if self._site is None else f"summary-{self.folder}"
        names = (f"{stem}-{i}.md" if i > 1 else f"{stem}.md" for i in count(1))
        path = next(x for x in map(self.workbench.path.with_name, names) if not x.exists())
        replace_file(path, checked(source).encode(), lambda _: False)
        site = self._site and self._study.key_of(self._site)
        return edit(self.workbench.path, lambda x: with_files(x, site, "summary", [path.name]))
