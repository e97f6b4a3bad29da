"""A table's effective sample size and its standstills, in figures and in words."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from fourfold.grammar.errors import pluralize, quoted_list
from fourfold.grammar.moments import moment_text
from fourfold.inputs.tables.row_orders import Arrangement, RowOrder
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.miners.statistics.links import Link, LinkTest
from fourfold.runtime.arrays import Codes
from fourfold.runtime.threads import on_long_rows

_COLUMNS_ASKED = 6
"""The design effect is the median over the 15 pairs of so many columns, which bounds the time."""
_SPELLS_NAMED = 3
"""So many standstills are dated in a note, which keeps it to a line or two."""
_WORTH_TELLING = 1.25
"""A smaller design effect widens an interval by about a tenth at most, and is not mentioned."""


def effective_rows(table: Table) -> int | None:
    """The effective sample size of a typical link between autocorrelated columns, to two digits."""
    return table.derived(_effective_rows)


def _effective_rows(table: Table) -> int | None:
    drifting = [
        x.name
        for x in table.schema
        if not x.is_time and any(y.is_drifting([x.name]) for y in table.orders)
    ]
    if len(drifting) < 2:
        return None
    asked = [drifting[i] for i in evenly(len(drifting), _COLUMNS_ASKED)]
    test = table.derived(LinkTest)
    links = [Link(x, y) for x, y in combinations(asked, 2)]
    effects = on_long_rows("Measuring autocorrelation", test.design_effect, links, table.length)
    effect = float(np.median(effects))
    return (
        max(1, int(float(f"{_running_rows(table) / effect:.2g}")))
        if effect >= _WORTH_TELLING
        else None
    )


def dependence_sentence(
    table: Table, noun: str = "rows", rounded: Callable[[int], int] = int
) -> str | None:
    """How the rows depend on each other, with the effective sample size, if that is reduced."""
    if (worth := effective_rows(table)) is None:
        return None
    ways = ". ".join(dict.fromkeys(_way(x, table, noun) for x in table.orders))
    rows = _running_rows(table)
    return f"{ways}. The effective sample size is about {worth:,} of {rows:,} {noun}."


def _running_rows(table: Table) -> int:
    return table.rows - (0 if table.skipped is None else int(table.skipped.sum()))


def _way(order: RowOrder, table: Table, noun: str) -> str:
    if order.by is Arrangement.UNIT:
        return f"The {noun} of one {order.column!r} are correlated"
    if order.by is Arrangement.COPIES:
        return f"Some {noun} are copies of others"
    column = table.time_column if order.by is Arrangement.TIME else order.column
    place = f"in time order by {column!r}" if column else "in time order, or come in runs"
    return f"The {noun} are {place}, and are autocorrelated"


def standstill_spells(table: Table) -> list[Codes]:
    """The rows of each unbroken standstill, in the order of time."""
    rows = (
        np.arange(table.length) if table.times is None else np.argsort(table.times, kind="stable")
    )
    still = table.standstill.rows[rows] if table.standstill else np.zeros(0, np.bool_)
    edges = np.flatnonzero(np.diff(still, prepend=False, append=False)).reshape(-1, 2)
    return [rows[start:stop] for start, stop in edges.tolist()]


def standstill_sentence(
    table: Table, noun: str = "rows", rounded: Callable[[int], int] = int
) -> str:
    assert table.standstill
    rows = rounded(int(table.standstill.rows.sum()))
    spells = pluralize(len(standstill_spells(table)), "spell")
    return (
        f"In {rows:,} {noun}, in {spells}, {quoted_list(table.standstill.sensors)} stand still "
        "together: the plant is off, or a logger is stuck. "
        f"Only questions with a quantifier count those {noun}."
    )


def describe_rows(table: Table) -> list[str]:
    """The notes for the site's own expert, which name the rows of the longest standstills."""
    notes = [f"{x} Tests allow for that." for x in [dependence_sentence(table.running)] if x]
    if table.standstill:
        longest = sorted(standstill_spells(table), key=len, reverse=True)[:_SPELLS_NAMED]
        places = "; ".join(place_of_rows(x[0], x[-1], table) for x in longest)
        notes.append(f"{standstill_sentence(table)} The longest: {places}.")
    return notes


def place_of_rows(first: int, last: int, table: Table) -> str:
    """A run of rows in words: by their times, or else by their numbers."""
    ends = np.array([first, last])
    if table.times is None or not table.is_dated or np.isnan(table.times[ends]).any():
        return "rows {:,} to {:,}".format(*ends + 1)
    return "{} to {}".format(*map(moment_text, table.times[ends]))
