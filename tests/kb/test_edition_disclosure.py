"""No set of a website's editions tells how one to four rows or cases fared."""

import shutil
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.kb.editions.succession import SinceEdition
from fourfold.kb.ranking import firsts
from tests.reader_of_counts import Published, small_changes, small_groups
from tests.stored import answers_at, contents, report_at

KNOWLEDGE = [
    "bmi ->+ ill(true)",
    "age ++ bmi",
    "Fr>=0.1(bmi(>= 30) & ill(true))",
    "Fr>=0.001(age(> 96) & ill(true))",
]


def patients(seed, rows):
    """Simulated. One patient has a BMI of just 30, one is over 96, and a few cells are empty."""
    random = np.random.default_rng(seed)
    age, ward = random.integers(30, 90, rows), random.choice(list("pqr"), rows, p=[0.6, 0.3, 0.1])
    bmi = (22 + age / 10 + random.normal(size=rows) * 4).round(1) + 0.01
    bmi[0], age[1] = 30, 97
    ill = bmi + 3 * (ward == "q") + random.normal(size=rows) * 3 > 29
    frame = pl.DataFrame({"age": age, "bmi": bmi, "ward": ward, "ill": ill})
    gaps = {x: pl.Series(random.random(rows) > y) for x, y in (("ward", 0.006), ("age", 0.06))}
    return frame.with_columns(pl.when(has).then(x).alias(x) for x, has in gaps.items())


def publish(table, site, **more):
    study = {"sites": {"clinic": {"table": table}}, "knowledge": KNOWLEDGE, **more}
    study |= {"attributes": {"bmi": {"cuts": [25, 30, 33]}}, "questions": {"q": {"target": "ill"}}}
    return fourfold.run(study, site).parent / "clinic"


def months(seed):
    """Rows are appended, corrected and removed, a few or many at a time."""
    random, everyone = np.random.default_rng(seed), patients(seed, 500)
    yield (table := everyone[:300])
    for start in (300, 350, 400):
        table = pl.concat([table, everyone[start : start + random.choice([6, 20, 50])]])
        corrected, removed = (random.random(len(table)) < random.choice([0, 0.01]) for _ in "12")
        yield (table := table.with_columns(pl.col("ill") ^ corrected).filter(~removed))


def audit(seed, folder):
    kept = []
    for month, table in enumerate(months(seed)):
        kept.append(shutil.copytree(publish(table, folder / "site"), folder / str(month)))
    reports = [x / "report.ttl" for x in kept]
    changes = (small_changes(*x) for x in combinations(reports, 2))
    return set().union(*map(small_groups, reports), *changes)


@pytest.mark.parametrize("seed", range(2))
def test_the_auditor_learns_of_no_small_group(seed, tmp_path):
    assert audit(seed, tmp_path) == set()


def test_the_auditor_sees_through_editions_that_are_not_held_against_each_other(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(SinceEdition, "shares_rows", False)
    tables = (patients(0, 500)[:x] for x in (300, 310))
    kept = [shutil.copytree(publish(x, tmp_path / "site"), tmp_path / str(len(x))) for x in tables]
    assert len(small_changes(*(x / "report.ttl" for x in kept))) > 3


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return publish(patients(0, 500)[:300], tmp_path_factory.mktemp("first") / "site")


@pytest.fixture
def site(first, tmp_path):
    return shutil.copytree(first.parent, tmp_path / "site")


@pytest.mark.parametrize(
    "later",
    [
        lambda x: x[:301],
        lambda x: x[:304].reverse(),
        lambda x: x[2:300],
        lambda x: x[:300].with_columns(pl.col("ill") ^ (pl.int_range(300) == 7)),
        lambda x: x[:300].with_columns(pl.col("bmi") + 0.001 * (pl.int_range(300) == 7)),
    ],
)
def test_an_edition_waits_if_a_few_rows_have_changed(later, first, site, caplog):
    assert contents(publish(later(patients(0, 500)), site)) == contents(first)
    assert "the next edition waits" in caplog.text


def test_a_rounded_edition_waits_too(tmp_path):
    table = patients(0, 500)
    before = contents(publish(table[:302], tmp_path / "site", disclosure="rounded"))
    assert contents(publish(table[:303], tmp_path / "site", disclosure="rounded")) == before


def test_fifty_more_patients_leave_the_leading_findings(first, site):
    then, now = (
        answers_at(x)["q"].findings.ranked for x in (first, publish(patients(0, 500)[:350], site))
    )
    leading = {x.pattern for x in then.filter(firsts(then))}
    assert len(leading & {x.pattern for x in now}) >= 0.8 * len(leading) > 2
    earlier = {x.pattern: x.table for x in then}
    assert all(x.table == earlier[x.pattern] for x in now if x.counted_in)
    assert any(sum(x.table) == 350 for x in now)


def test_one_website_tells_of_no_one(first):
    _, _, at_thirty, oldest = answers_at(first)["knowledge"].findings
    assert (oldest.verdict.value, oldest.table, oldest.explains) == ("too few rows", None, None)
    tables = Published(first / "report.ttl").tables()
    assert at_thirty.table is None
    assert all(
        not 0 < 300 - sum(counts) < 5 for _, _, where, counts in tables if counts[2:] and not where
    )
    assert "One to four rows lack 'ward'" in " ".join(report_at(first).data_set.notes)


def test_a_mean_has_the_precision_of_its_standard_error(first):
    bmi = patients(0, 500)[:300]["bmi"]
    (level,) = (x for x in report_at(first).levels if x.text == "bmi")
    assert 0.2 < bmi.std() / 300**0.5 < 0.5
    assert level.mean == pytest.approx(round(bmi.mean() / 0.2) * 0.2)
    curve = answers_at(first)["knowledge"].findings[1].points
    assert all(x.y * 2 == round(x.y * 2) for x in curve)
    assert len(curve) > 4


def visits(cases):
    """Simulated. One patient has a rare pair of events often, and another a common pair."""
    random, rows = np.random.default_rng(0), []
    for case in range(cases):
        start = random.integers(10**6)
        rows += [(case, start, "admit"), (case, start + random.integers(50, 60), "triage")]
        rows += [(case, start + random.integers(10**5), x) for x in ("scan", "fall")]
    for time in random.integers(0, 10**6, 40):
        rows += [
            (0, time, "dialysis"),
            (0, time + 9, "cramp"),
            (1, time, "scan"),
            (1, time + 9, "fall"),
        ]
    frame = pl.DataFrame(rows, ["case", "time", "event"], orient="row")
    questions = {x: {"kind": x} for x in ("signatures", "episodes", "alarms")}
    logs = {"by": "case", "time": "time", "event": "event", "time_unit": "s"}
    return {"sites": {"ward": {"log": frame}}, "logs": logs, "questions": questions}


def test_a_log_of_cases_counts_cases(tmp_path, caplog):
    folder = fourfold.run(visits(60), tmp_path / "site").parent / "ward"
    before = contents(folder)
    assert not [x for x, y in before.items() if b"dialysis" in y or b"cramp" in y]
    found = [y for x in report_at(folder).answers for y in x.findings if getattr(y, "hits", 0)]
    assert "admit -> triage" in {x.pattern.text for x in found}
    assert min(x.cases for x in found) >= 5
    fourfold.run(visits(63), tmp_path / "site")
    assert contents(folder) == before


@pytest.mark.parametrize(
    "subject", ["ward(b) ->+ ill(yes)", "age +- bmi / ward(b)", "ward(b) => ill(yes)"]
)
def test_a_follow_up_on_a_few_rows_says_nothing_of_them(subject, tmp_path):
    wards = ["b"] * 3 + ["a", "c"] * 50
    table = pl.DataFrame({"ward": wards, "ill": ["yes"] * 43 + ["no"] * 60, "age": range(103)})
    table = table.with_columns(bmi=-pl.col("age"))
    study = {"table": table, "knowledge": [f"follow up {subject}"]}
    (turtle,) = fourfold.run(study, tmp_path / "site").parent.glob("*/report.ttl")
    for finding in answers_at(turtle)["follow-ups"].findings:
        assert (finding.tau, finding.p_value, finding.a, finding.evidence) == (None,) * 4
