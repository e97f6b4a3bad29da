"""What a log's rows tell beyond the time, class and sequence of each event."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Self

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.grammar.formulas import Bounds, Literal
from fourfold.inputs.files.cells import LabelColumn
from fourfold.runtime.arrays import Codes, Flags, Floats

_FAILURE_WORDS = ("fail", "fault", "trip", "breakdown", "fatal", "critical")
_YES = ("1", "y", "yes", "true", "t", "x")


@dataclass(frozen=True, eq=False)
class Details:
    """Values by event. ``priority``, ``console`` and ``category`` each name one of the columns."""

    durations: Floats | None = None
    """The time until each alarm cleared: infinite if it still stands, and NaN if unknown."""
    columns: Mapping[str, LabelColumn] = field(default_factory=dict)
    """The further columns that have few values."""
    priority: str | None = None
    console: str | None = None
    category: str | None = None
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """Some words for each class that has them."""
    of_machines: bool = False
    """Whether the column that divides it into sequences is called after machines."""

    def take(self, rows: Flags | Codes) -> Self:
        return replace(
            self,
            durations=None if self.durations is None else self.durations[rows],
            columns={
                name: LabelColumn(x.labels, x.codes[rows]) for name, x in self.columns.items()
            },
        )

    def column(self, name: str) -> LabelColumn | None:
        """The column of this name, in any letter case."""
        return next((x for own, x in self.columns.items() if folded(own) == folded(name)), None)

    def meets(self, condition: Literal) -> Flags | None:
        """Which events meet a condition, or None if the log lacks its column."""
        if (column := self.column(condition.attribute)) is None:
            return None
        if isinstance(wanted := condition.coefficient, Bounds):
            fits = [x is not None and x in wanted for x in as_numbers(column.labels)]
        else:
            fits = [folded(x) in map(folded, wanted) for x in column.labels]
        return np.array([*fits, False])[column.codes]

    def group(self, name: str) -> Flags | None:
        """The events of a group such as ``kind=fault*|trip``, or None if this names no group."""
        title, is_group, forms = name.partition("=")
        if not is_group or (column := self.column(title.strip())) is None:
            return None
        patterns = [folded(x.strip()).replace("[", "[[]") for x in forms.split("|")]
        fits = [any(fnmatchcase(folded(x), y) for y in patterns) for x in column.labels]
        return np.array([*fits, False])[column.codes]

    def failures(self) -> str | None:
        """The group that a column of categories, or a flag, marks as failures, if one does."""
        for word in _FAILURE_WORDS:
            for name, column in self.columns.items():
                values = [
                    x for x in column.labels if re.match(rf"(?!no)(.*[\W_])?{word}", folded(x))
                ]
                if re.search(word, name, re.IGNORECASE) and len(column.labels) <= 2:
                    values = [x for x in column.labels if folded(x) in _YES]
                alike = len(values) > 2 and all(folded(x).startswith(word) for x in values)
                group = f"{name}={f'{word}*' if alike else '|'.join(sorted(values))}"
                members = self.group(group)
                if members is not None and 10 <= members.sum() <= len(members) / 2:
                    return group
        return None


def group_words(name: str) -> str:
    """A group in words: ``kind=fault*`` is "any fault", and ``trip=yes`` is "any trip"."""
    column, _, forms = name.partition("=")
    values = [x.strip().strip("*") for x in forms.split("|")]
    if folded(column) == "file":
        return f"any event of {' or '.join(values)}"
    if all(folded(x) in _YES for x in values):
        return f"any {column}"
    return f"any {column + ' ' if forms[:1].isdigit() else ''}{' or '.join(values)}"


def class_words(name: str, description: str | None = None) -> str:
    """A class as a reader meets it: "alarm 9" for a bare code, and with its description."""
    words = f"alarm {name}" if re.fullmatch(r"-?[\d.]+", name) else name
    return f"{words} ({description})" if description else words


def as_numbers(labels: list[str]) -> list[float | None]:
    """Each label as a number, or None where it is none."""
    return pl.Series(labels, dtype=pl.String).cast(pl.Float64, strict=False).to_list()
