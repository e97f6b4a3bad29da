import logging
import os
import pickletools
import re
import subprocess
import sys

import numpy as np
import pytest

import fourfold
from fourfold.api.study import Study
from fourfold.inputs.logs.log import Log
from fourfold.kb.study import ask_all
from fourfold.runtime import cache, result_cache, runner, source_hash
from fourfold.runtime.progress import log
from fourfold.runtime.runner import Runner
from tests.simulated import shaped
from tests.stored import contents
from tests.studies import write_study

ENTRIES = cache.Cache("mined")
# The searches of one site: one for each question of the study, then those that go with them.
ON_A_TABLE = ["mine_rules", "mine_rules", "mine_contrasts", "discover", "discover", "mine"]
ON_A_TABLE += ["corrected_exceptions", "find_links"]
ON_A_LOG = ["mine", "mine", "EpisodeSearch", "EpisodeSearch"]
ON_A_LOG += ["profile", "EpisodeRuleSearch", "mine_relations"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FOURFOLD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    return tmp_path / "cache"


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path / "study")


@pytest.fixture
def done(monkeypatch):
    """The names of the miners and of the stages that have really run."""
    names, real = {"mined": [], "stages": []}, Runner._cached

    def noting(self, section, reads, *arguments):
        result, reused = real(self, section, reads, *arguments)
        names[section.section] += [reads[section.section == "mined"]] * (not reused)
        return result, reused

    monkeypatch.setattr(Runner, "_cached", noting)
    return names


@pytest.fixture
def mined(done):
    return done["mined"]


def ask(study, cached=True):
    """Every site's lists. That is all the mining of a run, without the time for its pages."""
    asked = Study(study)
    results = ask_all(asked.sites(), asked.questions, Runner(1, cache=cached))
    return [
        {name: x.listing.rows() for name, x in own.results.items() if x.procedure.has_whole_list}
        for own in results
    ]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_after_an_edit_of_the_knowledge_nothing_is_mined_and_the_bytes_are_right(
    study, mined, folder, tmp_path
):
    fourfold.run(study, tmp_path / "first")
    assert {*mined} >= {"mine_rules", "mine_contrasts", "corrected_exceptions", "discover"}
    assert {*mined} >= {"EpisodeSearch", "EpisodeRuleSearch", "mine_relations", "fit_classifier"}
    mined.clear()
    edit(study / "knowledge.txt", "\n", "\nhot ~> trip\nline(a) ->+ wear(high)\n")
    fourfold.run(study, tmp_path / "second", threads=1)
    assert mined == ["corrected_exceptions"] * 2  # Those of the new item, at each site.
    before = contents(folder)
    fourfold.run(study, tmp_path / "afresh", cache=False)
    assert contents(folder) == before
    assert contents(tmp_path / "second") == contents(tmp_path / "afresh")
    assert contents(tmp_path / "second") != contents(tmp_path / "first")


@pytest.mark.parametrize(
    ("file", "old", "new", "again"),
    [
        ("study.toml", "best = 5", "best = 5, title = 'Strict'", []),
        ("study.toml", "0.7 and", "0.75 and", ["mine_rules"] * 2),
        ("study.toml", "span = 20", "span = 9", ["EpisodeSearch"] * 2),
        ("two.csv", ",a,", ",b,", ON_A_TABLE),
        ("two-log.csv", "hot", "door", ON_A_LOG),
    ],
)
def test_only_what_changed_is_mined(study, mined, file, old, new, again):
    ask(study)
    mined.clear()
    edit(study / file, old, new)
    found, mined = ask(study), mined[:]
    assert found == ask(study, cached=False)
    assert sorted(mined) == sorted(again)


def test_a_change_starts_again_at_its_own_stage(study, done, tmp_path):
    def stages_after(file, old, new):
        edit(study / file, old, new)
        done["stages"].clear()
        fourfold.run(study, tmp_path / "site")
        return set(done["stages"])

    after_mining = {"judge", "disclose", "count"}
    assert stages_after("study.toml", "", "") == {"over time", "test", *after_mining}
    assert stages_after("knowledge.txt", "wear", 'wear by "Ops"') == after_mining
    assert stages_after("study.toml", "\n", 'title = "Another"\n') == set()
    assert stages_after("study.toml", "best = 5", "best = 5, title = 'Strict'") == set()
    page = (tmp_path / "site/one/index.html").read_text("utf-8")
    assert all(x in page for x in ("(Ops)", "Another", "<h2>Strict"))


def test_suggest_mines_once_whatever_the_knowledge(mined):
    frame = shaped(lambda a, c: a + c, rows=800)
    assert fourfold.suggest(frame).formulas() != ["B ↑↑ C"]
    assert fourfold.suggest(frame, ["A ++ B"]).formulas() == ["B ↑↑ C"]
    assert mined == ["mine_rules", "find_links"]


def test_an_entry_holds_nothing_as_long_as_the_rows(tmp_path, folder):
    """No array has a byte for each row, not even of the log's last third."""
    ask(write_study(tmp_path / "study", rows=20_000))
    entries = [x.read_bytes().partition(b"\n")[2] for x in folder.glob("mined/*")]
    blobs = [
        x for y in entries for _, x, _ in pickletools.genops(y) if isinstance(x, bytes | bytearray)
    ]
    assert len(entries) >= 16
    assert max(map(len, blobs)) < 20_000


def test_rows_that_are_no_argument_are_never_packed():
    given = Log.of([1, 2, 3, 4], list("abab"))
    with pytest.raises(TypeError, match="holds rows"):
        result_cache.pack(given.subset(np.array([True, False, True, False])), [given])


CALLS = []


def count(events):
    CALLS.append(events)
    log.warning("Left out %d%%.", 5)
    return len(events)


def is_mined(events=Log.of([1, 2], ["a", "b"])):  # noqa: B008
    CALLS.clear()
    assert Runner(cache=True).search(count, events) == len(events)
    return bool(CALLS)


def test_a_result_comes_with_its_warnings(monkeypatch):
    said = []
    handler = logging.Handler()
    handler.emit = lambda record: said.append(record.getMessage())
    monkeypatch.setattr(log, "handlers", [handler])
    assert [is_mined(), is_mined()] == [True, False]
    assert said.count("Left out 5%.") == 2


def test_other_code_does_not_get_the_result(monkeypatch, tmp_path):
    (source := tmp_path / "miner.py").write_text("LEVEL = 0.05")
    monkeypatch.setattr(source_hash, "_PACKAGE", tmp_path)
    monkeypatch.setattr(source_hash, "source_hash", source_hash.source_hash.__wrapped__)
    monkeypatch.setattr(source_hash, "versions", source_hash.versions.__wrapped__)
    monkeypatch.setattr(source_hash, "_AT_IMPORT", source_hash._stamps())
    assert [is_mined(), is_mined()] == [True, False]
    source.write_text("LEVEL = 0.001")
    assert [is_mined(), is_mined()] == [True, True]  # This process still runs the old code.
    monkeypatch.setattr(source_hash, "_AT_IMPORT", source_hash._stamps())
    assert [is_mined(), is_mined()] == [True, False]


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:70] + b"?" + x[71:]]
)
def test_a_damaged_entry_is_a_miss_and_is_mended(folder, damage):
    is_mined()
    (entry,) = folder.glob("mined/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [is_mined(), is_mined()] == [True, False]


def test_an_entry_does_not_pass_for_another(folder):
    ENTRIES.put(b"one", b"1")
    (one,) = folder.glob("mined/*")
    ENTRIES.put(b"two", b"2")
    (two,) = {*folder.glob("mined/*")} - {one}
    one.replace(two)
    assert ENTRIES.get(b"two") is None


@pytest.mark.parametrize("pattern", ["cache", "cache/mined", "cache/mined/*"])
@pytest.mark.parametrize("bits", [0o020, 0o002])
def test_nothing_is_unpickled_that_others_could_have_written(tmp_path, monkeypatch, pattern, bits):
    is_mined()
    (path,) = tmp_path.glob(pattern)
    path.chmod(path.stat().st_mode | bits)
    opened = []
    monkeypatch.setattr(runner, "unpack", lambda *x: opened.append(x))
    assert is_mined()
    assert not opened


def test_the_folder_of_another_user_is_not_read(monkeypatch):
    ENTRIES.put(b"key", b"content")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert ENTRIES.get(b"key") is None


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 3500), ("MAX_ENTRIES", 3)])
def test_what_lay_unused_the_longest_goes_first(folder, monkeypatch, limit, value):
    monkeypatch.setattr(cache, limit, value)
    for key in (b"a", b"b", b"c"):
        ENTRIES.put(key, bytes(1000))
        for path in folder.glob("mined/*"):
            os.utime(path, (path.stat().st_mtime - 60,) * 2)
    (folder / "mined/notes.txt").write_bytes(bytes(9000))
    ENTRIES.get(b"a")
    ENTRIES.put(b"d", bytes(1000))
    assert [x for x in "abcd" if ENTRIES.get(x.encode())] == ["a", "c", "d"]
    assert (folder / "mined/notes.txt").exists()


def test_a_cache_that_cannot_be_written_only_costs_time(folder):
    folder.write_text("A file is in the way.")
    assert [is_mined(), is_mined()] == [True, True]


def test_the_cache_is_never_inside_the_site(study, tmp_path, monkeypatch):
    monkeypatch.setenv("FOURFOLD_CACHE", str(tmp_path / "site/cache"))
    with pytest.raises(fourfold.FourfoldError, match="must not be published"):
        fourfold.run(study, tmp_path / "site")
    assert not (tmp_path / "site").exists()


def test_another_process_reuses_everything_and_never_imports_dask(study, tmp_path):
    fourfold.run(study, tmp_path / "site")
    line = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "fourfold",
        "run",
        study,
        "--out",
        tmp_path / "next",
    ]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert re.search(r"Reused (\d+) of \1 searches", done.stderr)
    assert re.search(r"\| +numba\n", done.stderr)
    assert not re.search(r"\| +(dask|distributed)\b", done.stderr)
    assert contents(tmp_path / "next") == contents(tmp_path / "site")


def test_a_search_that_one_run_asks_for_twice_is_not_from_an_earlier_run():
    for is_reused in (False, True):
        own = Runner(1, cache=True)
        assert [own.search(divmod, 7, 2) for _ in range(2)] == [(3, 1)] * 2
        assert list(own.reused.values()) == [is_reused]
