"""Raw values and events as pictures, and the workbench's own script and styles."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from fourfold.grammar.attributes import Scale
from fourfold.grammar.moments import moment_text
from fourfold.grammar.printing import show
from fourfold.grammar.sentences import label
from fourfold.inputs.logs.details import group_words
from fourfold.inputs.logs.log import Log
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.layers import Statement
from fourfold.kb.ranking import grouped
from fourfold.ontology.records import DataSet
from fourfold.reports import layout
from fourfold.reports.knowledge.view import TrendAxis
from fourfold.reports.labels import distinct_labels
from fourfold.runtime.arrays import Codes, Flags, Floats

MOST_POINTS = 1000
"""Of the rows behind a finding, and of the others. More would only cover each other."""

_SPELLS = 150
"""The bars of a time line, at two or three pixels each."""


@cache
def static(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def script_hash(name: str = "script.js") -> str:
    return b64encode(sha256(static(name).encode()).digest()).decode()


def line(statement: Statement) -> str:
    return show(replace(statement.item, note=None, date=None))


def alike_sites(changes: Sequence[Any]) -> list[tuple[str, list[Any]]]:
    """The sites at which a change is not alarming. Those that it leaves alike are named
    together."""
    calm = (x for x in changes if not x.is_alarming)
    groups = grouped(calm, lambda x: (x.has_layer, *x.verdicts, x.set_aside))
    return [(", ".join(x.name for x in own), own) for own in groups]


class Scatter(NamedTuple):
    x: TrendAxis
    y: TrendAxis
    others: list[list[float]]
    these: list[list[float]]
    """Positions from 0 to 1."""


def scatter(table: Table, across: str | None, upwards: str, these: Flags) -> Scatter:
    """One attribute against another, or against time."""
    x_axis, xs = _axis(table, across) if across else _time_axis(table)
    y_axis, ys = _axis(table, upwards)
    points, known = np.column_stack([xs, ys]), np.isfinite(xs) & np.isfinite(ys)
    drawn = (points[known & own] for own in (~these, these))
    others, own = (x[:: len(x) // MOST_POINTS + 1].tolist() for x in drawn)
    return Scatter(x_axis, y_axis, others, own)


def _axis(table: Table, name: str) -> tuple[TrendAxis, Floats]:
    """Rows of one category are spread out, so that their number shows."""
    attribute = table.schema[name]
    title = label(attribute) + f" ({attribute.unit})" * bool(attribute.unit)
    if attribute.scale is Scale.BINNED:
        return _scaled(title, table.values(name), attribute.is_time)
    codes, words = table.codes[name], attribute.words or attribute.categories
    spread = np.random.default_rng([0, table.schema.positions[name]]).uniform(0.2, 0.8, len(codes))
    shown = distinct_labels(dict(enumerate(words)), 14)
    ticks = [((i + 0.5) / len(words), x) for i, x in shown.items()][:: len(words) // 9 + 1]
    return TrendAxis(title, ticks), np.where(codes < 0, np.nan, (codes + spread) / len(words))


def _time_axis(table: Table) -> tuple[TrendAxis, Floats]:
    if table.times is None:
        return _scaled("row", np.arange(1.0, table.length + 1), False)
    return _scaled(table.time_column or "time", table.times, table.is_dated)


def _scaled(title: str, values: Floats, is_dated: bool) -> tuple[TrendAxis, Floats]:
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
    ends = [0.0, 1.0] if is_dated else [0.0, 0.5, 1.0]
    words = (_number(low + x * (high - low), high - low, is_dated) for x in ends)
    return TrendAxis(title, list(zip(ends, words, strict=True))), (values - low) / (high - low or 1)


def _number(value: float, spread: float, is_dated: bool) -> str:
    if is_dated:
        return moment_text(round(value))[: 10 if spread > 5 * 86400 else 16]
    return f"{round(value, 2 - int(np.floor(np.log10(spread or 1)))):,.10g}"


def event_words(name: str, log: Log, data: DataSet) -> str:
    return group_words(name) if log.code(name) is None else layout.event(name, data)


def time_line(log: Log, events: Codes, marked: Codes) -> tuple[TrendAxis, list[list[float]]]:
    """The whole log's time, and in each spell of it some events and the marked ones among them.

    Both are given as shares of the most events in a spell.
    """
    axis, along = _scaled(
        "time", np.append(log.times[events], [log.times.min(), log.times.max()]), log.dated
    )
    parts = along[:-2], along[:-2][np.isin(events, marked)]
    counts = np.column_stack([np.histogram(x, _SPELLS, (0, 1))[0] for x in parts])
    return axis, (counts / max(1, counts.max())).tolist()
