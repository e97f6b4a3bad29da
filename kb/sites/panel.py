"""The panel of a question: the patterns that every site counts, however many sites there are."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from fourfold.kb.procedures.base import MAX_PUBLISHED, Findings
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.records import Pattern
from fourfold.runtime.turns import in_turns

MAX_PANEL = 500
_LEAST_PANEL, _CELLS = 50, 1500
"""Between its least and its greatest size, a panel times its sites has so many cells."""


@dataclass
class _Candidate:
    pattern: Pattern
    place: tuple[int, int]
    """The table and row of its strongest finding."""
    strength: tuple[float, int, str]
    """That finding's p-value, rank and IRI."""
    finders: int = 0
    leaders: int = 0


def panel(
    tables: Sequence[Findings], subjects: Sequence[Sequence[Hashable]], sites: int
) -> list[tuple[int, int]]:
    """The table and row of a finding on each pattern of the panel, the most wanted first.

    ``subjects`` says what each finding is evidence on. Every item of knowledge is in the panel.
    """
    items, found = dict[Hashable, _Candidate](), dict[Hashable, _Candidate]()
    for i, (table, own) in enumerate(zip(tables, subjects, strict=True)):
        known = items if table.row_type is ItemFinding else found
        columns = (table.values(x) for x in ("pattern", "rank", "p_value", "leads", "iri"))
        for row, (subject, pattern, rank, p, leads, iri) in enumerate(
            zip(own, *columns, strict=True)
        ):
            if rank is not None:
                strength = (1 if p is None else p, rank, iri)
                if not (x := known.get(subject)):
                    x = known[subject] = _Candidate(pattern, (i, row), strength)
                elif strength < x.strength:
                    x.place, x.strength = (i, row), strength
                x.finders += 1
                x.leaders += leads is not False
    size = min(MAX_PANEL, max(_LEAST_PANEL, _CELLS // sites))
    chosen = [*list(items.values())[:MAX_PUBLISHED], *_by_merit(list(found.values()))[:size]]
    return [x.place for x in chosen]


def _by_merit(candidates: list[_Candidate]) -> list[_Candidate]:
    """Groups' leaders first, and the best on each set of attributes before any second.

    The commonest and the strongest take turns, so that what one site alone has is counted too.
    """
    common = sorted(candidates, key=lambda x: (-x.leaders, -x.finders, x.strength, x.pattern.text))
    strong = sorted(candidates, key=lambda x: (not x.leaders, x.strength, x.pattern.text))
    in_turn = {id(x): x for x in in_turns([common, strong])}
    depths, ranked = defaultdict[frozenset[str], int](int), []
    for position, x in enumerate(in_turn.values()):
        theme = frozenset(attribute.name for attribute in x.pattern.about)
        depths[theme] += 1
        ranked.append(((not x.leaders, depths[theme], position), x))
    return [x for _, x in sorted(ranked, key=lambda pair: pair[0])]
