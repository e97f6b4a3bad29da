"""Whether a sheet is a long table, with a row for each reading of a tag."""

import re

from fourfold.inputs.files.columns import as_texts, distinct_count
from fourfold.inputs.files.headings import TIME_NAMES, word_set, words_of
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.files.times import guess_cell_type

_TAG = re.compile(
    r"(?i)(.*[ _.:])?(tag|variable|var|signal|sensor|parameter|point|channel|metric|item|node|field"
    r"|attribute|analyte|name|key|series|messstelle)[ _]?(name|id|path|index)?"
)
_VALUE = re.compile(
    r"(?i)(.*[ _.:]|var|tag|real|float)?(value|val|wert|valeur|valor)|reading|result|pv"
)
_OF_ALARMS = word_set(
    "alarm alarms event message msg priority severity state condition limit ack action"
)
_MOST_COLUMNS = 9
"""A time, a tag, a value and a few details. A wider table only happens to have those names."""


def guess_long(sheet: Sheet) -> tuple[str, str] | None:
    """The columns of tags and of values, or None. A log of alarms may have both, and is none."""
    names = sheet.own_names
    values = [x for x in names if _VALUE.fullmatch(x)]
    if not values or len(names) > _MOST_COLUMNS or any(words_of(x) & _OF_ALARMS for x in names):
        return None
    kinds = {x: guess_cell_type(sheet.columns[x]) for x in names if x != values[0]}
    timed = [x for x, y in kinds.items() if y in ("moment", "date") or words_of(x) & TIME_NAMES]
    others = [x for x in kinds if x not in timed]
    tags = [x for x in others if _TAG.fullmatch(x)] or (others if len(others) == 1 else [])
    if not (timed and tags):
        return None
    tag, value = (as_texts(sheet.columns[x]) for x in (tags[0], values[0]))
    numeric = value.texts.head(1000).str.contains(r"^\s*[-+<>]?[.,]?\d").to_numpy()
    readings = 2 * numeric.sum() > len(numeric) and distinct_count(value) > 2
    return (tags[0], values[0]) if readings and 1 < distinct_count(tag) <= len(sheet) / 3 else None
