"""A limit on threads holds in every stage."""

import threading

import pytest

import fourfold
from fourfold.runtime import progress
from fourfold.runtime.threads import in_threads, limited_to, thread_count
from tests.stored import contents
from tests.studies import plant
from tests.wide import historian, with_status_words


@pytest.mark.parametrize("threads", [1, 3])
def test_every_stage_of_a_run_sees_the_limit(threads, tmp_path, monkeypatch):
    seen, task = {}, progress._reporter

    def noting(description, total):
        if threading.current_thread() is threading.main_thread():
            seen[description] = thread_count()
        return task(description, total)

    monkeypatch.setattr(progress, "_reporter", noting)
    study = {"table": plant(0, 200)[0], "knowledge": ["heat ++ wear"]}
    fourfold.run(study, tmp_path / "site", threads=threads, cache=False)
    assert {"Binning columns", "Mining rules", "Judging the findings"} <= seen.keys()
    assert set(seen.values()) == {threads}


def test_a_job_on_a_thread_starts_no_further_threads():
    with limited_to(3):
        counts = list(in_threads("Counting", lambda *_: thread_count(), range(4)))
    assert counts == [3, 1, 1, 1]


def test_the_threads_of_a_very_long_table_change_no_byte(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    study = {"table": with_status_words(historian(6, 600, size=1, load=1))}
    fourfold.run(study, tmp_path / "in turn", threads=1, cache=False)
    monkeypatch.setattr("fourfold.runtime.threads._ROWS_FOR_THREADS", 0)
    fourfold.run(study, tmp_path / "at once", threads=3, cache=False)
    assert contents(tmp_path / "at once") == contents(tmp_path / "in turn")
