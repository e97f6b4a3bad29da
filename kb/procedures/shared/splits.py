"""The splits that published tables tell, for a procedure's ``Exposure``."""

from collections.abc import Callable, Iterable, Sequence

from fourfold.grammar.formulas import And, Rule, join
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.exposure import Findings, Split
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.site import Site
from fourfold.miners.rules.counting import RuleCounter
from fourfold.ontology.formulas import Cedent, RulePattern


def rule_split(
    rule: RulePattern | None,
    counts: Sequence[int],
    recounter: Recounter,
    within: Cedent | None = None,
) -> list[Split]:
    """What a rule's table tells, perhaps within a group. It is nothing if it cannot be counted."""
    if rule is None:
        return []
    cedents = rule.antecedent, rule.succedent, rule.condition, within
    formulas = [recounter.formula(x) for x in cedents if x]
    if None in formulas:
        return []
    group, succedent, *conditions = filter(None, formulas)
    condition = join(And, conditions) if conditions else None
    return [Split(group, succedent, condition, counts=tuple(counts))]


def counted(splits: Sequence[Split], table: Table) -> list[Split]:
    """Some splits with their counts in a table. Those of means have none."""
    rules = [Rule(x.group, y, x.condition) for x in splits if not isinstance(y := x.succedent, str)]
    tables = map(table.derived(RuleCounter).four_fold, rules)
    return [
        x if isinstance(x.succedent, str) else x._replace(counts=next(tables)[: 2 * len(x.sides)])
        for x in splits
    ]


def table_splits(column: str = "pattern") -> Callable[[Findings, Site], Iterable[Sequence[Split]]]:
    """The ``splits`` of the columns ``a`` to ``d``, which are the table of the rule in a column."""

    def splits(findings: Findings, site: Site) -> Iterable[Sequence[Split]]:
        recounter, counts = Recounter(site), zip(*map(findings.values, "abcd"), strict=True)
        return (
            () if own[0] is None else rule_split(rule, own, recounter)
            for rule, own in zip(findings.values(column), counts, strict=True)
        )

    return splits
