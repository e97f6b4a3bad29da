"""One site's data, with the knowledge that it is held against."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

from fourfold.grammar.formulas import Item
from fourfold.grammar.judgements import Check
from fourfold.grammar.quantifiers import Missing
from fourfold.grammar.schema import Schema
from fourfold.inputs.assets.model import NO_ASSETS, SiteAssets
from fourfold.inputs.logs.log import NO_LOG, Log
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge import instances, verdicts
from fourfold.kb.knowledge.class_verdicts import ClassCheck, check_on_classes
from fourfold.kb.knowledge.instances import ClassItem, links_on_classes
from fourfold.kb.knowledge.items import ItemIndex, Knowledge
from fourfold.kb.knowledge.layers import Statement
from fourfold.miners.rules.counting import RuleCounter
from fourfold.ontology.individuals import Disclosure
from fourfold.runtime import progress
from fourfold.runtime.memo import remember
from fourfold.runtime.tasks import NOT_SENT

NO_TABLE = Table(Schema(()), {}, {}, 0)


@dataclass(frozen=True, eq=False)
class Site:
    """A table, a log or both. What a site lacks is empty: a table of no rows, or ``NO_LOG``.

    No finding depends on a field with ``compare=False``, so those are no part of a cache key.
    """

    name: str = field(compare=False)
    table: Table
    items: Sequence[Item] = ()
    """The knowledge about the table, bound to its schema. It has the instances of any on
    classes."""
    features: Sequence[str] = field(default=(), compare=False)
    missing: Missing = Missing.DELETE
    """How missing values are treated when an item that is a rule is tested."""
    log: Log = NO_LOG
    links: Sequence[Item] = ()
    """The ``X ⇝ Y`` items, which are about the log."""
    others_links: Sequence[Item] = ()
    """Those that only other sites hold. They are tested here, and explain nothing."""
    neighbours: tuple[tuple[str, str], ...] | None = None
    """The pairs of the log's devices that can act on each other, if they are known."""
    other_logs: Sequence[Log] = field(default=(), compare=False, metadata=NOT_SENT)
    """The logs of all the study's sites, which may have classes that this one lacks."""
    disclosure: Disclosure = field(default=Disclosure.PROTECTED, compare=False)
    background: Sequence[Item] | None = None
    """What is known, where ``items`` are only formulas to be tested."""
    decisions: Sequence[Item] = ()
    """The experts' decisions on single findings. They are applied after mining and judging."""
    statements: Sequence[Statement] = field(default=(), compare=False)
    """The lines of its knowledge, with their authors and layers, and those that are not in
    force."""
    alignment: str | None = field(default=None, compare=False)
    """How its data was translated into shared terms, as its report states that."""
    imputed: Sequence[str] = field(default=(), compare=False)
    """The attributes in which a few missing values were filled in, for a report."""

    assets: SiteAssets = NO_ASSETS
    written: Sequence[Item | ClassItem] = ()
    """The items as they get their verdicts, if any of them is on classes."""

    def holding(self, written: Sequence[Item | ClassItem]) -> "Site":
        """The site with these items, which are bound."""
        if not any(isinstance(x, ClassItem) for x in written):
            return replace(self, items=cast(Sequence[Item], written), written=())
        items = (y for x in written for y in (x.items if isinstance(x, ClassItem) else [x]))
        return replace(self, items=list(dict.fromkeys(items)), written=written)

    def knowing(self, known: Knowledge, has_log: bool = False) -> "Site":
        """The site with some knowledge, which is bound. With a log, X ⇝ Y items are about that."""
        links = known.about_events.items if has_log else []
        site = self.holding([known.on_classes.get(x, x) for x in known.items if x not in links])
        if self.assets.alarms:
            links = [y for x in links for y in links_on_classes(x, self.assets)]
        return replace(site, links=links, decisions=known.decisions, statements=known.statements)

    def bound(self, item: Item) -> Item | ClassItem:
        return instances.bound(item, self.table.schema, self.assets)

    def verdicts_on(self, items: Sequence[Item | ClassItem]) -> list[Check | ClassCheck]:
        """Those on some items that are bound, given the site's knowledge."""

        def test(item: Item, table: Table) -> Check:
            if table is self.table and item in self._checked:
                return self._checked[item]
            found = verdicts.check(item, table.derived(RuleCounter), self.missing, self.known)
            return self._checked.setdefault(item, found) if table is self.table else found

        classes = [x for x in items if isinstance(x, ClassItem)]
        found = iter(check_on_classes(classes, self.table, self.assets, test) if classes else ())
        return [next(found) if isinstance(x, ClassItem) else test(x, self.table) for x in items]

    @cached_property
    def _checked(self) -> dict[Item, Check]:
        return {}

    @cached_property
    def known(self) -> ItemIndex:
        """The items that the model of the knowledge rests on."""
        return ItemIndex(self.items if self.background is None else self.background)

    @property
    def has_log(self) -> bool:
        return self.log.notes != NO_LOG.notes

    def table_for(self, exact: object) -> Table:
        """All rows for an ``exact`` question, and otherwise those outside standstills."""
        return self.table if exact else self.table.running

    @cached_property
    def running(self) -> "Site":
        """The site without its standstills."""
        return self if self.table.running is self.table else replace(self, table=self.table.running)

    @cached_property
    def counter(self) -> RuleCounter:
        return self.table.derived(RuleCounter)

    @cached_property
    def checks(self) -> list[Check]:
        """The verdict on each item, with its evidence. Decisions have no bearing on it."""
        key = "checks", tuple(self.items), tuple(self.known), self.missing
        return remember(self.table, key, self._check_all)

    def _check_all(self) -> list[Check]:
        found: list[Check] = []
        with progress.task("Testing the knowledge", len(self.items)) as advance:
            for item in self.items:
                found += cast(list[Check], self.verdicts_on([item]))
                advance(1)
        return found
