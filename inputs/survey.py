"""The plan for the columns of some tables, as ``init`` writes it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.schema import name_key
from fourfold.grammar.tokens import number_text
from fourfold.inputs.files.columns import TextColumn, take
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.measurements import lone_extreme
from fourfold.inputs.tables.pool import Pool
from fourfold.inputs.tables.row_clues import RowSettings
from fourfold.inputs.tables.table import Table
from fourfold.runtime.progress import log

_COUNT = re.compile(r"freq|frequency|counts?|n")
_TARGET = re.compile(r"target|class|label|outcome|result|diagnosis|defect|failure|fault|quality|y")


@dataclass
class ColumnGuess:
    """The settings guessed for a column, and remarks on what they rest on."""

    settings: dict[str, Any] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


class Survey:
    """Guesses settings for the columns of some tables, read together as a study reads them."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self._pool = Pool(sheets)
        self.columns = {x: ColumnGuess() for x in self._pool.profiles}
        self.weight: str | None = sheets[0].declared.get("weight")
        self.table: Table | None = None
        machine = sheets[0].declared.get("machine")
        self._rows: dict[str, Any] = (
            {"wanted": [machine], "rows": RowSettings(machine=machine)} if machine else {}
        )

    def read(self, target: str | None) -> None:
        """Fill in the columns. After an error they have no settings."""
        first = table = self._pool.table({}, **self._rows)
        if weights := [x.name for x in table.schema if _is_weight(x.name, table)]:
            ignored = dict.fromkeys(first.left_out, AttributeSettings(type="ignore"))
            self.weight, table = weights[0], self._pool.table(ignored, weights[0], **self._rows)
        self.table = table
        target = target or self.target or ""
        if target in table.numbers and table.is_missing(target).mean() > 0.5:
            self._pool.table({}, wanted=[target], only_wanted=True)  # It may ask about that.
        self.columns |= {x: ColumnGuess({"type": "ignore"}, [y]) for x, y in first.left_out.items()}
        self.columns |= {x.name: self._guess(x, table) for x in table.schema}
        for name in (self.weight, table.time_column if table.time_column in table.left_out else ""):
            self.columns.pop(name or "", None)

    @property
    def target(self) -> str | None:
        """A column whose name says that it is what the table is about."""
        usable = [x.name for x in self.table.schema if 1 < x.size <= 20] if self.table else []
        if {"x", "y", "z"} <= set(map(name_key, usable)):  # These are coordinates.
            usable = [x for x in usable if name_key(x) != "y"]
        return next((x for x in reversed(usable) if _TARGET.fullmatch(name_key(x))), None)

    def _guess(self, attribute: Attribute, table: Table) -> ColumnGuess:
        name, lacking = attribute.name, table.is_missing(attribute.name)
        found = ColumnGuess({"type": "number" if attribute.numeric else "label"})
        if lacking.any() and isinstance(column := self._pool.column(name), TextColumn):
            codes = sorted(set(take(column, lacking).texts.str.strip_chars()) - {""})
            found.settings |= {"missing": codes} if codes else {}
        found.remarks = [_describe_values(attribute, table)]
        found.remarks += [f"{np.count_nonzero(lacking):,} missing"] * bool(lacking.any())
        spike = lone_extreme(table.numbers[name]) if name in table.numbers else None
        if spike is not None and spike <= 0:
            doubt = "lies apart from the rest: if it means unknown, add it to missing"
            found.remarks.append(f"{number_text(spike)} {doubt}")
            log.warning("%s: in the column %r, %s.", self._pool.origin, name, found.remarks[-1])
        return found


def _is_weight(name: str, table: Table) -> bool:
    """Whether a column holds counts, beside categories with one row for each combination."""
    others = [x for x in table.schema if x.name != name]
    if not _COUNT.fullmatch(name_key(name)) or name not in table.numbers or not others:
        return False
    counts = table.numbers[name]
    if not ((counts >= 0) & (counts % 1 == 0)).all() or Scale.BINNED in {x.scale for x in others}:
        return False
    return pl.DataFrame([table.codes[x.name] for x in others]).n_unique() > 0.9 * table.length


def _describe_values(attribute: Attribute, table: Table) -> str:
    if attribute.scale is Scale.BINNED:
        numbers = table.numbers[attribute.name]
        low, high = number_text(np.nanmin(numbers)), number_text(np.nanmax(numbers))
        return f"{low} to {high}, in {attribute.size} bins"
    joint = " < " if attribute.scale is Scale.ORDINAL else ", "
    shown = joint.join(x if len(x) < 25 else f"{x[:22]}…" for x in attribute.categories[:5])
    return shown + f" and {attribute.size - 5:,} more" * (attribute.size > 5) or "no values"
