"""Sheets to logs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeAlias

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, NoRowsError, at, quoted_list, unknown
from fourfold.grammar.printing import number_text
from fourfold.grammar.schema import find_column
from fourfold.inputs.files.cells import (
    CellError,
    LabelColumn,
    decimal_mark,
    read_labels,
    read_numbers,
)
from fourfold.inputs.files.columns import TextColumn, as_texts, concatenate
from fourfold.inputs.files.sheets import Sheet, Source, read_sheet
from fourfold.inputs.files.times import Times, read_times
from fourfold.inputs.logs.log import Log, natural_sort_key
from fourfold.inputs.logs.settings import NOT_RAISED, LogSettings, guess_log_settings
from fourfold.inputs.tables.pool import MAX_SITES
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Flags, distinct_rows

MAX_CLASSES = 20_000

Sources: TypeAlias = "Source | Sequence[Source]"


def read_log(source: Sources, settings: LogSettings | None = None) -> Log:
    """The log in a file or frame, or in several with the same columns.

    Raises ``NoRowsError`` if they hold no rows.
    """
    return LogReader(source, settings or LogSettings()).log()


def read_log_or_empty(source: Sources, settings: LogSettings) -> Log:
    """As ``read_log``, but an empty file gives an empty log that says so."""
    try:
        return read_log(source, settings)
    except NoRowsError as error:
        progress.log.warning("%s", error)
        return Log(notes=("The log is empty.",))


class LogReader:
    """Reads logs from sheets. ``settings`` are the given ones with the guesses filled in."""

    def __init__(
        self,
        source: "Sources | Sheet",
        given: LogSettings,
        split: str | None = None,
        piecemeal: bool = False,
    ) -> None:
        """``piecemeal`` is for a few rows of a stream, from which nothing can be concluded."""
        self._piecemeal = piecemeal
        sources = source if isinstance(source, list | tuple) else [source]
        self._sheets = [source] if isinstance(source, Sheet) else _read_sheets(sources, given)
        self._sheet = sheet = _concatenate_sheets(self._sheets)
        with at(sheet.origin):
            self._split = split and find_column(split, sheet.columns)
        columns = {name: x for name, x in sheet.columns.items() if name != self._split}
        self.settings = guess_log_settings(replace(sheet, columns=columns), given)
        self._decimal = given.decimal or decimal_mark(sheet.columns.values())
        guesses = [
            f"--{key} {name!r}"
            for key in ("time", "event", "by", "state")
            for name in getattr(self.settings, key)
            if not getattr(given, key)
        ]
        if guesses:
            progress.log.warning("%s: guessed %s.", sheet.origin, " ".join(guesses))

    def log(self) -> Log:
        return self._log(self.times(), np.ones(len(self._sheet), np.bool_))

    def sites(self) -> dict[str, Log]:
        """A log for each value of the column that splits the rows."""
        assert self._split
        found, times = self._labels([self._split]), self.times()
        with self._locate_errors([self._split]):
            if (found.codes < 0).any():
                raise CellError(int(np.argmax(found.codes < 0)), "this row names no site.")
            if len(found.labels) > MAX_SITES:
                raise FourfoldError(f"it names more than {MAX_SITES:,} sites.")
        return {
            name: self._log(times, found.codes == found.labels.index(name))
            for name in sorted(found.labels, key=natural_sort_key)
        }

    def times(self) -> Times:
        own = self.settings
        with self._locate_errors(own.time):
            columns = [self._sheet.columns[x] for x in own.time]
            times = read_times(columns, own.date_order, own.timezone, own.time_unit, self._decimal)
            times.check_clock()
        for note in times.notes:
            progress.log.warning("%s: %s", self._sheet.origin, note)
        return times

    def _log(self, times: Times, kept: Flags) -> Log:
        own, notes = self.settings, []
        sequences = self._labels(own.by) if own.by else None
        events = self._labels(own.event) if own.event else None
        reasons = {
            "clear or acknowledge an alarm": self._rows_that_raise() if own.state else None,
            "have no time": times.known,
            "name no event": events.codes >= 0 if events and not own.thresholds else None,
            "name no sequence": sequences.codes >= 0 if sequences else None,
        }
        for reason, fit in reasons.items():
            if fit is not None and (lost := int(np.count_nonzero(kept & ~fit))):
                notes.append(f"Left out the rows that {reason}: {lost:,}.")
                kept = kept & fit
        rows, found, variables = self._events(events, times, sequences, kept)
        renamed = self._new_names(found.labels)
        variables = {y: variables[x] for x, y in renamed.items() if x in variables}
        log = Log.build(
            times.take(rows).coarsest(),
            LabelColumn([renamed[x] for x in found.labels], found.codes),
            sequences and LabelColumn(sequences.labels, sequences.codes[rows]),
            variables | self._listed_variables(list(renamed.values())),
        )
        if len(log.classes) > MAX_CLASSES:
            raise FourfoldError(
                f"{self._sheet.origin}: {quoted_list(own.event)} names {len(log.classes):,} "
                f"classes of events, and the limit is {MAX_CLASSES:,}. "
                "Give --event a column of codes."
            )
        if len(log) < len(rows):
            notes.append(f"Merged the rows that repeat an event: {len(rows) - len(log):,}.")
        for note in (x for x in notes if not self._piecemeal or " no " in x):
            progress.log.warning("%s: %s", self._sheet.origin, note[0].lower() + note[1:])
        return replace(log, notes=tuple(notes))

    def _events(
        self, events: LabelColumn | None, times: Times, sequences: LabelColumn | None, kept: Flags
    ) -> tuple[Codes, LabelColumn, dict[str, str]]:
        """The row and class of each event, and the variables that the columns give."""
        rows = [np.flatnonzero(kept & (events.codes >= 0)) if events else np.zeros(0, np.int64)]
        codes = [events.codes[rows[0]] if events else rows[0]]
        labels = list(events.labels) if events else []
        variables = self._column_variables(events, rows[0]) if events else {}
        for name, crossed, label in self._threshold_crossings(times, sequences, kept):
            rows.append(crossed)
            codes.append(np.full(len(crossed), len(labels)))
            labels.append(label)
            variables[label] = name
        return np.concatenate(rows), LabelColumn(labels, np.concatenate(codes)), variables

    def _threshold_crossings(
        self, times: Times, sequences: LabelColumn | None, kept: Flags
    ) -> Iterator[tuple[str, Codes, str]]:
        """The rows at which a signal is first seen on the other side of a threshold."""
        sequence = sequences.codes if sequences else np.zeros(len(kept), np.int32)
        for given, levels in self.settings.thresholds.items():
            name = find_column(given, self._sheet.columns)
            with self._locate_errors([name]):
                values = read_numbers(self._sheet.columns[name], (), self._decimal)
                if values is None:
                    raise FourfoldError("a signal with thresholds holds numbers, not labels.")
            rows = np.flatnonzero(kept & ~np.isnan(values))
            rows = rows[np.lexsort((values[rows], times.ticks[rows], sequence[rows]))]
            for level in sorted(set(levels)):
                step = np.diff((values[rows] > level).astype(np.int8))
                step[np.diff(sequence[rows]) != 0] = 0
                yield name, rows[1:][step > 0], f"{name} above {number_text(level)}"
                yield name, rows[1:][step < 0], f"{name} below {number_text(level)}"

    def _rows_that_raise(self) -> Flags:
        own = self.settings
        states = self._labels(own.state or ())
        spelt = list(map(folded, states.labels))
        raised = set(map(folded, own.raised)) or set(spelt) - NOT_RAISED
        telling = len(spelt) > 1 and not self._piecemeal
        with self._locate_errors(own.state or ()):
            if own.raised and telling and not raised & set(spelt):
                raise unknown("state", own.raised[0], states.labels)
            if not own.raised and telling and raised == set(spelt):
                raise FourfoldError(f"which of {quoted_list(spelt)} raise an alarm? Give --raised.")
        return np.array([*(x in raised for x in spelt), not own.raised])[states.codes]

    def _new_names(self, labels: Sequence[str]) -> dict[str, str]:
        rename = self.settings.rename
        loose = {folded(old): new for old, new in rename.items() if old not in labels}
        return {x: rename.get(x) or loose.get(folded(x)) or x for x in labels}

    def _column_variables(self, events: LabelColumn, rows: Codes) -> dict[str, str]:
        if not self.settings.variable:
            return {}
        name = find_column(self.settings.variable, self._sheet.columns)
        found, variables = self._labels([name]), dict[str, str]()
        rows = rows[found.codes[rows] >= 0]
        keys = events.codes[rows].astype(np.int64) << 32 | found.codes[rows]
        for row in np.sort(rows[np.unique(keys, return_index=True)[1]]).tolist():
            event, variable = events.labels[events.codes[row]], found.labels[found.codes[row]]
            with self._locate_errors([name]):
                if variables.setdefault(event, variable) != variable:
                    both = f"{variables[event]!r} and {variable!r}"
                    raise CellError(row, f"the class {event!r} has two variables, {both}.")
        return variables

    def _listed_variables(self, classes: Sequence[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for variable, forms in self.settings.variables.items():
            patterns = [folded(x).replace("[", "[[]") for x in forms]
            for name in (x for x in classes if any(fnmatchcase(folded(x), y) for y in patterns)):
                if found.setdefault(name, variable) != variable:
                    both = f"{found[name]!r} and {variable!r}"
                    raise FourfoldError(f"variables: the class {name!r} is in both {both}.")
        return found

    def _labels(self, names: Sequence[str]) -> LabelColumn:
        """The names in one column, or those of several joined by spaces."""
        parts = []
        for name in names:
            with self._locate_errors([name]):
                parts.append(read_names(as_texts(self._sheet.columns[name])))
        if len(parts) == 1:
            return parts[0]
        rows, codes = distinct_rows(np.column_stack([x.codes for x in parts]))
        labels = [
            " ".join(x.labels[i] for x, i in zip(parts, row, strict=True) if i >= 0)
            for row in rows.tolist()
        ]
        return LabelColumn(labels, np.where((rows.max(axis=1) < 0)[codes], -1, codes))

    @contextmanager
    def _locate_errors(self, names: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except FourfoldError as error:
            place = self._sheet.origin
            if isinstance(error, CellError):
                ends = np.cumsum([len(x) for x in self._sheets])
                i = int(np.searchsorted(ends, error.row, "right"))
                place = self._sheets[i].place(error.row - int(ends[i]) + len(self._sheets[i]))
            raise FourfoldError(f"{place}, column {quoted_list(names)}: {error}") from None


def read_names(column: TextColumn) -> LabelColumn:
    """A column of identifiers as labels: NA is one, 7.0 is 7, and case matters in short ones."""
    texts = column.texts.str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "$1")
    short = [x for x in texts.filter(texts.str.len_chars() <= 2) if not re.fullmatch(r"\d*", x)]
    return read_labels(TextColumn(texts, column.codes), spellings=short, names=True)


def _read_sheets(sources: Sequence[Source], settings: LogSettings) -> list[Sheet]:
    sheets, errors = [], []
    for source in sources:
        try:
            sheets.append(read_sheet(source, settings.sheet, settings.header))
        except NoRowsError as error:
            errors.append(error)
    if not (sheets := [x for x in sheets if len(x)]):
        raise errors[0] if errors else NoRowsError("the log has no rows.")
    for empty in errors:
        progress.log.warning("%s", empty)
    return sheets


def _concatenate_sheets(sheets: Sequence[Sheet]) -> Sheet:
    columns = {}
    for name in sheets[0].columns:
        parts = []
        for sheet in sheets:
            with at(sheet.origin):
                parts.append(sheet.columns[find_column(name, sheet.columns)])
        columns[name] = concatenate(parts)
    return replace(sheets[0], columns=columns, lines=np.concatenate([x.lines for x in sheets]))
