"""The events in sheets that have the same columns. A log is one such part, or several."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, quoted_list, unknown
from fourfold.grammar.schema import find_column
from fourfold.grammar.tokens import number_text
from fourfold.inputs.files.cells import (
    CellError,
    LabelColumn,
    decimal_mark,
    read_labels,
)
from fourfold.inputs.files.columns import TextColumn, as_texts
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.files.stacking import locate_errors
from fourfold.inputs.files.times import Times, read_times
from fourfold.inputs.logs import messages
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.logs.states import ends_alarm, returns_among
from fourfold.inputs.tables.measurements import note_unread, read_measurements
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Flags, distinct_rows

CLEARS = "clear or acknowledge an alarm"
NO_TIME, NO_EVENT, NO_SEQUENCE = "have no time", "name no event", "name no sequence"
"""Why a row is left out."""


@dataclass(frozen=True)
class UnsortedEvents:
    """Events in any order, the variables that columns give, and the rows left out by reason."""

    times: Times
    classes: LabelColumn
    sequences: LabelColumn | None
    variables: dict[str, str]
    left_out: Counter[str]
    rows: Codes
    """Each event's row in its part."""


@dataclass(frozen=True, eq=False)
class LogPart:
    """``sheet`` is the ``sheets`` end to end, and ``settings`` name its columns."""

    sheet: Sheet
    sheets: Sequence[Sheet]
    settings: LogSettings
    piecemeal: bool = False
    """For a few rows of a stream, from which nothing can be concluded."""
    returns_in_classes: bool = False
    """Whether a class such as ``flow NR`` may be the end of another."""

    @cached_property
    def times(self) -> Times:
        own = self.settings
        times = self.times_in(own.time)
        with locate_errors(self.sheets, own.time):
            times.check_clock()
        for note in times.notes:
            progress.log.warning("%s: %s", self.sheet.origin, note)
        return times

    def times_in(self, names: Sequence[str]) -> Times:
        """The times in other columns, which are written as the events' own are."""
        own, columns = self.settings, [self.sheet.columns[x] for x in names]
        with locate_errors(self.sheets, names):
            how = own.date_order, own.timezone, own.time_unit, self._decimal, own.time_format
            return read_times(columns, *how)

    @cached_property
    def sequences(self) -> LabelColumn | None:
        return self.labels(self.settings.by) if self.settings.by else None

    @cached_property
    def classes(self) -> LabelColumn | None:
        own = self.settings
        if not own.event:
            return None
        column = as_texts(self.sheet.columns[own.event[0]])
        if own.templates is None and not self.piecemeal and messages.is_free_text(column):
            told = "%s: took the numbers and names out of the messages. --no-templates keeps them."
            progress.log.warning(told, self.sheet.origin)
        elif not own.templates:
            return self.labels(own.event)
        blanked = {own.event[0]: messages.recoded(messages.templates(column), column.codes)}
        sheet = replace(self.sheet, columns=self.sheet.columns | blanked)
        return replace(self, sheet=sheet).labels(own.event)

    @cached_property
    def usable(self) -> dict[str, Flags]:
        """For each reason to leave a row out, the rows to which it does not apply."""
        own, classes, found = self.settings, self.classes, {}
        if own.state:
            found[CLEARS] = self._rows_that_raise()
        elif classes and self.returns_in_classes:
            found[CLEARS] = ~np.append(returns_among(classes.labels), False)[classes.codes]
        if own.exclude and own.event:
            found["are excluded"] = ~self._excluded()
        found[NO_TIME] = self.times.known
        if classes and not own.thresholds:
            found[NO_EVENT] = classes.codes >= 0
        if self.sequences:
            found[NO_SEQUENCE] = self.sequences.codes >= 0
        return found

    def events(self, kept: Flags) -> UnsortedEvents:
        """The events of some rows."""
        left_out, classes, sequences = Counter[str](), self.classes, self.sequences
        for reason, fit in self.usable.items():
            left_out[reason], kept = int(np.count_nonzero(kept & ~fit)), kept & fit
        rows = [np.flatnonzero(kept & (classes.codes >= 0)) if classes else np.zeros(0, np.int64)]
        codes = [classes.codes[rows[0]] if classes else rows[0]]
        labels = list(classes.labels) if classes else []
        variables = self._column_variables(classes, rows[0]) if classes else {}
        for name, crossed, label in self._threshold_crossings(kept):
            if not any(messages.matching([label], x)[0] for x in self.settings.exclude):
                rows.append(crossed)
                codes.append(np.full(len(crossed), len(labels)))
                labels.append(label)
                variables[label] = name
        own = np.concatenate(rows)
        return UnsortedEvents(
            self.times.take(own),
            LabelColumn(labels, np.concatenate(codes)),
            sequences and LabelColumn(sequences.labels, sequences.codes[own]),
            variables,
            left_out,
            own,
        )

    def labels(self, names: Sequence[str]) -> LabelColumn:
        """The names in one column, or those of several joined by spaces."""
        parts = []
        for name in names:
            with locate_errors(self.sheets, [name]):
                parts.append(read_names(as_texts(self.sheet.columns[name])))
        if len(parts) == 1:
            return parts[0]
        rows, codes = distinct_rows(np.column_stack([x.codes for x in parts]))
        labels = [
            " ".join(x.labels[i] for x, i in zip(parts, row, strict=True) if i >= 0)
            for row in rows.tolist()
        ]
        return LabelColumn(labels, np.where((rows.max(axis=1) < 0)[codes], -1, codes))

    def labels_by_case(self, name: str) -> LabelColumn:
        """The names in a column. One that a sequence has once holds for all its rows."""
        found = self.labels([name])
        if not self.sequences or (found.codes >= 0).all():
            return found
        own = pl.col("code").replace(-1, None)
        only = pl.when((own.min() == own.max()).over("case") & (pl.col("case") >= 0))
        rows = pl.DataFrame({"code": found.codes, "case": self.sequences.codes})
        filled = rows.select(only.then(own.max().over("case")).otherwise("code"))
        return LabelColumn(found.labels, filled.to_series().to_numpy())

    @cached_property
    def _decimal(self) -> str | None:
        return self.settings.decimal or decimal_mark(self.sheet.columns.values())

    def _excluded(self) -> Flags:
        """The rows whose class, or whose message as it was written, fits a pattern."""
        assert self.classes
        written = as_texts(self.sheet.columns[self.settings.event[0]])
        found = np.zeros(len(self.sheet), np.bool_)
        for pattern in self.settings.exclude:
            fits = np.append(messages.matching(self.classes.labels, pattern), False)
            rows = fits[self.classes.codes]
            if not rows.any():
                fits = np.append(messages.matching(written.texts.to_list(), pattern), False)
                rows = fits[written.codes]
            if not (rows.any() or self.piecemeal):
                progress.log.warning("%s: no event fits %r.", self.sheet.origin, pattern)
            found |= rows
        return found

    def _threshold_crossings(self, kept: Flags) -> Iterator[tuple[str, Codes, str]]:
        """The rows at which a signal is first seen on the other side of a threshold."""
        sequence = self.sequences.codes if self.sequences else np.zeros(len(kept), np.int32)
        for given, levels in self.settings.thresholds.items():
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

    def _rows_that_raise(self) -> Flags:
        own = self.settings
        states = self.labels(own.state or ())
        spelt = list(map(folded, states.labels))
        raised = set(map(folded, own.raised)) or {x for x in spelt if not ends_alarm(x)}
        telling = len(spelt) > 1 and not self.piecemeal
        with locate_errors(self.sheets, own.state or ()):
            if own.raised and telling and not raised & set(spelt):
                raise unknown("state", own.raised[0], states.labels)
            numbered = len(spelt) > 2 and all(map(str.isdigit, spelt))
            if not own.raised and telling and (numbered or raised == set(spelt)):
                raise FourfoldError(
                    f"which of {quoted_list(spelt)} raise an alarm? "
                    "Give --raised, or --state 'none'."
                )
        return np.array([*(x in raised for x in spelt), not own.raised])[states.codes]

    def _column_variables(self, events: LabelColumn, rows: Codes) -> dict[str, str]:
        if not self.settings.variable:
            return {}
        name = find_column(self.settings.variable, self.sheet.columns)
        found, variables = self.labels([name]), dict[str, str]()
        rows = rows[found.codes[rows] >= 0]
        keys = events.codes[rows].astype(np.int64) << 32 | found.codes[rows]
        for row in np.sort(rows[np.unique(keys, return_index=True)[1]]).tolist():
            event, variable = events.labels[events.codes[row]], found.labels[found.codes[row]]
            with locate_errors(self.sheets, [name]):
                if variables.setdefault(event, variable) != variable:
                    both = f"{variables[event]!r} and {variable!r}"
                    raise CellError(row, f"the class {event!r} has two variables, {both}.")
        return variables


def read_names(column: TextColumn) -> LabelColumn:
    """A column of identifiers as labels: NA is one, 7.0 is 7, and case matters in short ones."""
    texts = column.texts.str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "$1")
    short = [x for x in texts.filter(texts.str.len_chars() <= 2) if not re.fullmatch(r"\d*", x)]
    return read_labels(TextColumn(texts, column.codes), spellings=short, names=True)
