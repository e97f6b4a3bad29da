"""Deduction: when is one rule true in every table in which another is?

A row lies in one of five cells of a rule: a, b, c, d, or outside its condition. Going from
premise to conclusion moves rows between cells. Each kind of term survives some moves and not
others, so a deduction is sound when logic allows only moves that every term survives.
"""

from functools import cache
from itertools import product

from fourfold.grammar.formulas import Rule
from fourfold.grammar.logic import Worlds
from fourfold.grammar.quantifiers import Kind, Quantifier, QuantifierTerm
from fourfold.grammar.schema import Schema

Cells = tuple[int, int, int, int, int]
"""The kinds of row in a, b, c, d and outside the condition."""

_CELLS = "abcdo"

# Where the rows of a, b, c, d and o(utside) may go. A term may survive in several ways.
_BASE = ["a abcdo abcdo abcdo abcdo"]
_SUPPORT = ["a abcdo abcdo abcdo ao"]
_IMPLICATIONAL = ["a abcdo acdo acdo acdo"]
_DOUBLE_IMPLICATIONAL = ["a abcdo abcdo ado ado"]
_EQUIVALENCE = ["ad abcdo abcdo ad ado"]
_ABOVE_AVERAGE = ["a abdo acdo d do", "a acdo abdo d do"]
_SYMMETRIC_ASSOCIATIONAL = [
    "a abdo acdo d ado",
    "a acdo abdo d ado",
    "d abdo acdo a ado",
    "d acdo abdo a ado",
]
_BELOW_AVERAGE = ["a b c bcdo bco", "a c b bcdo bco"]
_NOTHING = ["a b c d o"]

_ALLOWED_MOVES = {
    Kind.BASE: _BASE,
    Kind.SUPPORT: _SUPPORT,
    Kind.CONFIDENCE: _IMPLICATIONAL,
    Kind.LOWER_CRITICAL: _IMPLICATIONAL,
    Kind.UPPER_CRITICAL: _IMPLICATIONAL,
    Kind.DOUBLE_IMPLICATION: _DOUBLE_IMPLICATIONAL,
    Kind.DOUBLE_LOWER_CRITICAL: _DOUBLE_IMPLICATIONAL,
    Kind.DOUBLE_UPPER_CRITICAL: _DOUBLE_IMPLICATIONAL,
    Kind.EQUIVALENCE: _EQUIVALENCE,
    Kind.EQUIVALENCE_LOWER_CRITICAL: _EQUIVALENCE,
    Kind.EQUIVALENCE_UPPER_CRITICAL: _EQUIVALENCE,
    Kind.ABOVE_AVERAGE: _ABOVE_AVERAGE,
    Kind.LIFT: _ABOVE_AVERAGE,
    Kind.FISHER: _SYMMETRIC_ASSOCIATIONAL,
    Kind.CHI_SQUARE: _SYMMETRIC_ASSOCIATIONAL,
    Kind.ODDS_RATIO: _SYMMETRIC_ASSOCIATIONAL,
    Kind.BELOW_AVERAGE: _BELOW_AVERAGE,
}
_TRUE_OF_ANY_ROWS_AT_ZERO = {
    Kind.SUPPORT,
    Kind.CONFIDENCE,
    Kind.DOUBLE_IMPLICATION,
    Kind.EQUIVALENCE,
    Kind.LIFT,
}


def cells(antecedent: int, succedent: int, condition: int, everything: int) -> Cells:
    """The kinds of row in each of a rule's five cells, from the truth sets of its cedents."""
    inside, outside = antecedent & condition, condition & ~antecedent
    return (
        inside & succedent,
        inside & ~succedent,
        outside & succedent,
        outside & ~succedent,
        everything ^ condition,
    )


def cells_of(rule: Rule, worlds: Worlds) -> Cells:
    truths = map(worlds.truth, (rule.antecedent, rule.succedent, rule.condition))
    return cells(next(truths), next(truths), next(truths), worlds.everything)


def forbidden_rows(conclusion: Cells, quantifier: Quantifier) -> list[Cells]:
    """For each way to deduce a conclusion, the kinds of row that each premise cell must lack."""
    ways = []
    for targets in _forbidden_moves(quantifier):
        a, b, c, d, o = (sum(conclusion[j] for j in banned) for banned in targets)
        ways.append((a, b, c, d, o))
    return ways


def is_deducible(premise: Cells, ways: list[Cells]) -> bool:
    """Whether a premise gives the conclusion for which ``forbidden_rows`` found these ways.

    A premise whose antecedent excludes its succedent is never true, and never used.
    """
    a, b, c, d, o = premise
    return bool(a) and any(
        not (a & w[0] or b & w[1] or c & w[2] or d & w[3] or o & w[4]) for w in ways
    )


def follows(premise: Rule, conclusion: Rule, quantifier: Quantifier, schema: Schema) -> bool:
    """Whether the conclusion is true in every table in which the premise is."""
    parts = [x for r in (premise, conclusion) for x in (r.antecedent, r.succedent, r.condition)]
    worlds = Worlds(schema, filter(None, parts))
    return is_deducible(
        cells_of(premise, worlds), forbidden_rows(cells_of(conclusion, worlds), quantifier)
    )


@cache
def _forbidden_moves(quantifier: Quantifier) -> frozenset[tuple[tuple[int, ...], ...]]:
    """The cells that each cell's rows must not move to, for each way all terms survive."""
    has_base = quantifier.threshold(Kind.BASE) > 0 or quantifier.threshold(Kind.SUPPORT) > 0
    choices = {tuple(_allowed_moves(term, has_base)) for term in quantifier.terms}
    return frozenset(
        tuple(
            tuple(j for j, cell in enumerate(_CELLS) if any(cell not in x for x in allowed))
            for allowed in zip(*(way.split() for way in choice), strict=True)
        )
        for choice in product(*choices)
    )


def _allowed_moves(term: QuantifierTerm, has_base: bool) -> list[str]:
    if term.kind in _TRUE_OF_ANY_ROWS_AT_ZERO and not term.threshold and not has_base:
        return _NOTHING  # Such a term says only that its denominator is not 0.
    return _ALLOWED_MOVES[term.kind]
