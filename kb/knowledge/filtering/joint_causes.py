"""What a rule of two causes says beyond either cause alone."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from fourfold.miners.rules.measures import measure
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import Floats


class JointCauses(NamedTuple):
    """Two measures for each rule of a default question. They are -inf for a rule of one cause."""

    gain: Floats
    """The log-likelihood ratio of its confidence against that of its better cause."""
    synergy: Floats
    """Woolf's z of how much stronger one cause's odds ratio is where the other holds.

    Two tags that both follow the load gain much together, but they have no synergy.
    """

    @classmethod
    def of(cls, rules: RuleSet) -> Self:
        joint, found = rules.lengths > 2, np.full((2, len(rules)), -np.inf)
        own = rules.take(joint)
        parts = (replace(own, cedents=(x[:, None], *own.cedents[1:])) for x in own.cedents[0].T)
        x, y = (part.recount(own.table)[1].counts for part in parts)
        share = np.maximum(*(measure("confidence", z) for z in (x, y)))
        share /= measure("confidence", own.counts)
        found[0, joint] = own.counts[:, 0] * (share - 1 - np.log(share))
        both = own.counts[:, :2]
        only_x, only_y = x[:, :2] - both, y[:, :2] - both
        cells = np.array([both, own.counts[:, 2:] - only_x - only_y, only_x, only_y]).clip(0) + 0.5
        odds = np.log(cells[..., 0] / cells[..., 1])
        found[1, joint] = [1, 1, -1, -1] @ odds / np.sqrt((1 / cells).sum(axis=(0, 2)))
        return cls(*found)
