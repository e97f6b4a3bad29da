"""Whether a quantifier is true of a rule's counts, with or without missing values.

A *tally* has 18 counts: for rows whose condition is true (0) or unknown (1), by the truth of the
antecedent and of the succedent, each false (0), unknown (1) or true (2).
"""

from math import floor, log
from statistics import NormalDist

import numpy as np

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.quantifiers import Kind, Missing, Quantifier
from fourfold.miners.statistics.exact import TIE, at_least, log_binomial, log_fisher
from fourfold.runtime.arrays import Counts, Flags, Floats
from fourfold.runtime.jit import inner, kernel, tiered_kernel, total

DELETE, SECURED, OPTIMISTIC = range(3)

Decision = tuple[bool, int, int, int, int]


def missing_code(missing: Missing) -> int:
    """The number by which kernels know a treatment of missing values."""
    return list(Missing).index(missing)


def encode(quantifier: Quantifier, missing: Missing, conditional: bool = True) -> Floats:
    """The terms as rows of kind and two numbers, cheapest first."""
    allowed = {Kind.BELOW_AVERAGE, Kind.BASE, *([] if conditional else [Kind.SUPPORT])}
    if missing is Missing.OPTIMISTIC and quantifier.negative and quantifier.kinds - allowed:
        raise FourfoldError(
            "with missing = optimistic, below_average goes only with base, or with support in "
            "rules without a condition. Drop the other terms, or use delete or secured."
        )
    rows = []
    for term in sorted(quantifier.terms, key=lambda term: term.kind):
        if term.kind is Kind.CHI_SQUARE:
            numbers = (NormalDist().inv_cdf(float(term.threshold) / 2) ** 2, 0.0)
        elif term.kind.is_test:
            numbers = (log(term.threshold) + TIE, float(term.probability or 0))
        else:
            numbers = (term.threshold.numerator, term.threshold.denominator)
        rows.append((term.kind.value, *numbers))
    return np.array(rows, dtype=np.float64)


@inner
def _term_holds(kind: int, x: float, y: float, a: int, b: int, c: int, d: int) -> bool:
    r, k, n = a + b, a + c, a + b + c + d
    if kind >= Kind.LOWER_CRITICAL.value:
        form = (kind - Kind.LOWER_CRITICAL.value) % 3
        hits, trials = (a, r) if form == 0 else (a, r + c) if form == 1 else (a + d, n)
        if kind < Kind.UPPER_CRITICAL.value:
            return log_binomial(hits, trials, y) <= x
        return log_binomial(trials - hits, trials, 1 - y) > x
    if kind == Kind.FISHER.value:
        return a * d > b * c and log_fisher(a, b, c, d) <= x
    if kind == Kind.CHI_SQUARE.value:
        spread = float(r) * k * (c + d) * (b + d)
        return a * d > b * c and n * float(a * d - b * c) ** 2 >= x * spread
    p, q = int(x), int(y)
    if kind == Kind.BASE.value:
        return a >= p
    if kind == Kind.SUPPORT.value:
        return n > 0 and at_least(a, q, n, p)
    if kind == Kind.CONFIDENCE.value:
        return r > 0 and at_least(a, q, r, p)
    if kind == Kind.DOUBLE_IMPLICATION.value:
        return r + c > 0 and at_least(a, q, r + c, p)
    if kind == Kind.EQUIVALENCE.value:
        return n > 0 and at_least(a + d, q, n, p)
    if kind == Kind.ODDS_RATIO.value:
        return a * d > b * c and at_least(a * d, q, b * c, p)
    if kind == Kind.BELOW_AVERAGE.value:
        return r * k > 0 and at_least(r * k, q - p, a * n, q)
    return r * k > 0 and at_least(a * n, q, r * k, p if kind == Kind.LIFT.value else p + q)


@tiered_kernel
def holds(terms: Floats, a: int, b: int, c: int, d: int) -> bool:
    """Whether all encoded terms are true of a four-fold table."""
    for i in range(len(terms)):
        if not _term_holds(int(terms[i, 0]), terms[i, 1], terms[i, 2], a, b, c, d):
            return False
    return True


@kernel
def least_base(terms: Floats, rows: int) -> int:
    """A lower bound on the a of a true rule, if its table has at least so many rows."""
    least = 0
    for i in range(len(terms)):
        kind = int(terms[i, 0])
        if kind == Kind.BASE.value:
            least = max(least, int(terms[i, 1]))
        elif kind == Kind.SUPPORT.value:
            least = max(least, floor(terms[i, 1] / terms[i, 2] * rows * (1 - 1e-12)))
        elif kind == Kind.CONFIDENCE.value and terms[i, 1] > 0:
            least = max(least, 1)
    return least


@inner
def may_reach_lift(terms: Floats, least_k: int, most_others: int) -> bool:
    """Whether the succedent may be rare enough. A lift is at most n / k, where b = 0."""
    for i in range(len(terms)):
        kind, p, q = int(terms[i, 0]), int(terms[i, 1]), int(terms[i, 2])
        if kind in (Kind.LIFT.value, Kind.ABOVE_AVERAGE.value):
            k, lift = max(1, least_k), p if kind == Kind.LIFT.value else p + q
            if not at_least(k + most_others, q, k, lift):
                return False
    return True


@inner
def _is_negative(terms: Floats) -> bool:
    for i in range(len(terms)):  # noqa: SIM110
        if terms[i, 0] == Kind.BELOW_AVERAGE.value:
            return True
    return False


@inner
def _greatest_b_and_c(f: Counts) -> tuple[int, int, int]:
    """b and c when every row that can be in one is, and the rows that can be in either."""
    b = c = either = 0
    for i in range(2):
        b += f[i, 2, 0] + f[i, 2, 1] + f[i, 1, 0]
        c += f[i, 0, 2] + f[i, 1, 2] + f[i, 0, 1]
        either += f[i, 1, 1]
    return b, c, either


@inner
def _range_of_d(f: Counts, a: int) -> tuple[int, int]:
    """The least and the greatest d for a given a, if no unknown row is put into b or c."""
    sure = f[0, 2, 2] + f[0, 2, 1] + f[0, 1, 2]
    optional = f[1, 2, 2] + f[1, 2, 1] + f[1, 1, 2]
    d = f[0, 0, 0] + f[0, 0, 1] + f[0, 1, 0]
    spare = f[1, 0, 0] + f[1, 0, 1] + f[1, 1, 0] + f[0, 1, 1] + f[1, 1, 1]
    return d + max(0, f[0, 1, 1] - (a - sure)), d + spare - max(0, a - sure - optional)


@inner
def _range_of_a(f: Counts) -> tuple[int, int]:
    sure = f[0, 2, 2] + f[0, 2, 1] + f[0, 1, 2]
    return sure, sure + f[0, 1, 1] + f[1, 2, 2] + f[1, 2, 1] + f[1, 1, 2] + f[1, 1, 1]


@inner
def _decide_secured(terms: Floats, f: Counts) -> Decision:
    """Whether a rule is true however the gaps are filled: each term gets its own worst filling."""
    a, d = f[0, 2, 2], f[0, 0, 0]
    b, c, either = _greatest_b_and_c(f)
    # Implicational terms suffer most when b takes all; associational ones when b and c are level.
    level = min(either, max(0, (c - b + either) // 2))
    shown = either
    for i in range(len(terms)):
        if Kind.ABOVE_AVERAGE.value <= terms[i, 0] <= Kind.FISHER.value:
            shown = level
    true = True
    for corner in range(8):
        to_b = level if corner & 1 else either
        more_a, more_d = f[1, 2, 2] * (corner >> 1 & 1), f[1, 0, 0] * (corner >> 2)
        true = true and holds(terms, a + more_a, b + to_b, c + either - to_b, d + more_d)
    # With every gap false, a denominator may vanish.
    rest = f[0, 0, 0] + f[0, 0, 1] + f[0, 1, 0] + f[0, 1, 1]
    true = true and holds(terms, a, f[0, 2, 0] + f[0, 2, 1], f[0, 0, 2] + f[0, 1, 2], rest)
    if not true or not _is_negative(terms):
        return true, a, b + shown, c + either - shown, d
    b, c = f[0, 2, 0], f[0, 0, 2]
    first, last = _range_of_a(f)
    worst, greatest = first, -1.0
    for a in range(first, last + 1):
        d = _range_of_d(f, a)[1]
        if not holds(terms, a, b, c, d):
            return False, a, b, c, d
        lift = a / max(1, a + b) * (a + b + c + d) / max(1, a + c)
        if lift > greatest:
            worst, greatest = a, lift
    return True, worst, b, c, _range_of_d(f, worst)[1]


@inner
def _decide_optimistic(terms: Floats, f: Counts) -> Decision:
    """Whether some filling makes a rule true. All terms must hold of one, so this searches."""
    b, c = f[0, 2, 0], f[0, 0, 2]
    first, last = _range_of_a(f)
    most_d, hopeful, support = _range_of_d(f, first)[1], True, 0.0
    for i in range(len(terms)):
        kind, x, y = int(terms[i, 0]), terms[i, 1], terms[i, 2]
        if kind == Kind.SUPPORT.value:
            support = max(support, x / y)
        elif kind != Kind.LIFT.value and kind != Kind.ABOVE_AVERAGE.value:
            hopeful = hopeful and _term_holds(kind, x, y, last, b, c, most_d)
    for a in range(last, max(first, least_base(terms, 0)) - 1 if hopeful else last, -1):
        least, most = _range_of_d(f, a)
        if support:
            most = max(least, min(most, floor(a / support * (1 + 1e-15)) - a - b - c))
        if holds(terms, a, b, c, most):
            return True, a, b, c, most
    # A term with the threshold 0 asks only for a row in its denominator.
    low_b, low_c, either = _greatest_b_and_c(f)
    if holds(terms, f[0, 2, 2], low_b + either, low_c, f[0, 0, 0]):
        return True, f[0, 2, 2], low_b + either, low_c, f[0, 0, 0]
    return False, last, b, c, _range_of_d(f, last)[1]


@inner
def _decide_optimistic_negative(terms: Floats, f: Counts) -> Decision:
    """Whether some filling makes a ``below_average`` rule true.

    It tries the lowest lift that reaches the base: as few rows in a as will do, and r level with k.
    """
    a, d = f[0, 2, 2], f[0, 0, 0]
    b, c, either = _greatest_b_and_c(f)
    n = a + b + c + d + either
    wanted = max(0, least_base(terms, n) - a)
    for i in range(len(terms)):
        if terms[i, 0] == Kind.SUPPORT.value:
            wanted += not _term_holds(
                Kind.SUPPORT.value, terms[i, 1], terms[i, 2], a + wanted, n - a - wanted, 0, 0
            )
    joining = min(wanted, f[1, 2, 2])
    from_b, from_c = f[0, 2, 1] + f[1, 2, 1], f[0, 1, 2] + f[1, 1, 2]
    moved = min(wanted - joining, from_b + from_c + either)
    rest = b + c + either - moved
    b = min(
        max((rest + 1) // 2, b - min(from_b, moved), rest - c - either),
        b + either,
        rest - c + min(from_c, moved),
    )
    a += joining + moved
    return holds(terms, a, b, rest - b, d), a, b, rest - b, d


@inner
def decide(terms: Floats, missing: int, f: Counts) -> Decision:
    """Whether a tally makes the rule true, and the four-fold table that decides."""
    a, b, c, d = f[0, 2, 2], f[0, 2, 0], f[0, 0, 2], f[0, 0, 0]
    if missing == DELETE or total(f) == a + b + c + d:
        return holds(terms, a, b, c, d), a, b, c, d
    if missing == SECURED:
        return _decide_secured(terms, f)
    return (
        _decide_optimistic_negative(terms, f)
        if _is_negative(terms)
        else _decide_optimistic(terms, f)
    )


@tiered_kernel
def _decide_all(terms: Floats, missing: int, tallies: Counts, true: Flags, counts: Counts) -> None:
    for i in range(len(true)):
        true[i], counts[i, 0], counts[i, 1], counts[i, 2], counts[i, 3] = decide(
            terms, missing, tallies[i]
        )


def verify(terms: Floats, missing: Missing, tallies: Counts) -> tuple[Flags, Counts]:
    """Whether each tally makes its rule true, and the four-fold tables that decide."""
    true, counts = np.empty(len(tallies), np.bool_), np.empty((len(tallies), 4), np.int64)
    _decide_all(terms, missing_code(missing), tallies, true, counts)
    return true, counts


def known_counts(tallies: Counts) -> Counts:
    """The four-fold tables of the rows in which nothing is unknown."""
    return tallies[:, 0, [2, 2, 0, 0], [2, 0, 2, 0]]


def true_of(quantifier: Quantifier, counts: Counts) -> Flags:
    """Whether a quantifier is true of each of some four-fold tables."""
    tallies = np.zeros((len(counts), 2, 3, 3), np.int64)
    tallies[:, 0, [2, 2, 0, 0], [2, 0, 2, 0]] = counts
    return verify(encode(quantifier, Missing.DELETE), Missing.DELETE, tallies)[0]
