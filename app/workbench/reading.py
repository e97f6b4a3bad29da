"""The screen of what was read. It asks what the data leaves open, and writes the answers into the
study."""

import logging
import re
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomlkit

from fourfold.api.init import init
from fourfold.api.logs import log_summary
from fourfold.api.messages import reworded
from fourfold.api.study import Study
from fourfold.api.study_settings import SiteSettings, StudySettings
from fourfold.grammar.errors import FourfoldError, pluralize, quoted_list, require_known
from fourfold.grammar.moments import moment_text
from fourfold.grammar.schema import name_key
from fourfold.grammar.tokens import number_text
from fourfold.inputs.files.columns import as_texts, gather
from fourfold.inputs.files.doubts import DoubtError
from fourfold.inputs.logs.part import LogPart
from fourfold.inputs.logs.settings import COLUMNS, DETAILS, LogSettings
from fourfold.inputs.logs.states import MEANINGS
from fourfold.inputs.settings import as_list
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.settings import TableSettings
from fourfold.inputs.tables.table import Table
from fourfold.reports.pages import render
from fourfold.runtime.progress import log
from fourfold.workbench.editing import edit

_ROWS, _COLUMNS = 12, 40
"""Those that are shown: a few cycles of an alarm, and a screen or two across."""
_KEYS = {*LogSettings.model_fields, *TableSettings.model_fields, "attributes"} - {"join"}
"""All that an answer may set. None names a file."""


class FirstRows(NamedTuple):
    roles: dict[str, str]
    """Of each column of a log, or the type of each column of a table."""
    cells: list[Sequence[str]]
    understood: Sequence[tuple[bool, str]] = ()
    """For each row, whether it counts, and its time or what became of it."""


@dataclass
class SourceRead:
    """What was read of one log, or of the tables."""

    title: str
    scope: tuple[str, ...] = ()
    summary: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rows: list[FirstRows] = field(default_factory=list)
    plan: LogSettings | None = None
    states: dict[str, int] = field(default_factory=dict)
    """How many rows each has."""
    fault: FourfoldError | None = None


@dataclass
class ReadingScreen:
    """Until ``init`` can write a study for the ``files``, answers are kept as its ``options``."""

    path: Path
    files: Sequence[Path] = ()
    options: dict[str, Any] = field(default_factory=dict)

    def page(self) -> bytes:
        if not self.path.exists():
            with _watched(source := SourceRead("The files")):
                init(self.files, out=self.path, **self.options)
            if source.fault:
                return render("workbench/reading.html", sources=[source], answers_of=_answers)
        study = Study(self.path)
        sources = [_log_read(study, x) for x in study.log_sites]
        sources += [_tables_read(study)] if study.settings.has("table") else []
        return render("workbench/reading.html", sources=sources, answers_of=_answers)

    def answer(self, scope: list[str], answers: list[dict[str, Any]]) -> bytes:
        """Write some settings. They may lead to a further question, but not to a fault."""
        keys: dict[str, Any] = {}
        for answer in answers:
            _merge(keys, answer)
        require_known("key", keys, _KEYS)
        StudySettings.check({"table": "", "attributes": keys.get("attributes", {})})
        if not self.path.exists():
            self.options |= keys
            return b""

        def checked(text: str) -> str:
            changed = _with_answers(text, scope, keys)
            with suppress(DoubtError):
                Study(self.path, changed).read()
            return changed

        study = Study(self.path)
        scopes = [
            study.scope(x, *y) for x in (None, *study.settings.sites) for y in ((), ("logs",))
        ]
        if tuple(scope) not in scopes:
            raise FourfoldError("the study has changed meanwhile. Load this page again.")
        if "state" in keys and "raised" not in keys:  # Another column has other states.
            site = study.settings.sites[scope[1]] if scope[:1] == ["sites"] else SiteSettings()
            if tuple(keys["state"] or ()) != study.log_settings(site).state:
                keys |= {x: [] for x in MEANINGS}
        edit(self.path, checked)
        return b""


def _answers(source: SourceRead) -> dict[str, list[dict[str, Any]]]:
    """Those to a source's question, by what each is about."""
    found: dict[str, list[dict[str, Any]]] = {}
    if isinstance(doubt := source.fault, DoubtError):
        for x in doubt.answers:
            is_own = (
                doubt.column
                and not source.plan
                and x.keys.keys() <= AttributeSettings.model_fields.keys()
            )
            keys = {"attributes": {doubt.column: x.keys}} if is_own else x.keys
            found.setdefault(x.about, []).append(x._asdict() | {"keys": keys})
    return found


def _merge(whole: MutableMapping[str, Any], part: Mapping[str, Any]) -> None:
    for key, value in part.items():
        if isinstance(value, dict) and isinstance(whole.setdefault(key, {}), dict):
            _merge(whole[key], value)
        elif isinstance(value, list) and isinstance(whole.get(key), list):
            whole[key] += [x for x in value if x not in whole[key]]
        else:
            whole[key] = value


def _with_answers(text: str, scope: Sequence[str], keys: Mapping[str, Any]) -> str:
    """A study's text with each key in the innermost table of a scope that has such a key."""
    document = tomlkit.parse(re.sub(r"(?m)^# TO SETTLE FIRST.*\n(#.*\n)*", "", text))
    for key, value in keys.items():
        table: Any = document
        if (
            scope[:1] == ["sites"]
            and (key in SiteSettings.model_fields or scope[2:])
            and key != "attributes"
        ):
            table = table["sites"][scope[1]]
        if len(scope) % 2 and key in LogSettings.model_fields:
            table = table.setdefault(
                "logs", tomlkit.table() if table is document else tomlkit.inline_table()
            )
        if key != "attributes":
            table[key] = value
            continue
        for name, own in value.items():
            attributes = document.setdefault("attributes", tomlkit.table())
            spelt = next((x for x in attributes if name_key(x) == name_key(name)), name)
            _merge(attributes.setdefault(spelt, tomlkit.inline_table()), own)
    return tomlkit.dumps(document)


@contextmanager
def _watched(source: SourceRead) -> Iterator[None]:
    """Keep the notes of some reading, and the fault or question at which it stops."""

    def keep(record: logging.LogRecord) -> bool:
        text = record.getMessage()
        if record.levelno >= logging.WARNING and "guessed --" not in text:
            source.notes.append(_plain(text))
        return False

    log.addFilter(keep)
    try:
        yield
    except FourfoldError as error:
        source.fault, source.scope = error, getattr(error, "scope", ()) or source.scope
        error.args = (_plain(str(error)),)
    finally:
        log.removeFilter(keep)


def _plain(message: str) -> str:
    """A message without options, whose place the answers take, and without its files' folders."""
    return re.sub(r"^([^:]*\.toml: )?([^:,']*/)?", "", reworded(message, {}))


def _log_read(study: Study, site: str | None) -> SourceRead:
    source, parts = (
        SourceRead(f"The log of {site}" if site else "The log", study.scope(site, "logs")),
        [],
    )
    with _watched(source):
        reader = study.log_reader(site)
        source.plan, parts = reader.settings, reader.parts
        source.summary = [log_summary(reader.log())]
    for part in parts:
        source.rows.append(_first_events(part, is_read=not source.fault))
        if part.plan.settings.state and not source.fault and len(parts) == 1:
            states = part.plan.labels(part.plan.settings.state)
            counts = np.bincount(states.codes + 1, minlength=len(states.labels) + 1).tolist()
            source.states = {x: y for x, y in zip(["", *states.labels], counts, strict=True) if y}
    return source


def _first_events(part: LogPart, is_read: bool) -> FirstRows:
    own, rows = part.plan.settings, np.arange(min(_ROWS, len(part.sheet)))
    roles: dict[str, str] = {}
    for role in (*COLUMNS, *DETAILS):
        names = as_list(getattr(own, role) or ())
        roles |= {x: role for x in names if x in part.sheet.columns and x not in roles}
    names = [*roles, *[x for x in part.sheet.own_profiles if x not in roles][:_COLUMNS]]
    columns = (as_texts(gather(part.sheet.columns[x], rows)) for x in names)
    cells = list(zip(*([[*x.texts, ""][i] for i in x.codes] for x in columns), strict=True))

    def understood(row: int) -> tuple[bool, str]:
        if reason := next((x for x, y in part.usable.items() if not y[row]), None):
            return False, f"Among the rows that {reason}"
        time, classes = part.times.ticks[row] / part.times.per_unit, part.classes
        name = (
            classes.labels[classes.codes[row]]
            if classes and classes.codes[row] >= 0
            else "A reading"
        )
        return True, f"{name}, at {moment_text(time) if part.times.dated else number_text(time)}"

    return FirstRows(
        {x: roles.get(x, "") for x in names},
        list(cells),
        list(map(understood, rows.tolist() if is_read else ())),
    )


def _tables_read(study: Study) -> SourceRead:
    with _watched(source := SourceRead("The table")):
        tables = study.tables(())
        for name, table in tables.items():
            size = f"{pluralize(table.rows, 'row')} of {pluralize(len(table.schema), 'column')}"
            if table.is_dated and table.times is not None and np.isfinite(table.times).any():
                first, last = (moment_text(round(x(table.times))) for x in (np.nanmin, np.nanmax))
                size += f", from {first} to {last}"
            source.summary.append(f"{name}: {size}" if len(tables) > 1 else size)
        shown = next(iter(tables.values()))
        source.rows = [_first_cases(shown)]
        for x in [x for x in shown.schema if x.missing][:_COLUMNS]:
            source.notes.append(f"In {x.name!r}, {quoted_list(x.missing)} means missing.")
    return source


def _first_cases(table: Table) -> FirstRows:
    columns, types = [], {}
    for x in [x for x in table.schema if not x.formula][:_COLUMNS]:
        types[x.name] = "number" if x.numeric else "label"
        if x.name in table.numbers and not x.is_time:
            columns.append(
                ["" if np.isnan(y) else f"{y:.10g}" for y in table.numbers[x.name][:_ROWS]]
            )
        else:
            columns.append([[*x.categories, ""][i] for i in table.codes[x.name][:_ROWS]])
    left_out = {x: "ignore" for x in table.left_out if x not in table.clues.time_columns}
    cells = [(*x, *[""] * len(left_out)) for x in zip(*columns, strict=True)]
    times = table.times[:_ROWS] if table.is_dated and table.times is not None else ()
    moments = [(True, "No time" if np.isnan(x) else moment_text(x)) for x in times]
    return FirstRows(types | left_out, list(cells), moments)
