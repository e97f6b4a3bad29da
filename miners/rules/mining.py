"""The entry point of 4ft-Miner: it takes a table and a question, and gives the rules."""

from fourfold.inputs.tables.table import Table
from fourfold.miners.rules import default, search
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.settings import RuleSettings
from fourfold.miners.rules.space import RuleSpace, refuse_if_huge
from fourfold.runtime.cluster import Cluster
from fourfold.runtime.progress import log


def table_to_search(table: Table, question: RuleSettings) -> Table:
    """The default question leaves out standstills, and also asks which cells are missing."""
    return table if question.quantifier else table.running.with_gaps


def rule_space(table: Table, question: RuleSettings) -> RuleSpace:
    """The candidate rules of a question."""
    return RuleSpace(
        table, default.default_cedents(table, question, question.contrast_columns).cedents
    )


def mine(
    table: Table,
    question: RuleSettings,
    space: RuleSpace | None = None,
    cluster: Cluster | None = None,
) -> RuleSet:
    """The rules that answer a question. Its size is logged and checked before the search."""
    space = space or rule_space(table, question)
    if question.quantifier:
        refuse_if_huge(space.size)
    log.info("Trying %s candidate rules on %s rows.", f"{space.size:,}", f"{table.rows:,}")
    if question.quantifier:
        return search.search(table, question, space, cluster=cluster)
    return default.search(table, question, space, cluster=cluster)
