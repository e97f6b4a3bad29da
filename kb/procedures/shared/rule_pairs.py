"""From a question for rules to the search for direct links among the same attributes."""

from collections.abc import Collection, Iterator

import numpy as np

from fourfold.inputs.baskets.table import BasketTable
from fourfold.kb.knowledge.filtering.merit import interactions
from fourfold.kb.knowledge.stand_ins import named_by, representative
from fourfold.kb.knowledge.synthesis import rules_by_pair
from fourfold.kb.procedures.base import AnyResult
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import ROW, firsts
from fourfold.miners.copies.groups import copy_groups
from fourfold.miners.links.definitions import Definition
from fourfold.miners.links.search import LinkBrief, LinkMap, find_links
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import Codes
from fourfold.runtime.runner import Runner

_MOST_ITEMS = 60
"""Of baskets, the items of the strongest rules are searched: those of at least 30 pairs."""


def is_mapped(result: AnyResult) -> bool:
    """Whether a question for rules asks about everything, by the default test."""
    asked = result.settings
    is_aimed = asked.target or asked.succedent or asked.quantifier
    return not (is_aimed or isinstance(result.site.table, BasketTable))


def direct_links(result: AnyResult, runner: Runner) -> LinkMap:
    """The links among a question's attributes, or with a target those of the target."""
    rules: RuleSet = result.mined
    table, target = result.site.table.running, result.settings.target
    pairs = rules_by_pair(rules, bool(target))
    names = [x.attribute.name for x in rules.literals.entries]
    if not is_mapped(result):
        most = _MOST_ITEMS if isinstance(table, BasketTable) else None
        names = list(dict.fromkeys(x for pair in pairs for x in pair))[:most]
    usable = {x for x in names if x in table.schema and not table.schema[x].is_time}
    folded = [] if target else list(_near_copies(result.site, usable))
    usable -= {y for x in folded for y in x.copies}
    shown = () if rules.quantifier else tuple(sorted(x for x in pairs if usable.issuperset(x)))
    effects = (table.schema[target].name,) if target else ()
    found = runner.search(find_links, table, LinkBrief(tuple(sorted(usable)), shown, effects))
    return found._replace(definitions=(*folded, *found.definitions))


def _near_copies(site: Site, names: Collection[str]) -> Iterator[Definition]:
    """The groups that the rules do not fold. Which member got a link would be left to chance.

    Two near-copies stay apart, since they are as often a cause and its effect.
    """
    for group in copy_groups(site.table):
        if len(group.names) > 2 and all(x in names for x in group.names):
            first = representative(group, (), named_by(site.known))
            yield Definition(first, (), copies=tuple(x for x in group.names if x != first))


def joint_rules(result: AnyResult) -> Codes:
    """The positions among the mined rules of a few leaders with the clearest interaction.

    No link between two attributes stands for them.
    """
    rules: RuleSet = result.mined
    leaders = np.array(result.judgement.details, np.int64)[firsts(result.findings)]
    leaders = np.sort(leaders[rules.lengths[leaders] > 2])
    if not (len(leaders) and is_mapped(result)):
        return leaders[:0]
    z, own = interactions(rules, leaders), rules.take(leaders)
    order = np.argsort(-z, kind="stable")[: np.count_nonzero(z >= rules.families.rules.critical_z)]
    about = np.sort(rules.literals.attribute[np.hstack(own.cedents)[order]])
    return np.asarray(leaders[order[np.sort(np.unique(about, True, axis=0)[1])[:ROW]]])
