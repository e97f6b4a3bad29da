"""The starts of all deviations as events, also of those that come too often to be news."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fourfold.inputs.tables.table import Table
from fourfold.miners.deviations.mining import Watch, inquiry_of
from fourfold.miners.deviations.spells import Behaviour, Search, Spell
from fourfold.miners.deviations.suspects import Inquiry
from fourfold.runtime import progress


class Onset(NamedTuple):
    time: float
    """In a table without times, the position of its row."""
    name: str
    behaviour: Behaviour
    machine: str | None

    @property
    def event(self) -> str:
        """Its class."""
        return f"{self.name} reads {self.behaviour.value}"


def find_onsets(table: Table, watch: Watch) -> list[Onset]:
    """Each abrupt shift of an attribute, from its model or by itself, in the order of time.

    Nothing is blamed or cleared, since a search of the log tests what each class is worth.
    """
    if not (inquiry := inquiry_of(table, watch)):
        return []
    found = progress.each("Looking for deviations", lambda x: [*_of(x, inquiry)], inquiry.names)
    late = (x for own in found for x in own if watch.since is None or x.time >= watch.since)
    return sorted(late, key=lambda x: x.time)


def _of(name: str, inquiry: Inquiry) -> Iterator[Onset]:
    timeline, model = inquiry.timeline, inquiry.models.residuals(name)
    views = [inquiry.models.residuals(name, None)] * bool(model.drivers) + [model]
    for machine, part in zip(timeline.names, timeline.parts, strict=True):
        is_taken, spells = np.zeros(part.stop - part.start, np.bool_), list[Spell]()
        for own in views:
            search = Search(inquiry.family(name), inquiry.least(name, own))
            spells += search.every_shift(own.gaps[part], is_taken)
        for spell in spells:
            yield Onset(float(timeline.times[part][spell.start]), name, spell.behaviour, machine)
