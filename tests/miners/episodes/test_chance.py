import numpy as np
import pytest

import fourfold
from fourfold.miners.episodes import significance
from fourfold.miners.episodes.chance import Claim, EpisodeTester
from tests.miners.episodes.simulated import DAY, NOISES, log_from, planted, poisson


def pairs(rules):
    return {(x["antecedent"], x["consequent"]) for x in rules}


@pytest.mark.parametrize("simulate", NOISES)
def test_nothing_stands_out_in_noise(simulate):
    for seed in range(5):
        log = simulate(np.random.default_rng(seed))
        assert len(fourfold.episodes(log)) == len(fourfold.episodes(log, rules=True)) == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_chain_is_found_in_windows_that_fit(seed):
    log = log_from(planted(np.random.default_rng(seed)))
    found = {x["episode"]: x for x in fourfold.episodes(log)}
    assert set(found) == {"a b", "b c", "a c", "a b c"}
    assert (found["a b"]["span"], found["a b"]["support"]) == (120, 240)
    assert (found["a b c"]["span"], found["a b c"]["support"]) == (900, 200)
    assert pairs(fourfold.episodes(log, rules=True)) == {("a", "b"), ("b", "c"), ("a", "c")}
    assert pairs(fourfold.episodes(log, min_confidence=0.75)) == {("a", "b"), ("b", "c")}
    assert pairs(fourfold.episodes(log, gap="100s")) == {("a", "b")}


def test_two_events_that_only_together_bring_a_third_give_a_rule():
    random = np.random.default_rng(0)
    both, a, b = random.uniform(0, 120 * DAY, (3, 200))
    log = log_from({"a": np.append(a, both), "b": np.append(b, both + 5), "c": both + 20})
    assert ("a b", "c") in pairs(fourfold.episodes(log, rules=True))


def test_bursts_that_come_together_have_no_order():
    random = np.random.default_rng(0)
    floods = random.uniform(0, 120 * DAY, (400, 1))
    log = log_from({x: (floods + random.uniform(0, 600, (400, 6))).ravel() for x in "ab"})
    assert [x["episode"] for x in fourfold.episodes(log)] == ["a b"]
    assert len(fourfold.episodes(log, rules=True)) == 0


def test_trials_and_hits_agree_with_their_definition():
    log, window = log_from(poisson(np.random.default_rng(1), classes=2, days=3)), 200
    a, b = (log.ticks[log.codes == code] for code in (0, 1))
    trials = a[np.diff(a, prepend=-DAY) > window]
    found = EpisodeTester(log).test(Claim((0,), (1,), window, 0, ordered=True), 0)
    assert found.trials == len(trials)
    assert found.hits == sum(((t < b) & (b <= t + window)).any() for t in trials)


def test_a_search_that_ends_early_says_so(monkeypatch, caplog):
    monkeypatch.setattr(significance, "MAX_LARGER", 0)
    found = fourfold.episodes(log_from(planted(np.random.default_rng(0))))
    assert len(found) == 3
    assert "more than 2 events" in caplog.text
    assert "more than 2 events" in found.to_turtle()
