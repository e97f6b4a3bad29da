import numpy as np
import pytest
from scipy import stats

import fourfold
from fourfold.miners.statistics.family import Family
from tests.simulated import shaped


@pytest.mark.parametrize("untested", [0, 30])
def test_the_step_up_procedure_is_that_of_scipy(untested):
    p_values = np.random.default_rng(untested).random(40) ** 4
    expected = stats.false_discovery_control(np.append(p_values, np.ones(untested)))[:40]
    assert np.exp(Family(40 + untested).step_up(np.log(p_values))) == pytest.approx(expected)


def test_a_rule_has_its_raw_p_value_and_bonferronis():
    frame, terms = shaped(lambda a, c: 0.2 * a, rows=400), "confidence >= 0.5 and base >= 30"
    size = fourfold.size(frame, target="B", quantifier=terms)
    rules = fourfold.rules(frame, target="B", quantifier=terms, best=20, measure="fisher")
    assert len(rules) == 20
    for x in rules:
        raw = stats.fisher_exact([[x["a"], x["b"]], [x["c"], x["d"]]], "greater").pvalue
        assert (x["p_value"], x["p_adjusted"]) == pytest.approx((raw, min(1, raw * size)))
