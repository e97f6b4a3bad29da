"""Sheets to logs."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeAlias

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, NoRowsError, at, quoted_list
from fourfold.grammar.schema import find_column
from fourfold.inputs.files.cells import CellError, LabelColumn
from fourfold.inputs.files.columns import MAX_CATEGORIES
from fourfold.inputs.files.sheets import Sheet, Source, origin_of, read_sheet
from fourfold.inputs.files.stacking import alike_sheets, end_to_end, locate_errors
from fourfold.inputs.logs import parts
from fourfold.inputs.logs.detail_columns import PartRows, read_details, roles
from fourfold.inputs.logs.doubts import question_guesses
from fourfold.inputs.logs.log import Log, LogNote, natural_sort_key
from fourfold.inputs.logs.part import NO_EVENT, NO_SEQUENCE, NO_TIME, LogPart
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.tables.joins import joined
from fourfold.runtime import progress
from fourfold.runtime.arrays import Flags

MAX_CLASSES = 20_000
"""Searches grow with the square of the classes, and more are most likely free text."""

Sources: TypeAlias = "Source | Sheet | Sequence[Source | Sheet]"


def read_log(source: Sources, settings: LogSettings | None = None) -> Log:
    """The log in a file or frame, or in several.

    Raises ``NoRowsError`` if they hold no rows.
    """
    return LogReader(source, settings or LogSettings()).log()


def read_log_or_empty(
    source: Sources, settings: LogSettings, lookups: Sequence[Sheet] = (), key: Sequence[str] = ()
) -> Log:
    """As ``read_log``, but an empty file gives an empty log that says so."""
    try:
        return LogReader(source, settings, lookups=lookups, key=key).log()
    except NoRowsError as error:
        progress.log.warning("%s", error)
        return Log(notes=(LogNote("The log is empty"),))


class LogReader:
    """Reads logs from sheets. ``settings`` are the given ones with the guesses filled in."""

    def __init__(
        self,
        source: Sources,
        given: LogSettings,
        split: str | None = None,
        piecemeal: bool = False,
        lookups: Sequence[Sheet] = (),
        key: Sequence[str] = (),
    ) -> None:
        """``piecemeal`` is for a few rows of a stream, from which nothing can be concluded.

        ``lookups`` are tables of devices or cases, which are joined by ``key``.
        """
        sheets = _read_sheets(source if isinstance(source, list | tuple) else [source], given)
        self._origin, self._split, self._piecemeal = origin_of(sheets), split, piecemeal
        groups = alike_sheets(sheets)
        wholes = [self._set_split_aside(joined(end_to_end(x), lookups, key)) for x in groups]
        self._given = parts.settings_of_parts(wholes, given)
        self._parts = parts.with_common_sequences(
            [
                parts.guessed_part(*x, piecemeal)
                for x in zip(wholes, groups, self._given, strict=True)
            ]
        )
        found = {
            key: tuple(
                dict.fromkeys(x for part in self._parts for x in getattr(part.settings, key))
            )
            for key in ("time", "event", "by", "state", "raised")
        }
        alone = self._parts[0].settings if len(self._parts) == 1 else given
        self.settings = alone.model_copy(update=found)

    @property
    def roles(self) -> dict[str, str]:
        """The columns of ends, priorities, consoles, categories and descriptions."""
        return {role: name for x in reversed(self._parts) for role, name in roles(x).items()}

    def log(self) -> Log:
        with progress.task("Putting the events in order", 3) as advance:
            self._question_guesses()
            advance(1)
            return self._log([np.ones(len(x.sheet), np.bool_) for x in self._parts])

    def sites(self) -> dict[str, Log]:
        """A log for each value of the column that splits the rows."""
        self._question_guesses()
        found = list(map(self._site_labels, self._parts))
        names = {folded(name): name for x in reversed(found) for name in x.labels}
        names = {x: x for x in found[0].labels} if len(found) == 1 else names

        def rows(own: LabelColumn, name: str) -> Flags:
            fits = [(x if len(found) == 1 else folded(x)) == name for x in own.labels]
            return np.array([*fits, False])[own.codes]

        return {
            names[name]: self._log([rows(x, name) for x in found])
            for name in sorted(names, key=natural_sort_key)
        }

    def _set_split_aside(self, sheet: Sheet) -> Sheet:
        with at(sheet.origin):
            split = [find_column(self._split, sheet.columns)] if self._split else []
        return replace(sheet, added=(*sheet.added, *split))

    def _question_guesses(self) -> None:
        for part, given in zip(self._parts, self._given, strict=True):
            guesses = [
                f"--{key} {name!r}"
                for key in ("time", "event", "by", "state")
                for name in getattr(part.settings, key)
                if not getattr(given, key)
            ]
            if guesses:
                progress.log.warning("%s: guessed %s.", part.sheet.origin, " ".join(guesses))
            if guesses and not self._piecemeal:
                question_guesses(part, given)
            further = [f"--{x} {y!r}" for x, y in roles(part).items() if not getattr(given, x)]
            if further and not self._piecemeal:
                progress.log.warning("%s: also guessed %s.", part.sheet.origin, " ".join(further))

    def _site_labels(self, part: LogPart) -> LabelColumn:
        name = find_column(self._split or "", part.sheet.columns)
        found = part.labels_by_case(name)
        lacking = found.codes < 0
        with locate_errors(part.sheets, [name]):
            # A few cases may have no value at all. One with two is not settled by a guess.
            cases = part.sequences.codes if part.sequences else np.zeros(len(lacking), np.int32)
            mixed = lacking & (np.isin(cases, cases[~lacking]) | (lacking.mean() > 1 / 3))
            if mixed.any():
                raise CellError(int(np.argmax(mixed)), "this row names no site.")
            if len(found.labels) > MAX_CATEGORIES:
                raise FourfoldError(f"it names more than {MAX_CATEGORIES:,} sites.")
        if lacking.any():
            told = "%s: left out the rows of sequences that have no %r: %s."
            progress.log.warning(told, part.sheet.origin, name, f"{np.count_nonzero(lacking):,}")
        return found

    def _log(self, kept: Sequence[Flags]) -> Log:
        by_part = [part.events(rows) for part, rows in zip(self._parts, kept, strict=True)]
        events = parts.merged(
            by_part,
            parts.class_prefixes(self._parts),
            [x.sheet.origin for x in self._parts],
        )
        notes = {
            x: LogNote(f"Left out the rows that {x}", y) for x, y in events.left_out.items() if y
        }
        renamed, rows = self._new_names(events.classes.labels), len(events.classes.codes)
        variables = {y: events.variables[x] for x, y in renamed.items() if x in events.variables}
        classes = LabelColumn([renamed[x] for x in events.classes.labels], events.classes.codes)
        log = Log.build(
            events.times.coarsest(),
            classes,
            events.sequences,
            variables | self._listed_variables(list(renamed.values())),
            read_details(
                list(map(PartRows, self._parts, kept, (x.rows for x in by_part))), classes
            ),
        )
        if len(log.classes) > MAX_CLASSES:
            raise FourfoldError(
                f"{self._origin}: {quoted_list(self.settings.event)} names {len(log.classes):,} "
                f"classes of events, and the limit is {MAX_CLASSES:,}. "
                "Give --event a column of codes, or --extract a pattern."
            )
        if len(log) < rows:
            notes["repeat"] = LogNote("Merged the rows that repeat an event", rows - len(log))
        for reason, note in notes.items():
            if not self._piecemeal or reason in (NO_TIME, NO_EVENT, NO_SEQUENCE):
                text = note.text()
                progress.log.warning("%s: %s", self._origin, text[0].lower() + text[1:])
        return replace(log, notes=tuple(notes.values()))

    def _new_names(self, labels: Sequence[str]) -> dict[str, str]:
        rename = self.settings.rename
        loose = {folded(old): new for old, new in rename.items() if old not in labels}
        return {x: rename.get(x) or loose.get(folded(x)) or x for x in labels}

    def _listed_variables(self, classes: Sequence[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for variable, forms in self.settings.variables.items():
            patterns = [folded(x).replace("[", "[[]") for x in forms]
            for name in (x for x in classes if any(fnmatchcase(folded(x), y) for y in patterns)):
                if found.setdefault(name, variable) != variable:
                    both = f"{found[name]!r} and {variable!r}"
                    raise FourfoldError(f"variables: the class {name!r} is in both {both}.")
        return found


def _read_sheets(sources: "Sequence[Source | Sheet]", settings: LogSettings) -> list[Sheet]:
    sheets, errors = [], []
    for source in sources:
        try:
            how = settings.sheet, settings.header, settings.encoding
            sheets.append(source if isinstance(source, Sheet) else read_sheet(source, *how))
        except NoRowsError as error:
            errors.append(error)
    if not (sheets := [x for x in sheets if len(x)]):
        raise errors[0] if errors else NoRowsError("the log has no rows.")
    for empty in errors:
        progress.log.warning("%s", empty)
    return sheets
