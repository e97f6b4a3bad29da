"""The splits that published tables tell, for a procedure's ``Exposure``."""

from collections.abc import Callable, Iterable, Sequence

from fourfold.grammar.formulas import And, join
from fourfold.kb.procedures.exposure import Findings, Split
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.site import Site
from fourfold.ontology.formulas import Cedent, RulePattern


def rule_split(
    rule: RulePattern | None, recounter: Recounter, within: Cedent | None = None
) -> list[Split]:
    """What a rule's table tells, perhaps within a group. It is nothing if it cannot be counted."""
    if rule is None:
        return []
    cedents = rule.antecedent, rule.succedent, rule.condition, within
    formulas = [recounter.formula(x) for x in cedents if x]
    if None in formulas:
        return []
    group, succedent, *conditions = filter(None, formulas)
    return [Split(group, succedent, join(And, conditions) if conditions else None)]


def table_splits(column: str = "pattern") -> Callable[[Findings, Site], Iterable[Sequence[Split]]]:
    """The ``splits`` of the columns ``a`` to ``d``, which are the table of the rule in a column."""

    def splits(findings: Findings, site: Site) -> Iterable[Sequence[Split]]:
        recounter, counts = Recounter(site), findings.column("a").to_list()
        return (
            () if a is None else rule_split(rule, recounter)
            for rule, a in zip(findings.values(column), counts, strict=True)
        )

    return splits
