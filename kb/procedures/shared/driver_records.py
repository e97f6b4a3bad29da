"""A model of an outcome as records, and those records as a model that can predict."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean
from fourfold.grammar.frequencies import to_digits
from fourfold.kb.procedures.shared.means import published_mean
from fourfold.miners.drivers.mining import Driver, MinedDrivers
from fourfold.miners.drivers.model import Clock, Effect, EffectGrid, Source
from fourfold.miners.statistics.additive import LinkFunction
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.iris import attribute_iri
from fourfold.ontology.kinds.drivers import (
    DataPoint,
    DriverPattern,
    EffectPoint,
    Factor,
    ModelRecord,
    Part,
    driver_pattern,
)
from fourfold.ontology.records import AttributeRecord

_MODEL_DIGITS, _PICTURE_DIGITS = 4, 3
"""Significant digits of an effect's range. With more, a sum of the outcome could be worked out to
the last row."""


def part_record(side: str | Boolean, formulas: FormulaRecords) -> Part:
    return formulas.attribute(side) if isinstance(side, str) else formulas.cedent(side)


def factor_record(source: Source, formulas: FormulaRecords) -> Factor:
    """A column of times need not be an attribute."""
    if not source.clock:
        return Factor(part_record(source.side, formulas))
    name = str(source.side)
    try:
        record = formulas.attribute(name)
    except FourfoldError:
        record = AttributeRecord(iri=attribute_iri(name), name=name, label=name)
    return Factor(record, source.clock.value)


def pattern_of(
    sources: Sequence[Source], side: str | Boolean, formulas: FormulaRecords
) -> DriverPattern:
    return driver_pattern(
        [factor_record(x, formulas) for x in sources], part_record(side, formulas)
    )


def model_record(iri: str, rank: int, own: MinedDrivers, formulas: FormulaRecords) -> ModelRecord:
    driven = part_record(own.side, formulas)
    if not own.model:
        return ModelRecord(iri=iri, rank=rank, label=driven.label, driven=driven)
    size = own.deviation if own.model.link is LinkFunction.IDENTITY else 1
    return ModelRecord(
        iri=iri,
        rank=rank,
        label=driven.label,
        driven=driven,
        link=own.model.link.value,
        intercept=to_digits(own.model.intercept, size, _MODEL_DIGITS),
        ceiling=own.model.ceiling if own.model.link is LinkFunction.LOG else None,
        mean=to_digits(own.mean, own.deviation, _MODEL_DIGITS),
        explained=round(own.explained, 3),
        explained_in_blocks=round(own.explained_in_blocks, 3),
        drift=None if own.drift is None else round(own.drift, 3),
    )


def effect_points(iri: str, driver: Driver) -> Iterator[EffectPoint]:
    own, effect = driver.plot, driver.plot.effect
    size, height = float(np.ptp(np.append(effect.values, effect.if_missing))), _height(driver)
    places = product(*(x.points for x in effect.grids))
    figures = (x.ravel() for x in (effect.values, own.expected, own.lower, own.upper))
    rows = list(zip(places, *figures, strict=True))
    if own.if_missing is not None:
        rows.append(((), effect.if_missing, *own.if_missing))
    for rank, (place, adds, *heights) in enumerate(rows, 1):
        first, second = [*place, None, None][:2]
        expected, lower, upper = (
            None if np.isnan(x) else to_digits(x, height, _PICTURE_DIGITS) for x in heights
        )
        yield EffectPoint(
            iri=f"{iri}/{rank}",
            rank=rank,
            first_value=None if isinstance(first, str) else first,
            first_label=first if isinstance(first, str) else None,
            second_value=None if isinstance(second, str) else second,
            second_label=second if isinstance(second, str) else None,
            adds=to_digits(adds, size, _MODEL_DIGITS),
            expected=expected,
            lower=lower,
            upper=upper,
        )


def data_points(iri: str, driver: Driver, is_rate: bool, least: int) -> Iterator[DataPoint]:
    points, height = driver.plot.effect.grids[0].points, _height(driver)
    for rank, (at, mean, deviation, _, rows) in enumerate(driver.plot.dots, 1):
        width = 0.0 if isinstance(at, str) else float(np.ptp(np.array(points)))
        yield DataPoint(
            iri=f"{iri}/data/{rank}",
            rank=rank,
            first_value=None if isinstance(at, str) else to_digits(at, width, _PICTURE_DIGITS),
            first_label=at if isinstance(at, str) else None,
            mean=to_digits(published_mean(mean, deviation, rows, least), height, _PICTURE_DIGITS),
            scatter=None if is_rate else to_digits(deviation, deviation, 2),
        )


def _height(driver: Driver) -> float:
    own = driver.plot
    heights = np.concatenate([own.lower.ravel(), own.upper.ravel(), own.if_missing or ()])
    return float(np.ptp(heights[~np.isnan(heights)])) if not np.isnan(heights).all() else 0.0


def clock_of(factor: Factor) -> Clock | None:
    return Clock(factor.clock) if factor.clock else None


def effect_of(sources: Sequence[Source], points: Sequence[EffectPoint]) -> Effect:
    """The effect that some published points state, on a table's own sources."""
    places = {(x.first, x.second)[: len(sources)]: x.adds for x in points}
    if_missing = places.pop((None,), 0.0)
    axes = [list(dict.fromkeys(x)) for x in zip(*places, strict=True)]
    is_whole = len(axes) == len(sources) and all(x in places for x in product(*axes))
    if not is_whole or not all(map(_is_axis, axes)):
        raise FourfoldError("the report withholds the curve of a driver, so it cannot predict.")
    values = np.array([places[x] for x in product(*axes)]).reshape(list(map(len, axes)))
    return Effect(tuple(map(EffectGrid, sources, axes)), values, if_missing)


def _is_axis(points: list[object]) -> bool:
    numbers = [x for x in points if isinstance(x, float)]
    return all(isinstance(x, str) for x in points) or sorted(numbers) == points
