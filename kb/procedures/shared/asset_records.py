"""A site's asset model, and the instances of its items, as a report has them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from fourfold.grammar.formulas import And, Frequency, Influence, Law, Rule, join
from fourfold.grammar.judgements import Check, Verdict
from fourfold.grammar.printing import show
from fourfold.grammar.renaming import names_used
from fourfold.grammar.units import symbol
from fourfold.inputs.assets.machines import part_words
from fourfold.inputs.assets.model import SiteAssets, Tag, closure
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.class_verdicts import (
    ClassCheck,
    InstanceCheck,
    rows_of,
    share_of,
    tested_tau,
)
from fourfold.kb.knowledge.instances import Instance, at_machines
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Split
from fourfold.kb.procedures.shared.curves import curve
from fourfold.kb.procedures.shared.items import law_figures
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.shared.splits import counted
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import grouped
from fourfold.ontology.assets import AssetRecord, TagClassRecord, TagRecord, tag_class_iri
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.iris import attribute_iri, segment
from fourfold.ontology.kinds.items import InstanceRecord, ItemFinding
from fourfold.ontology.kinds.logs import event_class
from fourfold.ontology.resources import Iri
from fourfold.ontology.vocabulary import SHARED

_MOST_CURVES = 3
"""The exceptions of an item that are drawn. More lines than that cannot be told apart."""


class AssetRecords:
    """Those of one data set. What the user gave no IRI gets one below the data set's."""

    def __init__(self, assets: SiteAssets, data: str) -> None:
        self._assets, self._model, self._data = assets, assets.model, data

    def tag_iri(self, tag: Tag) -> Iri:
        return Iri(_own(tag.iri) or f"{self._data}/tag/{segment(tag.name)}")

    def asset_iri(self, key: str) -> Iri:
        return Iri(_own(self._model.assets[key].iri) or f"{self._data}/asset/{segment(key)}")

    def _class_iri(self, key: str) -> Iri:
        own = self._model.classes[key]
        return Iri(_own(own.iri) or tag_class_iri(own.name))

    def fields(self, site: Site, least: int, events: Mapping[str, int]) -> dict[str, Any]:
        """The tags that the data has, with their assets and classes. Rare ones may name someone."""
        model, rows = (
            self._model,
            _rows_by_machine(site.table) if self._assets.machine_column else {},
        )
        tags = [x for x in model.tags if x.column in site.table.schema]
        tags = [x for x in tags if not (rows and x.machine) or rows.get(x.machine, 0) >= least]
        alarms = [x for x in self._assets.alarms if events.get(x.name, 0) >= least]
        places = [y for x in (*tags, *alarms) for y in x.assets]
        assets = closure(places, lambda x: model.assets[x].part_of + model.assets[x].fed_by)
        kinds = (y for x in (*tags, *alarms) for y in x.classes)
        classes = closure(kinds, lambda x: model.classes[x].wider)
        is_alarm = set(alarms).__contains__
        return {
            "tags": tuple(self._tag(x, is_alarm) for x in grouped([*tags, *alarms], self.tag_iri)),
            "assets": tuple(map(self._asset, chain(*assets))),
            "tag_classes": tuple(map(self._class, chain(*classes))),
        }

    def _tag(self, alike: Sequence[Tag], is_alarm: Callable[[Tag], bool]) -> TagRecord:
        """Where machines come as rows, one tag is on each."""
        tag = alike[0]
        read = (event_class(x.name).iri if is_alarm(x) else attribute_iri(x.column) for x in alike)
        return TagRecord(
            iri=self.tag_iri(tag),
            name=tag.name,
            read_as=tuple(map(Iri, read)),
            classes=tuple(map(self._class_iri, tag.classes)),
            assets=tuple(self.asset_iri(y) for x in alike for y in x.assets),
            unit=symbol(tag.unit) if tag.unit else None,
        )

    def _asset(self, key: str) -> AssetRecord:
        own = self._model.assets[key]
        wholes, feeders = (tuple(map(self.asset_iri, x)) for x in (own.part_of, own.fed_by))
        path = [key] if own.iri else [x[0] for x in self._model.wholes([key])]
        name = " ".join(self._model.assets[x].name for x in path[::-1])
        return AssetRecord(iri=self.asset_iri(key), name=name, part_of=wholes, fed_by=feeders)

    def _class(self, key: str) -> TagClassRecord:
        own = self._model.classes[key]
        wider = tuple(map(self._class_iri, own.wider))
        return TagClassRecord(iri=self._class_iri(key), name=own.name, wider=wider)


def _own(iri: str) -> str:
    """A user's IRI, unless it was relative or lies where only fourfold mints."""
    return "" if iri.startswith((SHARED[:-1], "https://site.invalid/")) else iri


def _rows_by_machine(table: Table) -> dict[str | None, int]:
    if not table.length or not (machines := table.machines):
        return {}
    rows = table.count(machines.codes, len(machines.names)).tolist()
    return dict(zip(machines.names, rows, strict=True))


def instance_labels(found: ClassCheck, assets: SiteAssets) -> list[str]:
    """What each instance is called: "WT07's generator", or more where that is not enough."""
    model = assets.model

    def place(own: Instance) -> str:
        tag = own.tags[0] if own.tags else Tag("this site")
        part = part_words(tag, model)
        return "'s ".join(filter(None, [own.machine or tag.machine, part])) or tag.name

    def with_tags(own: Instance, count: int) -> str:
        names = " with ".join(x.name for x in own.tags[:count])
        return f"{own.machine}'s {names}" if assets.by_rows else names

    instances = [x.instance for x in found.instances]
    labels = list(map(place, instances))
    for count in (1, None):
        uses = Counter(labels)
        each = zip(instances, labels, strict=True)
        labels = [with_tags(x, count or len(x.tags)) if uses[y] > 1 else y for x, y in each]
    return labels


def instance_noun(found: ClassCheck, assets: SiteAssets) -> str:
    """What the instances are, in the plural: machines, or else the tags of the effect's class."""
    machines = [x.instance.machine for x in found.instances]
    if all(machines) and len(set(machines)) == len(machines):
        return "machines"
    anchor = next((x.instance.tags[0] for x in found.instances if x.instance.tags), None)
    names = (x for x in names_used(found.on.item.formula) if anchor in assets.tags_named(x))
    name = next(names, "instance")
    return name + "s" * (not name.endswith("s"))


def instance_records(
    iri: str, found: ClassCheck, site: Site, context: ReportContext
) -> tuple[InstanceRecord, ...]:
    """The instances of a finding. They have no counts, and one on a small group has no verdict."""
    records, least = AssetRecords(site.assets, context.data_set.iri), context.smallest_group
    item, typical = context.formulas.pattern(found.on.item.formula), found.sibling
    drawn = [typical, *found.exceptions[:_MOST_CURVES]]
    labels, rows = instance_labels(found, site.assets), _rows_by_machine(site.table)
    made: list[InstanceRecord] = []
    for x, label in zip(found.instances, labels, strict=True):
        own, check = x.instance, x.check
        if own.machine and rows.get(own.machine, 0) < least:
            continue
        made.append(
            InstanceRecord(
                iri=(part := f"{iri}/instance/{len(made) + 1}"),
                rank=len(made) + 1,
                label=label,
                in_tags=show(own.in_tags),
                instance_of=Iri(item.iri),
                tested_as=context.formulas.pattern(own.item.formula),
                machine=own.machine,
                tags=tuple(map(records.tag_iri, own.tags)),
                assets=tuple(records.asset_iri(y) for x in own.tags[:1] for y in x.assets),
                **(_evidence(x, context) if is_public(check, least) else _TOO_FEW),
            )
        )
        if any(x is y for y in drawn) and is_public(check, least) and _has_means(check, site):
            table = rows_of(own.machine, site.table, site.assets).running
            made[-1] = replace(made[-1], points=curve(part, own.item.formula, table, least))
    return tuple(made)


_TOO_FEW: dict[str, Any] = {"verdict": Verdict.TOO_FEW_ROWS}


def is_public(check: Check, least: int) -> bool:
    """Whether no group that a verdict tells of is small."""
    formula, sizes = check.item.formula, [check.rows]
    if check.counts and not (isinstance(formula, Influence) and isinstance(formula.cause, str)):
        a, b, c, d = check.counts
        sizes += [a, b] if isinstance(formula, Frequency) else [a + b, c + d]
    return not any(0 < x < least for x in sizes)


def public_check(found: ClassCheck, least: int) -> Check:
    """An item's verdict by the instances that may be published. It is true only if all may be."""
    kept = tuple(x for x in found.instances if is_public(x.check, least))
    own, is_whole = replace(found, instances=kept).check, len(kept) == len(found.instances)
    is_open = not is_whole and own.verdict in (Verdict.TRUE, Verdict.NOT_TESTED)
    return replace(own, verdict=Verdict.TOO_FEW_ROWS) if is_open else own


def _has_means(check: Check, site: Site) -> bool:
    """Whether an item's curve is of means. That of a label would be of counts."""
    formula = check.item.formula
    effect = formula.left if isinstance(formula, Law) else getattr(formula, "effect", None)
    return isinstance(effect, str) and site.table.schema[effect].size > 2


def _evidence(found: InstanceCheck, context: ReportContext) -> dict[str, Any]:
    check, share = found.check, share_of(found.check)
    low, high = (round(x, 2) for x in check.interval) if check.interval else (None, None)
    law = law_figures(check.fit) if check.fit else {}
    return {
        "verdict": check.verdict,
        "is_exception": found.is_exception or None,
        "rows": check.rows or None,
        "tau": None if check.tau is None else round(tested_tau(check), 2),
        "tau_low": low,
        "tau_high": high,
        "share": None if share is None else round(share, 2),
        **law | ({} if context.disclosure is Disclosure.OPEN else {"longest_from": None}),
    }


def instance_splits(finding: ItemFinding, site: Site, recounter: Recounter) -> list[Split]:
    """What the instances tell whose verdicts rest on a table or a threshold."""
    found = []
    for own in (x for x in finding.instances if x.rows):
        at = at_machines([own.machine], site.assets) if own.machine else None
        formula = recounter.item(own.tested_as)
        where = list(filter(None, [getattr(formula, "condition", None), at]))
        condition = join(And, where) if where else None
        match formula:
            case Rule(group, outcome) | Influence(group, outcome) if not isinstance(group, str):
                found.append(Split(group, outcome, condition))
            case Frequency(subject) if condition:
                found.append(Split(condition, subject, both_sides=False))
            case Law(left) if condition:
                found.append(Split(condition, left, both_sides=False))
    return counted(found, site.table)
