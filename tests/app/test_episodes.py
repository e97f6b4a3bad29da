import csv
import io
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold import FourfoldError
from fourfold.grammar.judgements import Outcome
from fourfold.inputs.logs.log import Log
from fourfold.kb.knowledge.episode_rules import retest_findings
from fourfold.kb.procedures.episodes import EpisodeProcedure
from fourfold.kb.sites.validate import read_report
from fourfold.ontology.kinds.episodes import EpisodeFinding
from fourfold.ontology.turtle import to_turtle
from tests.miners.episodes import simulated
from tests.stored import answers_at, first_screen, report_at

CYCLE = Log.of(range(1, 25), list("1H0L" * 6))


@pytest.fixture(scope="module")
def reference(shared):
    return shared / "reference/episodes"


@pytest.fixture(scope="module")
def chain():
    return simulated.log_from(simulated.planted(np.random.default_rng(0)))


def supports(found):
    return {x["episode"]: x["support"] for x in found}


def saved(tmp_path, text):
    (tmp_path / "log.txt").write_bytes(text.encode())
    return tmp_path / "log.txt"


def findings(page):
    every = (x for question in report_at(page).answers for x in question.findings)
    return {x.pattern.text: x for x in every if isinstance(x, EpisodeFinding)}


def test_the_example_gives_the_reference_episodes(reference, command):
    done = command("episodes", reference / "example.txt", "--min-support", 2, "--format", "csv")
    ours = [row[:2] for row in csv.reader(io.StringIO(done.stdout))]
    assert ours == list(csv.reader((reference / "example-episodes.csv").read_text().splitlines()))
    assert len(ours) == 1 + 31


def test_the_example_gives_the_reference_rules(reference):
    expected = pl.read_csv(reference / "example-rules.csv", infer_schema_length=None)
    found = fourfold.episodes(reference / "example.txt", 2, 0.2).to_polars()
    assert len(found) == 961
    assert found.select(expected.columns).equals(expected)
    assert found["exact"].all()
    assert found["confidence"].to_list() == [s / x for _, _, s, x in expected.rows()]


def test_spmf_output(reference, command):
    arguments = "--min-support", 2, "--min-confidence", 0.2, "--format", "SPMF"
    lines = command("episodes", reference / "example.txt", *arguments).stdout.splitlines()
    assert len(lines) == 961
    assert {"{5} ==> {3,4,5} #SUP: 1 #CONF: 0.5", "{5} ==> {2} #SUP: 2 #CONF: 1.0"} < set(lines)
    assert "\n1 2 -1 #SUP: 3\n" in fourfold.episodes(reference / "example.txt", 2).to_spmf()
    serial = fourfold.episodes(CYCLE, 6, method="minepi", width=4).filter(size=4)
    assert serial.to_spmf() == "1 -1 H -1 0 -1 L -1 #SUP: 6\n"


@pytest.mark.parametrize("parallel", [False, True])
def test_table_1_of_the_tom4l_paper(parallel):
    for options in ({"method": "winepi", "step": 4}, {"method": "minepi"}):
        assert len(fourfold.episodes(CYCLE, 6, width=4, parallel=parallel, **options)) == 15
    assert len(fourfold.episodes(CYCLE, 3, method="minepi", width=8)) == 464


def test_a_confidence_at_its_threshold_is_kept():
    log = Log.of(range(32), [*"ab" * 7, *"a" * 18])
    for given in (0.28, "28%"):
        assert len(fourfold.episodes(log, 1, given).filter(antecedent="a", consequent="b")) == 1


def test_decimal_times_are_compared_exactly():
    log = Log.of([0.1, 0.4], ["a", "b"])
    assert "a b" in supports(fourfold.episodes(log, 1, span=0.3))
    assert "a b" not in supports(fourfold.episodes(log, 1, span=0.299))
    assert "a b" not in supports(fourfold.episodes(log, 1, method="minepi", width=0.3))
    windows = fourfold.episodes(log, 1, method="winepi", width=0.45, step=0.05)
    assert supports(windows) == {"a": 9, "b": 9, "a b": 3}


@pytest.mark.parametrize(
    "text",
    [
        "1 2|1\n3|2\n1|4\n2 3|5\n",
        "2 3|5\n1|4\n3|2\n2 1|1",
        "1|1\n2|1\n3|2\n1 1|4\n2|5\n3|5\n3|5\n",
        "\ufeff# alarms\r\n@ITEM=1=pump\r\n\r\n 1  2 | 1 \r\n3|2\r\n01|4\r\n2\t3|5\r\n\r\n",
        "1 2\n3\n1|4\n2 3|5\n",
        "1 2|-4.5\n3|-3.5\n1|-1.5\n2 3|-0.5\n",
        "1 2|1700000001000\n3|1700000002000\n1|1700000004000\n2 3|1700000005000\n",
        "1 2|1e0\n3|2.0\n1|4\n2 3|0.5E+1\n",
        "time,event\n1,1\n1,2\n2,3\n4,1\n5,2\n5,3\n",
    ],
)
def test_one_log_however_it_is_saved(tmp_path, text):
    found = fourfold.episodes(saved(tmp_path, text), 1, span=1)
    assert supports(found) == dict.fromkeys(["1", "2", "3", "1 2", "1 3", "2 3", "1 2 3"], 2)


def test_lines_without_a_time_have_their_number(tmp_path):
    found = fourfold.episodes(saved(tmp_path, "1\n2\n3\n1\n"), 1, span=1)
    assert supports(found) == {"1": 2, "2": 1, "3": 1, "1 2": 1, "1 3": 1, "2 3": 1}


def test_milliseconds_apart_are_not_one_time(tmp_path):
    path = saved(tmp_path, "1|1700000000001\n2|1700000000003\n")
    assert [len(fourfold.episodes(path, 1, span=x)) for x in ("1ms", "2ms")] == [2, 3]


def test_a_bad_line_is_named(tmp_path):
    with pytest.raises(FourfoldError, match=r"log.txt, line 4: '2 x\|3'"):
        fourfold.episodes(saved(tmp_path, "# a\n1|1\n2|2\n2 x|3\n"), 1)
    with pytest.raises(FourfoldError, match=r"line 1: .* SPMF's format"):
        fourfold.episodes(saved(tmp_path, "1 2|n/a\n2|2\n3|3\n"), 1)


def test_a_time_after_a_tab_is_not_taken_for_an_event(tmp_path):
    with pytest.raises(FourfoldError):
        fourfold.episodes(saved(tmp_path, "1 2\t1\n3 4\t2\n1\t3\n"), 1)


@pytest.mark.parametrize("between", " |")
def test_a_file_that_may_be_a_table_is_not_guessed(tmp_path, between):
    path = saved(tmp_path, "".join(f"{100 + i}{between}{i % 2}\n" for i in range(30)))
    with pytest.raises(FourfoldError, match="--input 'spmf' or --input 'table'"):
        fourfold.episodes(path, 1)
    assert "129" in supports(fourfold.episodes(path, 1, max_size=1, input="spmf"))


def test_names_with_spaces_are_quoted():
    found = fourfold.episodes(Log.of([1, 2], ["low flow", 'a"b']), 1)
    assert list(supports(found))[-1] == r'"a\"b" "low flow"'


def test_a_bound_is_never_shown_as_exact(reference):
    found = fourfold.episodes(reference / "alarms_10000.txt", 100, span=100).filter(exact=False)[:1]
    least, most = found[0]["support"], found[0]["support_at_most"]
    assert least < most
    assert f"{least} to {most}" in found.to_text()
    assert found.to_spmf().endswith(f"#SUP: {least} #MAXSUP: {most}\n")
    assert "bounds" in found.summary()
    assert f"ff:supportAtLeast {least}" in found.to_turtle()
    assert "ff:episodeSupport" not in found.to_turtle()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"span": 100},
        {"maximal": True},
        {"min_confidence": 0.5, "max_size": 3},
        {"method": "minepi", "width": 50},
        {"method": "winepi", "width": 50, "parallel": True},
    ],
)
def test_an_astronomical_request_is_refused(options):
    log = Log.of(range(5000), np.random.default_rng(0).integers(60, size=5000))
    with pytest.raises(FourfoldError, match=r"too many.*least support.*--max-size"):
        fourfold.episodes(log, 2, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_support": 0}, "min_support"),
        ({"min_confidence": 80}, "0.8 or 80%"),
        ({"min_confidence": "nan"}, "0.8 or 80%"),
        ({"span": -1}, "not a duration"),
        ({"gap": 0}, "above 0"),
        ({"method": "minipi"}, "Did you mean 'minepi'"),
        ({"method": "minepi", "min_support": 2}, "needs a width"),
        ({"method": "minepi", "width": 2, "min_support": 2, "rules": True}, "come from EMDO"),
        ({"width": 2}, "Give EMDO a span"),
        ({"closed": True}, "--min-support"),
        ({"input": "smpf"}, "Did you mean 'spmf'"),
    ],
)
def test_a_mistake_is_explained(options, message):
    with pytest.raises(FourfoldError, match=message):
        fourfold.episodes(CYCLE, **options)


@pytest.mark.parametrize("text", ["", "time,event\n5,a\n", "1|1\n"])
def test_hardly_any_log_gives_nothing_and_says_why(tmp_path, text):
    path = saved(tmp_path, text)
    for options in ({}, {"rules": True}, {"span": 1, "gap": 1}, {"min_support": 2, "gap": 1}):
        found = fourfold.episodes(path, **options)
        assert (len(found), found.to_spmf(), len(found.to_polars())) == (0, "", 0)
        assert "ff:finding" not in found.to_turtle()
    for options in ({"closed": True}, {"method": "winepi", "width": 1}):
        found = fourfold.episodes(path, 2, **options)
        assert found.summary().count(".") == 2
        assert "ff:finding" not in found.to_turtle()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_support": 20, "max_size": 2},
        {"min_support": 20, "min_confidence": 0.5, "max_size": 1},
        {"min_support": 5, "method": "minepi", "width": "1h"},
    ],
)
def test_a_report_on_noise_has_no_finding(tmp_path, options):
    found = fourfold.episodes(simulated.noise(np.random.default_rng(0)), **options)
    page = found.report(tmp_path / "site")
    assert bool(len(found)) == bool(options)
    assert not findings(page)
    assert "stands out from chance.</b>" in page.read_text("utf-8")


@pytest.mark.parametrize("options", [{}, {"min_support": 900}])
def test_the_sepsis_report_shows_registration_and_triage(shared, tmp_path, options):
    found = fourfold.episodes(shared / "data/logs/sepsis.csv", by="Case ID", **options)
    page = found.report(tmp_path / "site")
    steps = findings(page)['{"ER Registration", "ER Sepsis Triage", "ER Triage"}']
    assert steps.significant
    assert steps.hits > 900 > 4 * steps.expected
    first_screen = page.read_text("utf-8").split('class="summary"')[1].split("</section>")[0]
    assert "ER Registration" in first_screen
    assert "ER Triage" in first_screen


def test_a_serial_episode_stands_out_only_in_its_order(chain, tmp_path):
    found = fourfold.episodes(chain, 5, method="minepi", width="3h", max_size=3)
    assert "b a" in supports(found)
    expected = {"{a → b}", "{b → c}", "{a → c}", "{a → b → c}"}
    assert set(findings(found.report(tmp_path / "site"))) == expected


@pytest.mark.parametrize(
    ("knowledge", "statuses"),
    [
        (["a ~> b", "b ~> c"], {"ab": "atomic", "bc": "atomic", "ac": "agreed"}),
        (["b ~> a"], {"ab": "conflict", "bc": "new", "ac": "new"}),
        (["a ~> b within 2min", "b ~> c within 2min"], {"ab": "atomic", "bc": "agreed"}),
    ],
)
def test_rules_are_held_against_the_experts(chain, knowledge, statuses):
    for options in ({}, {"min_support": 100, "max_size": 1}):
        rules = fourfold.episodes(chain, gap=900, knowledge=knowledge, **options)
        found = {x["antecedent"] + x["consequent"]: x["status"] for x in rules}
        assert statuses.items() <= found.items()


def test_small_counts_stay_out_of_reports(reference, tmp_path):
    for options in ({}, {"method": "winepi", "width": 9, "max_size": 2}):
        found = fourfold.episodes(reference / "example.txt", 2, **options)
        assert "ff:episodeSupport" not in found.to_turtle()
        page = found.report(tmp_path / "site")
        assert len(pl.read_csv(page.with_name("episodes.csv"))) == 0


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("episodes"), np.random.default_rng(0)
    unrelated = {x: random.uniform(0, 120 * simulated.DAY, 200) for x in "ab"}
    for name, times in {"north": simulated.planted(random), "south": unrelated}.items():
        rows = [(1.7e9 + round(t), x.replace("c", "<c>")) for x in times for t in times[x]]
        pl.DataFrame(rows, ["time", "event"], orient="row").write_csv(folder / f"{name}.csv")
    (folder / "empty.csv").touch()
    (folder / "knowledge.txt").write_text('a ~> b\n"<c>" ~> b\n')
    sites = "".join(f'[sites.{x}]\nlog = "{x}.csv"\n' for x in ("north", "south", "empty"))
    text = f'title = "T"\nknowledge = "knowledge.txt"\n{sites}[questions.q]\nkind = "episodes"\n'
    (folder / "study.toml").write_text(text)
    return fourfold.run(folder, folder / "site").parent


def test_a_study_needs_no_support_and_counts_each_sites_findings_at_the_others(study):
    north, south, empty = (findings(study / x / "index.html") for x in ("north", "south", "empty"))
    assert set(north) == set(south) == set(empty)
    assert {x.outcome for x in north.values()} == {Outcome.HOLDS}
    assert {x.outcome for x in empty.values()} == {Outcome.NOT_TESTED}
    assert south["{<c>, a}"].outcome is Outcome.NOT_TESTED
    assert south["{a, b}"].outcome is south["{a} ⇒ {b}"].outcome is Outcome.FAILS
    rules = answers_at(study / "north")["episode rules"].findings
    assert (
        EpisodeProcedure()
        .effect(rules.filter(pattern=north["{a} ⇒ {b}"].pattern.iri))["effect"]
        .item()
        > 5
    )
    assert north["{b} ⇒ {<c>}"].status.value == "conflict"
    page = (study / "north/index.html").read_text("utf-8")
    assert "<c>" not in page
    assert "The experts expect the opposite order" in first_screen(page)


def test_a_finding_holds_when_it_is_recounted_on_its_own_log(chain, tmp_path):
    found = list(findings(fourfold.episodes(chain).report(tmp_path / "site")).values())
    again = [(x["trials"], x["hits"]) for x in retest_findings(found, chain)]
    assert again == [(x.trials, x.hits) for x in found]
    assert len(again) == 7


def test_a_pair_is_recounted_by_the_event_that_was_weakest_elsewhere(chain, tmp_path):
    found = findings(fourfold.episodes(chain).report(tmp_path / "site")).values()
    pair = next(x for x in found if x.weakest and len(x.pattern.about) == 2)
    asked, span = [replace(pair, weakest=x) for x in pair.pattern.about], chain.to_ticks(pair.span)
    times = [chain.ticks[chain.codes == chain.code(x.name)] for x in pair.pattern.about]
    for again, own, other in zip(retest_findings(asked, chain), times, times[::-1], strict=True):
        trials = other[np.append(True, np.diff(other) > 2 * span)]
        hits = sum(abs(own - x).min() <= span for x in trials)
        assert (again["trials"], again["hits"]) == (len(trials), hits)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"support": 3}, "from 5 up"),
        ({"hits": 10**6}, "do not fit its trials"),
        ({"hits": None}, "test against chance"),
        ({"support_at_least": 7, "support_at_most": 9}, "bound as exact"),
        ({"span": -1.0}, "negative time"),
    ],
)
def test_the_shapes_refuse_a_wrong_finding(study, change, message):
    report = report_at(study / "north")
    answer = report.answers[0]
    findings = answer.findings.take(slice(1)).with_values(**{x: [y] for x, y in change.items()})
    with pytest.raises(FourfoldError, match=message):
        read_report(to_turtle(replace(report, answers=(replace(answer, findings=findings),))))
