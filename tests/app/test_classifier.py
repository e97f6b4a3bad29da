import pickle
import subprocess
import sys
from datetime import date
from math import log

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fourfold
from fourfold import FourfoldError, PatternClassifier
from fourfold.api.classifier import classified_columns, classify
from fourfold.kb.sites.validate import read_report, records_of
from fourfold.miners.hypercells import classifier
from tests.conftest import ROOT
from tests.planted import labelled_sets, noise

PENGUINS = ROOT / "examples/penguins/penguins.csv"
HEART = ROOT / "examples/heart"


def published(found):
    return records_of(found.to_turtle().encode())


@pytest.fixture(scope="module")
def penguins():
    return pl.read_csv(PENGUINS, null_values="NA")


@pytest.fixture(scope="module")
def report():
    return published(fourfold.patterns(PENGUINS, target="species").top(1))


@pytest.mark.parametrize(("name", "least"), [("Wisconsin", 0.96), ("iris", 0.92), ("wine", 0.95)])
def test_ten_fold_accuracy(shared, name, least):
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    scores = cross_val_score(PatternClassifier(threads=1), *labelled_sets(shared)[name], cv=folds)
    assert scores.mean() >= least


def test_the_worked_pair_gives_its_weight():
    x, y = [["a"], ["a"], ["b"], ["b"]], ["yes", "no", "yes", "no"]
    model = PatternClassifier().fit(x, y, sample_weight=[30, 10, 20, 40])
    seen, unseen = model.explain([["a"], ["c"]])
    assert (seen["prediction"], seen["patterns"]) == ("yes", "x0(a) [+1.07]")
    assert seen["score"] == pytest.approx(log(50 / 50) + 1.0664, abs=5e-5)
    assert unseen["patterns"] == "no evidence"


def test_exclusive_or_is_learnt():
    x = np.random.default_rng(0).integers(0, 2, (200, 3))
    assert PatternClassifier().fit(x, x[:, 0] ^ x[:, 1]).score(x, x[:, 0] ^ x[:, 1]) == 1


def test_noise_has_no_evidence_and_the_majority_wins():
    models = [PatternClassifier(threads=1).fit(noise(seed), "label") for seed in range(40)]
    assert sum(len(x.patterns_) > 0 for x in models) <= 2
    assert set(models[0].predict(noise(99))) == {"red"}


def test_dropping_clues_that_are_never_chosen_changes_no_score(penguins, monkeypatch):
    pruned = PatternClassifier().fit(penguins, "sex")
    monkeypatch.setattr(classifier, "_ever_chosen", lambda boxes, _: np.arange(len(boxes)))
    whole = PatternClassifier().fit(penguins, "sex")
    assert len(pruned.patterns_) < len(whole.patterns_)
    assert pruned.explain(penguins).to_polars().equals(whole.explain(penguins).to_polars())


def test_a_score_is_the_prior_and_the_listed_weights(penguins):
    for x in PatternClassifier().fit(penguins, "species").explain(penguins):
        own = (penguins["species"] == x["prediction"]).sum()
        clues = [] if x["patterns"] == "no evidence" else x["patterns"].split("; ")
        weights = [float(clue.rpartition("[")[2][:-1]) for clue in clues]
        assert x["score"] == pytest.approx(log(own / (344 - own)) + sum(weights), abs=0.03)
        assert all(x["patterns"].count(f"{name}(") <= 1 for name in penguins.columns)


def test_scikit_learn_can_drive_it():
    x, y = load_iris(return_X_y=True, as_frame=True)
    model = PatternClassifier(order=2)
    assert is_classifier(model)
    assert repr(clone(model)) == "PatternClassifier(order=2)"
    pipeline = make_pipeline(StandardScaler(), model)
    search = GridSearchCV(
        pipeline, {"patternclassifier__order": np.arange(2, 4)}, cv=3, error_score="raise"
    )
    assert search.fit(x, y).best_score_ > 0.85
    assert cross_val_score(model, x, y, scoring="roc_auc_ovr", cv=3).min() > 0.9
    again = pickle.loads(pickle.dumps(model.fit(x, y)))
    assert list(again.feature_names_in_) == list(x.columns)
    assert (again.predict(x[x.columns[::-1]]) == model.predict(x.to_numpy())).all()
    assert (model.predict_proba(x).argmax(axis=1) == model.predict(x)).all()


def test_it_passes_all_of_scikit_learns_checks(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Or one of them is skipped.
    with pytest.warns(UserWarning, match="does not inherit"):
        results = check_estimator(PatternClassifier(threads=1), on_fail=None)
    assert len(results) > 60
    assert {x["check_name"]: x["exception"] for x in results if x["status"] != "passed"} == {}


def test_it_does_not_need_scikit_learn():
    code = (
        "import sys, fourfold; fourfold.PatternClassifier().fit([[0], [1]], [0, 1]).predict([[0]])"
    )
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'sklearn' not in sys.modules"], check=True
    )


def test_gaps_are_filled_and_known_values_stay(penguins):
    hidden = pl.Series(np.arange(344) % 5 == 0)
    table = penguins.with_columns(sex=pl.when(~hidden).then("sex"))
    filled = PatternClassifier().fit(table, "sex").fill(table)
    assert filled.null_count() == 0
    assert (filled == table["sex"]).all()
    assert (filled == penguins["sex"]).filter(hidden).mean() > 0.8


def test_a_report_predicts_as_the_estimator_does(report, penguins):
    assert classified_columns(report)
    wanted = PatternClassifier().fit(penguins, "species").explain(penguins).to_polars()
    assert classify(report, PENGUINS).to_polars()["prediction"].equals(wanted["prediction"])
    whole = fourfold.patterns(PENGUINS, target="species").top(1).to_turtle("open")
    assert classify(read_report(whole.encode()), PENGUINS).to_polars().equals(wanted)


def test_a_report_predicts_bins_by_their_words():
    options = {"attributes": HEART / "study.toml"}
    report = published(fourfold.patterns(HEART / "heart.csv", target="num", **options).top(0))
    found = classify(report, HEART / "heart.csv", **options).to_polars()
    assert found["actual"].value_counts(sort=True).rows() == [("present", 509), ("absent", 411)]
    assert (found["prediction"] == found["actual"]).mean() > 0.78


def test_bounds_on_times_stay_times():
    days = pl.date_range(date(2024, 1, 1), date(2024, 6, 30), eager=True)
    table = pl.DataFrame({"day": days, "seal": np.where(days > date(2024, 4, 1), "new", "old")})
    options = {"attributes": {"day": {"cuts": [date(2024, 4, 1)]}}}
    found = fourfold.patterns(table, target="seal", columns=["day"], independent=True, **options)
    new = pl.DataFrame({"day": ["2024-04-01 00:00", "2024-04-01 00:01", None]})
    for said in (
        classify(published(found), new),
        PatternClassifier(**options).fit(table, "seal").explain(new),
    ):
        early, late, unknown = said
        assert (early["prediction"], late["prediction"]) == ("old", "new")
        assert late["patterns"].startswith("day(> 2024-04-01) [+")
        assert unknown["patterns"] == "no evidence"


def test_one_row_in_another_spelling_reads_the_same(report, penguins, tmp_path):
    path = tmp_path / "new.csv"
    row = penguins.drop("species")[200].with_columns(pl.col("island").str.to_uppercase())
    row.rename(str.upper).write_csv(path, separator=";", decimal_comma=True)
    (alone,) = classify(report, path)
    assert alone["patterns"] == classify(report, PENGUINS).to_polars()["patterns"][200]


def test_mistakes_are_named(report, penguins):
    with pytest.raises(FourfoldError, match="unknown column 'island'"):
        classify(report, penguins.drop("island"))
    with pytest.raises(FourfoldError, match=r"row 1, column 'body_mass_g'.*'heavy'"):
        classify(report, penguins.with_columns(body_mass_g=pl.lit("heavy")))
    without = published(fourfold.patterns(penguins, order=2).top(1))
    assert not classified_columns(without)
    with pytest.raises(FourfoldError, match="no classifier"):
        classify(without, penguins)
    with pytest.raises(NotFittedError, match="not fitted"):
        PatternClassifier().predict(penguins)
    with pytest.raises(FourfoldError, match="continuous"):
        PatternClassifier().fit([[1], [2]], [0.5, 1.5])
    with pytest.raises(FourfoldError, match="3 features, but PatternClassifier is expecting 1"):
        PatternClassifier().fit([[1], [2]], [0, 1]).predict([[1, 2, 3]])
