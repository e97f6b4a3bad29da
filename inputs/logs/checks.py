"""A log's plan, held against what it gives. Where that does not add up, the run stops to ask."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import quoted_list
from fourfold.inputs.files.doubts import ENOUGH_ROWS, Answer, DoubtError, choices
from fourfold.inputs.files.headings import NAMES
from fourfold.inputs.files.profiles import LATER, TIMED, long_columns, rough_times
from fourfold.inputs.logs.journal import unraised_share
from fourfold.inputs.logs.part import CLEARS, NO_EVENT, NO_SEQUENCE, NO_TIME, OTHER_STATES, LogPart
from fourfold.inputs.logs.plan import EVENT, LogPlan, is_flag
from fourfold.inputs.logs.settings import COLUMNS
from fourfold.inputs.logs.states import by_format
from fourfold.runtime.arrays import Flags, distinct_hashes, distinct_share

_MUCH = 1 / 3
"""The share of rows that a guess may lose. Less would reject ordinary gaps, more hide mistakes."""
_KEYS = {NO_TIME: "time", NO_EVENT: "event", NO_SEQUENCE: "by"}
_KEYS |= {CLEARS: "state", OTHER_STATES: "state"}


class NoLogError(DoubtError):
    """A sheet that was given as a log, and looks like a table."""


def is_log(plan: LogPlan) -> bool:
    """Whether a sheet has times and events. Evenly timed rows of measurements are a table."""
    own, profiles = plan.settings, plan.sheet.own_profiles
    event, time = (plan.sheet.profiles[x[0]] for x in (own.event, own.time))
    others = [x for x in plan.unused if x.name in profiles]
    times = rough_times([plan.sheet.columns[x] for x in own.time])
    steps = np.diff(times.ticks[times.known]) if times else np.zeros(0)
    moves, rising = steps[steps != 0], np.count_nonzero(steps >= 0) > 0.9 * len(steps)
    even = len(moves) > 2 and np.mean(moves == np.median(moves)) > MOSTLY
    cycles = plan.runs(plan.alarm, own.state or ()).alternates() or bool(own.end and own.priority)
    surely = event.named("event", "message") and not is_flag(event)
    named = event.named("event", "message", "fault") or folded(event.name) in NAMES["code"]
    timed = time.kind != "number" or time.named("time", "date") or "seconds" in time.name
    if not (timed or (rising and not even and (named or len(others) <= 1))):
        return False
    if time.filled < 0.5 or (long_columns(profiles) and not (cycles and own.cleared)):
        return False
    worded = (time.kind != "date" or bool(own.time[1:])) and event.distinct > 2
    if not (measured := sum(x.is_measurement for x in (event, *others))):
        worded &= event.is_wordy or event.named("code", "text", "source")
        return bool(named or worded or cycles or own.state or len(others) <= 2)
    if even or (2 * event.distinct > len(plan.sheet) >= 50 and not event.is_wordy):
        return False
    worded &= event.named("code", "text") and bool(event.is_wordy or own.state)
    likely = cycles or worded or (named and bool(event.distinct > 2 or own.state or surely))
    return (surely and event.distinct > 2) or (likely and measured <= max(2, len(others) // 3))


def doubts(part: LogPart) -> Iterator[DoubtError]:
    """What speaks against the plan. A column that the user has named must only give events."""
    plan, own, given = part.plan, part.plan.settings, part.plan.given
    told = given.time or given.event or given.by or given.state or given.thresholds or given.extract
    if not told and len(part.sheet) >= ENOUGH_ROWS and not is_log(plan):
        yield NoLogError(
            f"this looks like a table, not a log of events. If it is one, name its columns, such "
            f"as --time {own.time[0]!r} --event {own.event[0]!r}. To make events of signals, "
            "give --thresholds.",
            choices("event", plan.sheet.own_profiles, own.event[0]),
        )
    kept = np.ones(len(part.sheet), np.bool_)
    for reason, fit in part.usable.items():
        key, rows, kept = _KEYS.get(reason, ""), np.count_nonzero(kept), kept & fit
        if not (key and getattr(own, key) and (lost := rows - np.count_nonzero(kept))):
            continue
        if lost == rows and own.event:
            yield _doubt(plan, key, f"there are no events: all rows {reason}")
        if rows >= ENOUGH_ROWS and not getattr(given, key):
            cause = f"{lost / rows:.0%} of the rows {reason}"
            if key != "state" and lost > _MUCH * rows:
                yield _doubt(plan, key, cause)
            if key == "state" and _follow_no_raise(plan):
                yield _doubt(plan, key, f"{cause}, though many follow no raise")
    if not part.classes or (events := np.count_nonzero(kept)) < ENOUGH_ROWS:
        return
    classes = np.count_nonzero(np.bincount(part.classes.codes[kept] + 1))
    if classes > MOSTLY * events and not given.event:
        yield _doubt(plan, "event", f"the {events:,} events are of {classes:,} classes")
    if not given.event and (rival := _rival(plan)):
        yield _doubt(plan, "event", f"there are {classes:,} classes, but {rival!r} may name them")
    if not (given.time and given.event):
        yield from _merging(part, kept)


def _doubt(plan: LogPlan, key: str, cause: str) -> DoubtError:
    """A question on the column of a role, with the guess first among the answers."""
    guess, none = list(getattr(plan.settings, key)), ["none"] * (key in ("by", "state"))
    others = [x for x in plan.sheet.own_profiles if x not in guess] + none
    return DoubtError(
        f"going by {quoted_list(guess)}, {cause}. Which column is right? Give it as --{key}: "
        f"{quoted_list([*guess, *others])}.",
        [Answer(" and ".join(guess), {key: guess}, likely=True), *choices(key, others)],
    )


def _follow_no_raise(plan: LogPlan) -> bool:
    own = plan.settings
    if not (own.state and plan.alarm) or plan.given.raised or by_format(own.state[0], own.raised):
        return False
    return unraised_share(plan.journal.rows(plan.alarm, own.state), own.raised) > 1 - MOSTLY


def _rival(plan: LogPlan) -> str | None:
    """Another column of labels, if neither a name, nor phrases, nor states speak for the guess."""
    event, state = plan.sheet.profiles[plan.settings.event[0]], plan.settings.state or ()
    alone, whole = (plan.runs(x, state) for x in ((event.name,), plan.alarm))
    if event.named(*EVENT) or event.is_wordy or (state and alone.ratio < whole.ratio + 0.1):
        return None
    devices = [plan.sheet.profiles[x] for x in plan.settings.by or () if state]
    own = (x for x in (*devices, *plan.unused) if x.kind is None and x.name not in plan.sheet.added)
    rivals = (x.name for x in own if 2 < x.distinct < len(plan.sheet) / 2 and not is_flag(x))
    return next(rivals, None)


def _merging(part: LogPart, kept: Flags) -> Iterator[DoubtError]:
    """Many rows that would be one event, although a column that is not used tells them apart."""
    own, given = part.plan.settings, part.plan.given
    keys = [part.times.ticks, *(x.codes for x in (part.classes, part.sequences) if x)]
    events = pl.DataFrame(keys, orient="col").filter(kept)
    if distinct_share(hashes := events.hash_rows().to_numpy()) > 1 - _MUCH:
        return
    count, both = distinct_hashes(hashes), {"time": list(own.time), "event": list(own.event)}
    used = [y for x in COLUMNS for y in getattr(own, x)]
    for name, x in part.sheet.own_profiles.items():
        is_time = x.kind == "clock" or x.named(*TIMED, "counter") or name == "ms"
        is_label = not (given.event or x.holds_times) and 2 * x.distinct <= len(part.sheet)
        if name in used or x.named(*LATER) or (given.time if is_time else not is_label):
            continue
        if count <= (1 - _MUCH) * events.with_columns(x=x.cells.codes[kept]).n_unique():
            roles = {"time": "the time"} if is_time else {"event": "the class", "by": "the device"}
            ways = {f"It is part of {roles[y]}": {y: [*getattr(own, y), name]} for y in roles}
            ways["They should merge"] = {}
            yield DoubtError(
                f"going by {quoted_list((*own.time, *own.event))}, {1 - count / len(events):.0%} "
                f"of the rows would merge, though {name!r} tells them apart. Give it as "
                f"{'--time, with a --time-format' if is_time else '--event or --by'}. If they "
                "should merge, name the columns with --time and --event.",
                (Answer(y, both | z) for y, z in ways.items()),
            )
