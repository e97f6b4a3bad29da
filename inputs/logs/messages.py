"""Messages in free text to classes of events, and the patterns that pick classes or their parts."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.columns import TextColumn, from_strings, has_text, is_wordy, respelt
from fourfold.inputs.logs.states import WITHIN_MESSAGES
from fourfold.runtime.arrays import Flags

BLANK = "#"
"""What stands for a number or a name."""

_VARIABLE = (
    r"""\"[^"]*"|\B'[^']*'\B|\b\w+://\S+|\B/[\w.-]+/\S*|\b[A-Za-z]:\\\S*|[\w.-]+@[\w.-]+"""
    r"|\b(?:[a-z][\w-]*\.){2,}[a-z]{2,}\b|\b[0-9a-f]{8,}\b"
    r"|(?:\B[-+#])?(?:\w+[-.:/])*\w*\d\w*(?:[-.:,/]\w+)*"
)
"""Quotations, addresses, paths, and any word with a digit."""
_VALUE = r"\d[.,:]\d|= ?-?\d|\d ?(%|°|(ms|s|sec|min|bar|rpm|[kM]?[BWV]|A|C|mm|kg|bytes)\b)"
_TAG = r"^(?:[A-Z][-_]?\d{2,5}|[A-Z]{2,5}[-_]?\d{1,5})[A-Z]?\b"
_BEFORE_A_NAME = ["user", "operator", "by", "for", "from", "host", "account", "name", "login", "as"]
_AGENT = r"(?i)\b(by|por|par|von|durch|door|user|operator|usuario|benutzer)\b"
_BY = rf"(?s)^(?P<head>.*?)(?P<cue>[\s,(-]+{_AGENT}[:= ]+)(?P<tail>.+)$"
_ACTED = r"(?i)\b(ack(ed|nowledged)?|(un)?shelved|confirmed|silenced|quittiert|acquittée?)\b"
_LONGEST = 30
"""Names are looked for among so many first words, since each position costs a pass."""


def anonymous(messages: TextColumn) -> TextColumn:
    """The messages with a blank for whoever acted, as in ``low flow - by Ann``.

    That is what follows a word for an agent, if it stands behind an acknowledgement or is
    tacked on to other messages. In ``trip by overspeed`` it is neither.
    """
    if not has_text(messages, _AGENT):
        return messages
    text, head, cue, added = map(pl.col, ("text", "head", "cue", "added"))
    rows = messages.texts.str.extract_groups(_BY).struct.unnest().with_columns(text=messages.texts)
    rows = rows.with_columns(added=head.is_in(messages.texts.implode()))
    tacked_on = added & ((added.sum().over("tail") > 1) | cue.str.contains("[-(,]"))
    blanked = pl.when(tacked_on | head.str.contains(_ACTED)).then(head + cue + BLANK)
    return respelt(messages, rows.select(blanked.otherwise(text)).to_series())


def is_free_text(messages: TextColumn) -> bool:
    """Whether messages hardly repeat, or many differ in nothing but measured values."""
    if len(messages.texts) < 20 or not is_wordy(messages.texts):
        return False
    rows = np.bincount(messages.codes + 1, minlength=len(messages.texts) + 1)[1:]
    text, own = pl.col("text"), pl.DataFrame({"text": messages.texts, "rows": rows})
    valued = text.str.contains(_VALUE) | (text.str.count_matches(_VARIABLE) > 1)
    own = own.with_columns(form=templates(messages), valued=valued)
    variants = pl.len().over("form")
    loose = ((pl.col("rows") <= 2) & (variants >= 5)) | (pl.col("valued") & (variants >= 10))
    return bool(own.filter(loose)["rows"].sum() >= 0.15 * rows.sum())


def templates(messages: TextColumn) -> pl.Series:
    """Each distinct message with a blank for its numbers and names. Their order does not matter.

    An instrument's tag that leads a message stays, if it recurs.
    """
    texts = messages.texts.str.replace_all(r"\s+", " ").str.strip_chars()
    texts = texts.str.replace_all(r'\b(msg|message|event)="([^"]*)"', "$1=$2")
    rows = np.bincount(messages.codes + 1, minlength=len(texts) + 1)[1:]
    tag, text = pl.col("tag"), pl.col("text")
    own = pl.DataFrame({"text": texts, "tag": texts.str.extract(_TAG, 0), "rows": rows})
    recurs = pl.col("rows").filter(tag.is_not_null()).sum() >= 5 * tag.drop_nulls().n_unique()
    own = own.with_columns(tag=pl.when(recurs).then(tag).fill_null(""))
    rest = text.str.strip_prefix(tag).str.replace_all(_VARIABLE, BLANK)
    blanked = tag + rest.str.replace_all(rf"{BLANK}([ ,;]+{BLANK})+", BLANK)
    forms = own.select(pl.when(blanked.str.contains(r"\p{L}")).then(blanked).otherwise(text))
    distinct = from_strings(forms.to_series())
    return _without_names(distinct.texts).gather(distinct.codes)


def _without_names(forms: pl.Series) -> pl.Series:
    """The forms with a blank for each word in which alone many of them differ."""
    words, frame = pl.col("words"), pl.DataFrame({"words": forms.str.split(" ")})
    for i in range(1, min(_LONGEST, frame["words"].list.len().to_numpy().max(initial=0))):
        word, before = (words.list.get(x, null_on_oob=True) for x in (i, i - 1))
        key = word.str.extract(r"^(\w+=)").fill_null("")
        blanked = pl.concat_list(words.list.head(i), key + BLANK, words.list.slice(i + 1))
        frame = frame.with_columns(blanked=blanked, word=word)
        frame = frame.with_columns(group=pl.col("blanked").list.join(" "))
        cued = before.str.to_lowercase().str.strip_chars(":").is_in(_BEFORE_A_NAME) | (key != "")
        proper = word.str.contains(r"^\p{Lu}\p{Ll}") & words.list.get(0).str.contains(r"^\p{Lu}")
        proper &= pl.col("group").str.contains(r" \p{Ll}{3}")
        variants = pl.col("word").n_unique().over("group")
        named = (variants >= 10) | ((cued | proper) & (variants >= 3))
        named &= ~word.str.to_lowercase().is_in(WITHIN_MESSAGES)
        enough = pl.col("group").str.count_matches(r"\p{L}{2,}") >= 2
        frame = frame.select(words=pl.when(named & enough).then("blanked").otherwise(words))
    return frame["words"].list.join(" ")


def matching(classes: Sequence[str], pattern: str) -> Flags:
    """Which classes a pattern means: a class's name, words, wildcards or a regular expression."""
    names, plain = list(map(folded, classes)), folded(pattern)
    if plain in names:
        return np.array([x == plain for x in names], np.bool_)
    if re.search(r"[\^$\\(|\[+]|\.\*", pattern):
        return _search(pl.Series(classes, dtype=pl.String), f"(?i){pattern}", pattern).to_numpy()
    if re.search(r"[*?]", pattern):
        return np.array([fnmatchcase(x, plain) for x in names], np.bool_)
    words = re.compile(rf"(?<!\w){re.escape(plain)}(?!\w)")
    return np.array([bool(words.search(x)) for x in names], np.bool_)


def group_names(patterns: Sequence[str]) -> list[str]:
    """The names of the groups in some regular expressions."""
    return list(dict.fromkeys(x for own in patterns for x in re.findall(r"\(\?P?<(\w+)>", own)))


def extracted(messages: TextColumn, patterns: Sequence[str]) -> dict[str, TextColumn]:
    """A column for each named group of the first pattern that fits a message.

    The column ``event`` has the group of that name, or the first without one, or the message.
    """
    texts, open_ = messages.texts, pl.repeat(True, len(messages.texts), eager=True)
    found = {x: texts.clear(len(texts)) for x in group_names(patterns)} | {"event": texts}
    for pattern in patterns:
        fits = _search(texts, pattern, pattern) & open_
        whole = texts.str.extract_groups(f"(?P<_whole>{pattern})").struct.unnest()
        groups = {x.name: x for x in whole if not x.name.isdigit()}
        unnamed = [x for x in whole if x.name.isdigit()]
        if "event" not in groups and (unnamed or len(groups) == 1):
            groups["event"] = unnamed[0] if unnamed else groups["_whole"]
        for name in groups.keys() - {"_whole"}:
            found[name] = groups[name].zip_with(fits, found[name])
        open_ &= ~fits
    return {name: respelt(messages, x) for name, x in found.items()}


def _search(texts: pl.Series, expression: str, given: str) -> pl.Series:
    try:
        return texts.extend_constant("", 1).str.contains(expression).head(len(texts))
    except pl.exceptions.PolarsError as error:
        cause = re.findall(r"error: (.*)", str(error))[-1:] or ["it is too large"]
        raise FourfoldError(f"{given!r} is not a regular expression: {cause[0]}.") from None
