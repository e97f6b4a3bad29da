"""What the workbench's pages can ask for. Each action takes text, and gives HTML or a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from fourfold.api.run import page_to_read, run
from fourfold.grammar.errors import FourfoldError, require_known
from fourfold.grammar.formulas import Events, Formula, Item, OutOfStep, Ruling
from fourfold.grammar.parser import parse_item, parse_subject
from fourfold.grammar.printing import show_name
from fourfold.grammar.sentences import sentence
from fourfold.kb.sites.publishing import publish_study
from fourfold.kb.study import SUGGESTIONS
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.records import Answer, Finding
from fourfold.reports import layout
from fourfold.reports.frame_text import to_csv
from fourfold.reports.pages import render
from fourfold.reports.summary import findings
from fourfold.reports.tally import TO_READ, standing
from fourfold.workbench import knowledge_text
from fourfold.workbench.effects import ReportChange, WhatIf
from fourfold.workbench.evidence import EventsBehind, RowsBehind, spell_of
from fourfold.workbench.study_text import SimpleSettings, simple_settings, with_settings
from fourfold.workbench.workbench import UndisclosedReport, Workbench


@dataclass(frozen=True)
class Actions:
    """Those of one site's page. All sites share the knowledge and the settings."""

    workbench: Workbench
    folder: str
    out: Path

    @property
    def _now(self) -> UndisclosedReport:
        return self.workbench.reading(self.folder)

    def _trials(self, name: str) -> WhatIf:
        return WhatIf(self.workbench.open, self.folder, self.workbench.text, name.strip())

    def page(self) -> bytes:
        version, now, folders = self.workbench.version, self._now, self.workbench.open.folders
        names = [*(x.name for x in now.site.table.schema), *now.site.log.classes]
        return render(
            "workbench/page.html",
            report=now.published.report,
            summary=now.summary,
            alone=len(folders) == 1,
            folders=folders,
            version=version,
            names=list(map(show_name, names)),
        )

    def whole_list(self, file: str) -> bytes:
        published = self._now.published
        require_known("list", [file], published.listed)
        return to_csv(published.whole_list(file)).encode()

    def version(self) -> bytes:
        return self.workbench.version.encode()

    def offers(self, finding: str, ruling: Ruling, name: str) -> bytes:
        answer, group = self._group(finding)
        if standing(group[0]) not in TO_READ:
            raise FourfoldError("this has been set aside meanwhile.")
        offers = self._trials(name).offers(answer, group, ruling)
        return render("workbench/offers.html", offers=offers)

    def preview(self, formulas: str, name: str) -> bytes:
        """An item's verdict, picture and effect, before it is added."""
        trials, own = self._trials(name), _formulas(formulas)
        after, known = (
            trials.reading(own),
            {x.line for x in findings(trials.now.published.report, ItemFinding)},
        )
        report = after.published.report
        verdicts = [x for x in findings(report, ItemFinding) if x.line not in known]
        return render(
            "workbench/preview.html", report=report, verdicts=verdicts, effect=trials.effect(own)
        )

    def suggestions(self) -> bytes:
        result = self._now.asked.results.get(SUGGESTIONS)
        return render(
            "workbench/suggestions.html", rows=result.listing.to_dicts() if result else []
        )

    def decide(self, formulas: str, name: str, note: str, version: str) -> bytes:
        if not name.strip():
            raise FourfoldError("give your name, so that others know whose word this is.")
        items = (Item(x, name.strip(), note.strip() or None) for x in _formulas(formulas))
        return self.add(knowledge_text.stamped(items, datetime.now()), version)

    def add(self, lines: list[str], version: str) -> bytes:
        return self._change(knowledge_text.with_lines, lines, version, undo="remove")

    def remove(self, lines: list[str], version: str) -> bytes:
        return self._change(knowledge_text.without_lines, lines, version, undo="add")

    def knowledge(self) -> bytes:
        """Every entry in the file, the latest first."""
        schema, found = self._now.site.table.schema, []
        for entry in reversed(knowledge_text.entries(self.workbench.text)):
            items = list(map(parse_item, entry.lines))
            bound = (schema.bind(x.formula) if len(schema) else x.formula for x in items)
            found.append((entry, items[0], [sentence(x, schema) for x in bound]))
        file = self.workbench.open.study.knowledge_file
        return render("workbench/knowledge.html", entries=found, file=file and file.name)

    def evidence(self, finding: str = "", alarm: str = "") -> bytes:
        behind, data = self._behind(finding, alarm), self._now.published.report.data_set
        page = "rows" if isinstance(behind, RowsBehind) else "events"
        return render(
            f"workbench/{page}.html",
            behind=behind,
            data=data,
            asked={"finding": finding, "alarm": alarm},
        )

    def rows(self, finding: str = "", alarm: str = "") -> bytes:
        behind = self._behind(finding, alarm)
        if isinstance(behind, EventsBehind):
            return to_csv(behind.frame).encode()
        return to_csv(behind.frame(self.workbench.open.study.cells(self._now.site.name))).encode()

    def settings(self) -> bytes:
        study, site = self.workbench.open.study, self._now.site
        columns = (
            [*(x.name for x in site.table.schema), *site.table.left_out]
            if study.settings.has("table")
            else []
        )
        columns = [
            x for x in columns if x not in site.table.schema or x != site.table.schema[x].formula
        ]
        return render(
            "workbench/settings.html", settings=simple_settings(study, columns), site=site
        )

    def configure(self, before: SimpleSettings, after: SimpleSettings) -> bytes:
        workbench = self.workbench
        workbench.change_study(
            lambda text: with_settings(text, workbench.open.study, before, after)
        )
        return b"The settings are saved."

    def withheld(self) -> bytes:
        """What a website would leave out."""
        study = self.workbench.open
        results = study.results(study.sites(self.workbench.text))
        reports = [x.report for x in publish_study(study.study.metadata(results), results)]
        return render("workbench/withheld.html", reports=reports, out=self.out)

    def publish(self) -> bytes:
        page = page_to_read(run(self.workbench.path, self.out))
        return render(
            "workbench/published.html", page=page.relative_to(self.out).as_posix(), out=self.out
        )

    def _change(
        self, change: Callable[[str, list[str]], str], lines: list[str], version: str, undo: str
    ) -> bytes:
        """A page of another ``version`` is not refused: its change is made to the file as it is."""
        before, is_stale = self._now.summary.tally, version != self.workbench.version
        self.workbench.change_knowledge(lambda text: change(text, lines))
        effect = ReportChange(before, self._now.summary.tally)
        return render(
            "workbench/done.html", effect=effect, is_stale=is_stale, undo=undo, lines=lines
        )

    def _group(self, anchor: str) -> tuple[Answer, Sequence[Finding]]:
        tally = self._now.summary.tally
        for answer in tally.answers:
            for group in tally.groups[answer.name]:
                if anchor in map(layout.anchor, group):
                    return answer, group
        raise FourfoldError("this finding is no longer in the report.")

    def _behind(self, anchor: str, alarm: str) -> RowsBehind | EventsBehind:
        site = self._now.site
        if alarm:
            return EventsBehind(site.log, Events((alarm,)))
        answer, group = self._group(anchor)
        finding = next(x for x in group if layout.anchor(x) == anchor)
        subject = parse_subject(finding.subject)
        if isinstance(subject, Events):
            return EventsBehind(site.log, subject)
        table = site.table_for(getattr(answer, "quantifier", None))
        if isinstance(subject, OutOfStep):
            judged = self._now.asked.results[answer.name].judgement
            return RowsBehind.of_spell(table, spell_of(finding, judged))
        return RowsBehind.of(table, subject)


def _formulas(text: str) -> list[Formula]:
    items = [parse_item(x) for x in text.strip().split("\n")]
    if any(x.source or x.note for x in items):
        raise FourfoldError("leave out 'by' and 'note'. Your name and reason are asked for below.")
    return [x.formula for x in items]
