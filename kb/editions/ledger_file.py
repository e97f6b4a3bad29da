"""The tables that an edition has published, in a file from which later ones are audited.

It is JSON. ``formulas`` has each literal's text, or a connective with the positions of its
operands. A row of ``tables`` has the positions of a group, a succedent and a condition or null,
and then the counts. A table of a succedent against itself is of all rows.
"""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import And, Boolean, Literal, Not, Or, join, negate
from fourfold.grammar.parser import parse_boolean
from fourfold.grammar.printing import show
from fourfold.kb.procedures.exposure import Split
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.shared.splits import counted
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.disclosure import splits_told
from fourfold.kb.sites.publishing import Publication
from fourfold.ontology.records import Report

_CONNECTIVES: dict[str, type[And] | type[Or]] = {"and": And, "or": Or}
_RULE = "antecedent", "succedent", "condition"


def write_ledger(one: Publication) -> bytes:
    site, formulas = one.own.site, list[object]()
    tables = (x.unranked for answer in one.draft.answers for x in answer.tables)
    told = [*one.told.splits, *(y for x in tables for y in splits_told(x, site))]
    told = list(dict.fromkeys(x for x in told if x.counts))
    settled = {x.attribute.name for x in one.draft.data_set.profiles if x.counted_in}
    outcomes = (x for x in dict.fromkeys(x.succedent for x in told) if not isinstance(x, str))
    totals = [
        Split(x, x) for x in outcomes if isinstance(x, Literal) and x.attribute not in settled
    ]

    @cache
    def place(formula: Boolean) -> int:
        if isinstance(formula, Literal):
            formulas.append(show(formula))
        else:
            operands = [formula.operand] if isinstance(formula, Not) else formula.operands
            formulas.append([type(formula).__name__.lower(), *map(place, operands)])
        return len(formulas) - 1

    whole = (x._replace(counts=(x.counts[0], x.counts[3])) for x in counted(totals, site.table))
    rows = [[*(x and place(x) for x in own[:3]), *own.counts] for own in (*told, *whole)]
    document = {"formulas": formulas, "tables": rows}
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def read_ledger(content: bytes, site: Site) -> list[Split]:
    """The tables in a file, as far as they can be counted on a site's present table."""
    document, recounter, formulas = json.loads(content), Recounter(site), list[Any]()
    for own in document["formulas"]:
        if isinstance(own, str):
            formulas.append(recounter.bound(parse_boolean(own)))
        elif not all(operands := [formulas[i] for i in own[1:]]):
            formulas.append(None)
        else:
            kind = _CONNECTIVES.get(own[0])
            formulas.append(join(kind, operands) if kind else negate(operands[0]))
    return [
        Split(formulas[x], formulas[y], None if z is None else formulas[z], len(own) > 2, (*own,))
        for x, y, z, *own in document["tables"]
        if all(i is None or formulas[i] for i in (x, y, z))
    ]


def tables_in(report: Report, lists: Iterable[bytes], site: Site) -> list[Split]:
    """The tables of an edition that has no such file, from its triples and its lists of rules."""
    tables = (x for answer in report.answers for x in answer.tables)
    found = [y for x in tables for y in splits_told(x, site)]
    return found + [x for own in lists for x in _listed_rules(own, Recounter(site))]


def _listed_rules(content: bytes, recounter: Recounter) -> Iterator[Split]:
    frame = pl.read_csv(io.BytesIO(content), infer_schema=False)
    if {*_RULE, *"abcd"} <= {*frame.columns}:
        for *texts, a, b, c, d in frame.select(*_RULE, *"abcd").drop_nulls("a").rows():
            with suppress(FourfoldError):  # A spreadsheet's guard may stand before a name.
                x, y, z = (text and recounter.bound(parse_boolean(text)) for text in texts)
                if x and y and (z or not texts[2]):
                    yield Split(x, y, z or None, counts=tuple(map(int, (a, b, c, d))))
