"""The worked examples, and each count against a slow twin."""

from collections import Counter
from fractions import Fraction
from itertools import pairwise, product
from math import log2, prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fourfold
from fourfold.api.signatures import bjt4p, bjt4t, representation
from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.streams import ClassStreams
from fourfold.miners.signatures.model import TimedLink
from fourfold.miners.signatures.online_matcher import HIT, TICKS, OnlineMatcher
from fourfold.miners.signatures.rates import PathScorer
from fourfold.miners.signatures.stochastic import Representation, mean_delay

CYCLE = Log.of(range(1, 25), list("1H0L" * 6))

events = st.sets(
    st.tuples(st.integers(0, 1), st.integers(-5, 20), st.sampled_from("abc")), min_size=1
).map(sorted)
windows = st.tuples(st.integers(0, 3), st.integers(0, 6)).map(lambda x: (x[0], sum(x)))


def as_log(rows):
    sequences, times, names = zip(*rows, strict=True)
    return Log.of(times, names, sequences)


def pairs(found):
    return {(x["source"], x["target"]) for x in found}


def test_tables_2_and_3_and_the_bj_measure():
    found = representation(CYCLE).select("source", "target", "n", "m", "bjm").rows()
    expected = [("0", "L", 6, 1, 1.9386), ("1", "H", 6, 1, 1.9386), ("H", "0", 6, 1, 1.9386)]
    assert found == [pytest.approx(x, abs=5e-5) for x in [*expected, ("L", "1", 5, 1, 2.2016)]]
    assert np.count_nonzero(Representation.of(CYCLE).m_measure()) == 4


def test_noise_leaves_the_relations_with_short_delays():
    right = 0
    for seed in range(100):
        gaps = np.random.default_rng(seed).uniform(0.5, 1.5, 24)
        gaps[1::2] = 0.01
        log = Log.of(np.cumsum(gaps), list("1H0L" * 6))
        found = fourfold.relations(log, method="tom4l", noise=48, seed=seed + 1000)
        right += pairs(found) == {("1", "H"), ("0", "L")}
    assert right >= 96


def test_the_instance_of_the_2008_paper():
    log = Log.of([1, 3, 4, 8, 10], ["C1", "C4", "C2", "C1", "C3"])
    score = PathScorer(ClassStreams(log)).score(
        [TimedLink("C1", "C2", 0, 5), TimedLink("C2", "C3", 3, 8)]
    )
    assert (score.instances, score.anticipation, score.cover, score.lead_time) == (1, 1, 1, 6)


@pytest.mark.parametrize("method", ["bjt", "tom4l"])
def test_the_signatures_of_the_cycle(method):
    found = fourfold.signatures(CYCLE, target="L", method=method, depth=3).to_polars()
    assert found.select("chain", "anticipation", "cover").rows() == [
        (chain, 1, 1) for chain in ("0 -> L", "H -> 0 -> L", "1 -> H -> 0 -> L")
    ]


def test_the_trees_of_2008():
    names = np.random.default_rng(0).choice(["ab", "abc", "cd", "db", "a", "e", "ec"], 150)
    text = "".join(names)
    n, log = Counter(pairwise(text)), Log.of(range(len(text)), list(text))

    def p(i, j):
        return n[i, j] / text[:-1].count(i)

    def prior(j):
        return text[1:].count(j) / n.total()

    def bjm(i, j):
        q = p(i, j)
        return q * log2(q / prior(j)) + (1 - q) / 4 * log2((1 - q) / (1 - prior(j)))

    def heuristic(x):
        return (len(x) - 1) * sum(map(bjm, x, x[1:])) * prod(map(p, x, x[1:]))

    def tree(path):
        j = path[0]
        best = sorted((i for i in "abcde" if p(i, j) > prior(j)), key=lambda i: -p(i, j) * n[i, j])
        return [x for i in best[:2] if len(path) < 5 for x in (i + path, *tree(i + path))]

    full = {" -> ".join(x): heuristic(x) for x in tree("c")}
    assert dict(bjt4t(log, "c", 4, 2).select("chain", "L").rows()) == pytest.approx(full)
    rising = [
        x
        for x in tree("c")
        if all(heuristic(x[k:]) >= heuristic(x[k + 1 :]) for k in range(len(x) - 2))
    ]
    assert 2 < len(rising) < len(full)
    assert set(bjt4p(log, "c", 4, 2)["chain"]) == {" -> ".join(x) for x in rising}


def transitions(rows):
    """Each pair of events at successive time points, with its weight."""
    points = {}
    for sequence, time, name in rows:
        points.setdefault((sequence, time), []).append(name)
    for (one, u), (other, v) in pairwise(points.items()):
        for i, j in product(u, v) if one[0] == other[0] else ():
            yield i, j, other[1] - one[1], Fraction(1, len(u) * len(v))


@given(events)
def test_transitions_and_mean_delays(rows):
    log = as_log(rows)
    n, streams = Representation.of(log).n, ClassStreams(log)
    for (i, x), (j, y) in product(enumerate(log.classes), repeat=2):
        assert n[i, j] == pytest.approx(
            float(sum(w for *k, _, w in transitions(rows) if k == [x, y]))
        )
        reduced = transitions([row for row in rows if row[2] in (x, y)])
        own = [(delay, w) for *k, delay, w in reduced if k == [x, y]]
        if own:
            mean = sum(d * w for d, w in own) / sum(w for _, w in own)
            assert mean_delay(streams[i], streams[j], 1) == pytest.approx(float(mean))


def instances(rows, names, spans):
    found = [(x,) for x in rows if x[2] == names[0]]
    for name, (low, high) in zip(names[1:], spans, strict=False):
        found = [
            (*x, y)
            for x, y in product(found, rows)
            if (y[0], y[2]) == (x[-1][0], name) and max(low, 1) <= y[1] - x[-1][1] <= high
        ]
    return found


@given(events, st.text("abc", min_size=2, max_size=4), st.lists(windows, min_size=3, max_size=3))
def test_instances_anticipation_and_cover_in_a_file_and_in_a_stream(rows, names, spans):
    path = [TimedLink(*pair, *span) for pair, span in zip(pairwise(names), spans, strict=False)]
    whole, partial = instances(rows, names, spans), instances(rows, names[:-1], spans)
    made, true = {x[-1] for x in partial}, {x[-2] for x in whole}
    score = PathScorer(ClassStreams(as_log(rows))).score(path)
    assert (score.instances, score.partial_instances) == (len(whole), len(partial))
    assert (score.predictions, score.hits) == (len(made), len(true))
    assert score.covered == len({x[-1] for x in whole})
    assert score.targets == sum(x[2] == names[-1] for x in rows)

    watcher = OnlineMatcher([path])
    alerts = [x for k, time, name in rows for x in watcher.see(k, time * TICKS, name)]
    seen = [(x.outcome, (x.sequence, x.time // TICKS, names[-2])) for x in alerts]
    assert {x for _, x in seen} == made
    assert {x for outcome, x in seen if outcome == HIT} == true
