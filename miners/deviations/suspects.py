"""The spells of all attributes and machines, less those that are only the echo of another.

A sensor that fails makes its neighbours' models fail too, and a machine that falls behind makes its
siblings look good. So the strongest is blamed first, and the others are tested again without it.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

import numpy as np

from fourfold.grammar.conventions import FEWEST, MOSTLY, SMALL_EFFECT
from fourfold.miners.deviations.batch_means import lasting_shift, typical
from fourfold.miners.deviations.edges import MARGIN, Scale, scales_of
from fourfold.miners.deviations.expectation import Expectations, Residuals
from fourfold.miners.deviations.spells import Behaviour, Search, Spell, stuck_spells
from fourfold.miners.deviations.timeline import Timeline
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Floats
from fourfold.runtime.memo import remember
from fourfold.runtime.threads import on_long_rows

LEAST_SHARE = 0.02
"""A smaller gap in percent is within the accuracy of common instruments."""

_SIGNS = {Behaviour.HIGH: 1, Behaviour.LOW: -1}


@dataclass(frozen=True, eq=False)
class Suspect:
    """A spell of one attribute at one machine."""

    name: str
    machine: int
    spell: Spell
    without: frozenset[str] | None
    """The drivers that the model lacked in which it showed. None stands for all."""
    strength: float = 0.0
    rival: str | None = None
    """An attribute that could as well be at fault."""

    def meets(self, other: "Suspect") -> bool:
        return self.machine == other.machine and self.spell.overlaps(other.spell)


def before(series: Floats, spell: Spell) -> Floats:
    """The known values that show what was usual: some windows' worth, just before a spell."""
    earlier = series[: spell.start]
    found = earlier[~np.isnan(earlier)][-9 * spell.width :]
    return found if len(found) else series[spell.stop :]


class Inquiry:
    """Finds the spells of some attributes, and decides which of them are to blame."""

    def __init__(
        self,
        timeline: Timeline,
        models: Expectations,
        names: Sequence[str],
        targets: Collection[str],
    ) -> None:
        """The ``targets`` share half the level of significance, and the benefit of the doubt."""
        self.timeline, self.models, self.names, self._targets = timeline, models, names, targets
        self._stuck = cache(self._stuck_spells)
        self._scales = lru_cache(4 * FEWEST)(self._scales_of)

    def family(self, name: str) -> Family:
        """Each attribute is watched at each machine, both by itself and by its drivers."""
        peers = len(self._targets) if name in self._targets else len(self.names)
        return Family(2 * len(self.timeline.parts) * peers * (1 + bool(self._targets)))

    def blamed(self) -> list[Suspect]:
        def suspects(name: str) -> list[Suspect]:
            key = "suspects", self._design(name)
            return remember(self.timeline.table, key, lambda: self._suspects(name))

        found = on_long_rows("Looking for deviations", suspects, self.names, len(self.timeline))
        waiting = sorted((x for own in found for x in own), key=lambda x: x.strength)
        blamed, cleared = list[Suspect](), list[Suspect]()
        while waiting:
            own = waiting.pop()
            if any(self._repeats(own, x) for x in blamed):
                continue
            confirmed = self._confirmed(own, blamed, waiting)
            (blamed if confirmed else cleared).append(confirmed or own)
        moved = [x for own in found for x in own if x.without is None]
        return [replace(x, rival=self._rival(x, cleared, moved)) for x in blamed]

    def _design(self, name: str) -> Hashable:
        """One more item of knowledge changes this for its own attributes at most."""
        return self.models.design(name), self.family(name), name in self._targets

    def _suspects(self, name: str) -> list[Suspect]:
        found = list[Suspect]()
        models: list[frozenset[str] | None] = [frozenset()]
        models += [None] if self.models.residuals(name).drivers else []
        for i in range(len(self.timeline.parts)):
            found += [Suspect(name, i, x, frozenset(), np.inf) for x in self._stuck(name, i)]
            for without in models:
                each = (Suspect(name, i, x, without) for x in self._spells(name, i, without))
                found += [replace(x, strength=self._strength(x)) for x in each]
        if len(models) == 1:
            return [replace(x, without=None) for x in found]
        return found

    def _stuck_spells(self, name: str, machine: int) -> list[Spell]:
        part, first = self.timeline.parts[machine], self.timeline.firsts[machine]
        runs = stuck_spells(self.models.values(name)[part], first)
        return [x for x in runs if not self._is_at_rest(name, part, x)]

    def _is_at_rest(self, name: str, part: slice, spell: Spell) -> bool:
        """Whether it stays at an end of its range, and is expected to: a calm night is no fault."""
        values, gaps = self.models.values(name)[part], self._in_units(name, frozenset())[part]
        if np.nanmin(values) < values[spell.start] < np.nanmax(values):
            return False
        inside, usual = typical(np.abs(gaps[spell.start : spell.stop])), typical(np.abs(gaps))
        return not inside > MARGIN**2 * usual

    def _spells(self, name: str, machine: int, without: frozenset[str] | None) -> list[Spell]:
        own, part = self.models.residuals(name, without), self.timeline.parts[machine]
        gaps = own.gaps[part].copy()
        for spell in self._stuck(name, machine):
            gaps[spell.start : spell.stop] = np.nan
        count = len(self.timeline.parts)
        others = [(machine + i) % count for i in range(1, min(count, FEWEST))]
        peers = [y for x in others for y in self._scales(name, x, without)]
        search = Search(self.family(name), self.least(name, own), peers)
        found = search.spells(gaps, first := self.timeline.firsts[machine])
        found = [
            x
            for x in found
            if _departure(gaps, x) >= search.least and not self._is_shared(own.gaps, machine, x)
        ]
        is_best_model = without is not None or not self.models.residuals(name).drivers
        if not (self.timeline.is_concurrent and is_best_model):
            return found
        for spell in found:
            gaps[spell.start : spell.stop] = np.nan
        lasting = lasting_shift(gaps, first, MARGIN * search.least, search.family)
        return [*found, lasting] if lasting else found

    def _is_shared(self, gaps: Floats, machine: int, spell: Spell) -> bool:
        """Whether the siblings are about as erratic meanwhile. Two always mirror each other."""
        timeline = self.timeline
        if spell.behaviour is not Behaviour.ERRATIC or len(timeline.parts) <= 2:
            return False
        times = timeline.times[timeline.parts[machine]]
        is_then = (timeline.times >= times[spell.start]) & (timeline.times <= times[spell.stop - 1])
        sizes = np.array([typical(np.abs(gaps[x][is_then[x]])) for x in timeline.parts])
        return bool(sizes[machine] < np.sqrt(MARGIN) * typical(np.delete(sizes, machine)))

    def _scales_of(self, name: str, machine: int, without: frozenset[str] | None) -> list[Scale]:
        gaps = self.models.residuals(name, without).gaps[self.timeline.parts[machine]]
        return scales_of(gaps[rows := np.flatnonzero(~np.isnan(gaps))], rows)

    def least(self, name: str, residuals: Residuals) -> float:
        """The least gap that matters."""
        return LEAST_SHARE if residuals.is_relative else SMALL_EFFECT / 2 * self.models.spread(name)

    def _strength(self, suspect: Suspect) -> float:
        """How far it has left its model and its own level, in their usual standard deviations."""
        views = self.models.residuals(suspect.name), self.models.residuals(suspect.name, None)
        part = self.timeline.parts[suspect.machine]
        series: list[Floats] = [x.gaps for x in views] + [views[0].own] * self.timeline.has_siblings
        total = sum(_standardised(x[part], suspect.spell) for x in series)
        return total * (MARGIN if suspect.name in self._targets else 1)

    def _repeats(self, own: Suspect, stronger: Suspect) -> bool:
        """Whether it is the same spell by another model, or a sibling's mirror image of it."""
        if own.name != stronger.name:
            return False
        one, other = own.spell, stronger.spell
        if own.machine == stronger.machine:
            shared = min(one.stop, other.stop) - max(one.start, other.start)
            is_further = own.without == stronger.without and one.behaviour in _SIGNS
            return 2 * shared >= one.stop - one.start and not is_further
        (start, _), ends = (self._times(x) for x in (own, stronger))
        near = MARGIN * max(one.width, other.width) * self.timeline.step * self.timeline.stride
        if one.behaviour is Behaviour.STUCK or min(abs(start - x) for x in ends) > near:
            return False
        is_opposite = one.behaviour is not other.behaviour or one.behaviour is Behaviour.ERRATIC
        sizes = [_departure(self._gaps(x), x.spell) for x in (own, stronger)]
        # The median of several siblings moves by at most half as much as one of them.
        is_smaller = len(self.timeline.parts) == 2 or sizes[0] < MOSTLY * sizes[1]
        return is_opposite and (is_smaller or own.without != stronger.without)

    def _gaps(self, suspect: Suspect) -> Floats:
        gaps = self.models.residuals(suspect.name, suspect.without).gaps
        return gaps[self.timeline.parts[suspect.machine]]

    def _times(self, suspect: Suspect) -> tuple[float, float]:
        times = self.timeline.times[self.timeline.parts[suspect.machine]]
        return times[suspect.spell.start], times[suspect.spell.stop - 1]

    def _confirmed(
        self, own: Suspect, blamed: Sequence[Suspect], waiting: Sequence[Suspect]
    ) -> Suspect | None:
        """The spell as it shows without the drivers that are off too, unless they account for it.

        Those that have merely moved along are no excuse, or near-copies would excuse one another.
        """
        if own.spell.behaviour is Behaviour.STUCK:
            return own
        along = {x.name for x in waiting if x.without is None and x.meets(own)}
        at_fault = {x.name for x in blamed if x.meets(own)} - {own.name}
        drivers = set(self.models.residuals(own.name).drivers)
        if not drivers or (own.without is not None and drivers.isdisjoint(along | at_fault)):
            return own
        part, without = self.timeline.parts[own.machine], frozenset(along)
        seen, left = (
            _departure(self._in_units(own.name, x)[part], own.spell) for x in (own.without, without)
        )
        if not left >= seen / 2:
            return None
        if at_fault.isdisjoint(self.models.residuals(own.name, without).drivers):
            return replace(own, without=without)
        without |= at_fault
        key = "spells", self._design(own.name), self.models.design(own.name, without), own.machine
        search = partial(self._spells, own.name, own.machine, without)
        spells = (x for x in remember(self.timeline.table, key, search) if x.overlaps(own.spell))
        return next((replace(own, spell=x, without=without) for x in spells), None)

    def _in_units(self, name: str, without: frozenset[str] | None) -> Floats:
        return self.models.values(name) - self.models.residuals(name, without).expected

    def _rival(
        self, own: Suspect, cleared: Sequence[Suspect], moved: Sequence[Suspect]
    ) -> str | None:
        """One that was cleared of a like spell, where only the link between the two has changed."""
        if own.spell.behaviour is Behaviour.STUCK or any(
            x.name == own.name and x.meets(own) for x in moved
        ):
            return None

        def size(x: Suspect) -> float:
            return _standardised(self._gaps(x), x.spell)

        first = self.models.residuals(own.name, own.without).drivers[:1]
        rivals = (x for x in cleared if x.name in first and x.meets(own))
        return next((x.name for x in rivals if size(x) >= MOSTLY * size(own)), None)


def _departure(series: Floats, spell: Spell) -> float:
    """How far a spell's level has moved in its direction, or by how much its spread has grown."""
    inside, usual = series[spell.start : spell.stop], before(series, spell)
    if np.isnan(inside).all() or np.isnan(usual).all():
        return 0.0
    if spell.behaviour in _SIGNS:
        return _SIGNS[spell.behaviour] * (typical(inside) - typical(usual))
    return float(np.sqrt((np.nanmean((inside - typical(usual)) ** 2) - np.nanvar(usual)).clip(0)))


def _standardised(series: Floats, spell: Spell) -> float:
    found = _departure(series, spell)
    return found and found / (float(np.nanstd(before(series, spell))) + 1e-100)
