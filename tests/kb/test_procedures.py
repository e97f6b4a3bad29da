"""What every procedure must pass. One that joins the list is tested here with no further word."""

import re
import tomllib
from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fourfold
from fourfold.api.findings import Findings
from fourfold.api.study import Study
from fourfold.grammar.formulas import attributes_of, sides
from fourfold.grammar.judgements import Outcome, Status
from fourfold.grammar.parser import parse_item
from fourfold.kb.procedures.catalog import KINDS, PROCEDURES, procedure
from fourfold.kb.sites import disclosure
from fourfold.kb.sites.disclosure import question_context
from fourfold.kb.sites.earlier import Told
from fourfold.kb.sites.publishing import SiteResults, count, publish_site, publish_study
from fourfold.kb.sites.validate import read_report
from fourfold.kb.study import ask_all
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.resources import properties
from fourfold.ontology.turtle import to_turtle
from fourfold.runtime.runner import Runner
from tests import studies
from tests.stored import contents, report_at, unpacked
from tests.studies import STUDY

DEFAULTS = {kind: {"kind": kind} for kind in KINDS} | {"by_line": {"contrast": "line"}}
DEFAULTS["actions"]["target"] = "wear(high)"
QUESTIONS = tomllib.loads(STUDY)["questions"]
QUESTIONS |= {name: x for name, x in DEFAULTS.items() if x not in QUESTIONS.values()}
QUESTIONS |= {
    "rising": {
        "kind": "histograms",
        "target": "wear",
        "columns": "heat",
        "quantifier": "run_up >= 3",
    },
    "tables": {
        "kind": "trends",
        "columns": ["heat", "line", "wear"],
        "quantifier": "cramer >= 0.6",
    },
    "shapes_by_line": {"kind": "histograms", "target": "wear", "contrast": "line"},
    "trends_by_line": {"kind": "trends", "target": "wear", "contrast": "line"},
    "actions_by_line": {"kind": "actions", "target": "wear(high)", "contrast": "line"},
}
KNOWLEDGE = ["heat ++ wear", "hot ~> trip", "follow up line(b) => heat(> 0)"]

pytestmark = pytest.mark.parametrize(
    "own", [procedure(x.name) for x in PROCEDURES], ids=lambda x: x.name
)


def plant(seed, **options):
    """With two more columns, which move as one. The dust's sensor is stuck for a while."""
    table, log = studies.plant(seed, **options)
    table = table.with_columns(table["dust"].scatter(range(100, 122), 0.1))
    is_on = np.random.default_rng(100 + seed).random(len(table)) < 0.5
    return table.with_columns(pump=is_on, valve=is_on), log


def keys(questions=QUESTIONS, **sites):
    return {
        "knowledge": KNOWLEDGE,
        "sites": {name: {"table": table, "log": log} for name, (table, log) in sites.items()},
        "logs": {"time": "time", "event": "alarm", "time_unit": "s"},
        "attributes": {x: {"cuts": [-0.8, 0, 0.8]} for x in ("heat", "wear", "dust")},
        "questions": questions,
    }


def studied(questions=QUESTIONS, **sites):
    """Each site's results, and its report."""
    study = Study(keys(questions, **sites))
    results = ask_all(study.sites(), study.questions, Runner(1))
    return results, [x.report for x in publish_study(study.metadata(results), results)]


def answers_of(own, report):
    found = [x for x in report.answers if type(x) is own.answer_type]
    assert found, "Give tests/studies.py a question that this procedure answers."
    return found


def tables_of(answer):
    """Every table in an answer, whether or not its rows are findings."""
    values = (getattr(answer, name) for name in properties(type(answer)))
    return [x for x in values if isinstance(x, FindingTable)]


def counts(findings):
    """The counts of rows or events that some findings state, also in words."""
    frame = findings.frame.select(pl.selectors.integer()).drop(
        "rank", "group", "explains", "headline", "alone", "hides", strict=False
    )
    return frame.with_columns(
        brief=pl.Series([getattr(x, "brief", "") for x in findings], dtype=str)
    )


@pytest.fixture(scope="module")
def study():
    return studied(one=plant(0), two=plant(1, turned=True))


@pytest.fixture(scope="module")
def reports_on_noise():
    def shuffled(seed):
        table, log = plant(seed, rows=200)
        columns = [x.shuffle(1000 * seed + i) for i, x in enumerate(table)]
        times = np.random.default_rng(seed).integers(0, 200_000, len(log))
        return pl.DataFrame(columns), log.with_columns(time=times)

    return [studied(DEFAULTS, noise=shuffled(seed))[1][0] for seed in range(20)]


def test_nothing_comes_from_noise(own, reports_on_noise):
    """At the level 0.05, more than 3 of 20 has a chance of 1 in 60."""

    def claims(report):
        tables = (x.findings for x in answers_of(own, report))
        return any(Outcome.HOLDS.value in x.row_type.outcomes(x) for x in tables)

    assert sum(map(claims, reports_on_noise)) <= 3


@pytest.fixture(scope="module")
def read_back(study):
    """The reports from their triples, which must pass the shapes."""
    return [read_report(to_turtle(x)) for x in study[1]]


def test_frames_to_triples_and_back_is_the_identity(own, study, read_back):
    rows = 0
    for before, after in zip(study[1], read_back, strict=True):
        for x, y in zip(answers_of(own, before), answers_of(own, after), strict=True):
            assert x == y
            for ours, theirs in zip(tables_of(x), tables_of(y), strict=True):
                assert_frame_equal(ours.frame, theirs.published().frame, check_exact=True)
                rows += len(ours)
    assert rows


def test_an_adjusted_p_value_stands_only_beside_a_smaller_raw_one(own, study):
    for answer in (x for report in study[1] for x in answers_of(own, report)):
        raw, adjusted = (answer.findings.column(x).to_list() for x in ("p_value", "p_adjusted"))
        pairs = [(x, y) for x, y in zip(raw, adjusted, strict=True) if y is not None]
        assert all(x is not None and x <= y <= 1 for x, y in pairs)


def test_its_results_have_a_plot(own, study):
    results = [x for x in study[0][0].results.values() if x.procedure.name == own.name]
    for result in results:
        page = Findings(result).plot(2).html
        assert bool(re.search('<svg|class="(bar|list)', page.partition("<main>")[2])) >= bool(
            len(result.findings)
        )
        assert "<script>" not in page
    assert results


@pytest.mark.parametrize("ruling", ["known", "dismiss", "follow up"])
def test_a_decision_takes_its_finding_and_none_on_other_attributes(own, study, ruling):
    (site, results), report = study[0][0], study[1][0]
    for answer in answers_of(own, report):
        if not getattr(own.finding_type, "is_decided_on", False):
            continue
        open_ = [x for x in answer.findings.ranked if not (x.status and x.status.known)]
        open_ = [x for x in open_ if x.significant is not False and x.subject]
        if not open_:
            continue
        first = open_[0]
        group = {x.iri for x in open_ if (x.group or x.iri) == (first.group or first.iri)}
        decided = replace(site, decisions=[parse_item(f'{ruling} {first.subject} by "the lab"')])
        result = replace(results[answer.name], site=decided)
        again = SiteResults(decided, {answer.name: result})
        published = publish_site(Study(keys(one=plant(0))).metadata([again]), again).report
        if ruling == "follow up":
            published = read_report(to_turtle(published))
        after = {x.iri: x for x in published.answers[0].findings}
        status = {"known": Status.AGREED, "dismiss": Status.DISMISSED}.get(ruling, Status.FOLLOWED)
        assert after[first.iri].status is status
        others = (x.iri for x in open_ if x.iri not in group and x.iri in after)
        names = set(attributes_of(*sides(parse_item(f"known {first.subject}").formula)))
        for other in (after[x] for x in others if after[x].status is status):
            assert set(attributes_of(*sides(parse_item(f"known {other.subject}").formula))) == names
        assert "the lab" in after[first.iri].explanation.label
        assert status.value in result.listing["status"]


def test_a_recount_equals_mining(own, study, read_back):
    results, report = study[0][0], read_back[0]
    for answer in answers_of(own, report):
        site, mined = results.site, answer.findings.ranked
        context = question_context(report, answer.name, 1, FormulaRecords(site.table.schema))
        again = count(site, answer, mined, context)
        if not answer.is_compared or not len(answer.findings):
            assert again is None
            continue
        again = again.published()
        subjects = [x.row_type.subjects(x) for x in (mined, again)]
        again = again.take([subjects[1].index(x) for x in subjects[0]])
        stated = [x.name for x in counts(again) if not x.null_count()]
        assert len(mined)
        assert_frame_equal(counts(again)[stated], counts(mined)[stated])
        assert again.row_type.outcomes(again).equals(mined.row_type.outcomes(mined))


@pytest.fixture(scope="module")
def second_round(tmp_path_factory):
    """The global report of two publishers before and after they answer, and that of one study."""
    folder, sites = (
        tmp_path_factory.mktemp("round"),
        {"one": plant(0), "two": plant(1, turned=True)},
    )
    studies = {folder / name: keys(**{name: x}) for name, x in sites.items()}
    for out, study in studies.items():
        fourfold.run(study, out)
    before = fourfold.compare(*studies, out=folder / "global").to_polars()
    for out, study in studies.items():
        fourfold.answer(folder / "global", study, out)
    after = fourfold.compare(*studies, out=folder / "global").to_polars()
    assert not (folder / "global/request.ttl").exists()
    return before, after, report_at(folder / "two/two")


def briefs(report, asked_as):
    """By what they are evidence on, the counts in all answers to one kind of question."""
    found = defaultdict(set)
    for table in (x.findings for x in report.answers if x.asked_as == asked_as):
        for subject, finding in zip(table.row_type.subjects(table), table, strict=True):
            found[subject].add(finding.brief)
    return found


def test_the_second_round_gives_the_counts_of_one_study(own, study, second_round):
    """A site may withhold a count in one and give it in the other, but it may give no other."""
    before, after, report = second_round
    for answer in (x for x in answers_of(own, study[1][1]) if x.is_compared):
        given, expected = (briefs(x, answer.asked_as) for x in (report, study[1][1]))
        for subject in answer.findings.row_type.subjects(answer.findings):
            assert given[subject]
            assert len((given[subject] | expected[subject]) - {""}) <= len(expected[subject])
        if any(x.brief for x in answer.findings.unranked):
            counted = [
                x.filter(question=answer.name)["sites_counted"].sum() for x in (before, after)
            ]
            assert counted[1] > counted[0]


def secret_study():
    """A study of data in which three rows and three events have a label of their own."""
    table, log = plant(0)
    few = pl.DataFrame({"heat": 9.87654, "line": "secret", "wear": [-9.87654] * 3, "dust": 9.0})
    trips = log.filter(alarm="trip").sort("time").tail(3)
    log = pl.concat([log, trips.with_columns(time=pl.col("time") - 2, alarm=pl.lit("secret"))])
    bold = {"anything": {"quantifier": "base >= 1", "target": "dust"}}
    bold["any_label"] = {"quantifier": "base >= 1", "target": "line"}
    bold["any_subset"] = {
        "quantifier": "base >= 1",
        "antecedent": {"attributes": {"line": "subsets 1-2"}},
        "succedent": {"attributes": {"dust": "right cuts"}},
    }
    bold["any_episode"] = {"kind": "episodes", "min_support": 2, "span": 20, "max_size": 2}
    return keys(QUESTIONS | bold, one=(pl.concat([table, few], how="diagonal"), log))


@pytest.fixture(scope="module")
def with_a_secret(tmp_path_factory):
    return fourfold.run(secret_study(), tmp_path_factory.mktemp("secret") / "site").parent


@pytest.fixture(scope="module", params=["rounded", "open"])
def at_another_level(request):
    """The level, and its report from its triples, which must pass the shapes."""
    study = Study(secret_study() | {"disclosure": request.param})
    results = ask_all(study.sites(), study.questions, Runner(1))
    (published,) = publish_study(study.metadata(results), results)
    return request.param, read_report(to_turtle(published.report))


def test_every_level_of_disclosure_gives_a_valid_report(own, at_another_level):
    level, report = at_another_level
    for answer in answers_of(own, report):
        if level == "open":
            assert not answer.withheld
            continue
        for table in tables_of(answer):
            stated = counts(table).drop("brief", "groups", "duplicates", strict=False)
            assert not any(x % 5 for row in stated.rows() for x in row if x)


def test_a_few_rows_are_named_nowhere(own, with_a_secret):
    files = contents(with_a_secret)
    for answer in answers_of(own, report_at(with_a_secret / "one")):
        published = to_turtle(answer) + files.get(f"one/{answer.whole_list}", b"")
        assert b"secret" not in published
        assert b"9.87654" not in published
    assert b"secret" not in unpacked(files["one/index.html"])


def test_all_counts_pass_the_gate(own, study, monkeypatch):
    """If every group were too small, no finding would state a count, here or for other sites."""
    monkeypatch.setattr(disclosure, "SMALLEST_GROUP", 10**6)
    results, report = study[0][0], study[1][0]
    closed = publish_site(Study(keys(one=plant(0))).metadata([results]), results).report
    for answer, mined in zip(answers_of(own, closed), answers_of(own, report), strict=True):
        context = question_context(closed, "q", 1, FormulaRecords(results.site.table.schema))
        again = count(results.site, mined, mined.findings, context)
        given = disclosure.screened(results.site, [again], Told()) if again else []
        for table in filter(None, [*tables_of(answer), *given]):
            assert not any(value for row in counts(table).rows() for value in row)
