"""How a site's present data stands to that of its latest edition, of which only counts are left."""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from statistics import median

import numpy as np

from fourfold.grammar.conventions import SMALLEST_GROUP
from fourfold.inputs.tables.rebinning import with_cuts
from fourfold.kb.editions.bins import cuts_of
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites import disclosure
from fourfold.kb.sites.cases import may_have_cases
from fourfold.kb.sites.earlier import bin_counts, changed_rows
from fourfold.kb.sites.imputation import imputed
from fourfold.ontology.editions import Period
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.iris import part_iri
from fourfold.ontology.kinds.logs import LogAnswer
from fourfold.ontology.records import Profile, Report
from fourfold.runtime.arrays import Floats

_MONTHS = "January February March April May June July August September October November December"
_STRICTNESS = Disclosure.OPEN, Disclosure.PROTECTED, Disclosure.ROUNDED


class Succession(Enum):
    """What a run does with a site's latest edition."""

    REPLACES = auto()
    WAITS = auto()
    FOLLOWS = auto()


def period(site: Site, report: str) -> Period | None:
    """From when to when a site's data runs, without the few first and last rows."""
    table, log, least = site.table, site.log, disclosure.smallest_group(site.disclosure)
    dated = [log.times] * log.dated + [table.times] * bool(table.length and table.is_dated)
    times = np.concatenate([[], *(x[~np.isnan(x)] for x in dated if x is not None)])
    if len(times) < 2 * least:
        return None
    ends = np.partition(times, [least - 1, -least])[[least - 1, -least]]
    unit = "D" if site.disclosure is Disclosure.OPEN else "M"
    start, end = (str(np.datetime64(int(x), "s").astype(f"datetime64[{unit}]")) for x in ends)
    label = " to ".join(dict.fromkeys(map(_in_words, (start, end))))
    return Period(iri=part_iri(report, "period"), label=label, start=start, end=end)


def _in_words(date: str) -> str:
    year, month, *day = date.rsplit("-", 2)
    return " ".join([*(x.lstrip("0") for x in day), _MONTHS.split()[int(month) - 1], year])


class SinceEdition:
    """A site's present data, described as one of its editions has described the data of then."""

    def __init__(self, report: Report, site: Site) -> None:
        self._report, self._site = report, site
        self._level = report.disclosure or Disclosure.PROTECTED

    @property
    def obstacle(self) -> str | None:
        """Why the present report cannot be a further edition of that one."""
        if _STRICTNESS.index(self._level) < _STRICTNESS.index(self._site.disclosure):
            return f"they are {self._level.value}, and would give away what the study now withholds"
        data, log = self._report.data_set, self._site.log
        old = {x.attribute.name for x in data.profiles} | set(self._tallies)
        new = {x.name for x in self._site.table.schema} | set(log.classes)
        if (data.events is None) == (not self._site.has_log) or data.profiles:
            return (
                "they are of other data" if 2 * len(old & new) < min(len(old), len(new)) else None
            )
        return "they are of other data"

    def step(self, checksum: str) -> Succession:
        report, least = self._report, disclosure.smallest_group(self._level)
        if checksum == report.checksum:
            return Succession.REPLACES
        if not self.shares_rows:
            return Succession.FOLLOWS
        changed = max(self._changed_rows, self._changed_cases)
        if not changed and report.checksum and self._is_read_alike and not self._site.has_log:
            changed = 1  # Some value has moved within its bin.
        return (
            Succession.FOLLOWS
            if changed >= least
            else Succession.WAITS
            if changed
            else Succession.REPLACES
        )

    @cached_property
    def shares_rows(self) -> bool:
        """False if the periods lie apart, or the counts differ as those of two samples do.

        That is, bins have lost rows as well as gained some, and Pearson's chi-squared has reached
        half its degrees of freedom, which it does when half of the rows are replaced. One column
        that was recoded counts for no more than twice its share.
        """
        then, now = self._report.period, period(self._site, "")
        if then and now and then.is_apart_from(now):
            return False
        tables = [np.array(x, float) for x in self._counts() if len(x) > 1]
        if not (tables := [x for x in tables if x.sum(axis=0).all()]):
            return True
        swapped = median(min(x.clip(0).sum(), -x.clip(None, 0).sum()) for x in map(np.diff, tables))
        freedom = [len(x) - 1 for x in tables]
        ratios = np.divide(list(map(_chi_squared, tables)), freedom).clip(None, 2)
        return bool(swapped < SMALLEST_GROUP or np.average(ratios, weights=freedom) < 0.5)

    def _counts(self) -> Iterator[list[tuple[int, int]]]:
        """For each attribute, and for the classes of events, the counts of then and now."""
        for then, present in self._profiles:
            bins = {x.label: x.rows for x in present.bins}
            yield [(x.rows, bins[x.label]) for x in then.bins if x.label in bins]
        log = self._site.log
        now = dict(zip(log.classes, log.counts.tolist(), strict=True))
        yield [(count, now.get(x, 0)) for x, count in self._tallies.items()]

    @cached_property
    def _tallies(self) -> dict[str, int]:
        tables = (x.tallies for x in self._report.answers if isinstance(x, LogAnswer))
        return {x.event_class.name: x.events for table in tables for x in table}

    @cached_property
    def _described(self) -> Report:
        """That edition with the present data in its bins, at its level of disclosure."""
        site, report = self._site, self._report
        site = replace(site, table=with_cuts(site.table, cuts_of(report)), disclosure=self._level)
        site = imputed(site) if report.edition else site
        context = disclosure.report_context(report.iri, site, "", FormulaRecords(site.table.schema))
        return disclosure.final(replace(report, data_set=context.data_set, answers=(), levels=()))

    @cached_property
    def _profiles(self) -> list[tuple[Profile, Profile]]:
        """Those of then and now, for each column that is read in the same way."""
        old = {_reading(x): x for x in self._report.data_set.profiles if not x.counted_in}
        own = (x for x in self._described.data_set.profiles if not x.attribute.formula)
        return [(old[key], x) for x in own if (key := _reading(x)) in old]

    @property
    def _is_read_alike(self) -> bool:
        old, new = (
            {_reading(x) for x in own.data_set.profiles if not x.attribute.formula}
            for own in (self._report, self._described)
        )
        return old == new

    @property
    def _changed_rows(self) -> int:
        """The fewest rows that can have made the difference."""
        then, now = self._report.data_set, self._described.data_set
        rows = self._gap(then.rows, now.rows) if then.profiles else 0
        if self._level is Disclosure.ROUNDED:
            gaps = ([self._gap(*y) for y in bin_counts(*x)] for x in self._profiles)
            return max([rows, *(sum(x) // 2 for x in gaps)])
        return max([rows, *(changed_rows(*x) for x in self._profiles)])

    @property
    def _changed_cases(self) -> int:
        """The same for a log. Further events of the same cases are taken to be the latest."""
        then, now, log = self._report.data_set, self._described.data_set, self._site.log
        events = self._gap(then.events or 0, now.events or 0)
        if not events or not may_have_cases(log):
            return events
        latest = log.sequence[np.argsort(log.ticks, kind="stable")[-events:]]
        cases = self._gap(then.sequences or 0, now.sequences or 0)
        return cases or len(np.unique(latest))

    def _gap(self, then: int, now: int) -> int:
        """The least by which two counts differ, if they may be rounded."""
        slack = SMALLEST_GROUP - 1 if self._level is Disclosure.ROUNDED else 0
        return max(0, abs(now - then) - slack)


def _reading(profile: Profile) -> tuple[object, ...]:
    return profile.attribute.name, profile.missing_codes


def _chi_squared(table: Floats) -> float:
    """That of homogeneity. Only a bin that is rounded to 0 both times expects no row."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(((table - expected) ** 2 / expected.clip(1)).sum())
