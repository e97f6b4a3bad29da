"""The natural order of labels, where they have one."""

import re
from collections.abc import Sequence

from fourfold.grammar.attributes import Scale, folded

# Words that share a rank are joined by "/".
_SCALES = [
    "false/no/n/f/off/absent/negative, true/yes/y/t/on/present/positive",
    "none/zero, very low, low/lo, medium/med/mid/middle/moderate/normal/average, high/hi, "
    "very high, critical/extreme",
    "none/no/absent, minimal/trace, mild/minor/slight, moderate, severe/major/serious, "
    "very severe, critical",
    "tiny/xs, small/s/short, medium/m, large/big/l/long/tall, huge/xl, xxl",
    "never, rarely/seldom, sometimes/occasionally, often/frequently, usually, always",
    "very poor/very bad, poor/bad, fair/average, good, very good, excellent",
    "strongly disagree, disagree, neutral, agree, strongly agree",
    "cold, cool, mild, warm, hot",
    "young, middle/middle-aged, old",
    "monday/mon, tuesday/tue, wednesday/wed, thursday/thu, friday/fri, saturday/sat, sunday/sun",
    "january/jan, february/feb, march/mar, april/apr, may, june/jun, july/jul, august/aug, "
    "september/sep, october/oct, november/nov, december/dec",
    "i, ii, iii, iv, v",
]
_RANKS = [
    {word: rank for rank, words in enumerate(scale.split(", ")) for word in words.split("/")}
    for scale in _SCALES
]
_RANGE = re.compile(
    r"(?P<below><=?|≤|under |below |less than |up to )?(?P<above>>=?|≥|over |above |more than )?"
    r" ?[(\[]?(?P<number>-?(\d+(\.\d+)?|inf))(?P<rest>.*)"
)
_MORE_FIGURES = re.compile(r",\d{3}|[./]\d|-\w+-\d")
"""What follows the first number in 1,000 or in a date, whose order that number does not give."""
_NUMBERED = re.compile(r"(?P<stem>\D+)(?P<number>\d{1,15})")


def natural_order(labels: Sequence[str]) -> tuple[Scale, list[str]]:
    """The labels in their natural order. Those without one are nominal, and merely sorted."""
    keys = [folded(label) for label in labels]
    for scale, ranks in (
        (Scale.ORDINAL, _ranks_by_word(keys)),
        (Scale.ORDINAL, _ranks_by_range(keys)),
        (Scale.NUMBERED, _ranks_by_suffix(keys)),
    ):
        if ranks and len(set(ranks)) == len(labels):
            return scale, [label for _, label in sorted(zip(ranks, labels, strict=True))]
    return Scale.NOMINAL, sorted(labels, key=lambda label: (label.casefold(), label))


def _ranks_by_word(keys: list[str]) -> list[tuple[float, ...]] | None:
    words = [re.sub(r"^very[_-]", "very ", key) for key in keys]
    for ranks in _RANKS:
        if all(word in ranks for word in words):
            return [(ranks[word],) for word in words]
    return None


def _ranks_by_range(keys: list[str]) -> list[tuple[float, ...]] | None:
    """Sort keys for labels such as ``<18``, ``18-30``, ``31+`` or ``2_some``, or None."""
    found = [match for match in map(_RANGE.fullmatch, keys) if match]
    if len(found) < len(keys) or any(_MORE_FIGURES.match(x["rest"]) for x in found):
        return None
    # 30 min and 2 h do not sort by their numbers, but 1_low and 2_high do.
    units = {re.sub(r"[\W\d_]|to|inf", "", x["rest"]) for x in found} - {""}
    if len(units) > 1 and not all(re.match(r"_|\)|:|\. | - \D", x["rest"]) for x in found):
        return None
    return [(float(x["number"]), bool(x["above"]) - bool(x["below"])) for x in found]


def _ranks_by_suffix(keys: list[str]) -> list[tuple[float, ...]] | None:
    found = [match for match in map(_NUMBERED.fullmatch, keys) if match]
    if len(found) < len(keys) or len({x["stem"] for x in found}) > 1:
        return None
    return [(int(x["number"]),) for x in found]
