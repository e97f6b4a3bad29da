"""Which groupings of a wide table's rows may hold an exception, at a fiftieth of the test's cost.

The screen is the correlation, within each group, of the two sides' ranks in the whole table.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fourfold.grammar.attributes import Attribute
from fourfold.grammar.formulas import Influence
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.knowledge.model import model_of
from fourfold.miners.statistics.correlations import GroupCorrelations

ALL_PAIRS_UP_TO = 25
"""Of more attributes, only those that most unsettle the trend are tried two at a time."""
_PAIRED = 8
NOT_TRIED = (
    "The table is wide, so near-copies were not tried, and of pairs of columns only those among "
    f"the {_PAIRED} that most unsettle each item. The tests are corrected for all pairs."
)

_SHARE_OF_Z = 0.75


def screen(
    item: Influence, table: Table, attributes: Sequence[Attribute], least_z: float
) -> list[tuple[Attribute, ...]]:
    """The attributes, and pairs of them, with a group whose z against the item comes near this."""
    x, y = (model_of(table).ranks(side) for side in (item.cause, item.effect))
    if item.condition:
        x = np.where(table.truth(item.condition) == TRUE, x, np.nan)
    within = GroupCorrelations(x, -item.sign * y, table.weights)

    def scores(*own: Attribute) -> tuple[float, float]:
        return within.greatest_z([table.codes[z.name] for z in own], [z.size for z in own])

    alone = [scores(own) for own in attributes]
    paired = np.sort(np.argsort([-unrest for _, unrest in alone], kind="stable")[:_PAIRED])
    pairs = combinations((attributes[i] for i in paired.tolist()), 2)
    least = _SHARE_OF_Z * least_z
    return [
        *((own,) for own, (z, _) in zip(attributes, alone, strict=True) if z >= least),
        *(pair for pair in pairs if scores(*pair)[0] >= least),
    ]
