"""The one ranking: which findings say the same, which leads, and which get room or a card.

A kind of finding supplies a *key*, which is equal for findings that say the same; a *score*, which
is higher for the better one; and, where a few subjects could crowd out the rest, a *topic*.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl

from fourfold.grammar.judgements import Status
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.records import Finding, Pattern
from fourfold.ontology.resources import Resource
from fourfold.runtime.arrays import Codes, Flags, Floats, group_numbers
from fourfold.runtime.turns import in_turns

MAX_PUBLISHED = 5000
"""How many findings of one question a report keeps, so that its page stays under a megabyte."""

MAX_GROUPS = 1500
"""How many groups of one question it keeps. The test of disclosure takes time for each."""

MOST_CARDS, HANDFUL, ROW = 7, 5, 3
"""The cards that fit on a laptop's first screen: in all, in one column, and side by side."""

_KNOWN = [x.value for x in Status if x.known]
IS_KNOWN = pl.col("status").is_in(_KNOWN)

_READING_ORDER = np.array([{Status.CONFLICT: 0, Status.NEW: 1}.get(x, 2) for x in Status])


class AboutPattern(Protocol):
    @property
    def pattern(self) -> Pattern: ...


Member = TypeVar("Member")
Found = TypeVar("Found", bound=Finding)
Shown = TypeVar("Shown", bound=AboutPattern)


class Ranking(NamedTuple):
    """Some findings in their groups. The groups are numbered from 1, in the order of reading."""

    group: Codes
    by_merit: Codes
    """The positions of the findings: conflicts, then news, then the known, and each by score."""

    @property
    def order(self) -> Codes:
        """The same, but each group follows its leader."""
        return self.by_merit[np.argsort(self.group[self.by_merit], kind="stable")]

    @property
    def leaders(self) -> Codes:
        """The position of the best finding of each group."""
        return self.by_merit[np.unique(self.group[self.by_merit], return_index=True)[1]]

    @property
    def columns(self) -> list[pl.Series]:
        """``group`` and ``leads``."""
        leads = np.zeros(len(self.group), np.bool_)
        leads[self.leaders] = True
        return [pl.Series("group", self.group, pl.Int64), pl.Series("leads", leads)]


def rank(
    key: Codes | Sequence[int],
    statuses: Codes | None = None,
    score: Floats | None = None,
    redundant: Flags | None = None,
    topic: Codes | None = None,
    second_score: Floats | None = None,
) -> Ranking:
    """Group findings by their key, which may have several columns, and by their status.

    ``statuses`` are positions in ``Status``. Without a score, the findings come best first. With a
    ``topic`` and a ``second_score``, three orders of the groups are interleaved: by score, by
    topics in turn, and by the second score.
    """
    zeros = np.zeros(len(key), np.int64)
    statuses = zeros if statuses is None else statuses
    part = 2 * _READING_ORDER[statuses] + (zeros if redundant is None else redundant)
    by_merit, group = np.lexsort((zeros if score is None else -score, part)), zeros.copy()
    group[by_merit] = group_numbers(np.column_stack([key, statuses]).astype(np.int64)[by_merit]) + 1
    if topic is None or second_score is None or not len(key):
        return Ranking(group, by_merit)
    leaders = Ranking(group, by_merit).leaders
    groups = pl.DataFrame({"part": part, "topic": topic, "second": second_score})[leaders]
    groups = groups.with_row_index("merit")
    groups = groups.with_columns(turn=pl.col("merit").rank().over("part", "topic"))
    orders = pl.col("merit"), pl.col("turn"), -pl.col("second")
    soonest = pl.min_horizontal(x.rank("ordinal").over("part") for x in orders)
    order = groups.select(pl.arg_sort_by("part", soonest, "merit")).to_series().to_numpy()
    return Ranking(np.argsort(order)[group - 1] + 1, by_merit)


def leader_keys(
    blocks: Iterable[Iterable[Hashable]], is_alike: Callable[[int, int], bool] = lambda *_: True
) -> list[int]:
    """Keys for findings that are alike by degrees, from Hartigan's leader clustering.

    The findings come best first. Each joins the best earlier leader that shares one of its
    ``blocks`` and that it ``is_alike``, or else leads. Its key is its leader's position.
    """
    leaders, keys = defaultdict[Hashable, list[int]](list), []
    for i, own in enumerate(map(list, blocks)):
        rivals = sorted({x for block in own for x in leaders[block]})
        keys.append(next((x for x in rivals if is_alike(i, x)), i))
        for block in own if keys[-1] == i else ():
            leaders[block].append(i)
    return keys


def flags(findings: FindingTable[Resource], name: str) -> Flags:
    """Whether a column is true in each row. On short tables, arrays are far quicker than frames."""
    return np.asarray(findings.column(name).cast(pl.Int8).to_numpy() == 1)


def are_known(findings: FindingTable[Resource]) -> Flags:
    if not (statuses := findings.column("status")).count():
        return np.zeros(len(findings), np.bool_)
    return np.asarray(statuses.is_in(_KNOWN).cast(pl.Int8).to_numpy() == 1)


def group_codes(findings: FindingTable[Resource]) -> Codes:
    """Each finding's group. One that is in none gets a negative number of its own."""
    groups = findings.column("group").cast(pl.Float64).to_numpy()
    return np.where(np.isnan(groups), ~np.arange(len(groups)), groups).astype(np.int64)


def firsts(findings: FindingTable[Resource]) -> Flags:
    """Whether each finding is the first of its group, or in no group, and is not redundant."""
    is_first = np.zeros(len(findings), np.bool_)
    is_first[np.unique(group_codes(findings), return_index=True)[1]] = True
    return is_first & ~flags(findings, "redundant")


def reading_order(findings: FindingTable[Resource]) -> Codes:
    """The positions of the findings by group, with the leader first. Group 0 is not for reading."""
    if not findings.column("group").count():
        return np.arange(len(findings))
    groups = group_codes(findings)
    order = np.lexsort((~flags(findings, "leads"), groups, are_known(findings)))
    return order[groups[order] > 0]


def shortlist(findings: FindingTable[Resource], room: int, most: int | None) -> Codes:
    """The positions of those that a report keeps, among findings in the order of reading.

    The groups take turns, and what is redundant comes last. Each group's first is kept even
    beyond the ``room``, but no more than the ``most`` are kept in all. None keeps every finding.
    """
    if most is None:
        return np.arange(len(findings))
    groups = group_numbers(group_codes(findings)[:, None])
    rows = np.argsort(groups, kind="stable")[: np.count_nonzero(groups < MAX_GROUPS)]
    turns = np.arange(len(rows)) - np.searchsorted(groups[rows], groups[rows])
    rows = rows[np.lexsort((rows, turns, flags(findings, "redundant")[rows]))]
    count = min(most, max(room, min(MAX_GROUPS, int(firsts(findings).sum()))))
    return np.sort(rows[:count])


def grouped(members: Iterable[Member], key: Callable[[Member], Hashable]) -> list[list[Member]]:
    """Members with the same key together, in the order of their first appearance."""
    by_key = defaultdict(list)
    for x in members:
        by_key[key(x)].append(x)
    return list(by_key.values())


def groups(found: Iterable[Found]) -> list[list[Found]]:
    """Published findings in their groups, each led by its best. One without a group is alone."""
    return grouped(found, lambda x: x.group or x.iri)


def take_turns(
    members: Iterable[Member],
    topic: Callable[[Member], Hashable],
    is_news: Callable[[Member], bool] = lambda _: True,
) -> Iterator[Member]:
    """Round robin: the best of each topic, then the second best of each, and so on.

    ``is_news`` is asked when a member's turn comes, so it may depend on those taken before.
    """
    return in_turns(filter(is_news, x) for x in grouped(members, topic))


def cards(
    found: Iterable[Shown], shown: Iterable[AboutPattern] = (), most: int = HANDFUL
) -> list[Shown]:
    """The few findings for a first screen, from some that are given best first.

    Their outcomes take turns. None shares two attributes with another, or with one already shown.
    """
    taken, chosen = [{x.name for x in own.pattern.about} for own in shown], list[Shown]()

    def is_news(finding: Shown) -> bool:
        names = {x.name for x in finding.pattern.about}
        return all(len(names & other) < 2 for other in taken)

    for finding in islice(take_turns(found, lambda x: x.pattern.effects, is_news), max(0, most)):
        chosen.append(finding)
        taken.append({x.name for x in finding.pattern.about})
    return chosen
