"""The patterns of mined rules."""

from typing import Any

from fourfold.miners.rules.ruleset import RuleSet
from fourfold.ontology.formulas import FormulaRecords, RulePattern


def rule_patterns(rules: RuleSet, formulas: FormulaRecords) -> list[RulePattern]:
    """The record of each rule. Each distinct cedent is made into a formula only once."""
    sides: list[Any] = []
    for cedents in rules.cedents:
        rows = list(map(tuple, cedents.tolist()))
        distinct = {row: rules.literals.cedent(row) for row in set(rows)}
        records = {row: formulas.cedent(x) for row, x in distinct.items() if x}
        sides.append(map(records.get, rows))
    return list(map(formulas.rule_of, *sides))
