"""The counts of the model of chance, each against a slow twin."""

from itertools import product
from math import comb

import numpy as np
import pytest
from hypothesis import given

from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.meetings import count_meetings
from fourfold.miners.chance.streams import ClassStreams, EventStream, occurrences
from fourfold.miners.chance.surrogates import Chance, Trials
from tests.miners.signatures.test_papers import as_log, events, windows


@given(events, windows)
def test_the_chance_rate_is_that_of_every_moment_of_the_sequence(rows, window):
    chance, (low, high) = Chance(log := as_log(rows)), window
    streams, target = chance.streams, log.classes[-1]

    def share(sequence):
        own = [t for k, t, _ in rows if k == sequence]
        targets = [t for k, t, x in rows if (k, x) == (sequence, target)]
        moments = range(own[0], own[-1] + 1, streams.grid)
        return np.mean([any(low <= t - x <= high for t in targets) for x in moments])

    expected = np.mean([share(k) for k, _, x in rows if x == log.classes[0]])
    assert chance.rate(streams[0], streams.named(target), low, high) == pytest.approx(expected)


@given(events, windows)
def test_the_meetings_of_all_pairs(rows, window):
    streams, low, high = ClassStreams(log := as_log(rows)), window[0] - 3, window[1] - 3
    found = count_meetings(streams, streams.events, log.codes, low, high, 2)
    for (i, x), (j, y) in product(enumerate(log.classes), repeat=2):
        near = (
            sum((k, name) == (own, y) and low <= t - now <= high for k, t, name in rows)
            for own, now, label in rows
            if label == x
        )
        assert found[i, j] == sum(min(2, z) for z in near)


@given(events, windows)
def test_the_occurrences_of_all_classes_together(rows, window):
    streams, span = ClassStreams(log := as_log(rows)), window[1]
    points = list(zip(log.sequence.tolist(), log.ticks.tolist(), log.codes.tolist(), strict=True))
    expected = []
    for own, now in sorted({x[:2] for x in points}):
        latest = {x: t for k, t, x in points if k == own and now - span <= t <= now}
        if len(latest) == len(log.classes):
            expected.append((own, min(latest.values()), now))
    begins, ends = occurrences([streams[x] for x in range(len(log.classes))], span)
    assert list(zip(ends.sequence, begins.ticks, ends.ticks, strict=True)) == expected


def test_the_test_of_order_is_the_sign_test_with_its_mid_p():
    times = np.arange(1, 21) * 1000
    log = Log.of([*times, *times[:15] + 5, *times[15:] - 5], ["a"] * 20 + ["b"] * 20)
    chance, moments = Chance(log), EventStream(np.zeros(20, np.int64), times)
    log_p = chance.order(Trials.of(moments, 1, 9), Trials.of(moments, -9, -1), chance.streams[1])
    tail = sum(comb(20, k) for k in range(16, 21)) + comb(20, 15) / 2
    assert np.exp(log_p) == pytest.approx(tail / 2**20)
