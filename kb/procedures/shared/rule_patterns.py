"""The patterns of mined rules."""

from functools import partial
from typing import Any

from fourfold.miners.rules.ruleset import RuleSet
from fourfold.ontology.formulas import FormulaRecords, RulePattern
from fourfold.runtime.memo import remember


def rule_patterns(rules: RuleSet, formulas: FormulaRecords) -> list[RulePattern]:
    """The record of each rule. Each distinct cedent is made into a formula only once."""
    literals, sides = rules.literals, list[Any]()
    for cedents in rules.cedents:
        rows = list(map(tuple, cedents.tolist()))
        distinct = {x: remember(literals, x, partial(literals.cedent, x)) for x in set(rows)}
        records = {row: formulas.cedent(x) for row, x in distinct.items() if x}
        sides.append(map(records.get, rows))
    return list(map(formulas.rule_of, *sides))
