"""Default questions try one attribute for each group of near-copies."""

from typing import TypeVar

from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.stand_ins import stand_ins
from fourfold.kb.procedures.site import Site
from fourfold.miners.hypercells.settings import HypercellSettings
from fourfold.miners.rules.default import MAX_CATEGORIES, usable_attributes
from fourfold.miners.rules.ruleset import StandIns
from fourfold.miners.rules.settings import RuleSettings

Settings = TypeVar("Settings", RuleSettings, HypercellSettings)


def folded(site: Site, table: Table, settings: Settings) -> tuple[Settings, StandIns]:
    """A default question on a view of a site's table, without the near-copies that it skips.

    One that names its columns stays as it is, and so does one that would be left with just one.
    """
    targets = [site.table.schema[settings.target].name] if settings.target else []
    found = {} if settings.columns else stand_ins(site.table, targets, site.known)
    left = (x for x in site.table.schema if x.name not in found and x.size <= MAX_CATEGORIES)
    if not found or sum(x.formula != x.name for x in left) < 2:
        return settings, {}
    kept = (x.name for x in usable_attributes(table) if (x.gap_of or x.name) not in found)
    return settings.model_copy(update={"columns": tuple(kept)}), found
