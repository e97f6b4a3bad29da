"""Which tag of one class goes with a tag of another: the nearest in the asset model."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.assets.model import AssetModel, Tag, closure


class Partners:
    """Finds, for a tag of an item's effect, its partners among the tags of another class."""

    def __init__(self, model: AssetModel, anchors: Sequence[Tag], tags: Sequence[Tag]) -> None:
        self._model, self._tags = model, tags
        self._on, self._below = defaultdict[str, list[Tag]](list), defaultdict[str, list[Tag]](list)
        for tag in tags:
            for key in tag.assets or [""]:
                self._on[key].append(tag)
            for key in model.holders(tag) - set(tag.assets):
                self._below[key].append(tag)
        self._anchors = anchors

    def of(self, anchor: Tag) -> list[Tag]:
        """The nearest tag, or one for each of several feeders, or none. A tie is an error.

        It is sought on the same asset, on what that is part of, and on what feeds those. After that
        come the parts of each, and last the tags of the whole site.
        """
        model = self._model
        wholes = model.wholes(anchor.assets)
        feeders = closure(chain(*wholes), self._feeders)[1:]
        around = [x for x in wholes[1:] if anchor.machine or x is wholes[1]]
        searches: list[tuple[Iterable[Sequence[str]], Callable[[str], Iterable[Tag]], bool]] = [
            (wholes, self._own, False),
            (feeders, self._own, True),
            (wholes[:1], self._parts, False),
            (feeders, self._parts, True),
            (around, self._parts, False),
            ([[""]], self._own, False),
            ([[""]], lambda _: self._only(anchor), False),
        ]
        for levels, tags_at, is_each in searches:
            for level in levels:
                each = ([x for x in tags_at(key) if _may_pair(anchor, x)] for key in level)
                groups = [x for x in (each if is_each else [list(chain(*each))]) if x]
                if groups:
                    return list(dict.fromkeys(_untied(anchor, x) for x in groups))
        return []

    def _feeders(self, key: str) -> tuple[str, ...]:
        return self._model.assets[key].fed_by

    def _own(self, key: str) -> list[Tag]:
        return self._on.get(key, [])

    def _parts(self, key: str) -> list[Tag]:
        """The tags on an asset's parts, other than on those that have instances of their own."""
        above = set(chain(*self._model.wholes([key])))
        tags = self._below.get(key, ())
        return [x for x in tags if self._taken.isdisjoint(self._model.holders(x) - above)]

    def _only(self, anchor: Tag) -> list[Tag]:
        """A site's only tag of the class, such as the air temperature at a mast."""
        tag, *others = self._tags
        apart = self._model.holders(tag) - self._model.holders(anchor)
        return [] if others or tag.machine or not self._taken.isdisjoint(apart) else [tag]

    @cached_property
    def _taken(self) -> set[str]:
        """The assets that hold or feed a tag of the effect."""
        holders = {y for x in self._anchors for y in self._model.holders(x)}
        return set(chain(*closure(holders, self._feeders)))


def _may_pair(anchor: Tag, tag: Tag) -> bool:
    """Stacked machines have no row in common."""
    is_apart = anchor.machine and tag.machine and anchor.machine != tag.machine
    return not is_apart and tag is not anchor


def _untied(anchor: Tag, tags: Sequence[Tag]) -> Tag:
    first, *others = dict.fromkeys(tags)
    if others:
        raise FourfoldError(
            f"{first.name!r} and {others[0].name!r} are equally near to {anchor.name!r}. Name a "
            "narrower class or one of the tags, or put them on parts of their own."
        )
    return first
