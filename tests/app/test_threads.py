"""A limit on threads holds in every stage."""

import threading

import pytest

import fourfold
from fourfold.runtime import progress
from fourfold.runtime.threads import in_threads, limited_to, thread_count
from tests.studies import plant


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
