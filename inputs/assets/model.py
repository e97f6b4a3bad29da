"""The asset model: tags, the assets that they are on, and their classes.

Assets and classes refer to each other by key, which is an IRI if the user gave one.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Self

from fourfold.grammar.schema import name_key

STATISTIC = re.compile(r"(?i)[ _.:-](avg|average|mean|pv|value)$")
"""What exports add to a tag's name for its plain reading, as in ``Ws_avg``."""


@dataclass(frozen=True)
class TagClass:
    name: str
    wider: tuple[str, ...] = ()
    other_names: tuple[str, ...] = ()
    iri: str = ""


@dataclass(frozen=True)
class Asset:
    name: str
    part_of: tuple[str, ...] = ()
    fed_by: tuple[str, ...] = ()
    kind: str = ""
    """What it is, in words, such as "supply fan"."""
    iri: str = ""


@dataclass(frozen=True)
class Tag:
    """A column, or a class of alarms."""

    name: str
    assets: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    """The first gives it its shared name."""
    unit: str = ""
    description: str = ""
    other_names: tuple[str, ...] = ()
    iri: str = ""
    column: str = ""
    """Once it is found in a table, the attribute that it is read as."""
    machine: str | None = None
    """If like machines are stacked, the one in whose rows it stands."""


def class_words(name: str) -> str:
    """A class as an attribute is named after it: ``CO2_Sensor`` is "CO2 sensor"."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).replace("_", " ").split()
    return " ".join(x.lower() if x[1:].islower() else x for x in words)


def class_key(name: str) -> str:
    return name_key(class_words(name))


def closure(keys: Iterable[str], step: Callable[[str], Iterable[str]]) -> list[tuple[str, ...]]:
    """Some keys, then those one step away, and so on: a breadth-first search, by level."""
    levels, seen = [], set[str]()
    level = tuple(dict.fromkeys(keys))
    while level:
        levels.append(level)
        seen.update(level)
        level = tuple(dict.fromkeys(y for x in level for y in step(x) if y not in seen))
    return levels


@dataclass(frozen=True)
class AssetModel:
    tags: tuple[Tag, ...] = ()
    assets: Mapping[str, Asset] = field(default_factory=dict)
    classes: Mapping[str, TagClass] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.tags or self.classes)

    def wholes(self, keys: Iterable[str]) -> list[tuple[str, ...]]:
        """Some assets, then what they are part of, and so on."""
        return closure(keys, lambda x: self.assets[x].part_of)

    def holders(self, tag: Tag) -> frozenset[str]:
        """The assets that a tag is on, with all that those are part of."""
        if tag.assets not in self._holders:
            self._holders[tag.assets] = frozenset(chain(*self.wholes(tag.assets)))
        return self._holders[tag.assets]

    def classes_of(self, tag: Tag) -> list[str]:
        """A tag's classes and all wider ones, the narrowest first."""
        return list(chain(*closure(tag.classes, lambda x: self.classes[x].wider)))

    def class_named(self, name: str) -> str | None:
        """The key of the class that has this name, or else has it as another."""
        return self._class_keys.get(class_key(name))

    def tags_of_class(self, name: str) -> list[Tag]:
        """The tags of a class and of its subclasses."""
        return self._by_class.get(self.class_named(name) or "", [])

    def tags_ending_in(self, name: str) -> list[Tag]:
        """The tags of each class whose last words these are: "active power" is a "power"."""
        ending = re.compile(rf"(.* )?{re.escape(class_key(name))}( ?\d+)?")
        keys = (key for words, key in self._class_keys.items() if ending.fullmatch(words))
        return list(dict.fromkeys(x for key in keys for x in self._by_class.get(key, ())))

    def found_among(self, names: Collection[str]) -> dict[str, Tag]:
        """By each of some columns or classes of alarms that is a tag, that tag under its name."""
        known: dict[str, Tag] = {}
        for tag in self.tags:
            known.setdefault(name_key(tag.name), tag)
        for tag, name in ((x, y) for x in self.tags for y in x.other_names):
            known.setdefault(name_key(name), tag)
        found = {
            x: known.get(name_key(x)) or known.get(name_key(STATISTIC.sub("", x))) for x in names
        }
        return {x: replace(tag, name=x, column=x) for x, tag in found.items() if tag}

    def with_class(self, name: str, wider: tuple[str, ...] = ()) -> tuple[Self, str]:
        """The model with a class of this name, which has at least these wider ones, and its key."""
        key = self.class_named(name) or class_key(name)
        own = self.classes.get(key, TagClass(class_words(name)))
        own = replace(own, wider=tuple(x for x in dict.fromkeys(own.wider + wider) if x != key))
        is_known = self.classes.get(key) == own
        return self if is_known else replace(self, classes={**self.classes, key: own}), key

    @cached_property
    def _holders(self) -> dict[tuple[str, ...], frozenset[str]]:
        return {}

    @cached_property
    def _class_keys(self) -> dict[str, str]:
        classes = list(self.classes.items())[::-1]
        others = {class_key(y): key for key, x in classes for y in x.other_names}
        return others | {class_key(x.name): key for key, x in classes}

    @cached_property
    def _by_class(self) -> dict[str, list[Tag]]:
        found, wider = defaultdict(list), {x.classes: x for x in self.tags}
        keys = {classes: self.classes_of(x) for classes, x in wider.items()}
        for tag in self.tags:
            for key in keys[tag.classes]:
                found[key].append(tag)
        return dict(found)


@dataclass(frozen=True)
class SiteAssets:
    """A site's asset model, with just the tags that its data has."""

    model: AssetModel = field(default_factory=AssetModel)
    """Its tags are those of the table."""
    alarms: tuple[Tag, ...] = ()
    plain: tuple[str, ...] = ()
    """The table's columns that are no tags."""
    machine_column: str | None = None
    by_rows: bool = False
    """Whether the machines came as rows, so that all have the same tags."""
    elsewhere: tuple[AssetModel, ...] = ()
    """Those of the study's other sites. A class that only they have is no misspelling."""

    def __bool__(self) -> bool:
        return bool(self.model or self.elsewhere)

    def tags_named(self, name: str) -> list[Tag]:
        """The tags that a name stands for: itself, or those of a class, or of an attribute."""
        if (key := name_key(name)) in self._plain:
            return []
        by_name, by_column = self._tags
        found = by_name.get(key) or self.model.tags_of_class(name) or by_column.get(key)
        return found or self.model.tags_ending_in(name)

    def knows(self, name: str) -> bool:
        """Whether a name is that of a tag or a class, at this site or another of its study."""
        each = (self, *self._others)
        return any(x.tags_named(name) or x.model.class_named(name) for x in each)

    def columns_named(self, name: str) -> set[str]:
        """The attributes that a name stands for, at any site of the study."""
        return {y.column for x in (self, *self._others) for y in x.tags_named(name)}

    def spelling(self, name: str) -> str:
        """The name of a tag or a class as a report has it, at whichever site."""
        tags = (y for x in (self, *self._others) for y in x._tags[0].get(name_key(name), ()))
        return next((x.name for x in tags), class_words(name))

    @cached_property
    def _others(self) -> list["SiteAssets"]:
        return list(map(SiteAssets, self.elsewhere))

    @cached_property
    def _plain(self) -> set[str]:
        return set(map(name_key, self.plain))

    @cached_property
    def _tags(self) -> tuple[dict[str, list[Tag]], dict[str, list[Tag]]]:
        """By their own names, and by those of their attributes."""
        by_name, by_column = defaultdict(list), defaultdict(list)
        for tag in self.model.tags:
            by_name[name_key(tag.name)].append(tag)
            by_column[name_key(tag.column)].append(tag)
        return dict(by_name), dict(by_column)


NO_ASSETS = SiteAssets()
