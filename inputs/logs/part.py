"""The events in sheets that have the same columns. A log is one such part, or several."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, quoted_list, unknown
from fourfold.grammar.schema import find_column
from fourfold.grammar.tokens import number_text
from fourfold.inputs.files.cells import LabelColumn, decimal_mark, joined_names, read_names
from fourfold.inputs.files.columns import TextColumn, filled_rows, respelt, take
from fourfold.inputs.files.doubts import Answer, CellError, DoubtError
from fourfold.inputs.files.folders import within
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.files.stacking import locate_errors
from fourfold.inputs.files.times import Times, read_times
from fourfold.inputs.logs import clears, messages, states
from fourfold.inputs.logs.plan import LogPlan
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.logs.states import MEANINGS
from fourfold.inputs.tables.measurements import note_unread, read_measurements
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Flags, Floats

CLEARS, OTHER_STATES = "clear an alarm", "acknowledge an alarm, or neither raise nor clear one"
NO_TIME, NO_EVENT, NO_SEQUENCE = "have no time", "name no event", "name no sequence"
OUTSIDE, STRAY = "lie outside the dates", "lie far in time from all others"
"""Why a row is left out."""

_ANSWERS = ("raises an alarm", "clears it", "does neither")


@dataclass(frozen=True)
class UnsortedEvents:
    """Events in any order, with all that their rows tell, and the rows left out by reason."""

    times: Times
    classes: LabelColumn
    sequences: LabelColumn | None
    durations: Floats | None
    columns: dict[str, TextColumn]
    variables: dict[str, str]
    left_out: Counter[str]


@dataclass(frozen=True, eq=False)
class LogPart:
    """What a plan gives for its sheet, which is the ``sheets`` end to end."""

    plan: LogPlan
    sheets: Sequence[Sheet]

    @property
    def sheet(self) -> Sheet:
        return self.plan.sheet

    @cached_property
    def times(self) -> Times:
        times = self._times_in(self.plan.settings.time)
        with locate_errors(self.sheets, self.plan.settings.time):
            times.check_clock()
        for note in times.notes:
            progress.log.warning("%s: %s", self.sheet.origin, note)
        return times

    @cached_property
    def sequences(self) -> LabelColumn | None:
        return self.plan.labels(by) if (by := self.plan.settings.by) else None

    @cached_property
    def classes(self) -> LabelColumn | None:
        """Whether a column is free text is judged by the rows that raise, and only by those."""
        own = self.plan.settings
        if not own.event:
            return None
        column, blanks = self.sheet.profiles[own.event[0]].cells, own.templates
        if blanks is None and not self.plan.piecemeal:
            raising = take(column, self.meanings == 0) if own.state else column
            told = "%s: took the numbers and names out of the messages. --no-templates keeps them."
            if blanks := messages.is_free_text(raising):
                progress.log.warning(told, self.sheet.origin)
        column = column if own.templates is False else messages.anonymous(column)
        first = read_names(respelt(column, messages.templates(column)) if blanks else column)
        return joined_names([first, *(self.plan.labels([x]) for x in own.event[1:])])

    @cached_property
    def meanings(self) -> Codes:
        """Each row's position in ``MEANINGS``. A state that has none is asked about."""
        own, plan = self.plan.settings, self.plan
        if not own.state:
            if not self.classes or plan.given.state is not None or plan.piecemeal:
                return np.zeros(len(self.sheet), np.int8)
            found = map(MEANINGS.index, states.in_classes(self.classes.labels))
            return np.array([*found, 0], np.int8)[self.classes.codes]
        column = plan.labels(own.state)
        listed = {folded(x): i for i, key in enumerate(MEANINGS) for x in getattr(own, key)}
        values = [*column.labels, ""]
        meanings = np.array([listed.get(folded(x), -1) for x in values], np.int8)[column.codes]
        named = self.times.known & (self.sequences.codes >= 0 if self.sequences else True)
        named &= filled_rows(self.sheet.columns[own.event[0]]) if own.event else True
        with locate_errors(self.sheets, own.state):
            if plan.given.ignored is None and plan.given.raised and values[2:] and meanings.all():
                raise unknown("state", own.raised[0], column.labels)
            if odd := [values[i] for i in np.unique(column.codes[(meanings < 0) & named])]:
                raise DoubtError(
                    f"which of {quoted_list(odd)} raise an alarm, and which clear it? Neither the "
                    "words nor their order tell. List each state under --raised, --cleared or "
                    "--ignored, or give --state 'none'.",
                    _answers(odd, own),
                )
        return np.maximum(meanings, 0)

    @cached_property
    def usable(self) -> dict[str, Flags]:
        """For each reason to leave a row out, the rows to which it does not apply."""
        own, times = self.plan.settings, self.times
        found = {CLEARS: self.meanings != 1, OTHER_STATES: self.meanings != 2}
        if own.exclude and own.event:
            found["are excluded"] = ~self._excluded()
        found[NO_TIME] = times.known
        if self.classes and not own.thresholds:
            found[NO_EVENT] = self.classes.codes >= 0
        if self.sequences:
            found[NO_SEQUENCE] = self.sequences.codes >= 0
        if own.dates:
            with locate_errors(self.sheets, own.time):
                return found | {OUTSIDE: within(times, own.dates, own.timezone)}
        return found | {STRAY: ~times.strays()}

    def events(self, rows: Flags) -> UnsortedEvents:
        """The events of some rows."""
        left_out, classes, sequences, kept = Counter[str](), self.classes, self.sequences, rows
        for reason, fit in self.usable.items():
            left_out[reason], kept = int(np.count_nonzero(kept & ~fit)), kept & fit
        found = [np.flatnonzero(kept & (classes.codes >= 0)) if classes else np.zeros(0, np.int64)]
        codes = [classes.codes[found[0]] if classes else found[0]]
        labels = list(classes.labels) if classes else []
        variables = self._column_variables(classes, found[0]) if classes else {}
        for name, crossed, label in self._threshold_crossings(kept):
            if not any(messages.matching([label], x)[0] for x in self.plan.settings.exclude):
                found.append(crossed)
                codes.append(np.full(len(crossed), len(labels)))
                labels.append(label)
                variables[label] = name
        own, lengths = np.concatenate(found), self._durations(rows)
        return UnsortedEvents(
            self.times.take(own),
            LabelColumn(labels, np.concatenate(codes)),
            sequences and LabelColumn(sequences.labels, sequences.codes[own]),
            None if lengths is None else lengths[own],
            {x: take(self.sheet.profiles[x].cells, own) for x in self._details},
            variables,
            left_out,
        )

    @cached_property
    def _details(self) -> list[str]:
        """The columns with a role, and others of few values that name no single devices."""
        own = self.plan.settings
        names = [own.priority, own.console, own.category, own.description]
        others = (x for x in self.plan.unused if x.values or self.plan.piecemeal)
        names += [x.name for x in others if not x.named("id", "ack", "identity")]
        return [x for x in names if x and x in self.sheet.columns]

    def _times_in(self, names: Sequence[str]) -> Times:
        own, columns = self.plan.settings, [self.sheet.columns[x] for x in names]
        with locate_errors(self.sheets, names):
            how = own.date_order, own.timezone, own.time_unit, self._decimal, own.time_format
            return read_times(columns, *how)

    @cached_property
    def _decimal(self) -> str | None:
        return self.plan.settings.decimal or decimal_mark(self.sheet.columns.values())

    def _durations(self, rows: Flags) -> Floats | None:
        """By row, the time until it cleared: infinite if it still stands, or NaN if unknown."""
        own, columns = self.plan.settings, self.sheet.columns
        if not self.classes or own.thresholds or self.plan.piecemeal:
            return None
        for reason in self.usable.keys() - {CLEARS, OUTSIDE}:
            rows = rows & self.usable[reason]
        raising, clearing = rows & self.usable[CLEARS], rows & ~self.usable[CLEARS]
        classes, lengths = self.classes, None
        try:
            if own.end in columns:
                ends = self._times_in([own.end])
                with locate_errors(self.sheets, [own.end]):
                    lengths = clears.until_end(self.times, ends)
            elif own.duration in columns and not clearing.any():
                with locate_errors(self.sheets, [own.duration]):
                    unit = own.duration_unit if self.times.in_seconds else None
                    lengths = clears.as_stated(columns[own.duration], unit, self._decimal)
        except FourfoldError as error:  # A column that was only guessed is no reason to stop.
            if self.plan.given.end or self.plan.given.duration:
                raise
            progress.log.warning("%s It is not used.", error)
        if set(own.state or ()) & set(own.event[1:]) and not all(map(states.stem, own.cleared)):
            classes = self.plan.labels(own.event[:1])  # A bare return ends a high or a low alike.
        if lengths is None and clearing.any():
            lengths = clears.until_clear_row(self.times, classes, self.sequences, raising, clearing)
        if lengths is not None:
            clears.forget_unknown_ends(lengths, self.times, self.classes, self.sequences, raising)
        return lengths

    def _excluded(self) -> Flags:
        """The rows whose class, or whose message as it was written, fits a pattern."""
        assert self.classes
        written = self.sheet.profiles[self.plan.settings.event[0]].cells
        found = np.zeros(len(self.sheet), np.bool_)
        for pattern in self.plan.settings.exclude:
            fits = np.append(messages.matching(self.classes.labels, pattern), False)
            if not (rows := fits[self.classes.codes]).any():
                fits = np.append(messages.matching(written.texts.to_list(), pattern), False)
                rows = fits[written.codes]
            if not (rows.any() or self.plan.piecemeal):
                progress.log.warning("%s: no event fits %r.", self.sheet.origin, pattern)
            found |= rows
        return found

    def _threshold_crossings(self, kept: Flags) -> Iterator[tuple[str, Codes, str]]:
        """The rows at which a signal is first seen on the other side of a threshold."""
        sequence = self.sequences.codes if self.sequences else np.zeros(len(kept), np.int32)
        for given, levels in self.plan.settings.thresholds.items():
            name = find_column(given, self.sheet.columns)
            with locate_errors(self.sheets, [name]):
                read = read_measurements(self.sheet.columns[name], (), self._decimal)
                if read is None:
                    raise FourfoldError("a signal with thresholds holds numbers, not labels.")
            note_unread(self.sheet.origin, {name: read.unread})
            values = read.numbers
            rows = np.flatnonzero(kept & ~np.isnan(values))
            rows = rows[np.lexsort((values[rows], self.times.ticks[rows], sequence[rows]))]
            for level in sorted(set(levels)):
                step = np.diff((values[rows] > level).astype(np.int8))
                step[np.diff(sequence[rows]) != 0] = 0
                yield name, rows[1:][step > 0], f"{name} above {number_text(level)}"
                yield name, rows[1:][step < 0], f"{name} below {number_text(level)}"

    def _column_variables(self, events: LabelColumn, rows: Codes) -> dict[str, str]:
        if not self.plan.settings.variable:
            return {}
        name = find_column(self.plan.settings.variable, self.sheet.columns)
        found, variables = self.plan.labels([name]), dict[str, str]()
        rows = rows[found.codes[rows] >= 0]
        keys = events.codes[rows].astype(np.int64) << 32 | found.codes[rows]
        for row in np.sort(rows[np.unique(keys, return_index=True)[1]]).tolist():
            event, variable = events.labels[events.codes[row]], found.labels[found.codes[row]]
            with locate_errors(self.sheets, [name]):
                if variables.setdefault(event, variable) != variable:
                    both = f"{variables[event]!r} and {variable!r}"
                    raise CellError(row, f"the class {event!r} has two variables, {both}.")
        return variables


def _answers(unknown: Sequence[str], own: LogSettings) -> Iterator[Answer]:
    """Each meaning for each state. Those that the plan has found are the likely ones."""
    lists = {key: getattr(own, key) or () for key in MEANINGS}
    for state in [*unknown, *(x for some in lists.values() for x in some)]:
        for key, words in zip(MEANINGS, _ANSWERS, strict=True):
            keys = {"state": list(own.state or ())} | {x: [state] * (x == key) for x in MEANINGS}
            yield Answer(words, keys, state or "An empty cell", state in lists[key])
