"""Checks of the guessed columns of a log: a guess that would merge or drop many rows is an
error."""

import numpy as np
import polars as pl

from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import quoted_list
from fourfold.inputs.files.columns import as_texts, distinct_count
from fourfold.inputs.files.headings import END_NAMES, TIME_NAMES, words_of
from fourfold.inputs.files.times import guess_cell_type
from fourfold.inputs.logs.guess import GuessError, is_log
from fourfold.inputs.logs.part import CLEARS, NO_EVENT, NO_SEQUENCE, NO_TIME, LogPart
from fourfold.inputs.logs.settings import LogSettings
from fourfold.runtime.arrays import Flags, distinct_hashes, distinct_share

_MUCH = 1 / 3
"""The share of rows that a guess may lose. Less would reject ordinary gaps, more hide mistakes."""
_ENOUGH = 20
"""In fewer rows, a few odd ones would reach that share by chance."""


def question_guesses(part: LogPart, given: LogSettings) -> None:
    """Raise a ``GuessError`` for the first guess that the rows speak against."""
    own, origin = part.settings, part.sheet.origin
    told = given.time or given.event or given.by or given.state or given.thresholds or given.extract
    if not told and len(part.sheet) >= _ENOUGH and not is_log(part.sheet, own):
        raise GuessError(
            f"{origin}: this looks like a table, not a log of events. If it is one, name its "
            f"columns, such as --time {own.time[0]!r} --event {own.event[0]!r}. "
            "To make events of signals, give --thresholds."
        )
    kept = np.ones(len(part.sheet), np.bool_)
    keys = {CLEARS: "state", NO_TIME: "time", NO_EVENT: "event", NO_SEQUENCE: "by"}
    for reason, fit in part.usable.items():
        key, rows = keys.get(reason, ""), int(np.count_nonzero(kept))
        lost = np.count_nonzero(kept & ~fit) / max(1, rows)
        guessed = key and getattr(own, key) and not getattr(given, key)
        # An alarm may be acknowledged and cleared in rows of their own, so most rows may be those.
        limit = 1 if key == "state" and own.raised else MOSTLY if key == "state" else _MUCH
        if guessed and rows >= _ENOUGH and lost > limit:
            raise GuessError(
                f"{origin}: going by {quoted_list(getattr(own, key))}, {lost:.0%} of the rows "
                f"{reason}. If that is right, give it as --{key}. Otherwise give another column"
                f"{', or none' * (key in ('by', 'state'))}.",
                key,
            )
        kept &= fit
    if np.count_nonzero(kept) >= _ENOUGH and not (given.time and given.event):
        _question_merging(part, given, kept)


def _question_merging(part: LogPart, given: LogSettings, kept: Flags) -> None:
    """Ask if many rows would be one event, although a column that is not used tells them apart."""
    if not part.classes:
        return
    own, sheet = part.settings, part.sheet
    keys = [part.times.ticks, part.classes.codes, *(x.codes for x in [part.sequences] if x)]
    events = pl.DataFrame(keys, orient="col").filter(kept)
    if distinct_share(hashes := events.hash_rows().to_numpy()) > 1 - _MUCH:
        return
    count = distinct_hashes(hashes)
    used = (*own.time, *own.event, *(own.by or ()), *(own.state or ()), *sheet.added)
    for name in (x for x in sheet.columns if x not in used and not words_of(x) & END_NAMES):
        cells, kind = as_texts(sheet.columns[name]), guess_cell_type(sheet.columns[name])
        is_time = bool(words_of(name) & (TIME_NAMES | {"hour", "minute", "ms"})) or kind == "clock"
        if given.time if is_time else given.event or kind not in (None, "number"):
            continue
        if not is_time and 2 * distinct_count(cells) > len(cells):
            continue  # It numbers the rows, or measures something.
        if count <= (1 - _MUCH) * events.with_columns(x=cells.codes[kept]).n_unique():
            advice = "--time, with a --time-format" if is_time else "--event or --by"
            raise GuessError(
                f"{sheet.origin}: going by {quoted_list((*own.time, *own.event))}, "
                f"{1 - count / len(events):.0%} of the rows would merge, though {name!r} tells "
                f"them apart. Give it as {advice}. If they should merge, name the columns with "
                "--time and --event.",
                "time" if is_time else "event",
            )
