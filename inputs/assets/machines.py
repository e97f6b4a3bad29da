"""Which assets are like machines, and what their tags are called so that they line up."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count

from fourfold.grammar.schema import name_key
from fourfold.inputs.assets.model import AssetModel, Tag
from fourfold.inputs.logs.details import class_words


def like_machines(model: AssetModel) -> list[str]:
    """The assets that are read as machines: several alike, or a single one, or none.

    Like machines are parts of one whole, have mostly the same classes of tags, and hold most of all
    tags. Those with different feeders are none, since each would need its own feeder's tags.
    """
    held = defaultdict(list)
    for tag in model.tags:
        for key in model.holders(tag):
            held[key].append(tag)
    level = [x for x in held if not model.assets[x].part_of]
    tagged, alone, seen = {y for x in model.tags for y in x.assets}, list[str](), set[str]()
    while level:
        like = _alike({x: held[x] for x in level if len(held[x]) > 1 or not seen})
        tags = [y for x in like for y in held[x]]
        if len(like) > 1 and len(set(tags)) == len(tags) > len(model.tags) / 2:
            feeders = {_feeders(x, held[x], model) for x in like}
            return sorted(like, key=lambda x: _in_order(model.assets[x].name)) * (len(feeders) == 1)
        largest = max(level, key=lambda x: len(held[x]))
        if len(held[largest]) <= len(model.tags) / 2 or largest in seen:
            break
        alone = alone or [largest] * (largest in tagged and not _is_linked(largest, model))
        seen.add(largest)
        level = [x for x in held if largest in model.assets[x].part_of]
    return alone


def _alike(held: Mapping[str, Sequence[Tag]]) -> list[str]:
    """The assets that share at least half of their classes with the commonest set of those."""
    profiles = {key: Counter(x.classes[:1] for x in own) for key, own in held.items()}
    weights = Counter[frozenset[tuple[tuple[str, ...], int]]]()
    for own in profiles.values():
        weights[frozenset(own.items())] += own.total()
    usual = Counter(dict(max(weights, key=weights.__getitem__, default=frozenset())))
    del usual[()]
    return [x for x, own in profiles.items() if 2 * (own & usual).total() >= (own | usual).total()]


def _feeders(key: str, tags: Sequence[Tag], model: AssetModel) -> frozenset[str]:
    """What feeds an asset or its parts from outside."""
    parts = {key, *(y for x in tags for y in x.assets)}
    feeders = {y for x in parts for y in model.assets[x].fed_by}
    return frozenset(x for x in feeders if key not in chain(*model.wholes([x])))


def _is_linked(key: str, model: AssetModel) -> bool:
    """Whether it feeds another asset or is fed, and so is one stage of a plant."""
    return bool(model.assets[key].fed_by) or any(key in x.fed_by for x in model.assets.values())


def _in_order(name: str) -> list[object]:
    """A key by which WT2 comes before WT10."""
    return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"([0-9]+)", name))]


def machine_names(model: AssetModel, machines: Sequence[str]) -> dict[str, str]:
    """By key, a name for each that no other has."""
    names = Counter(model.assets[x].name for x in machines)
    return {x: own if names[own := model.assets[x].name] == 1 else x for x in machines}


def part_words(tag: Tag, model: AssetModel) -> str:
    """The part of its machine that a tag is on, such as "generator", or nothing."""
    path = [model.assets[x[0]].name for x in model.wholes(tag.assets[:1])]
    below = path[: path.index(tag.machine)] if tag.machine in path else path[:1]
    return " ".join(filter(None, (_without(tag.machine, x) for x in below[::-1])))


def with_shared_names(model: AssetModel, taken: Collection[str]) -> AssetModel:
    """The model in which each tag's ``column`` is named after its class.

    Where a machine has several tags of a class, the first thing that tells them apart on every
    machine is added. Such tags outside machines keep their own names.
    """
    groups, names = defaultdict(list), dict[Tag, str]()
    for tag in (x for x in model.tags if x.classes):
        groups[tag.classes[0], tag.machine is not None].append(tag)
    for (key, is_on_machine), tags in groups.items():
        words, every = model.classes[key].name, model.tags_of_class(model.classes[key].name)
        rivals = Counter(x.machine for x in every if is_on_machine == (x.machine is not None))
        if max(rivals.values(), default=1) == 1 and (is_on_machine or len(every) <= 1):
            names |= dict.fromkeys(tags, words)
        elif is_on_machine:
            names |= zip(tags, _told_apart(tags, words, model), strict=True)
    used = Counter((name_key(names.get(x, x.name)), x.machine) for x in model.tags)
    others = set(map(name_key, taken)) | {name_key(x.name) for x in model.tags if x not in names}

    def column(tag: Tag) -> str:
        key = name_key(name := names.get(tag, tag.name))
        return tag.name if used[key, tag.machine] > 1 or key in others else name

    return replace(model, tags=tuple(replace(x, column=column(x)) for x in model.tags))


def _told_apart(tags: Sequence[Tag], words: str, model: AssetModel) -> list[str]:
    """A name for each tag of one class: by its part, its name, its description or its place."""

    def joined(start: str) -> str:
        own, rest = class_words(start).split(), words.split()
        shared = max(i for i in range(len(own) + 1) if own[len(own) - i :] == rest[:i])
        return " ".join([*own, *rest[shared:]])

    counts = defaultdict[str | None, Iterator[int]](lambda: count(1))
    places = [f"{words} {next(counts[x.machine])}" for x in tags]
    ways = (
        [joined(part_words(x, model)) for x in tags],
        [joined(model.assets[x.assets[0]].kind) if x.assets else words for x in tags],
        [joined(_without(x.machine, x.name)) for x in tags],
        [joined(_without(x.machine, x.description)) for x in tags],
    )
    for names in ways:
        is_distinct = len({*zip(names, (x.machine for x in tags), strict=True)}) == len(tags)
        if is_distinct and len(set(names)) < 2 * len(set(places)) and words not in names:
            return names
    return places


def _without(machine: str | None, text: str) -> str:
    """A part's or a tag's name without that of its machine."""
    if not machine:
        return text
    return re.sub(rf"(?i)(?<![^\W_]){re.escape(machine)}(?![0-9])", "", text).strip(" _.:/-")
