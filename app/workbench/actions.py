"""What the workbench's pages can ask for. Each action takes text, and gives HTML or a file."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from pathlib import Path

from fourfold.api.run import page_to_read, run, unfound_citations
from fourfold.grammar.errors import FourfoldError, require_known
from fourfold.grammar.formulas import Decision, Events, Formula, Item, OutOfStep, Retraction, Ruling
from fourfold.grammar.parser import parse_item, parse_subject
from fourfold.grammar.printing import show, show_name
from fourfold.grammar.schema import Schema
from fourfold.grammar.sentences import ruling_words, sentence
from fourfold.inputs.logs.details import group_words
from fourfold.kb.editions.succession import Succession
from fourfold.kb.knowledge.decisions import DecisionIndex, open_follow_ups
from fourfold.kb.procedures.site import Site
from fourfold.kb.study import SUGGESTIONS
from fourfold.ontology.file_names import CHANGES_FILE
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.records import Answer, Finding
from fourfold.reports import layout
from fourfold.reports.editions.files import changes_csv
from fourfold.reports.frame_text import to_csv
from fourfold.reports.pages import render
from fourfold.reports.summary import findings, summarise
from fourfold.reports.tally import TO_READ, standing
from fourfold.workbench import knowledge_text
from fourfold.workbench.effects import ReportChange, WhatIf
from fourfold.workbench.evidence import EventsBehind, RowsBehind, spell_of
from fourfold.workbench.labels import shown_names, with_categories, with_names
from fourfold.workbench.layer_choices import OWN, USUAL
from fourfold.workbench.study_text import SimpleSettings, simple_settings, with_settings
from fourfold.workbench.summaries import SummaryActions
from fourfold.workbench.workbench import UndisclosedReport, Workbench


@dataclass(frozen=True)
class Actions:
    """Those of one site's page. All sites share the settings."""

    workbench: Workbench
    folder: str
    out: Path
    is_a_site: bool = True
    """False for the page of all sites, which changes the study as the first site's would."""

    @property
    def _now(self) -> UndisclosedReport:
        return self.workbench.reading(self.folder)

    def _trials(self, name: str, layer: str) -> WhatIf:
        study, chosen = self.workbench.open, self.workbench.layer(self.folder, layer)
        return WhatIf(study, study.folder(self.folder), self.workbench.layers, chosen, name.strip())

    def page(self, with_others: bool = False) -> bytes:
        (report,) = SummaryActions(self.workbench, self.folder, with_others).reports()
        version, now, folders = self.workbench.version, self._now, self.workbench.open.folders
        names = [
            *(x.name for x in now.site.table.schema),
            *now.site.log.classes,
            *shown_names(now.site),
        ]
        return render(
            "workbench/page.html",
            report=report,
            summary=summarise(report) if report.revises or with_others else now.summary,
            has_archive=False,
            is_workbench=True,
            idle=self.workbench.open.idle(self.folder, self.workbench.layers),
            layers=[(key, x.words) for key, x in self.workbench.choices(self.folder).items()],
            alone=len(folders) == 1,
            folders=folders,
            version=version,
            names=list(map(show_name, names)),
        )

    def whole_list(self, file: str) -> bytes:
        if file == CHANGES_FILE:
            return changes_csv(self._now.compared.report)
        published = self._now.published
        require_known("list", [file], published.listed)
        return to_csv(published.whole_list(file)).encode()

    def version(self) -> bytes:
        return self.workbench.version.encode()

    def offers(self, finding: str, ruling: Ruling, name: str, layer: str = USUAL) -> bytes:
        answer, group = self._group(finding)
        if standing(group[0]) not in TO_READ:
            why = group[0].explanation
            raise FourfoldError(f"this has been set aside meanwhile. {why.label if why else ''}")
        offers = self._trials(name, layer).offers(answer, group, ruling)
        return render("workbench/offers.html", offers=offers)

    def preview(self, formulas: str, name: str, layer: str = USUAL) -> bytes:
        """An item's verdict, picture and effect, before it is added."""
        trials, own = self._trials(name, layer), _formulas(formulas, self._now.site)
        trials.study.refuse_unknown_columns(self.folder, trials.layers, trials.with_items(own))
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

    def decide(
        self, formulas: str, name: str, note: str, version: str, layer: str = USUAL
    ) -> bytes:
        site = self._now.site
        items = _signed(_formulas(formulas, site), name, note)
        _refuse_overruling(items, site)
        if any(getattr(x.formula, "ruling", None) is Ruling.CONCLUDE for x in items):
            layer = self._layer_of_follow_up(items[0]) or layer
        return self._write(items, version, layer)

    def retract(
        self, lines: list[str], name: str, note: str, version: str, layer: str = USUAL
    ) -> bytes:
        """Withdraw the items in some lines, in their own layer or in a narrower one."""
        items = _signed([parse_item(x).formula for x in lines], name, note)
        if not note.strip():
            raise FourfoldError("say why. The reason is kept with the item.")
        said, chosen = list(map(Retraction, items)), self.workbench.layer(self.folder, layer)
        text = knowledge_text.with_lines(chosen.text, list(map(show, said)))
        after = self.workbench.layers.with_text(chosen, text).at(
            self.workbench.open.key(self.folder)
        )
        if any(x.retraction is x.item and x.item in items for x in after.unused):
            raise FourfoldError("this is retracted already, or stands in a narrower layer.")
        return self._write(said, version, layer)

    def add(self, lines: list[str], version: str, layer: str = USUAL) -> bytes:
        return self._change(knowledge_text.with_lines, lines, version, layer, undo="remove")

    def remove(self, lines: list[str], version: str, layer: str = USUAL) -> bytes:
        return self._change(knowledge_text.without_lines, lines, version, layer, undo="add")

    def knowledge(self) -> bytes:
        """Every entry in each of the site's layers, the narrowest and the latest first."""
        schema, choices = self._now.site.table.schema, self.workbench.choices(self.folder)
        keys = {x.layer: key for key, x in choices.items()}
        layers = self.workbench.layers.of(site := self.workbench.open.key(self.folder))
        return render(
            "workbench/knowledge.html",
            layers=[(x, keys.get(x), knowledge_text.entries(x.text)[::-1]) for x in layers[::-1]],
            choices=choices,
            retracted={(x.item, x.layer) for x in self.workbench.layers.at(site).unused},
            words=partial(_in_words, schema=schema),
            today=date.today(),
        )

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
        settings, failures = simple_settings(study, site.name, columns), site.log.details.failures()
        events = {x: x for x in site.log.classes}
        for group in filter(None, [failures, settings.announced]):
            events = {group: group_words(group) if "=" in group else group} | events
        beside = {y for x in study.files for y in x.parent.glob(f"*{x.suffix}")}
        files = sorted(
            Path(os.path.relpath(x, self.workbench.path.parent)).as_posix() for x in beside
        )
        return render(
            "workbench/settings.html", settings=settings, site=site, events=events, files=files
        )

    def configure(self, before: SimpleSettings, after: SimpleSettings) -> bytes:
        study, site = self.workbench.open.study, self._now.site.name
        self.workbench.change_study(lambda text: with_settings(text, study, site, before, after))
        return b"The settings are saved."

    def withheld(self) -> bytes:
        """What a website would leave out."""
        planned, published = self.workbench.open.next_reports()
        return render(
            "workbench/withheld.html",
            level=self.workbench.open.study.settings.disclosure.value,
            reports=[x.report for x in published],
            unfound=list(unfound_citations(self.workbench.open.study, published)),
            waiting=[name for name, x in planned.editions.items() if x.step is Succession.WAITS],
            out=self.out,
        )

    def publish(self) -> bytes:
        page = page_to_read(run(self.workbench.path, self.out))
        return render(
            "workbench/published.html",
            root="../" * (1 + self.is_a_site),
            page=page.relative_to(self.out).as_posix(),
            out=self.out,
        )

    def _write(self, said: Sequence[Item | Retraction], version: str, layer: str) -> bytes:
        text = self.workbench.layer(self.folder, layer).text
        return self.add(knowledge_text.stamped(said, datetime.now(), text), version, layer)

    def _layer_of_follow_up(self, conclusion: Item) -> str | None:
        """A follow-up of the site's own is concluded there, since wider layers are read before
        it."""
        known = self.workbench.layers.at(self.workbench.open.key(self.folder))
        ended = set(open_follow_ups(known.decisions)) - set(
            open_follow_ups([*known.decisions, conclusion])
        )
        return OWN if any(known.places[x].layer.site for x in ended) else None

    def _change(
        self,
        change: Callable[[str, list[str]], str],
        lines: list[str],
        version: str,
        layer: str,
        undo: str,
    ) -> bytes:
        """A page of another ``version`` is not refused: its change is made to the file as it is."""
        before, is_stale = self._now.summary.tally, version != self.workbench.version
        chosen = self.workbench.layer(self.folder, layer)
        self.workbench.change_knowledge(self.folder, chosen, lambda text: change(text, lines))
        effect = ReportChange(before, self._now.summary.tally)
        return render(
            "workbench/done.html",
            effect=effect,
            is_stale=is_stale,
            undo=undo,
            lines=lines,
            layer=layer,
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
            return EventsBehind.of(site, subject, answer, finding)
        table = site.table_for(getattr(answer, "quantifier", None))
        if isinstance(subject, OutOfStep):
            judged = self._now.asked.results[answer.name].judgement
            return RowsBehind.of_spell(table, spell_of(finding, judged))
        return RowsBehind.of(table, subject)


def _signed(formulas: Sequence[Formula], name: str, note: str) -> list[Item]:
    if not name.strip():
        raise FourfoldError("give your name, so that others know whose word this is.")
    return [Item(x, name.strip(), note.strip() or None, date.today().isoformat()) for x in formulas]


def _formulas(text: str, site: Site) -> list[Formula]:
    items = [_parsed(x, site) for x in text.strip().split("\n")]
    if any(x.source or x.note or x.date for x in items):
        raise FourfoldError(
            "leave out 'by', 'on' and 'note'. Your name and reason are asked for below."
        )
    return [x.formula for x in items]


def _parsed(line: str, site: Site) -> Item:
    """An item, in which the labels that the page shows may stand for names."""
    with suppress(FourfoldError):
        if isinstance((item := parse_item(line)).formula, Decision):
            return item
    item = parse_item(with_names(line, site))
    return replace(item, formula=with_categories(item.formula, site.table.schema))


def _in_words(formula: Formula, schema: Schema) -> str:
    try:
        return sentence(schema.bind(formula) if len(schema) else formula, schema)
    except FourfoldError:  # It is on classes, or a column that it names has gone.
        return sentence(formula, schema.describing(formula))


def _refuse_overruling(items: Sequence[Item], site: Site) -> None:
    """Someone else's decision on a finding stands until it is taken back, or concluded."""
    made = DecisionIndex(site.decisions, site.table)
    for item in items:
        if isinstance(own := item.formula, Decision) and own.ruling is not Ruling.CONCLUDE:
            why = made.on(own.subject)
            if why and why.step.status.known and why.items[0].source != item.source:
                raise FourfoldError(
                    f"someone else has decided on this meanwhile. {ruling_words(why.items[0])} "
                    "To decide otherwise, first take that back under Decisions."
                )
