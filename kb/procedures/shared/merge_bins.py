"""Merging the bins that have too few rows to be published."""

from collections.abc import Sequence

from fourfold.grammar.attributes import Attribute, Scale, span
from fourfold.grammar.formulas import Literal
from fourfold.grammar.sentences import value_words
from fourfold.ontology.records import RARER_VALUES


def merge_small(counts: Sequence[int], least: int, ordered: bool) -> list[list[int]]:
    """The positions of bins, in groups of at least so many rows. Ordered bins join neighbours."""
    present = [i for i, count in enumerate(counts) if count]
    groups: list[list[int]] = []
    pending: list[int] = []
    for i in present if ordered else sorted(present, key=counts.__getitem__):
        if not ordered and len(groups) == 1 and counts[i] < least:
            groups[0].append(i)
            continue
        pending.append(i)
        if sum(counts[j] for j in pending) >= least:
            groups.append(pending)
            pending = []
    if groups:
        groups[-1] += pending
    return groups if ordered else sorted(groups, key=lambda x: (len(x) > 1, -counts[x[0]], x))


def bin_words(attribute: Attribute, group: list[int], counts: list[int], least: int) -> str:
    """What a group of categories is called. The label of a rare category is not given away."""
    if attribute.scale is Scale.BINNED:
        mask = span(group[0], group[-1] + 1)
        if mask == attribute.everything:
            return "any value"
        literal = attribute.literal(mask)
        assert isinstance(literal, Literal)
        return value_words(attribute, literal.coefficient)
    common = [attribute.categories[i] for i in group if counts[i] >= least]
    if not common:
        return RARER_VALUES
    return value_words(attribute, tuple(common)) + f" and {RARER_VALUES}" * (
        len(common) < len(group)
    )
