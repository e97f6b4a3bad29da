"""Root causes: the classes whose events come unprompted, and set off most of the others.

The joint fit puts a share of each class down to each of its sources. Followed back as an absorbing
Markov chain, those shares give the class that each cascade began with.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import FEWEST
from fourfold.inputs.logs.log import Log
from fourfold.miners.alarms.floods import in_floods
from fourfold.miners.signatures.model import Relation


class RootCause(NamedTuple):
    name: str
    share: float
    """The share of the events in floods, or of all if there are none, that it sets off."""
    effects: list[str]
    """The classes of those events, the most frequent first."""
    of_floods: bool


def root_causes(log: Log, relations: Sequence[Relation]) -> list[RootCause]:
    """The classes that set off more than a few events of others, the greatest first."""
    links = [x for x in relations if x.explains]
    if not (names := sorted({y for x in links for y in (x.source, x.target)})):
        return []
    places, shares = {x: i for i, x in enumerate(names)}, np.zeros((len(names), len(names)))
    for link in links:
        shares[places[link.target], places[link.source]] = link.explains
    origins = np.linalg.solve(np.eye(len(names)) - shares, np.diag(1 - shares.sum(axis=1)))
    np.fill_diagonal(origins, 0)
    flooded = np.bincount(log.codes[in_floods(log)], minlength=len(log.classes))
    for counts in (flooded, log.counts):
        events = counts[[log.classes.index(x) for x in names]] * origins.T
        found = [
            RootCause(
                name,
                float(own.sum() / counts.sum()),
                [names[k] for k in np.argsort(-own, kind="stable") if own[k] >= 1],
                counts is flooded,
            )
            for name, own in zip(names, events, strict=True)
            if own.sum() >= FEWEST
        ]
        if found:
            break
    return sorted(found, key=lambda x: -x.share)
