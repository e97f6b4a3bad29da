"""The words that say whether an alarm is raised or cleared, and the column that holds them."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.inputs.files.columns import FEW_LABELS, TextColumn
from fourfold.inputs.files.headings import word_set, words_of
from fourfold.runtime.arrays import Codes, Flags

STATE_NAMES = word_set("state status active transition action zustand etat état estado stato")
PRIORITY_NAMES = word_set("priority severity level urgency prio")


_YES_OR_NO = word_set("y n yes no true false 1 0 t f")
_RAISED = word_set(
    "on active act activated raise raised set come came coming in incoming alarm alm start started "
    "open firing occurred triggered appeared new unack unacked unacknowledged cfn problem k + "
    "gekommen kommt kommen kommend aktiv ein apparition apparue activa"
)
_BACK_TO_NORMAL = word_set(
    "nr rtn rn return returned clear cleared clr normal norm ok recovered recovery recover "
    "restored resolved ack acked acknowledge acknowledged gone gegangen geht quittiert disparition"
)
"""These leave no doubt even at the end of a message."""
_ENDS = _BACK_TO_NORMAL | word_set(
    "off inactive inact deactivated reset went going outgoing end ended close closed ceased "
    "disappeared confirmed gehen gehend inaktiv aus disparue acquittement acquittée retour inactiva"
)
_ENDS_ALONE = word_set("n no false f 0 out - g q kg kq kgq kqg")
_ACKNOWLEDGED = word_set(
    "ack acked acknowledge acknowledged confirmed quittiert acquittement acquittée q kq"
)
_FILLERS = word_set("to alarm alm raised active came gekommen apparition")
_CONDITION = re.compile(
    r"(pv|dev|dv)?[ _-]?(h{1,3}|l{1,3}|(hi(gh)?[ _-]?){1,2}|(low?[ _-]?){1,2})([ _-]?(alm|alarm))?"
    r"|roc|dev|bad ?pv|iop|offnrm"
)


def ends_alarm(state: str) -> bool:
    """Whether a state, such as ``OFF``, ``HI NR`` or ``UNACK_RTN``, raises no alarm."""
    words = _words(re.sub(r"\b(not|non|nicht|un)[ _-]\w+", "", folded(state)))
    return folded(state) in _ENDS_ALONE or (len(words) <= 4 and not _ENDS.isdisjoint(words))


def holds_states(name: str, column: TextColumn, raised: Sequence[str]) -> bool:
    """Whether a column's name and words show that it tells raise rows from clear rows."""
    if len(column.texts) > FEW_LABELS:
        return False
    values, names = _values(column), words_of(name)
    named = bool(names & STATE_NAMES)
    if raised:
        return bool(values & set(map(folded, raised)))
    if name == "StateAfter" or ("lifecycle" in names and "complete" in values and len(values) > 1):
        return True
    ends = set(filter(ends_alarm, values))
    if not ends or names & PRIORITY_NAMES or any(x[:3] == "ack" for x in names):
        return False
    if values <= _YES_OR_NO:
        return named and values != ends
    if values == ends:  # Some systems fill the column only where an alarm ends.
        return bool(values & _BACK_TO_NORMAL and 0.2 < np.mean(column.codes < 0) < 0.9)
    known = all(_CONDITION.fullmatch(x) or set(_words(x) or [x]) <= _RAISED for x in values - ends)
    return known or (named and len(values) <= 12 and not any(map(str.isdigit, values)))


def usual_raised(name: str, column: TextColumn) -> tuple[str, ...]:
    """The state that counts in WinCC's numbers and in XES's life cycle. Otherwise none."""
    if name == "StateAfter":
        return ("1",)
    return ("complete",) if "lifecycle" in words_of(name) and "complete" in _values(column) else ()


def alternates(name: str, column: TextColumn, alarms: Codes) -> bool:
    """Whether, in the first rows, each alarm alternates between a few values, as states do."""
    if not 1 < len(column.texts) <= FEW_LABELS or words_of(name) & PRIORITY_NAMES:
        return False
    ends = np.array([*map(ends_alarm, column.texts), False])
    few = len(_values(column)) <= 3
    codes = column.codes[: len(alarms)]
    rows = pl.DataFrame({"alarm": alarms, "state": codes if few else ends[codes]})
    state = pl.col("state")
    turns = rows.select((state != state.shift()).over("alarm"))["state"]
    return turns.count() >= 20 and turns.sum() >= 0.85 * turns.count()


def holds_conditions(name: str, column: TextColumn) -> bool:
    """Whether a column says which limit of a tag was passed, as HI and LO do."""
    if len(column.texts) > FEW_LABELS or words_of(name) & PRIORITY_NAMES:
        return False
    raising = [x for x in _values(column) if not ends_alarm(x)]
    return len(raising) > 1 and 2 * sum(bool(_CONDITION.fullmatch(x)) for x in raising) > len(
        raising
    )


def returns_among(classes: Sequence[str]) -> Flags:
    """Which classes are another with a word for its end, as ``flow NR`` is beside ``flow``."""

    worded = [_words(folded(x)) for x in classes]
    ends = [not _BACK_TO_NORMAL.isdisjoint(x) and "not" not in x for x in worded]
    stems = list(zip(map(alarm_stem, classes), ends, strict=True))
    raising = {x for x, end in stems if not end} - {()}
    return np.array([end and x in raising for x, end in stems], bool)


def alarm_stem(name: str) -> tuple[str, ...]:
    """The words that the class of a raise and that of its return share."""
    return tuple(x for x in _words(folded(name)) if x not in _BACK_TO_NORMAL and x not in _FILLERS)


def clears_alarm(state: str) -> bool:
    """Whether a state ends an alarm, and does not just acknowledge it."""
    ends = _ENDS.intersection(_words(folded(state))) or _ENDS_ALONE & {folded(state)}
    return bool(ends - _ACKNOWLEDGED)


def _values(column: TextColumn) -> set[str]:
    return set(map(folded, column.texts)) - {""}


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)
