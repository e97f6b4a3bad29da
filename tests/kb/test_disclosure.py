"""The promise, as a reader of the published files finds it kept."""

import re
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.api.study import Study
from fourfold.grammar.formulas import And, Literal
from fourfold.kb.procedures.exposure import Split
from fourfold.kb.sites.subtraction import Ledger
from fourfold.kb.study import ask_all
from fourfold.ontology.comparisons import RequestedAnswer
from fourfold.ontology.kinds.rules import RuleAnswer
from fourfold.runtime.runner import Runner
from tests.conftest import ROOT
from tests.reader_of_counts import Published, small_groups
from tests.stored import page_at, report_at
from tests.studies import plant


@pytest.mark.parametrize("name", ["heart", "penguins", "furnaces"])
def test_no_small_group_in_the_examples(name, example_site):
    reports = list(example_site(name).glob("*/report.ttl"))
    assert reports
    assert [small_groups(x) for x in reports] == [set()] * len(reports)


def test_leaders_keep_their_exact_counts_and_lists_add_no_other(heart_site):
    study, leaders = Study(ROOT / "examples/heart"), 0
    for site, results in ask_all(study.sites(), study.questions, Runner(1)):
        folder = heart_site / site.name.lower().replace(" ", "-")
        for answer in (x for x in report_at(folder).answers if isinstance(x, RuleAnswer)):
            published = {(x.pattern.antecedent.text, *x.table) for x in answer.findings.ranked}
            best = results[answer.name].listing.filter(leads=True, redundant=False)
            listed = pl.read_csv(folder / answer.whole_list)
            assert set(best["antecedent", *"abcd"].rows()) <= published
            assert set(listed["antecedent", *"abcd"].rows()) == published
            leaders += len(best)
    assert leaders > 50


def clinic(seed, rows=120):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, rows))
    kind = rng.choice(["p", "q", "r"], rows, p=[0.6, 0.33, 0.07])
    frame = pl.DataFrame({"x": x, "y": y + x, "kind": kind, "ill": x + rng.normal(size=rows) > 0})
    return frame.with_columns(y=pl.when(pl.Series(rng.random(rows) > 0.02)).then("y"))


def clinic_study(seed, cuts=(-1, 0, 1), **more):
    return {
        "publisher": "https://a.example/",
        "sites": {f"c{seed}": {"table": clinic(seed)}},
        "attributes": {name: {"cuts": list(cuts)} for name in "xy"},
        "questions": {"q": {"target": "ill", "quantifier": "confidence >= 0.6 and base >= 15"}},
        **more,
    }


def answers(folder):
    sections = (x for x in report_at(folder).answers if isinstance(x, RequestedAnswer))
    return {x.pattern.text: (x.outcome.value, x.table) for own in sections for x in own.findings}


@pytest.mark.parametrize("seed", range(2))
def test_no_small_group_after_two_rounds_of_requests(seed, tmp_path):
    """Others' cuts lie close to this site's, and the reader keeps every version of the report."""
    study, site, kept, given = clinic_study(seed), tmp_path / "site", [], {}
    fourfold.run(study, site)
    for turn, cuts in enumerate([(-0.9, 0.1, 0.6), (-0.95, 0.05, 0.65)]):
        fourfold.run(clinic_study(10 + turn, cuts), tmp_path / "other")
        fourfold.compare(site, tmp_path / "other", out=tmp_path / "all")
        fourfold.answer(tmp_path / "all", study, site)
        assert given.items() < (given := answers(site / f"c{seed}")).items()
        kept.append(tmp_path / f"{turn}.ttl")
        kept[-1].write_bytes((site / f"c{seed}/report.ttl").read_bytes())
    assert {"holds", "withheld"} <= {outcome for outcome, _ in given.values()}
    assert small_groups(*kept) == set()


def test_answers_survive_a_run_and_are_counted_again_on_new_data(tmp_path):
    study, site = clinic_study(0, questions={"q": {"target": "ill"}}), tmp_path / "site"
    fourfold.run(clinic_study(1, [0.5], questions=study["questions"]), tmp_path / "other")
    fourfold.compare(fourfold.run(study, site).parent, tmp_path / "other", out=tmp_path / "all")
    fourfold.answer(tmp_path / "all", study, site)
    before = answers(site / "c0")
    fourfold.run(study | {"title": "Another"}, site)
    assert answers(site / "c0") == before != {}
    rows = clinic(5, 200)
    fourfold.run(study | {"sites": {"c0": {"table": rows}}}, site)
    _, table = answers(site / "c0")["x(> 0.5) ⇒ ill(true)"]
    assert (table.a, sum(table)) == (len(rows.filter(pl.col("x") > 0.5, "ill")), 200)


def test_an_open_report_withholds_nothing_and_the_reader_sees_through_it(tmp_path):
    folder = fourfold.run(clinic_study(0, disclosure="open"), tmp_path / "site").parent / "c0"
    assert [x.withheld for x in report_at(folder).answers] == [0, 0]
    assert len(small_groups(folder / "report.ttl")) > 10


def test_a_rounded_report_has_only_multiples_of_five(tmp_path):
    sites = {str(i): dict(zip(("table", "log"), plant(i, 303), strict=True)) for i in range(2)}
    questions = {"q": {"target": "wear"}, "s": {"kind": "signatures"}, "c": {"contrast": "line"}}
    study = {"sites": sites, "questions": questions, "knowledge": ["heat ++ wear"]}
    study |= {"logs": {"time": "time", "event": "alarm", "time_unit": "s"}, "disclosure": "rounded"}
    folder = fourfold.run(study, tmp_path / "site").parent
    published = Published(folder / "0/report.ttl")
    names = [*"abcd", "rows", "events", "hits", "predictions", "targetEvents", "covered"]
    counts = [int(x) for own in published.graph.values() for name in names for x in own[name]]
    assert len(counts) > 100
    assert {x % 5 for x in counts} == {0}
    for own in (x for x in published.graph.values() if x["confidence"]):
        a, b = (int(own[x][0]) for x in "ab")
        assert float(own["confidence"][0]) == a / (a + b)
    assert not list(folder.glob("*/*.csv"))
    page = page_at(folder / "0/index.html").partition("</style>")[2]
    assert not re.search(r"\b303\b", re.sub(r' (points|d|c?[xy])="[^"]*"', "", page))  # Pixels.
    assert report_at(folder / "0").data_set.rows == 305


@pytest.mark.parametrize("seed", range(10))
def test_no_sum_of_any_length_gives_a_small_group(seed):
    """The slow twin tries each small set of cells against the rank of all that was admitted."""
    rng, labels = np.random.default_rng(seed), ("p", "q", "r", "s")
    x, y = rng.choice(labels, (2, 90), p=[0.4, 0.3, 0.2, 0.1])
    (site,) = Study({"table": pl.DataFrame({"x": x, "y": y, "z": rng.random(90) < 0.5})}).sites()
    boxes = [
        [tuple(sorted(rng.permutation(labels)[: rng.integers(1, 4)].tolist())) for _ in "xy"]
        for _ in range(40)
    ]
    splits = [
        [Split(And((Literal("x", p), Literal("y", q))), Literal("z", ("true",)))] for p, q in boxes
    ]
    admitted = Ledger(site.table, 5).admit(splits)
    cells = [(p, q, int(np.sum((x == p) & (y == q)))) for p in labels for q in labels]
    told = [
        [p in xs and q in ys for p, q, _ in cells] for xs, ys in np.array(boxes, object)[admitted]
    ]
    told = np.array([*told, [True] * 16], float)
    rank, small = np.linalg.matrix_rank(told), [i for i, x in enumerate(cells) if x[2] < 5]
    assert 3 <= admitted.sum() < 40
    for own in (x for size in range(1, 5) for x in combinations(small, size)):
        if 0 < sum(cells[i][2] for i in own) < 5:
            assert np.linalg.matrix_rank([*told, np.isin(range(16), own)]) > rank
