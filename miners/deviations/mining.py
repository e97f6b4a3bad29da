"""What changed, and which machine is off. See ``docs/reference/deviations.md``."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.grammar.attributes import Scale
from fourfold.grammar.conventions import FEWEST, MOSTLY
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.tables.table import Table
from fourfold.miners.deviations.batch_means import level_of, typical
from fourfold.miners.deviations.edges import FEWEST_ROWS, MARGIN
from fourfold.miners.deviations.expectation import Column, Expectations
from fourfold.miners.deviations.measures import Deviation, Measures, spread_in
from fourfold.miners.deviations.spells import Spell
from fourfold.miners.deviations.suspects import Inquiry, Suspect
from fourfold.miners.deviations.timeline import Timeline, rows_in_time
from fourfold.miners.statistics.additive import RAMPS
from fourfold.runtime.turns import in_turns

_ONSET = 27
"""The rows in which attributes count as having left together, unless they took longer to show."""

_KNOCK_ON = 10
"""A linked attribute may follow so many times later. One that starts later still is other news,
which a decision on the first must not cover."""


class Watch(NamedTuple):
    """What to watch in a table, and against what."""

    columns: tuple[str, ...] = ()
    """By default, all."""
    targets: tuple[str, ...] = ()
    since: float | None = None
    causes: tuple[tuple[str, str], ...] = ()
    """Each cause that the knowledge names, with its effect."""


class MinedDeviations(NamedTuple):
    groups: tuple[tuple[Deviation, ...], ...] = ()
    """The attributes that left together, led by those that left first and furthest."""
    watched: int = 0
    machines: int = 0
    span: tuple[float, float] | None = None
    """The first and the last time. None if the rows are not in time."""
    stride: int = 1
    """Of a very long table, one row in so many was watched."""
    is_too_short: bool = False


def find_deviations(table: Table, watch: Watch) -> MinedDeviations:
    """The deviations of a table's measurements, the most important first."""
    if not (inquiry := inquiry_of(table, watch)):
        return MinedDeviations()
    timeline, models, watched = inquiry.timeline, inquiry.models, len(inquiry.names)
    blamed = inquiry.blamed()
    measures = Measures(timeline, models)
    groups = [tuple(map(measures.of_spell, x)) for x in _together(blamed, timeline, models)]
    standing = _standing(inquiry, watch.targets, blamed)
    groups += [(measures.of_machine(*x),) for x in standing]

    def merit(group: Sequence[Deviation]) -> tuple[bool, bool, float]:
        is_target = any(x.name in watch.targets for x in group)
        return is_target, not group[0].is_standing, sum(x.distance * x.rows for x in group)

    span = float(timeline.times.min()), float(timeline.times.max())
    is_too_short = max(x.stop - x.start for x in timeline.parts) < 2 * FEWEST_ROWS
    ranked = tuple(sorted(groups, key=merit, reverse=True))
    return MinedDeviations(
        ranked, watched, len(timeline.parts), span, timeline.stride, is_too_short
    )


def inquiry_of(table: Table, watch: Watch) -> Inquiry | None:
    """None if the rows have no order in time."""
    rows = rows_in_time(table, watch.since is not None)
    if rows is None or not len(timeline := Timeline(table, rows, watch.since)):
        return None
    if watch.since is not None:
        _require_reference(timeline)
    (names, labels), causes = _columns(table, watch), dict[str, list[str]]()
    for cause, effect in watch.causes:
        causes.setdefault(effect, []).append(cause)
    return Inquiry(timeline, Expectations(timeline, names, labels, causes), names, watch.targets)


def _require_reference(timeline: Timeline) -> None:
    earlier = sum(x or 0 for x in timeline.firsts)
    if earlier == len(timeline):
        raise FourfoldError("since: no row is so late.")
    if max(x or 0 for x in timeline.firsts) < FEWEST_ROWS:
        raise FourfoldError(
            f"since: only {earlier:,} rows are earlier, and {FEWEST_ROWS} are needed to tell what "
            "is normal. Give a later time, or none."
        )


def _columns(table: Table, watch: Watch) -> tuple[list[str], list[Column]]:
    """The measurements to watch, and the labels that may be among their drivers."""
    asked, machines = {*watch.columns, *watch.targets}, table.machines
    own = [
        x
        for x in table.schema
        if not (
            x.is_time
            or x.gap_of
            or x.is_ahead
            or x.name in (table.time_column, machines and machines.column)
        )
        and (x.name in asked or not (watch.columns or x.formula))
    ]
    names = [x.name for x in own if x.scale is Scale.BINNED or (x.name in asked and x.numeric)]
    few = (x for x in own if x.name not in names and x.name not in table.numbers)
    labels: list[Column] = [(x.name, i) for x in few if x.size <= RAMPS for i in range(x.size)]
    labels += [(x.name, None) for x in own if x.name not in names and x.name in table.numbers]
    return names, labels


def _together(
    blamed: Sequence[Suspect], timeline: Timeline, models: Expectations
) -> Iterator[list[Suspect]]:
    """A machine's spells that start in close succession, or soon after a linked attribute's."""
    groups = list[list[Suspect]]()
    links = {x.name: set(models.residuals(x.name).drivers) for x in blamed}

    def joins(own: Suspect, other: Suspect) -> bool:
        is_linked = own.name in links[other.name] or other.name in links[own.name]
        delay = own.spell.start - other.spell.start
        reach = max(_ONSET, own.spell.width) * (_KNOCK_ON if is_linked else 1)
        return own.meets(other) and delay <= reach

    def size(own: Suspect, spell: Spell, without: frozenset[str] | None) -> float:
        gaps = models.residuals(own.name, without).gaps[timeline.parts[own.machine]]
        return spread_in(gaps, spell)

    for own in sorted(blamed, key=lambda x: x.spell.start):
        group = next((x for x in groups if any(joins(own, y) for y in x)), None)
        if group is None:
            groups.append([own])
        elif all(x.name != own.name for x in group):
            group.append(own)
    for group in groups:
        start, width = group[0].spell.start, group[0].spell.width
        onsets = [group[0].spell._replace(stop=start + x) for x in (2 * FEWEST, max(_ONSET, width))]
        early = [x for x in group if x.spell.start < onsets[-1].stop]
        first = {x: sum(size(x, y, x.without) * size(x, y, None) for y in onsets) for x in early}
        rest = group[0].spell._replace(stop=max(x.spell.stop for x in early))
        furthest = {x: size(x, rest, None) for x in early}
        orders = (sorted(early, key=x.__getitem__, reverse=True) for x in (first, furthest))
        yield list(dict.fromkeys([*in_turns(orders), *group]))


def _standing(
    inquiry: Inquiry, targets: Sequence[str], blamed: Sequence[Suspect]
) -> list[tuple[str, int, float]]:
    """Each attribute and machine that is off in all periods, with its gap.

    The gap must also be from the median machine, since an odd one shifts its siblings' reference.
    Of two attributes that drive each other, the one with the greater gap is named.
    """
    timeline, models, found = inquiry.timeline, inquiry.models, []
    for name in (targets or inquiry.names) if timeline.has_siblings else ():
        own, is_off = models.residuals(name), np.zeros(timeline.moments.max() + 1, np.bool_)
        gaps = own.gaps.copy()
        for x in (x for x in blamed if x.name == name):
            part, inside = timeline.parts[x.machine], slice(x.spell.start, x.spell.stop)
            gaps[part][inside], is_off[timeline.moments[part][inside]] = np.nan, True
        if is_off.mean() < MOSTLY:
            gaps[is_off[timeline.moments]] = np.nan
        levels, p_values = np.array([level_of(gaps[x]) for x in timeline.parts]).T
        if np.count_nonzero(~np.isnan(levels)) < 2:
            continue
        whole = np.array([typical(own.gaps[x]) for x in timeline.parts])
        if not timeline.is_concurrent:
            whole -= [np.nanmedian(np.delete(whole, i)) for i in range(len(whole))]
        least = inquiry.least(name, own) * (1 if name in targets else MARGIN)
        apart = np.minimum(np.abs(whole), np.sign(whole) * (levels - np.nanmedian(levels)))
        is_odd = (apart >= least) & inquiry.family(name).passes(p_values)
        is_odd &= (whole < 0) | (len(whole) > 2)
        found += [(abs(whole[i]) / least, name, int(i), whole[i]) for i in np.flatnonzero(is_odd)]
    kept = list[tuple[str, int, float]]()
    for _, name, machine, gap in sorted(found, reverse=True):
        drivers = models.residuals(name).drivers
        if not any(x in drivers and y == machine for x, y, _ in kept):
            kept.append((name, machine, gap))
    return kept
