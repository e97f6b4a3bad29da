"""Sheets to logs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeAlias

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import FourfoldError, NoRowsError, at, quoted_list
from fourfold.grammar.schema import find_column
from fourfold.inputs.files.cells import LabelColumn, read_names
from fourfold.inputs.files.columns import MAX_CATEGORIES, as_texts, first_of_each, gather
from fourfold.inputs.files.doubts import CellError
from fourfold.inputs.files.folders import refuse_empty_window, without_overlap
from fourfold.inputs.files.headings import is_named
from fourfold.inputs.files.sheets import Sheet, Source, origin_of
from fourfold.inputs.files.stacking import (
    FILE,
    alike_sheets,
    end_to_end,
    locate_errors,
    read_sheets,
)
from fourfold.inputs.logs import messages, parts
from fourfold.inputs.logs.checks import doubts
from fourfold.inputs.logs.details import Details
from fourfold.inputs.logs.log import Log, LogNote, natural_sort_key
from fourfold.inputs.logs.part import (
    NO_EVENT,
    NO_SEQUENCE,
    NO_TIME,
    OUTSIDE,
    LogPart,
    UnsortedEvents,
)
from fourfold.inputs.logs.plan import LogPlan
from fourfold.inputs.logs.settings import COLUMNS, DETAILS, LogSettings
from fourfold.inputs.logs.states import MEANINGS
from fourfold.inputs.settings import as_list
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
    """Reads logs from sheets, by a plan for each of their ``parts``."""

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
        sources = source if isinstance(source, list | tuple) else [source]
        sheets = read_sheets(sources, given.sheet, given.header, given.encoding)
        if not (sheets := [x for x in sheets if len(x)]):
            raise NoRowsError("the log has no rows.")
        self._origin, self._split, self._piecemeal = origin_of(sheets), split, piecemeal
        are_apart = FILE in (*(given.by or ()), split)
        groups = alike_sheets(sheets if are_apart else without_overlap(sheets))
        wholes = [self._set_split_aside(joined(end_to_end(x), lookups, key)) for x in groups]
        self._given, self.parts = given, parts.planned_parts(wholes, groups, given, piecemeal)

    @property
    def settings(self) -> LogSettings:
        """The plans of all parts as one. Their states are listed if just one part has any."""
        own = [x.plan.settings for x in self.parts]
        if len(own) == 1:
            return own[0]
        keys = {x: tuple(dict.fromkeys(z for y in own for z in getattr(y, x))) for x in COLUMNS}
        for plan in reversed(own):
            keys |= {x: getattr(plan, x) for x in (*DETAILS, "duration_unit") if getattr(plan, x)}
        if len(stated := [x for x in own if x.state]) == 1:
            keys |= {x: getattr(stated[0], x) for x in MEANINGS}
        return self._given.model_copy(update=keys)

    @property
    def settled(self) -> LogSettings:
        """The same with the order of day and month, which other rows may not show."""
        orders = {x.times.order for x in self.parts}
        order = self._given.date_order or (orders.pop() if len(orders) == 1 else None)
        return self.settings.model_copy(update={"date_order": order})

    def log(self) -> Log:
        with progress.task("Putting the events in order", 3) as advance:
            self._check()
            advance(1)
            return self._log([np.ones(len(x.sheet), np.bool_) for x in self.parts])

    def sites(self) -> dict[str, Log]:
        """A log for each value of the column that splits the rows."""
        self._check()
        found = list(map(self._site_labels, self.parts))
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

    def _check(self) -> None:
        """State the guesses of each plan, and stop at the first doubt."""
        for part in self.parts:
            if guesses := _guesses(part.plan, COLUMNS):
                progress.log.warning("%s: guessed %s.", part.sheet.origin, guesses)
            if (further := _guesses(part.plan, (*MEANINGS, *DETAILS))) and not self._piecemeal:
                progress.log.warning("%s: also guessed %s.", part.sheet.origin, further)
            for doubt in () if self._piecemeal else doubts(part):
                with at(part.sheet.origin):
                    raise doubt
        inside = (x.usable[OUTSIDE].any() for x in self.parts)
        if self._given.dates and not self._piecemeal and not any(inside):
            refuse_empty_window(self._origin, (x.times for x in self.parts))

    def _site_labels(self, part: LogPart) -> LabelColumn:
        name = find_column(self._split or "", part.sheet.columns)
        column = part.sheet.columns[name]
        cases = part.sequences.codes if part.sequences else np.zeros(len(column), np.int32)
        if part.sequences:  # A value that a case has once holds for all its rows.
            first, agrees = first_of_each(column, cases)
            held = (first >= 0) & ~np.isin(cases, cases[~agrees])
            column = gather(column, np.where(held, first, np.arange(len(cases))))
        found = read_names(as_texts(column))
        lacking = found.codes < 0
        with locate_errors(part.sheets, [name]):
            # A few cases may have no value at all. One with two is not settled by a guess.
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
        events = parts.merged(self.parts, kept)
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
            self._details(events, classes),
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

    def _details(self, events: UnsortedEvents, classes: LabelColumn) -> Details:
        found = {name: read_names(messages.anonymous(x)) for name, x in events.columns.items()}
        roles = {x: y for x in DETAILS if (y := getattr(self.settings, x)) in found}
        texts = {str(x): found[roles[x]] for x in ("description", "category") if x in roles}
        found.pop(roles.pop("description", ""), None)
        columns = {
            name: replace(x, codes=x.codes.astype(np.min_scalar_type(-len(x.labels) - 1)))
            for name, x in found.items()
            if self._piecemeal or name in roles.values() or (x.codes != x.codes[:1]).any()
        }
        priority, console, category = map(roles.get, ("priority", "console", "category"))
        words = _descriptions(classes, texts)
        of_machines = any(is_named(x, "machine") for x in self.settings.by or ())
        return Details(events.durations, columns, priority, console, category, words, of_machines)

    def _new_names(self, labels: Sequence[str]) -> dict[str, str]:
        rename = self._given.rename
        loose = {folded(old): new for old, new in rename.items() if old not in labels}
        return {x: rename.get(x) or loose.get(folded(x)) or x for x in labels}

    def _listed_variables(self, classes: Sequence[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for variable, forms in self._given.variables.items():
            patterns = [folded(x).replace("[", "[[]") for x in forms]
            for name in (x for x in classes if any(fnmatchcase(folded(x), y) for y in patterns)):
                if found.setdefault(name, variable) != variable:
                    both = f"{found[name]!r} and {variable!r}"
                    raise FourfoldError(f"variables: the class {name!r} is in both {both}.")
        return found


def _guesses(plan: LogPlan, keys: Sequence[str]) -> str:
    """The options that would give what a plan has guessed for some keys."""
    found = {x: getattr(plan.settings, x) or () for x in keys if not getattr(plan.given, x)}
    return " ".join(f"--{x} {z!r}" for x, y in found.items() for z in as_list(y))


def _descriptions(classes: LabelColumn, columns: Mapping[str, LabelColumn]) -> Mapping[str, str]:
    """Each class's usual text in the first column that has one for it.

    A description that most classes share says nothing. A category is said of codes only.
    """
    found: dict[str, str] = {}
    for role, column in columns.items():
        pairs = pl.DataFrame({"code": classes.codes, "text": column.codes}).group_by(pl.all()).len()
        usual = pairs.filter(
            pl.col("text") >= 0, pl.col("len") > MOSTLY * pl.col("len").sum().over("code")
        )
        telling = usual.filter(pl.len().over("text") <= max(2, len(usual) / 2))
        if len(telling) < len(usual) and (role != "category" or not len(telling)):
            continue
        for code, text, _ in usual.sort("code").iter_rows():
            name, words = classes.labels[code], column.labels[text]
            is_code = role == "description" or any(map(str.isdigit, name))
            if is_code and " " not in name and name.casefold() != words.casefold():
                found.setdefault(name, words)
    return found
