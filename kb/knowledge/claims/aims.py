"""What a question for actions wants, where it names a column and not a formula."""

import re

from fourfold.grammar.attributes import Attribute
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean
from fourfold.grammar.printing import show
from fourfold.inputs.tables.table import Table
from fourfold.runtime.progress import log

_BAD = re.compile(
    r"(bad|nok|ng|not|fail|scrap|defect|reject|rework|fault|error|loss|lost|waste|wear|worn|broke"
    r"|down|trip|alarm|leak|crack|cost|delay|late|risk|churn|dead|death|died|ill|sick|disease)"
    r"(s|d|ed|y|n|ive|ures?|times?)?"
)
_GOOD = re.compile(r"(good|ok|okay|pass|accept|yield|quality|success|surviv|alive|healthy)(ed|al)?")
_YES = {"yes", "true", "y", "1"}


def better(attribute: Attribute, table: Table) -> Boolean:
    """The better categories: by the words in their labels, or in the column's name.

    Without such words, they are the high numbers, or the commoner of two classes.
    """
    words, counts = attribute.words or attribute.categories, table.frequencies(attribute.name)
    tones, tone = list(map(_tone, words)), _tone(attribute.label or attribute.name)
    is_yes = [x.casefold() in _YES for x in attribute.categories]
    if len(set(tones)) > 1:
        mask = sum(1 << i for i, x in enumerate(tones) if x == max(tones))
    elif attribute.size == 2 and tone and sum(is_yes) == 1:
        mask = 1 << is_yes.index(tone > 0)
    elif attribute.graded and (attribute.size > 2 or (tone and attribute.size == 2)):
        mask = attribute.level("low" if tone < 0 else "high")
    elif attribute.size == 2:
        mask = 1 << int(counts[1] >= counts[0])
    else:
        example = f", as in {show(attribute.literal(1))}" if attribute.size else ""
        raise FourfoldError(f"say which values of {attribute.name!r} are wanted{example}.")
    wanted = attribute.literal(mask)
    log.warning("Took %s for what is wanted. A formula as the target says otherwise.", show(wanted))
    return wanted


def _tone(text: str) -> int:
    """-1 for a name such as ``scrapRate`` or ``not ok``, 1 for ``Yield (%)``, and otherwise 0."""
    words = [x.casefold() for x in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]
    bad = sum(bool(_BAD.fullmatch(x)) for x in words)
    if bad:
        return 1 if words[0] in ("no", "not") and bad > (words[0] == "not") else -1
    return (-1 if "no" in words else 1) * any(map(_GOOD.fullmatch, words))
