"""The miner's front door: a table and a question in, rules out."""

from fourfold.inputs.tables.table import Table
from fourfold.miners.rules import default, search
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.settings import RuleSettings
from fourfold.miners.rules.space import Space, refuse_if_huge
from fourfold.runtime.progress import log


def space_of(table: Table, question: RuleSettings) -> Space:
    """The candidate rules of a question."""
    return Space(table, default.default_cedents(table, question, question.contrast_columns).cedents)


def mine(
    table: Table, question: RuleSettings, threads: int | None = None, space: Space | None = None
) -> RuleSet:
    """Answer a question. Its size is told, and checked, before the search starts."""
    space = space or space_of(table, question)
    refuse_if_huge(space.size)
    log.info("Trying %s candidate rules on %s rows.", f"{space.size:,}", f"{table.rows:,}")
    if question.quantifier:
        return search.search(table, question, space, threads)
    return default.search(table, question, space, threads)
