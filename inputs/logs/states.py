"""The words that say whether a row raises an alarm, clears it, or does neither."""

import re
from collections.abc import Collection, Sequence

from fourfold.grammar.attributes import folded
from fourfold.inputs.files.headings import word_set, words_of

RAISED, CLEARED, IGNORED = MEANINGS = ("raised", "cleared", "ignored")
"""What a state may mean. Each is also the key that lists such states."""

YES, NO = word_set("y yes true t 1 wahr vrai"), word_set("n no false f 0 falsch faux")

_RAISES = word_set(
    "on active act activated raise raised set come came coming in incoming alarm alm start started "
    "open firing occurred triggered appeared new unack unacked unacknowledged cfn problem "
    "gekommen kommt kommen kommend aktiv ein apparition apparue activa"
)
_RETURNS = word_set(
    "nr rtn rn return returned clear cleared clr normal norm ok recovered recovery recover "
    "restored resolved gone gegangen geht disparition"
)
_ACKS = word_set("ack acked acknowledge acknowledged quittiert acquittement acquittée")
WITHIN_MESSAGES = _RETURNS | _ACKS
"""These leave no doubt even there."""
_ENDS = _RETURNS | word_set(
    "off inactive inact deactivated reset went going out outgoing end ended close closed ceased "
    "disappeared gehen gehend inaktiv aus disparue retour inactiva"
)
_ASIDE = re.compile(r"(un)?(shelv|suppress|inhibit|silenc)\w*|(dis|en)abled?|service|oos(rv)?")
"""The further states of ISA-18.2."""
_FILLERS = word_set("to alarm alm raised active came gekommen apparition by user operator")
_CONDITION = re.compile(
    r"(pv|dev|dv)?[ _-]?(h{1,3}|l{1,3}|(hi(gh)?[ _-]?){1,2}|(low?[ _-]?){1,2})([ _-]?(alm|alarm))?"
    r"|roc|dev|bad ?pv|iop|offnrm"
)
_CODES = [(YES, NO, ""), ("+", "-", ""), ("k", "g kg kgq kqg", "q kq")]
"""Signs that mean something only among each other: those that raise, clear, and do neither."""
_NOT_COMPLETE = word_set(
    "schedule assign withdraw reassign start suspend resume pi_abort ate_abort autoskip manualskip"
)


def by_format(name: str, states: Collection[str]) -> dict[str, str]:
    """The meanings that a format lays down: WinCC's numbers, and the life cycle of XES."""
    if name == "StateAfter":
        return {x: {"1": RAISED, "0": CLEARED, "2": CLEARED}.get(x, IGNORED) for x in states}
    if "lifecycle" in words_of(name) and "complete" in map(folded, states):
        return {x: IGNORED if folded(x) in _NOT_COMPLETE else RAISED for x in states}
    return {}


def by_words(states: Collection[str]) -> dict[str, str]:
    """The meanings of those states whose words are known."""
    for code in _CODES:
        own = (x.split() if isinstance(x, str) else x for x in code)
        signs = {x: meaning for meaning, some in zip(MEANINGS, own, strict=True) for x in some}
        if set(map(folded, states)) - {""} <= signs.keys():
            return {x: signs[folded(x)] for x in states if x}
    if all(len(pair := _words(x)) == 2 and {*pair} <= YES | NO for x in states):  # With a flag.
        return {x: CLEARED for x in states if _words(x)[0] in NO}
    return {x: meaning for x in states if (meaning := _meaning(folded(x)))}


def _meaning(state: str) -> str | None:
    state = re.sub(r"\b(not|non|nicht|un)[ _-](ack|quitt|acquitt)\w*", "unack", state)
    words = set(_words(re.sub(r"\bnot[ _-]active", "inactive", state)))
    if len(words) > 4 or "not" in words:
        return None
    if any(map(_ASIDE.fullmatch, words)):
        return IGNORED
    if words & (_ENDS | _ACKS | {"confirmed"}):
        return CLEARED if words & _ENDS else IGNORED
    return RAISED if is_condition(state) or (words and words <= _RAISES) else None


def may_raise(state: str) -> bool:
    return _meaning(folded(state)) in (RAISED, None)


def is_condition(state: str) -> bool:
    """Whether a word says which limit of a tag was passed, as HI and LO do."""
    return bool(_CONDITION.fullmatch(folded(state)))


def in_classes(classes: Sequence[str]) -> list[str]:
    """The meaning of each class, where ``flow NR`` beside ``flow`` is its return to normal."""
    worded = [set() if "not" in (own := {*_words(x)}) else own for x in classes]
    found = [CLEARED if x & _RETURNS else IGNORED if x & _ACKS else RAISED for x in worded]
    raising = {stem(x) for x, y in zip(classes, found, strict=True) if y == RAISED} - {()}
    return [y if stem(x) in raising else RAISED for x, y in zip(classes, found, strict=True)]


def alarms_of(texts: Sequence[str], states: Sequence[int]) -> list[int]:
    """For each text, the position of the alarm that it tells of. Mostly that is its own.

    ``low flow - by Ann`` tells of ``low flow`` if they share none of their ``states``, a mask.
    """
    stems = list(map(stem, texts))
    by_stem: dict[tuple[str, ...], list[int]] = {}
    for i in sorted(range(len(texts)), key=lambda i: len(texts[i])):
        by_stem.setdefault(stems[i], []).append(i)

    def alarm(i: int) -> int:
        own = stems[i]
        parts = (x for n in range(len(own), 0, -1) for x in (own[:n], own[-n:]))
        fitting = (j for x in parts for j in by_stem.get(x, ()) if not states[i] & states[j])
        return next(
            (j for j in fitting if states[j] and (len(texts[j]), j) < (len(texts[i]), i)), i
        )

    return list(map(alarm, range(len(texts))))


def stem(text: str) -> tuple[str, ...]:
    """The words that the text of a raise and that of its return share."""
    return tuple(x for x in _words(text) if x not in WITHIN_MESSAGES and x not in _FILLERS)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", folded(text))
