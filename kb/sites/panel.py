"""The panel of a question: the patterns that every site counts, however many sites there are."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from fourfold.kb.procedures.exposure import Findings
from fourfold.kb.ranking import MAX_GROUPS, MAX_PUBLISHED, take_turns
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.records import Pattern

_LEAST_SHARE = 50
"""The findings of a question that each of very many sites may still publish, and is asked to
count."""


def share_of_room(sites: int) -> int:
    """How many findings of a question each site gets, so that a website grows slowly with them."""
    return max(_LEAST_SHARE, MAX_GROUPS // sites) if sites > 1 else MAX_PUBLISHED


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
    size = share_of_room(sites)
    chosen = [*list(items.values())[:MAX_PUBLISHED], *_by_merit(list(found.values()))[:size]]
    return [x.place for x in chosen]


def _by_merit(candidates: list[_Candidate]) -> list[_Candidate]:
    """Groups' leaders first, and the best on each set of attributes before any second.

    The commonest and the strongest take turns, so that what one site alone has is counted too.
    """
    common = sorted(candidates, key=lambda x: (-x.leaders, -x.finders, x.strength, x.pattern.text))
    strong = sorted(candidates, key=lambda x: (not x.leaders, x.strength, x.pattern.text))
    ranked = list({id(x): x for pair in zip(common, strong, strict=True) for x in pair}.values())
    parts = [x for x in ranked if x.leaders], [x for x in ranked if not x.leaders]
    return [x for own in parts for x in take_turns(own, lambda x: x.pattern.about)]
