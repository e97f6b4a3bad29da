"""The columns of a log that tell more of its events, and the details that they give."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import FourfoldError, at, unknown
from fourfold.grammar.schema import name_key
from fourfold.inputs.files.cells import LabelColumn
from fourfold.inputs.files.columns import (
    FEW_LABELS,
    Column,
    TextColumn,
    as_texts,
    concatenate_distinct,
)
from fourfold.inputs.files.headings import word_set, words_of
from fourfold.inputs.files.times import guess_cell_type
from fourfold.inputs.logs.clears import durations
from fourfold.inputs.logs.details import Details
from fourfold.inputs.logs.part import LogPart, read_names
from fourfold.inputs.logs.states import PRIORITY_NAMES
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Flags, Floats

_NAMES = {
    "end": word_set("end ended off clear cleared stop finish resolved closed rtn gone ende fin"),
    "priority": PRIORITY_NAMES,
    "console": word_set("console"),
    "category": word_set("category cat kind type group family class"),
    "description": word_set("description desc text message msg name label meldetext"),
}
_PERSONAL = word_set("user operator resource technician name id serial org ip host")
ROLES = tuple(_NAMES)


class PartRows(NamedTuple):
    """A part, the rows of it that a log is made of, and those of them that are events."""

    part: LogPart
    kept: Flags
    events: Codes


def roles(part: LogPart) -> dict[str, str]:
    """The column of each role that has one: as it was given, or else by its name."""
    own, columns, found = part.settings, part.sheet.columns, dict[str, str]()
    given = {name_key(x): x for x in columns}
    taken = {*own.time, *own.event, *(own.by or ()), *(own.state or ()), *own.thresholds}
    for role, words in _NAMES.items():
        if (name := getattr(own, role)) is not None:
            fitting = [given[name_key(name)]] if name_key(name) in given else []
        else:
            free = (
                x for x in columns if x not in (*taken, *found.values()) and words_of(x) & words
            )
            fitting = [x for x in free if _suits(role, part, x)]
        if fitting:
            found[role] = fitting[0]
    return found


def read_details(parts: Sequence[PartRows], classes: LabelColumn) -> Details:
    """The details of all parts' events, end to end, which have these classes."""
    by_part = [roles(x.part) for x in parts]
    named = {role: name for own in reversed(by_part) for role, name in own.items()}
    for role in ROLES:
        name = getattr(parts[0].part.settings, role)
        if name and role not in named and name_key(name) != "none":
            with at(f"{parts[0].part.sheet.origin}: {role}"):
                raise unknown("column", name, parts[0].part.sheet.columns)
    lengths = [_durations(x, own.get("end")) for x, own in zip(parts, by_part, strict=True)]
    known = [
        np.full(len(x.events), np.nan) if y is None else y
        for x, y in zip(parts, lengths, strict=True)
    ]
    names = [named[x] for x in ("priority", "console", "category") if x in named]
    names += [x for own in parts for x in _contexts(own.part) if x != named.get("description")]
    columns = {x: _joined(parts, x) for x in dict.fromkeys(names)}
    if not parts[0].part.piecemeal:
        columns = {name: x for name, x in columns.items() if name in named.values() or _varies(x)}
    texts: dict[str, LabelColumn] = {
        x: _joined(parts, named[x]) for x in ("description", "category") if x in named
    }
    return Details(
        None if all(x is None for x in lengths) else np.concatenate(known),
        columns,
        priority=named.get("priority"),
        console=named.get("console"),
        category=named.get("category"),
        descriptions=_descriptions(classes, texts),
    )


def _suits(role: str, part: LogPart, name: str) -> bool:
    column, kind = part.sheet.columns[name], guess_cell_type(part.sheet.columns[name])
    if role == "end":
        return (
            len(part.settings.time) == 1
            and kind == guess_cell_type(part.sheet.columns[part.settings.time[0]])
            and "duration" not in words_of(name)
        )
    if role == "description":
        return kind is None and not part.piecemeal
    return kind in (None, "number") and _has_few_values(column)


def _has_few_values(column: Column) -> bool:
    if not isinstance(column, TextColumn):
        if len(np.unique(column[:1000])) > FEW_LABELS:
            return False
        column = as_texts(column)
    return len(column.texts) <= FEW_LABELS


def _contexts(part: LogPart) -> list[str]:
    """The other columns of few values, except those that name people or single devices."""
    own = part.settings
    taken = {*own.time, *own.event, *(own.by or ()), *(own.state or ()), *own.thresholds}
    return [
        name
        for name, x in part.sheet.columns.items()
        if name not in taken
        and not words_of(name) & _PERSONAL
        and guess_cell_type(x) in (None, "number")
        and (part.piecemeal or _has_few_values(x))
    ]


def _varies(column: LabelColumn) -> bool:
    return len(column.codes) > 0 and bool(column.codes.min() < column.codes.max())


def _durations(rows: PartRows, end: str | None) -> Floats | None:
    """A column that was only guessed to hold ends is no reason to refuse a log."""
    part = rows.part
    try:
        lengths = None if part.piecemeal else durations(part, rows.kept, end)
    except FourfoldError as error:
        if part.settings.end:
            raise
        progress.log.warning("%s It is not used.", error)
        lengths = durations(part, rows.kept, None)
    return None if lengths is None else lengths[rows.events]


def _joined(parts: Sequence[PartRows], name: str) -> LabelColumn:
    """A column's labels for all events. A part that lacks it has none."""
    pieces = []
    for part, _, rows in parts:
        none = TextColumn(pl.Series(dtype=pl.String), np.full(len(part.sheet), -1, np.int32))
        column = as_texts(part.sheet.columns.get(name, none))
        pieces.append(TextColumn(column.texts, column.codes[rows]))
    found = read_names(pieces[0] if len(pieces) == 1 else concatenate_distinct(pieces))
    return LabelColumn(found.labels, found.codes.astype(np.min_scalar_type(-len(found.labels) - 1)))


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
