"""The quick part of ``python -m benchmarks real``: what any analyst finds in real tables."""

import numpy as np
import pytest

from benchmarks import real
from benchmarks.real_tables import tables_of


@pytest.fixture(scope="module")
def tables(shared):
    return tables_of("textbook")


def test_every_fact_is_seen_and_nearly_all_are_confirmed(tables):
    found = {
        (x.name, fact): verdict
        for x in tables
        for fact, verdict in zip(x.facts, real.verdicts(x.frame, x.facts), strict=True)
    }
    assert {x: y for x, y in found.items() if y not in ("confirmed", "consistent")} == {}
    assert list(found.values()).count("confirmed") >= 27


def test_no_opposite_of_a_fact_is_seen(tables):
    for table in tables:
        opposites = list(map(real.opposite, table.facts))
        assert not {"confirmed", "consistent"} & set(real.verdicts(table.frame, opposites))


def test_drivers_names_nearly_all_in_few_terms(tables):
    found = [(x, real.by_drivers(x)) for x in tables]
    assert max(len(terms) for _, terms in found) <= 12
    assert len([(x.name, y) for x, terms in found for y in real.missed(x, terms)]) <= 1


def test_explain_names_the_drivers_of_the_small_tables(tables):
    small = [x for x in tables if len(x.frame) <= 2000]
    assert [(x.name, y) for x in small for y in real.missed(x, real.by_explain(x))] == []


def test_the_strongest_driver_has_a_plain_rule(tables):
    assert [x.name for x in tables if not real.has_plain_rule(x)] == []


@pytest.mark.parametrize("name", real.TRIALS)
def test_a_trial_gets_its_right_answer(shared, name):
    assert real.trial_answers(name) == (True, True, True)


def test_drivers_predicts_nearly_as_well_as_gradient_boosting(tables):
    """On the tables of up to 2,000 rows, which are quick."""
    small = [x for x in tables if len(x.frame) <= 2000]
    own, peer = (
        np.median([real.held_out_fit(x, model)[0] for x in small])
        for model in (real.drivers_model, real.boosting_model)
    )
    assert own >= 0.95 * peer
