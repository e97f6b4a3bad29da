"""A reader who has only a site's published files, and adds and subtracts their counts.

It shares no code with the gate: it parses the Turtle itself, and reasons on kinds of row.
"""

from collections import defaultdict
from functools import cache
from itertools import combinations_with_replacement, product

import numpy as np
from pyoxigraph import RdfFormat, parse

FALSE, UNKNOWN, TRUE = 0, 1, 2
BOUNDS = {
    "above": np.greater,
    "atLeast": np.greater_equal,
    "below": np.less,
    "atMost": np.less_equal,
}


class Published:
    def __init__(self, *files):
        self.graph = defaultdict(lambda: defaultdict(list))
        for x in (quad for file in files for quad in parse(file.read_bytes(), RdfFormat.TURTLE)):
            self.graph[x.subject.value][x.predicate.value.split("#")[-1]].append(x.object.value)
        self.literals = cache(self._literals)

    def one(self, node, name):
        return next(iter(self.graph[node][name]), None)

    def _literals(self, cedent):
        operands = self.graph[cedent]["operand"]
        return {y for x in operands for y in self.literals(x)} if operands else {cedent}

    def attributes(self, *cedents):
        return frozenset(self.one(y, "attribute") for x in cedents for y in self.literals(x))

    def tables(self):
        """Each four-fold table: its antecedent, succedent, conditions and counts."""
        for node, own in list(self.graph.items()):
            rule = self.one(node, "shownBy") or self.one(node, "pattern")
            holders = [*own["first"], *own["second"]] or [node]
            for holder in (x for x in holders if self.one(x, "a") and self.one(rule, "succedent")):
                conditions = self.graph[rule]["condition"] + self.graph[holder]["condition"]
                counts = [int(self.one(holder, x)) for x in "abcd"]
                yield self.one(rule, "antecedent"), self.one(rule, "succedent"), conditions, counts
            for clue in (x for x in own["classEvidence"] if self.one(x, "a")):
                counts = [int(self.one(clue, x)) for x in "abcd"]
                yield self.one(clue, "cell"), self.one(node, "cell"), [], counts

    def groups(self):
        """By succedent: each side of a table, as (antecedent, side, conditions), with its size."""
        found, tables = defaultdict(dict), list(self.tables())
        succedents = {x[1] for x in tables}
        for x, y, conditions, (a, b, c, d) in tables:
            found[y] |= {(x, TRUE, *conditions): a + b, (x, FALSE, *conditions): c + d}
            if x in succedents:
                found[x] |= {(y, TRUE, *conditions): a + c, (y, FALSE, *conditions): b + d}
        return found

    def rows_known(self, succedent):
        """What the profile says of all rows, if the succedent is on one attribute."""
        own = [x for x, y in list(self.graph.items()) if y["bin"]]
        own = [x for x in own if {self.one(x, "attribute")} == self.attributes(succedent)]
        return [sum(int(self.one(y, "rows")) for y in self.graph[x]["bin"]) for x in own]

    def kinds_of_row(self, cedents):
        """For each literal, its truth in every kind of row; and which kinds lack no value."""
        by_attribute = defaultdict(list)
        for literal in sorted({y for x in cedents for y in self.literals(x)}):
            by_attribute[self.one(literal, "attribute")].append(literal)
        columns = []
        for own in by_attribute.values():
            ends = [float(y) for x in own for name in BOUNDS for y in self.graph[x][name]]
            values = [x + step for x in ends for step in (-1e-6, 0, 1e-6)]
            labels = {y for x in own for y in self.graph[x]["category"]}
            if labels or not ends:  # Numbers that are categories have no values in between.
                values = [*ends, *map(float, labels)] if ends else [*labels, None]
            kinds = {tuple(TRUE * self._meets(value, x) for x in own) for value in values}
            lacking = tuple(TRUE if self.one(x, "isMissing") else UNKNOWN for x in own)
            columns.append([*sorted(kinds), lacking])
        rows = np.array([sum(x, ()) for x in product(*columns)])
        names = (x for own in by_attribute.values() for x in own)
        return dict(zip(names, rows.T, strict=True)), (rows != UNKNOWN).all(axis=1)

    def _meets(self, value, literal):
        own = self.graph[literal]
        if own["category"] or own["isMissing"]:
            return value in (
                map(float, own["category"]) if isinstance(value, float) else own["category"]
            )
        return all(test(value, float(x)) for name, test in BOUNDS.items() for x in own[name])

    def truth(self, cedent, literals):
        if cedent in literals:
            return literals[cedent]
        kinds = " ".join(self.graph[cedent]["type"])
        parts = np.array([self.truth(x, literals) for x in self.graph[cedent]["operand"]])
        if "Negation" in kinds:
            return TRUE - parts[0]
        return parts.min(axis=0) if "Conjunction" in kinds else parts.max(axis=0)


def small_groups(*files):
    """The groups of one to four rows whose split a sum or difference of up to three counts tells.

    Groups that are only the rows without some value are outside the promise, and are left out.
    """
    published, found = Published(*files), set()
    for succedent, sizes in published.groups().items():
        about = {x: published.attributes(x[0], *x[2:]) for x in sizes}
        unions = {x | y for x, y in combinations_with_replacement(set(about.values()), 2)}
        unions = {x for x in unions if len(x) <= 3} | set(about.values())
        for union in (x for x in unions if not any(x < y for y in unions)):
            own = [x for x in sizes if about[x] <= union]
            literals, complete = published.kinds_of_row([y for x in own for y in (x[0], *x[2:])])
            wanted = ([(x, side), *((y, TRUE) for y in rest)] for x, side, *rest in own)
            vectors = [np.all([published.truth(x, literals) == y for x, y in z], 0) for z in wanted]
            counts, total = [sizes[x] for x in own], published.rows_known(succedent)
            vectors = np.array([*vectors, *[complete | True] * len(total), complete & False], float)
            for terms, rows in _small_sums(vectors, np.array([*counts, *total, 0]), complete):
                names = (published.one(own[i][0], "text") for i in terms if i < len(own))
                found.add((published.one(succedent, "text"), rows, *sorted(names)))
    return found


def _small_sums(vectors, counts, complete):
    """Each x − y ± z of one to four rows that is a set, and so has only zeros and ones."""
    for sign in (1, -1):
        rows = counts[:, None, None] - counts[:, None] + sign * counts
        x, y, z = np.nonzero((rows > 0) & (rows < 5))
        products = vectors @ vectors.T
        own = products.diagonal()
        squares = own[x] + own[y] + own[z] - 2 * products[x, y]
        squares += 2 * sign * (products[x, z] - products[y, z])
        for i in np.flatnonzero(squares == own[x] - own[y] + sign * own[z]):
            group = vectors[x[i]] - vectors[y[i]] + sign * vectors[z[i]]
            is_pair = not vectors[z[i]].any()
            if group[complete].any() or (is_pair and y[i] < len(counts) - 2 > x[i]):
                yield (x[i], y[i], z[i]), int(rows[x[i], y[i], z[i]])
