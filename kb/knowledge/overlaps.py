"""The overlap of two groups of rows."""

from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.formulas import Boolean
from fourfold.miners.rules.counting import RuleCounter


def shared_rows(
    one: Boolean | None, other: Boolean | None, counter: RuleCounter
) -> tuple[float, float]:
    """The share of each group's rows that the other has too. None stands for all rows."""
    strings = [counter.rows(x)[0] if x else None for x in (one, other)]
    sizes = [counter.table.rows if x is None else int(counter.weigh(x)) for x in strings]
    first, second = strings
    common = min(sizes) if first is None or second is None else int(counter.weigh(first & second))
    return common / max(1, sizes[0]), common / max(1, sizes[1])


def lies_within(inner: Boolean | None, outer: Boolean | None, counter: RuleCounter) -> bool:
    return not outer or shared_rows(inner, outer, counter)[0] >= MOSTLY
