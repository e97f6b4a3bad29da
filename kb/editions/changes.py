"""A report held against the edition before it: what has become of each finding and verdict."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.judgements import Change, Outcome
from fourfold.grammar.parser import parse_item
from fourfold.grammar.printing import show
from fourfold.kb.editions import history
from fourfold.kb.editions.comparison import change, clarity, measured
from fourfold.kb.editions.news import Changed, headlines
from fourfold.kb.editions.repeats import ENDED, Repeats
from fourfold.kb.knowledge.sameness import Sameness
from fourfold.kb.procedures.abilities import comparable
from fourfold.kb.procedures.exposure import Findings, Split
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import firsts, grouped
from fourfold.kb.sites import disclosure
from fourfold.kb.sites.earlier import Told, dated, renamed
from fourfold.kb.sites.publishing import Publication, count, runner_of
from fourfold.kb.sites.translation import Identities
from fourfold.ontology.editions import HistoryPoint
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.kinds.follow_ups import FollowUp, follow_ups
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.records import Answer, Finding, Report
from fourfold.ontology.resources import properties


def with_changes(one: Publication, before: Report, checksum: bytes) -> Publication:
    """A report that carries the findings of the edition ``before``, which has this checksum."""
    site, report = one.own.site, one.draft
    answers, splits = runner_of(one.own).run_cached(
        ["changes", one.key, checksum], lambda: _compared(report, before, site, one.told)
    )
    titled = (
        replace(x, label=y.label, targets=y.targets)
        for x, y in zip(answers, report.answers, strict=True)
    )
    draft = replace(report, answers=tuple(titled))
    return replace(one, draft=draft, told=one.told.including(splits), key=one.key + checksum)


def _compared(
    report: Report, before: Report, site: Site, told: Told
) -> tuple[list[Answer], list[Split]]:
    """The answers with their changes, and all that the carried findings tell."""
    earlier = {(x.name, x.asked_as): x for x in before.answers}
    followed = {x.line for x in follow_ups(report)}
    followed |= {y.formula for x in before.summaries for y in x.citations if y.formula}
    editions = before.edition or 1, report.edition or 2
    tables = [
        _Table(x, field, earlier.get((x.name, x.asked_as)), followed, *editions)
        for x in report.answers
        for field in _compared_fields(x)
    ]
    formulas = FormulaRecords(site.table.schema)
    counted = {x: found for x in tables if (found := x.recounted(site, report, formulas))}
    carried = dict(zip(counted, disclosure.screened(site, [*counted.values()], told), strict=True))
    splits = [y for x in carried.values() for y in disclosure.splits_told(x, site)]
    changes = {x: x.changes(carried.get(x), site) for x in tables}
    repeats = Repeats([y for own in changes.values() for y in own], Sameness(site.table))
    changes = {x: repeats.taken_from(own) for x, own in changes.items()}
    leading = headlines([y for x, own in changes.items() if x.was_asked for y in own])
    places = {x.now.finding.iri: i for i, x in enumerate(leading, 1)}
    answers = {x.name: x for x in report.answers}
    for table, own in changes.items():
        now, rest = table.labelled(carried.get(table), own, places)
        fields: dict[str, Any] = {table.field: now} | ({"carried": (rest,)} if len(rest) else {})
        answers[table.answer.name] = replace(answers[table.answer.name], **fields)
    return list(answers.values()), splits


def _compared_fields(answer: Answer) -> Iterator[str]:
    """Those that hold findings or verdicts, and not tallies or suggestions."""
    for name, own in properties(type(answer)).items():
        if own.row_type and not own.many and issubclass(own.row_type, Finding):
            is_verdict = issubclass(own.row_type, ItemFinding | FollowUp)
            yield from [name] * (
                is_verdict or (own.row_type.is_decided_on and own.row_type.is_tracked)
            )


@dataclass(frozen=True, eq=False)
class _Table:
    """One table of an answer, and the same in the edition before."""

    answer: Answer
    field: str
    earlier: Answer | None
    followed: Collection[str]
    """The subjects of the open follow-ups, and the patterns that a summary cites."""
    last_edition: int
    edition: int

    @property
    def was_asked(self) -> bool:
        return self.earlier is not None

    @property
    def _now(self) -> Findings:
        found: Findings = getattr(self.answer, self.field)
        return found

    @cached_property
    def _then(self) -> Findings:
        """The earlier findings to look for. One that is carried keeps its windows."""
        if not self.earlier:
            return self._now.take(slice(0))
        own: Findings = getattr(self.earlier, self.field).ranked
        own = own.with_columns(group=pl.when(pl.lit(pl.Series(firsts(own)))).then("rank"))
        for rest in (x for x in self.earlier.carried if x.row_type is own.row_type):
            kept = rest.filter(np.array(list(map(self._is_still_sought, rest))))
            own = FindingTable.concat([kept, own])
        places = grouped(enumerate(self._keys(own)), lambda x: x[1][0])
        return own.take([i for (i, _), *_ in places])

    def _is_still_sought(self, carried: Finding) -> bool:
        """One that has ended is listed once, unless it is followed up or cited."""
        points = HistoryPoint.all_in(carried.history)
        is_recent = carried.since_last is Change.HOLDS or any(not x.is_undecided for x in points)
        is_open = bool(carried.group) and carried.since_last not in ENDED and is_recent
        return is_open or any(x in self.followed for x in (carried.subject, carried.pattern.text))

    @cached_property
    def _identities(self) -> Identities:
        return Identities()

    def _keys(self, findings: Findings) -> list[tuple[Hashable, Hashable]]:
        """What each finding is on, and its windows. What cannot be recounted has no windows."""
        if comparable(findings.row_type):
            keys = self._identities.keys(findings)
            is_item = findings.row_type is ItemFinding
            lines = findings.values("line") if is_item else [None] * len(findings)
            return [((x, _formula(z)), y) for (x, y), z in zip(keys, lines, strict=True)]
        return [((x.pattern.iri, x.subject), None) for x in findings]

    @cached_property
    def _lacking(self) -> Findings:
        """The earlier findings that held, and are not among the present ones."""
        then, has = self._then, set(self._keys(self._now))
        if not then.row_type.is_decided_on or not len(then):
            return then.take(slice(0))
        held = (then.row_type.outcomes(then) == Outcome.HOLDS.value) | then.column("rank").is_null()
        return then.filter(held.to_numpy() & [x not in has for x in self._keys(then)])

    def recounted(self, site: Site, report: Report, formulas: FormulaRecords) -> Findings | None:
        answer = self.answer
        context = disclosure.question_context(report, f"{answer.name}/earlier", 0, formulas)
        return count(site, answer, self._lacking, context) if self.field == "findings" else None

    def _rest(self, counted: Findings | None) -> Findings:
        """The carried findings. Those that cannot be counted again keep their last figures."""
        if counted or not len(lost := self._lacking):
            return counted or self._lacking
        iris = [f"{self.answer.iri}/earlier/{i}" for i in range(len(lost))]
        lost = renamed(dated(lost, self.last_edition), iris)
        standing = lost.frame.drop("rank", "status", "explanation")
        return FindingTable(lost.row_type, standing, lost.resources)

    def changes(self, counted: Findings | None, site: Site) -> list[Changed]:
        """What has become of each present finding, and then of each carried one."""
        then, now, rest = self._then, self._now, self._rest(counted)
        before = {
            x: y.as_last_seen() for (x, _), y in zip(self._keys(then), measured(then), strict=True)
        }
        rows = [
            (subject, own)
            for table in (disclosure.as_published(x, site) for x in (now, rest))
            for (subject, _), own in zip(self._keys(table), measured(table), strict=True)
        ]
        latest, found = dict(rows), []  # A recount in the earlier windows comes last, and counts.
        for i, (leads, (subject, own)) in enumerate(
            zip([*firsts(now), *[False] * len(rest)], rows, strict=True)
        ):
            old, new = before.get(subject), latest[subject] if counted else own
            label = change(old, new) if old else Change.NEW
            label = Change.GONE if i >= len(now) and not counted else label
            is_leader = bool(leads or (old and old.finding.group)) and own is new
            found.append(Changed(old, own, label, clarity(old, new), is_leader))
        return found

    def labelled(
        self, counted: Findings | None, changes: Sequence[Changed], places: dict[str, int]
    ) -> tuple[Findings, Findings]:
        """The present findings and the carried ones, with their changes."""
        now, rest = self._now, self._rest(counted)
        own, others = changes[: len(now)], changes[len(now) :]
        rest = rest.with_values(group=(x.then and x.then.finding.group for x in others))
        return self._with(now, own, places), self._with(rest, others, places)

    def _with(
        self, table: Findings, changes: Sequence[Changed], places: dict[str, int]
    ) -> Findings:
        if not len(table):
            return table
        earlier = [x.then and x.then.finding for x in changes]
        histories = [
            history.extended(
                history.up_to(x.then, self.last_edition),
                x.now,
                self.edition,
                x.change is Change.TOO_FEW_ROWS,
            )
            for x in changes
        ]
        if table.row_type is ItemFinding:
            table = table.with_values(verdict_before=(x and x.verdict for x in earlier))
        return table.with_values(
            since_last=(x.change for x in changes),
            brief_before=(x and _last_brief(x) for x in earlier),
            change_rank=map(places.get, table.column("iri")),
            history=(" ".join(map(str, x)) or None for x in histories),
            weaker_since=map(history.weaker_since, histories),
        ).published()


def _last_brief(finding: Finding) -> str | None:
    """Its evidence when the rows last sufficed to tell."""
    is_undecided = finding.rank is None and finding.since_last is Change.TOO_FEW_ROWS
    return finding.brief_before if is_undecided else finding.brief or None


def _formula(line: str | None) -> str | None:
    """An item with its thresholds, which its pattern lacks, but without its source and note."""
    return line and show(parse_item(line).formula)
