"""Slow and obvious twins of the fast code, written from the definitions alone."""

from fractions import Fraction
from functools import cache
from itertools import combinations, product
from math import comb

from scipy.stats import chi2


@cache
def binomial(successes, trials, p):
    return sum(comb(trials, i) * p**i * (1 - p) ** (trials - i) for i in successes)


@cache
def fisher(a, b, c, d):
    ways = sum(comb(a + c, i) * comb(b + d, a + b - i) for i in range(a, min(a + b, a + c) + 1))
    return Fraction(ways, comb(a + b + c + d, a + b))


def term_holds(term, a, b, c, d):
    name, t, p = term.kind.spelling, term.threshold, term.probability
    r, k, n = a + b, a + c, a + b + c + d
    if "critical" in name:
        hits, m = {"double": (a, r + c), "equivalence": (a + d, n)}.get(name.split("_")[0], (a, r))
        if "lower" in name:
            return binomial(range(hits, m + 1), m, p) <= t
        return binomial(range(hits + 1), m, p) > t
    try:
        return {
            "base": lambda: a >= t,
            "support": lambda: Fraction(a, n) >= t,
            "confidence": lambda: Fraction(a, r) >= t,
            "double_implication": lambda: Fraction(a, r + c) >= t,
            "equivalence": lambda: Fraction(a + d, n) >= t,
            "above_average": lambda: Fraction(a, r) / Fraction(k, n) >= 1 + t,
            "lift": lambda: Fraction(a, r) / Fraction(k, n) >= t,
            "below_average": lambda: Fraction(a, r) / Fraction(k, n) <= 1 - t,
            "odds_ratio": lambda: a * d >= t * b * c and a * d > b * c,
            "fisher": lambda: a * d > b * c and fisher(a, b, c, d) <= t,
            "chi_square": lambda: (
                a * d > b * c
                and n * (a * d - b * c) ** 2 / (r * k * (c + d) * (b + d)) >= critical(t)
            ),
        }[name]()
    except ZeroDivisionError:
        return False


@cache
def critical(alpha):
    return chi2.isf(float(alpha), 1)


@cache
def _term_test(term):
    return cache(lambda table: term_holds(term, *table))


def truth_test(quantifier):
    """A function that says whether the quantifier is true of a tuple (a, b, c, d)."""
    tests = list(map(_term_test, quantifier.terms))
    return lambda table: all(test(table) for test in tests)


def fillings(rows):
    """Every four-fold table that filling the gaps can give.

    A row is the truth of antecedent, succedent and condition, each True, False or None.
    """
    tables = {(0, 0, 0, 0)}
    for row in rows:
        options = product(*([True, False] if x is None else [x] for x in row))
        steps = {
            tuple(int(z and i == 2 * (not x) + (not y)) for i in range(4)) for x, y, z in options
        }
        tables = {(a + i, b + j, c + k, d + m) for a, b, c, d in tables for i, j, k, m in steps}
    return tables


def kleene(join, values):
    decisive = join == "or"
    return decisive if decisive in values else None if None in values else not decisive


def coefficients(text, categories):
    kind, sizes = text.rsplit(" ", 1)
    least, most = int(sizes[0]), int(sizes[-1])
    k, found = len(categories), set()
    for size in range(least, min(most, k - 1) + 1):
        runs = [frozenset((categories * 2)[i : i + size]) for i in range(k)]
        found |= {
            "subsets": set(map(frozenset, combinations(categories, size))),
            "intervals": set(runs[: k - size + 1]),
            "cyclic intervals": set(runs),
            "left cuts": {runs[0]},
            "right cuts": {runs[k - size]},
            "cuts": {runs[0], runs[k - size]},
        }[kind]
    return found


def cedents(partials, categories):
    """Every cedent, as partial cedents of a connective and literals (name, categories, negated)."""
    choices = []
    for partial in partials:
        offers, own = partial["attributes"], []
        for length in range(partial["length"][0], partial["length"][1] + 1):
            for names in combinations(offers, length):
                classes = [offers[x]["class"] for x in names if "class" in offers[x]]
                lacking = [x for x in offers if offers[x].get("required") and x not in names]
                if len(set(classes)) < len(classes) or (names and lacking):
                    continue
                literals = [
                    [
                        (name, alpha, negated)
                        for alpha in coefficients(offers[name]["coefficients"], categories[name])
                        for negated in {"positive": [0], "negated": [1], "both": [0, 1]}[
                            offers[name].get("sign", "positive")
                        ]
                    ]
                    for name in names
                ]
                own += [(partial["join"], chosen) for chosen in product(*literals)]
        choices.append(own)
    return [tuple(x for x in parts if x[1]) for parts in product(*choices)]


def truths(cedent, rows):
    def literal(row, name, alpha, negated):
        return None if row[name] is None else (row[name] in alpha) != bool(negated)

    return [
        kleene("and", [kleene(join, [literal(row, *x) for x in part]) for join, part in cedent])
        for row in rows
    ]


def candidates(question, categories):
    sides = [
        cedents(question.get(x, []), categories) for x in ("antecedent", "succedent", "condition")
    ]
    for rule in product(*sides):
        names = [x[0] for cedent in rule for _, part in cedent for x in part]
        if rule[0] and rule[1] and len(set(names)) == len(names):
            yield rule


def text(cedent):
    """A cedent of attributes whose categories are small numbers, as fourfold prints it."""
    parts = []
    for join, part in cedent:
        words = [
            (name, f"{'¬' * negated}{name}({', '.join(map(str, sorted(alpha)))})")
            for name, alpha, negated in part
        ]
        words.sort()
        parts += words if join == "and" else [(words[0][0], " ∨ ".join(x for _, x in words))]
    parts = [x for _, x in sorted(parts)]
    return " ∧ ".join(f"({x})" if "∨" in x and len(parts) > 1 else x for x in parts) or None


def four_fold(xs, ys, zs, weights):
    counts = [0, 0, 0, 0]
    for x, y, z, weight in zip(xs, ys, zs, weights, strict=True):
        if z and x is not None and y is not None:
            counts[2 * (not x) + (not y)] += weight
    return tuple(counts)
