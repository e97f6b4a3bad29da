"""Items on classes. A name that is a class stands for each of its tags, which gives instances."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import cast

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, quoted_list, unknown
from fourfold.grammar.formulas import (
    And,
    Boolean,
    Claim,
    Decision,
    Formula,
    Frequency,
    Influence,
    Item,
    Law,
    LeadsTo,
    Literal,
    Rule,
    attributes_of,
    join,
    sides,
)
from fourfold.grammar.renaming import (
    names_used,
    parts_of,
    renamed_attribute,
    with_other_names,
    with_units,
)
from fourfold.grammar.schema import Schema, canonical, name_key
from fourfold.inputs.assets.model import AssetModel, SiteAssets, Tag
from fourfold.kb.knowledge.pairing import Partners
from fourfold.runtime.memo import remember


@dataclass(frozen=True)
class Instance:
    """An item on classes, for one tag of its effect."""

    item: Item
    """On the table's attributes, and bound. It says nothing of the machine."""
    tags: tuple[Tag, ...]
    """That of the effect comes first."""
    machine: str | None
    in_tags: Formula
    """As it would be written with the tags' own names."""

    def restated(self, formula: Formula, assets: SiteAssets) -> Formula:
        """A formula on the same attributes, such as a consequence, in this instance's tags."""
        return _in_tags(formula, {x.column: x for x in self.tags}, self.machine, assets)


@dataclass(frozen=True)
class ClassItem:
    """An item that names classes or tags, with its instances at one site."""

    item: Item
    """As it was written, in the spelling that all sites share."""
    instances: tuple[Instance, ...]
    only_at: Boolean | None = None
    """The machines that it is about, if others have the same attributes."""
    unpaired: tuple[str, ...] = ()
    """The tags of its effect that have no partner."""

    @property
    def unpaired_words(self) -> str:
        tags = quoted_list(self.unpaired)
        return f"is not tested for {tags}, since no tag of its other classes is near."

    @property
    def items(self) -> list[Item]:
        """What it says of the table's attributes, in which like machines are stacked."""
        found = dict.fromkeys(x.item for x in self.instances)
        if not self.only_at:
            return list(found)
        own = ((x, within(x.formula, self.only_at)) for x in found)
        return [replace(x, formula=formula) for x, formula in own if formula]


def within(formula: Formula, condition: Boolean) -> Formula | None:
    """A formula under a further condition, if it is of a kind that can have one."""
    if not isinstance(formula, Rule | Influence | Law | Claim):
        return None
    return replace(formula, condition=canonical(And, filter(None, [formula.condition, condition])))


def bound(item: Item, schema: Schema, assets: SiteAssets) -> Item | ClassItem:
    """An item in the terms of a table. One that names classes has instances."""
    is_open = assets and not isinstance(item.formula, Decision | LeadsTo)
    names = [x for x in names_used(item.formula) if is_open and _is_in_model(x, schema, assets)]
    if all(_is_plain(x, schema, assets) for x in names):
        return remember(schema, item, lambda: replace(item, formula=schema.bind(item.formula)))
    spellings = {x: _spelling(x, schema, assets) for x in names}
    written = replace(item, formula=with_other_names(item.formula, spellings))
    formula, machines = _without_machines(written.formula, assets)
    tags = {x: assets.tags_named(x) for x in spellings.values()}
    if any(not own and not _has_column(x, assets) for x, own in tags.items()):
        return ClassItem(written, ())
    tags = {x: own for x, own in tags.items() if own}
    usual = {x: _usual_unit(x, schema, assets) for x in tags}

    @cache
    def on_columns(columns: tuple[tuple[str, str], ...]) -> tuple[Formula, Item]:
        units = {x: usual[x] for x, y in columns if schema[y].unit not in ("", usual[x])}
        own = with_units(formula, units)
        return own, replace(item, formula=schema.bind(with_other_names(own, dict(columns))))

    pairs, unpaired = paired(formula, tags, assets.model)
    instances = []
    for own in pairs:
        machine = next((x.machine for x in own.values() if x.machine), None)
        machine = machine if assets.machine_column else None
        if machines is None or machine is None or folded(machine) in machines:
            stated, tested = on_columns(tuple((name, x.column) for name, x in own.items()))
            in_tags = _in_tags(stated, own, machine, assets)
            instances.append(Instance(tested, tuple(own.values()), machine, in_tags))
    return ClassItem(written, tuple(instances), _only_at(instances, assets), unpaired)


def _is_in_model(name: str, schema: Schema, assets: SiteAssets) -> bool:
    """Whether a name is a tag or a class. One that is no column either is an error."""
    if assets.knows(name):
        return True
    if name not in schema and name_key(name) not in map(name_key, schema.positions):
        classes = (x.name for x in assets.model.classes.values())
        raise unknown("column or class", name, [*schema.positions, *classes])
    return False


def _usual_unit(name: str, schema: Schema, assets: SiteAssets) -> str:
    """What a number without a unit is in: that of the class's first tag at the first site."""
    columns = assets.columns_named(name)
    return next((x.unit for x in schema if x.name in columns and x.unit), "")


def _in_tags(
    formula: Formula, tags: Mapping[str, Tag], machine: str | None, assets: SiteAssets
) -> Formula:
    """Where machines come as rows, their tags have the same names, so a condition says which."""
    own = with_other_names(formula, {name: x.name for name, x in tags.items()})
    return (assets.by_rows and machine and within(own, at_machines([machine], assets))) or own


def at_machines(names: Iterable[str], assets: SiteAssets) -> Literal:
    return Literal(assets.machine_column or "", tuple(names))


def _is_plain(name: str, schema: Schema, assets: SiteAssets) -> bool:
    """Whether a name is just a column of the data, whatever else the model says of that."""
    own = assets.tags_named(name)
    is_itself = len(own) == 1 and name_key(own[0].name) == name_key(name) == name_key(own[0].column)
    return not assets.elsewhere and (is_itself or (not own and _has_column(name, assets)))


def _has_column(name: str, assets: SiteAssets) -> bool:
    return name_key(name) in map(name_key, assets.plain)


def _spelling(name: str, schema: Schema, assets: SiteAssets) -> str:
    if name in schema:
        return name
    return next(
        (x.name for x in schema if name_key(x.name) == name_key(name)), assets.spelling(name)
    )


def _without_machines(formula: Formula, assets: SiteAssets) -> tuple[Formula, set[str] | None]:
    """A formula without the part of its condition that lists machines, and those."""
    if not isinstance(formula, Rule | Influence | Law | Claim) or not formula.condition:
        return formula, None
    parts = (
        formula.condition.operands if isinstance(formula.condition, And) else [formula.condition]
    )
    for part in parts:
        is_list = isinstance(part, Literal) and isinstance(part.coefficient, tuple)
        if is_list and name_key(attributes_of(part)[0]) == name_key(assets.machine_column or ""):
            labels = cast(tuple[str, ...], cast(Literal, part).coefficient)
            rest = [x for x in parts if x is not part]
            own = replace(formula, condition=join(And, rest) if rest else None)
            return own, set(map(folded, labels))
    return formula, None


def _only_at(instances: Sequence[Instance], assets: SiteAssets) -> Boolean | None:
    covered = dict.fromkeys(x.machine for x in instances if x.machine)
    having = defaultdict(set)
    for tag in (x for x in assets.model.tags if x.machine):
        having[tag.column].add(tag.machine)
    for columns in {
        frozenset(y.column for y in x.tags if y.machine) for x in instances if x.machine
    }:
        if set.intersection(*(having[x] for x in columns)) - covered.keys():
            return at_machines(covered, assets)
    return None


def narrowed(
    classes: Mapping[Item, ClassItem],
    breadths: Mapping[Item, int],
    clash: Callable[[Item, Item], bool],
) -> tuple[dict[Item, ClassItem], dict[Item, Item]]:
    """The items without the instances on which a narrower item clashes with them.

    An item is narrower if its layer is, or else if it has fewer instances. ``breadths`` has the
    layers of all items, plain ones too. One that loses any is also given with its first winner.
    """
    claims, clash = defaultdict(list), cache(clash)
    for item, breadth in breadths.items() if classes else ():
        own = [(x.item, x.machine) for x in classes[item].instances] if item in classes else []
        for claim, machine in own if item in classes else [(item, None)]:
            key = frozenset(attributes_of(*sides(claim.formula))), machine
            claims[key].append(((breadth, len(own) or 1), claim, item))
    kept, lost = {}, {}
    for item, whole in classes.items():
        rank, winners = (breadths[item], len(whole.instances)), {}
        for x in whole.instances:
            names = frozenset(attributes_of(*sides(x.item.formula)))
            for other_rank, claim, owner in claims[names, x.machine] + claims[names, None]:
                if other_rank < rank and clash(claim, x.item):
                    winners[x] = owner
        kept[item] = replace(whole, instances=tuple(x for x in whole.instances if x not in winners))
        if winners:
            lost[item] = next(iter(winners.values()))
        if winners and not kept[item].instances:
            del kept[item]
    return kept, {item: x for item, x in lost.items() if x in kept or x not in classes}


def paired(
    formula: Formula | None, tags: Mapping[str, Sequence[Tag]], model: AssetModel
) -> tuple[list[dict[str, Tag]], tuple[str, ...]]:
    """For each instance the tag of each name, and the tags of the effect that are left over.

    If no tag of the effect finds its partners, the tags of another name seek theirs.
    """
    if not tags:
        return [{}], ()
    effects = parts_of(attributes_of(*_effects(formula))) if formula else ()
    names = sorted(tags, key=lambda x: (x not in effects, -len(tags[x])))
    for name in names:
        others = {x: Partners(model, tags[name], own) for x, own in tags.items() if x != name}
        found, unpaired = [], []
        for anchor in tags[name]:
            each = [_partners(anchor, tags[name], tags[x], own) for x, own in others.items()]
            found += [dict(zip([name, *others], (anchor, *x), strict=True)) for x in product(*each)]
            unpaired += [anchor.name] * (not all(each))
        if found := [x for x in found if len({y.machine for y in x.values()} - {None}) < 2]:
            return found, tuple(dict.fromkeys(unpaired))
    if len({y.machine for x in tags.values() for y in x}) > 1 and max(map(len, tags.values())) == 1:
        raise FourfoldError(
            "these tags are on different machines, whose rows are stacked. To keep the machines "
            'side by side, set machine = "none".'
        )
    return [], tuple(x.name for x in tags[names[0]])


def _partners(
    anchor: Tag, anchors: Sequence[Tag], tags: Sequence[Tag], partners: Partners
) -> list[Tag]:
    """Two names that each stand for one tag go together, wherever those are."""
    return list(tags) if len(anchors) == len(tags) == 1 else partners.of(anchor)


def _effects(formula: Formula) -> tuple[str | Boolean, ...]:
    match formula:
        case Influence(effect=side) | Rule(succedent=side) | Frequency(side) | Law(side):
            return (side,)
        case LeadsTo(effect=name):
            return (name,)
    return ()


def columns_for(names: Iterable[str], sites: Collection[SiteAssets]) -> list[str]:
    """The attributes that a table is read with for some names, which may be classes."""
    found = dict.fromkeys(x.machine_column for x in sites if x.machine_column)
    for name, assets in product(names, sites):
        parts = parts_of([name])
        if not any(map(assets.knows, parts)):
            found[name] = None
        tags = {x: assets.tags_named(x) for x in parts if not _has_column(x, assets)}
        if all(tags.values()):
            with suppress(FourfoldError):  # A tie is named when the item is bound, with its line.
                for own in paired(None, tags, assets.model)[0]:
                    found[renamed_attribute(name, {x: y.column for x, y in own.items()})] = None
    return list(found)


def links_on_classes(item: Item, assets: SiteAssets) -> list[Item]:
    """An ``X ⇝ Y`` item for each pair of alarms that an item on their classes stands for."""
    alarms = SiteAssets(replace(assets.model, tags=assets.alarms))
    tags = {x: own for x in names_used(item.formula) if (own := alarms.tags_named(x))}
    pairs, _ = paired(item.formula, tags, alarms.model)
    each = ({name: x.name for name, x in own.items()} for own in pairs)
    return [replace(item, formula=with_other_names(item.formula, x)) for x in each]
