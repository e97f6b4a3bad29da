"""Baskets as a table with an attribute for each item, of which only the presences are stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.schema import Schema, find_column
from fourfold.inputs.files.cells import read_names
from fourfold.inputs.files.columns import TextColumn, concatenate_distinct
from fourfold.inputs.logs.log import natural_sort_key
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.row_orders import RowClues, RowOrder
from fourfold.inputs.tables.table import Table
from fourfold.runtime.arrays import Codes, Counts, Flags

MAX_ITEMS = 200_000
"""Each item becomes an attribute, which costs time and memory in Python."""
MAX_DESCRIBED = 60
"""The items that are treated as dense columns. Searches grow with the cube of their number."""

CATEGORIES = ("no", "yes")
PRESENT = 0b10
"""The mask of the category ``yes``."""


class Baskets(NamedTuple):
    """What a file holds: each mention of an item, with the number of its basket."""

    items: TextColumn
    baskets: Codes
    length: int


@dataclass(frozen=True, eq=False)
class Presences(Mapping[str, Codes]):
    """For each item, the baskets that hold it. A column of codes is made only when asked for."""

    names: tuple[str, ...]
    starts: Counts
    """Item k is in the baskets from ``starts[k]`` up to ``starts[k + 1]``."""
    baskets: Codes
    length: int

    def __getitem__(self, name: str) -> Codes:
        item, codes = self.positions[name], np.zeros(self.length, np.int16)
        codes[self.baskets[self.starts[item] : self.starts[item + 1]]] = 1
        return codes

    def __contains__(self, name: object) -> bool:
        return name in self.positions

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.names)}

    @cached_property
    def counts(self) -> Counts:
        return np.diff(self.starts)

    def subset(self, rows: Flags | Codes | slice) -> Self:
        kept = np.zeros(self.length, np.bool_)
        kept[rows] = True
        if kept.all():
            return self
        own, numbers = kept[self.baskets], np.cumsum(kept, dtype=np.int32) - 1
        starts = np.append(0, np.cumsum(own))[self.starts]
        return replace(
            self, starts=starts, baskets=numbers[self.baskets[own]], length=int(kept.sum())
        )


@dataclass(frozen=True, eq=False)
class BasketTable(Table):
    """An item is ``yes`` in the baskets that hold it, and ``no`` in all others: never unknown."""

    codes: Presences

    @cached_property
    def orders(self) -> list[RowOrder]:
        """Baskets are taken for independent: a search for orders would need every cell."""
        return []

    def subset(self, rows: Flags | Codes | slice) -> Self:
        codes = self.codes.subset(rows)
        return replace(self, codes=codes, length=codes.length)

    def described(self, least: int) -> list[Attribute]:
        """The commonest items. The name of a rare one may give away whose basket held it."""
        attributes, counts = list(self.schema), self.codes.counts
        commonest = np.argsort(-counts, kind="stable")[:MAX_DESCRIBED]
        return [attributes[i] for i in commonest if counts[i] >= least]

    def frequencies(self, name: str) -> Counts:
        count = self.codes.counts[self.codes.positions[name]]
        return np.array([self.length - count, count])


def basket_table(
    files: Sequence[Baskets], settings: Mapping[str, AttributeSettings]
) -> BasketTable:
    """One table of the baskets of some files, laid end to end."""
    found = read_names(concatenate_distinct([x.items for x in files]))
    if len(found.labels) > MAX_ITEMS:
        raise FourfoldError(
            f"there are {len(found.labels):,} different items, and the limit is {MAX_ITEMS:,}."
        )
    with at("attributes"):
        chosen = {find_column(name, found.labels): x for name, x in settings.items()}
    ignored = {
        name: "its settings say to ignore it" for name, x in chosen.items() if x.type == "ignore"
    }
    names = sorted(set(found.labels) - ignored.keys(), key=natural_sort_key)
    positions = {name: i for i, name in enumerate(names)}
    keys = np.array([*(positions.get(x, -1) for x in found.labels), -1])[found.codes] << 32
    firsts = np.cumsum([0, *(x.length for x in files)])
    keys += np.concatenate([x.baskets + np.int32(y) for x, y in zip(files, firsts, strict=False)])
    keys.sort()
    keys = keys[(np.diff(keys, prepend=-1) != 0) & (keys >= 0)]
    starts, length = np.searchsorted(keys, np.arange(len(names) + 1) << 32), int(firsts[-1])
    labels = {name: x.label for name, x in chosen.items()}
    return BasketTable(
        Schema(Attribute(x, Scale.ORDINAL, CATEGORIES, label=labels.get(x, "")) for x in names),
        Presences(tuple(names), starts, keys.astype(np.int32), length),
        {},
        length,
        left_out=ignored,
        clues=RowClues(independent=True),
    )
