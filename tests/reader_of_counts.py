"""A reader who has only a site's published files, and adds and subtracts their counts.

It shares no code with the gate: it parses the Turtle itself, and reasons on kinds of row.
"""

import json
import re
from collections import defaultdict
from functools import cache
from hashlib import sha256
from itertools import combinations_with_replacement, product
from urllib.parse import quote

import numpy as np
from pyoxigraph import RdfFormat, parse

FALSE, UNKNOWN, TRUE = 0, 1, 2
BOUNDS = {
    "above": np.greater,
    "atLeast": np.greater_equal,
    "below": np.less,
    "atMost": np.less_equal,
}
SIGNS = dict(zip((">", ">=", "<", "<="), BOUNDS, strict=True))
KINDS = {"and": "Conjunction", "or": "Disjunction", "not": "Negation"}


class Published:
    def __init__(self, *files):
        self.graph = defaultdict(lambda: defaultdict(list))
        for x in (quad for file in files for quad in parse(file.read_bytes(), RdfFormat.TURTLE)):
            self.graph[x.subject.value][x.predicate.value.split("#")[-1]].append(x.object.value)
        self.literals, self.listed = cache(self._literals), []
        for ledger in (x.with_name("ledger.json") for x in files if x.name == "report.ttl"):
            if ledger.exists():
                self.add_ledger(ledger)

    def one(self, node, name):
        return next(iter(self.graph[node][name]), None)

    def _literals(self, cedent):
        operands = self.graph[cedent]["operand"]
        return {y for x in operands for y in self.literals(x)} if operands else {cedent}

    def attributes(self, *cedents):
        return frozenset(self.one(y, "attribute") for x in cedents for y in self.literals(x))

    def tables(self):
        """Each table that was counted for this edition: antecedent, succedent, conditions,
        counts."""
        for node, own in list(self.graph.items()):
            rule = self.one(node, "shownBy") or self.one(node, "pattern")
            holders = [] if own["countedIn"] else [*own["first"], *own["second"]] or [node]
            for holder in (x for x in holders if self.one(x, "a") and self.one(rule, "succedent")):
                conditions = self.graph[rule]["condition"] + self.graph[holder]["condition"]
                counts = [int(self.one(holder, x)) for x in "abcd"]
                yield self.one(rule, "antecedent"), self.one(rule, "succedent"), conditions, counts
            for clue in (x for x in own["classEvidence"] if self.one(x, "a")):
                counts = [int(self.one(clue, x)) for x in "abcd"]
                yield self.one(clue, "cell"), self.one(node, "cell"), [], counts
        yield from self.listed

    def add_ledger(self, file):
        """The ledger has the counts behind Fr items, curves, strata and drivers too."""
        ledger, nodes = json.loads(file.read_bytes()), []
        for own in ledger["formulas"]:
            if isinstance(own, str):
                nodes.append(self._literal(own))
            else:
                operands = [nodes[i] for i in own[1:]]
                nodes.append(f"{own[0]}({', '.join(operands)})")
                self.graph[nodes[-1]].update(
                    operand=operands, type=[KINDS[own[0]]], text=nodes[-1:]
                )
        for x, y, z, *counts in ledger["tables"]:
            group = None if x == y else nodes[x]
            self.listed.append((group, nodes[y], [] if z is None else [nodes[z]], counts))

    def _literal(self, text):
        node = f"https://w3id.org/fourfold/cedent/{sha256(text.encode()).hexdigest()[:24]}"
        if not (own := self.graph[node])["text"]:
            name, values = re.fullmatch(r'"?(.*?)"?\((.*)\)', text).groups()
            own.update(
                attribute=[f"https://w3id.org/fourfold/attribute/{quote(name)}"], text=[text]
            )
            for value in values.split(", "):
                sign, _, number = value.partition(" ")
                key = SIGNS.get(sign) or ("isMissing" if value == "missing" else "category")
                own[key].append(number if sign in SIGNS else value.strip('"'))
        return node

    def groups(self):
        """By succedent: each side of a table, as (antecedent, side, conditions), with its counts.

        The side () is that of all rows.
        """
        found, tables = defaultdict(dict), list(self.tables())
        succedents = {x[1] for x in tables}
        for x, y, conditions, (a, b, *rest) in tables:
            found[y][(x, TRUE, *conditions) if x else ()] = a, b
            if rest:
                found[y][x, FALSE, *conditions] = c, d = rest
                if x in succedents:
                    found[x] |= {(y, TRUE, *conditions): (a, c), (y, FALSE, *conditions): (b, d)}
        return found

    def rows_known(self, succedent):
        """What the profile says of all rows, if the succedent is on one attribute."""
        own = [x for x, y in list(self.graph.items()) if y["bin"] and not y["countedIn"]]
        own = [x for x in own if {self.one(x, "attribute")} == self.attributes(succedent)]
        return [sum(int(self.one(y, "rows")) for y in self.graph[x]["bin"]) for x in own]

    def grids(self, sides):
        """For each largest set of up to three attributes, the vector of each side on it."""
        about = {x: self.attributes(*x[:1], *x[2:]) for x in sides}
        unions = {x | y for x, y in combinations_with_replacement(set(about.values()), 2)}
        unions = {x for x in unions if len(x) <= 3} | set(about.values())
        for union in (x for x in unions if x and not any(x < y for y in unions)):
            own = [x for x in sides if x and about[x] <= union]
            literals = self.kinds_of_row([y for x in own for y in (x[0], *x[2:])])
            wanted = ([(x, side), *((y, TRUE) for y in rest)] for x, side, *rest in own)
            vectors = [np.all([self.truth(x, literals) == y for x, y in z], 0) for z in wanted]
            yield dict(zip([*own, ()], [*vectors, vectors[0] | True], strict=True))

    def kinds_of_row(self, cedents):
        """For each literal, its truth in every kind of row."""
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
        return dict(zip(names, rows.T, strict=True))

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
    """The groups of one to four rows whose split a sum or difference of up to three counts
    tells."""
    published, found = Published(*files), set()
    for succedent, counts in published.groups().items():
        counts |= [((), (x, 0)) for x in published.rows_known(succedent)]
        for grid in published.grids(counts):
            for own, terms in _derivable(grid, counts, 5).values():
                names = (published.one(x[0], "text") for x in terms if x)
                found.add((published.one(succedent, "text"), sum(own), *sorted(names)))
    return found


def small_changes(earlier, later):
    """The groups whose counts two editions both give, and that differ by one to four rows."""
    both, found = Published(earlier, later), set()
    editions = [Published(x).groups() for x in (earlier, later)]
    for succedent in editions[0].keys() & editions[1].keys():
        told = [x[succedent] for x in editions]
        for grid in both.grids(told[0].keys() | told[1].keys()):
            then, now = (_derivable(grid, x, np.inf) for x in told)
            for rows in then.keys() & now.keys():
                if 0 < abs(gap := now[rows][0] - then[rows][0]).sum() < 5:
                    names = (both.one(x[0], "text") for x in now[rows][1] if x)
                    found.add((both.one(succedent, "text"), *gap.tolist(), *sorted(names)))
    return found


def _derivable(grid, told, below):
    """Each x − y ± z that has only zeros and ones, and fewer rows than some.

    By its vector, it has its counts and its terms.
    """
    sides = list({grid[x].tobytes(): x for x in grid if x in told}.values())
    vectors = np.array([*(grid[x] for x in sides), ~grid[()]], np.int8)
    counts, sides = np.array([*(told[x] for x in sides), (0, 0)]), [*sides, ()]
    products, sizes, found = vectors.astype(float) @ vectors.T, counts.sum(axis=1), {}
    own = products.diagonal()
    for sign in (1, -1):
        rows = sizes[:, None, None] - sizes[:, None] + sign * sizes
        x, y, z = np.nonzero((rows > 0) & (rows < below))
        squares = own[x] + own[y] + own[z] - 2 * products[x, y]
        squares += 2 * sign * (products[x, z] - products[y, z])
        is_set = squares == own[x] - own[y] + sign * own[z]
        for i, j, k in zip(x[is_set], y[is_set], z[is_set], strict=True):
            vector = vectors[i] - vectors[j] + sign * vectors[k]
            total = counts[i] - counts[j] + sign * counts[k]
            found[vector.tobytes()] = total, (sides[i], sides[j], sides[k])
    return found
