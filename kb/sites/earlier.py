"""What a site's earlier editions have published, and the findings that must keep those figures.

A figure whose group has changed by one to four rows or cases would tell how those fared. It keeps
its earlier value, with the number of the edition that counted it, until more has changed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fourfold.grammar.judgements import Outcome
from fourfold.kb.procedures.exposure import Exposure, Findings, Split
from fourfold.kb.sites.translation import Identities
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.records import DataSet, Finding, Level, Profile, Report
from fourfold.ontology.resources import properties
from fourfold.runtime.arrays import Codes, Flags

_STANDING = (
    *("data_set", "rank", "group", "leads", "headline", "significant", "redundant"),
    *("status", "explanation", "line", "source", "note", "disagrees_with", "in_list"),
)
"""The columns that say where a finding stands in the present report, and count no rows."""
_COMPARED = "since_last", "brief_before", "verdict_before", "change_rank", "history", "weaker_since"


@dataclass(frozen=True)
class Earlier:
    """The editions that rest on mostly the same rows as the present one, if there are any."""

    checksum: bytes = b""
    report: Report | None = field(default=None, compare=False)
    """The last of them."""
    told: Sequence[Sequence[Split]] = field(default=(), compare=False)
    """For each of them, the tables that it has counted."""

    def counterparts(self, findings: Findings) -> "Counterparts":
        """What the last edition has published on the patterns of some findings."""
        earlier, identities = self._counted.get(findings.row_type), Identities()
        if not earlier or not len(findings):
            return Counterparts(findings, np.full(len(findings), -1))
        places = {key: i for i, key in reversed(list(enumerate(identities.keys(earlier))))}
        rows = np.array([places.get(x, -1) for x in identities.keys(findings)])
        return Counterparts(earlier, rows)

    @cached_property
    def _counted(self) -> dict[type, Findings]:
        """By class, the findings that have figures."""
        found: dict[type, list[Findings]] = {}
        for answer in self.report.answers if self.report else ():
            for table in (x for x in (*answer.tables, *answer.carried) if len(x)):
                if issubclass(table.row_type, Finding):
                    own = table.filter(table.row_type.are_counted(table))
                    found.setdefault(table.row_type, []).append(dated(own, self._number))
        return {kind: FindingTable.concat(tables) for kind, tables in found.items()}

    @property
    def _number(self) -> int:
        return (self.report and self.report.edition) or 1

    def with_settled_profiles(self, data: DataSet, least: int) -> DataSet:
        """Some data, in which an attribute that has changed in a few rows keeps its profile."""
        old = {x.attribute.name: x for x in self.report.data_set.profiles} if self.report else {}
        profiles = (
            replace(x, bins=own.bins, counted_in=own.counted_in or self._number)
            if (own := old.get(x.attribute.name)) and 0 < changed_rows(own, x) < least
            else x
            for x in data.profiles
        )
        return replace(data, profiles=tuple(profiles))

    def with_settled_levels(self, levels: Sequence[Level], data: DataSet) -> list[Level]:
        """The levels, of which those go with their profiles."""
        kept = {x.attribute.name for x in data.profiles if x.counted_in}
        old = {x.text: x for x in self.report.levels} if self.report else {}
        return [
            replace(old[x.text], iri=x.iri, rank=x.rank, strata=(), cause_means=())
            if is_kept
            else x
            for x in levels
            if not (is_kept := x.attribute.name in kept) or x.text in old
        ]


class Told(NamedTuple):
    """All that further counts of a site are tested against."""

    splits: Sequence[Split] = ()
    earlier: Earlier = Earlier()

    def including(self, splits: Sequence[Split]) -> "Told":
        return Told([*self.splits, *splits], self.earlier)


class Counterparts(NamedTuple):
    earlier: Findings
    rows: Codes
    """For each present finding, its position among the earlier ones, or -1."""

    def of(self, which: Flags) -> "Counterparts":
        return Counterparts(self.earlier, self.rows[which])

    def could_stand_for(self, findings: Findings) -> Flags:
        """Whether each has a counterpart that may be shown in its place, as the site's own."""
        if not (exists := self.rows >= 0).any() or not findings.row_type.is_decided_on:
            return exists
        held = self.earlier.row_type.outcomes(self.earlier) == Outcome.HOLDS.value
        return np.asarray(exists & held.to_numpy()[self.rows])

    def have_barely_moved(
        self, findings: Findings, exposures: Sequence[Exposure], least: int
    ) -> Flags:
        """Whether a group of each finding has grown or shrunk by a few."""
        if not (is_known := self.rows >= 0).any():
            return is_known
        before = self.earlier.take(self.rows.clip(0))
        gaps = (np.abs(x.sizes_in(findings) - x.sizes_in(before)) for x in exposures if x.sizes)
        small = [((x > 0) & (x < least)).any(axis=1) for x in gaps]
        return np.asarray(is_known & np.any([np.zeros_like(is_known), *small], axis=0))

    def restored(self, left: Findings, findings: Findings) -> Findings:
        """What is ``left`` of some findings, with earlier figures for those that lost their own."""
        kind, lost = findings.row_type, self.rows >= 0
        if lost.any():
            lost &= (kind.are_counted(findings) & ~kind.are_counted(left)).to_numpy()
        if not lost.any():
            return left
        standing = [x for x in _STANDING if x in properties(kind)]
        kept = renamed(self.earlier.take(self.rows[lost]), findings.column("iri").filter(lost))
        kept = kept.with_columns(*(findings.column(x).filter(lost) for x in standing))
        places = np.where(lost, len(left) + np.cumsum(lost) - 1, np.arange(len(left)))
        return FindingTable.concat([left, findings.take(slice(0)), kept]).take(places)


def dated(findings: Findings, edition: int) -> Findings:
    """An edition's findings, with the edition that counted each, and without what it compared."""
    compared = findings.frame.drop(_COMPARED, strict=False)
    compared = compared.with_columns(findings.column("counted_in").fill_null(edition))
    return FindingTable(findings.row_type, compared, findings.resources)


def renamed(findings: Findings, iris: Iterable[str]) -> Findings:
    """Some findings under other IRIs, with the parts that lie under their own."""
    names = list(zip(findings.column("iri"), iris, strict=True))

    def moved(value: Any, old: str, new: str) -> Any:
        if isinstance(value, tuple):
            return tuple(moved(x, old, new) for x in value)
        is_own = value and value.iri.startswith(f"{old}/")
        return replace(value, iri=new + value.iri.removeprefix(old)) if is_own else value

    columns = {
        name: [moved(x, *own) for x, own in zip(findings.values(name), names, strict=True)]
        for name, column in properties(findings.row_type).items()
        if column.is_reference
    }
    return findings.with_values(iri=(x for _, x in names), **columns)


def bin_counts(before: Profile, now: Profile) -> list[tuple[int, int]]:
    """The rows of each bin, then and now. If the bins are not the same, the rows of all."""
    old, new = ({x.label: x.rows for x in own.bins} for own in (before, now))
    if old.keys() != new.keys():
        return [(sum(old.values()), sum(new.values()))]
    return [(rows, new[x]) for x, rows in old.items()]


def changed_rows(before: Profile, now: Profile) -> int:
    """The fewest rows that can have turned one profile into the other."""
    gaps = [new - old for old, new in bin_counts(before, now)]
    return max(sum(x for x in gaps if x > 0), -sum(x for x in gaps if x < 0))
