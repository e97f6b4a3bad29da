"""The bars of a histogram that a page has room for."""

from fourfold.ontology.kinds.claims import Bar, HistogramFinding

_MOST_BARS, _MOST_IN_ORDER = 6, 20
"""The bars on a card: of labels, and of ordered bins, whose shape needs them all."""


def shown(x: HistogramFinding) -> list[Bar]:
    """All of them, or those that differ the most from the other rows'."""
    most = _MOST_IN_ORDER if x.is_ordered else _MOST_BARS
    return sorted(
        sorted(x.bars, key=lambda bar: -abs(x.excess(bar)))[:most], key=lambda bar: bar.rank
    )


def highest(x: HistogramFinding) -> float:
    """The share that fills the width of the picture."""
    shares = (max(y.rows / (x.rows or 1), y.other_rows / (x.other_rows or 1)) for y in shown(x))
    return max(shares, default=0)
