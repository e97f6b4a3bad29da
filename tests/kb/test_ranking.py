"""The one ranking and the one tally, against twins that sort and count in plain Python."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

import fourfold
from fourfold.grammar.judgements import Status
from fourfold.kb import ranking
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.rules import RuleFinding
from fourfold.workbench.workbench import Workbench

STATUSES = list(Status)


@pytest.mark.parametrize("seed", range(30))
def test_groups_are_read_by_standing_and_then_by_their_best_score(seed):
    rng = random.Random(seed)
    rows = [
        (rng.randrange(5), rng.choice(STATUSES), rng.random(), rng.random() < 0.3)
        for _ in range(rng.randrange(40))
    ]
    keys, statuses, scores, redundant = ([x[i] for x in rows] for i in range(4))
    found = ranking.rank(
        keys,
        np.array(list(map(STATUSES.index, statuses)), np.int64),
        np.array(scores),
        np.array(redundant, np.bool_),
    )

    def merit(i):
        return statuses[i] is not Status.CONFLICT, statuses[i].known, redundant[i], -scores[i]

    groups = {}
    for i in sorted(range(len(rows)), key=merit):
        groups.setdefault(rows[i][:2], []).append(i)
    assert found.order.tolist() == [i for x in groups.values() for i in x]
    assert found.leaders.tolist() == [x[0] for x in groups.values()]


@pytest.mark.parametrize(
    ("room", "kept"), [(1, [0, 4]), (4, [0, 1, 4, 5]), (6, [0, 1, 2, 3, 4, 5])]
)
def test_groups_take_turns_for_room_and_the_redundant_come_last(room, kept):
    rows = ({"group": x, "redundant": x == 3} for x in (1, 1, 1, 1, 2, 2, 3))
    assert ranking.shortlist(FindingTable.of(RuleFinding, rows), room, 100).tolist() == kept


def test_a_finding_joins_only_a_leader_and_not_its_follower():
    places = [0, 1, 2, 3]
    keys = ranking.leader_keys([["all"]] * 4, lambda i, j: abs(places[i] - places[j]) <= 1)
    assert keys == [0, 0, 2, 2]


def test_a_topic_does_not_lose_its_turn_to_a_member_that_is_no_news():
    members = ["a1", "a2", "a3", "b1", "b2", "c1"]
    found = ranking.take_turns(members, lambda x: x[0], lambda x: x != "b1")
    assert list(found) == ["a1", "b2", "c1", "a2", "a3"]


def test_the_workbench_and_the_website_give_the_same_totals(tmp_path):
    """The website withholds some of these findings, and the workbench none."""
    heart = Path(__file__).parents[2] / "examples/heart"
    fourfold.run(heart, tmp_path / "site")
    page = (tmp_path / "site/cleveland/index.html").read_text("utf-8")
    tally = Workbench(heart / "study.toml").reading("cleveland").summary.tally
    told = re.search(r'id="left">(\d+).*id="set-aside">(\d+)</span> of (\d+)', page, re.DOTALL)
    assert "withheld, because" in page
    assert list(map(int, told.groups())) == [tally.left, tally.set_aside, tally.found]
