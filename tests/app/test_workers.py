"""Worker processes on this machine change no result, and never outlive their command."""

import os
import subprocess
import sys
import time
from operator import truediv
from unittest.mock import patch

import numpy as np
import polars as pl
import psutil
import pytest
from scipy.signal import lfilter

import fourfold
from fourfold.kb.knowledge.claims import testing
from fourfold.kb.procedures.rules import RuleProcedure
from fourfold.runtime import workers
from fourfold.runtime.workers import Worker, local_workers
from tests.stored import contents
from tests.studies import write_study


@pytest.fixture
def workers_go_first(monkeypatch):
    """The command takes no job until the workers have tried all but the first."""
    results = workers._SharedJobs.results

    def later(jobs):
        assert jobs._tried[1].wait(120)
        return results(jobs)

    monkeypatch.setattr(workers, "WORTH_SECONDS", 0)
    monkeypatch.setattr(workers._SharedJobs, "results", later)


def test_a_study_of_tables_and_logs_has_the_same_bytes(tmp_path, monkeypatch, request):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    study, done, call = write_study(tmp_path / "study", 200), [], Worker.call
    fourfold.run(study, tmp_path / "alone", threads=1, cache=False)

    def noting(*arguments):
        done.append(is_done := [])
        is_done.append(call(*arguments))
        return is_done[0]

    request.getfixturevalue("workers_go_first")
    monkeypatch.setattr(Worker, "call", noting)
    with patch.object(
        RuleProcedure, "judge", autospec=True, side_effect=RuleProcedure.judge
    ) as judge:
        fourfold.run(study, tmp_path / "shared", threads=2, cache=False)
    assert "two" not in {x.args[1].name for x in judge.call_args_list}
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")
    assert len(done) > 17
    assert all(done)


@pytest.mark.usefixtures("workers_go_first")
def test_what_fails_on_a_worker_is_done_by_the_command(monkeypatch):
    monkeypatch.setattr(workers, "_IMPORTED_AHEAD", "")
    monkeypatch.setattr(workers, "KEPT_BYTES", 10_000)
    with local_workers(2) as pool:

        def last_of_two(*call):
            def work(job, worker):
                return job and (worker.call(*call) if worker else "here")

            return pool.each("Trying", work, [0, 1])[1]

        def divide(job, worker):
            return worker.call(truediv, 1, job) if worker else 1 / job

        assert last_of_two(os.getpid) in [x.pid for x in psutil.Process().children()]
        assert last_of_two(len, np.zeros(1000)) == 1000
        assert last_of_two(len, np.zeros(2000)) == "here"
        assert last_of_two(lambda: "cannot be pickled") == "here"
        assert last_of_two(truediv, 1, 0) == "here"
        assert pool.each("Dividing", divide, [1, 2, 4]) == [1, 0.5, 0.25]
        assert last_of_two(os._exit, 1) == "here"
        with pytest.raises(ZeroDivisionError):
            pool.each("Dividing", divide, [1, 0])


@pytest.mark.parametrize("ask", [fourfold.histograms, fourfold.trends])
def test_conditions_are_tested_on_workers_with_the_same_result(ask, request):
    rng = np.random.default_rng(0)
    a, b, c, noise = lfilter([1], [1, -0.9], rng.normal(size=(4, 3000)))
    table = pl.DataFrame({"a": a, "b": b, "c": c, "d": a * np.sign(b) + noise / 4})
    alone = ask(table, threads=1).to_polars()
    request.getfixturevalue("workers_go_first")
    confirmed = testing.Tester.confirmed
    with patch.object(testing.Tester, "confirmed", autospec=True, side_effect=confirmed) as here:
        assert ask(table, threads=2).to_polars().equals(alone)
    assert len(alone)
    assert here.call_count <= 1


def test_a_worker_keeps_the_data_that_the_next_task_has_too(monkeypatch):
    monkeypatch.setattr(workers, "_IMPORTED_AHEAD", "")
    worker, one, other = Worker(), [1, 2, 3], [7, 8]
    while not worker.is_ready:
        time.sleep(0.01)
    try:
        assert [worker.call(list.pop, x) for x in (one, one, other, one)] == [3, 2, 8, 3]
    finally:
        worker.kill()


def test_no_worker_starts_for_quick_jobs_or_with_one_thread(monkeypatch):
    started = []
    monkeypatch.setattr(workers, "Worker", lambda: started.append(1))
    for threads, worth in ((2, 60), (1, 0)):
        monkeypatch.setattr(workers, "WORTH_SECONDS", worth)
        with local_workers(threads) as pool:
            assert pool.each("Waiting", lambda job, _: time.sleep(job), [0.02] * 3) == [None] * 3
    assert not started


def test_a_busy_worker_ends_when_its_command_is_killed():
    script = """if 1:
        import time
        from fourfold.runtime.workers import Worker
        worker = Worker()
        print(worker.call(int, "7"), flush=True)
        worker.call(time.sleep, 600)"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as command:
        assert command.stdout.readline().strip() == b"7"
        (worker,) = psutil.Process(command.pid).children()
        command.kill()
    for _ in range(3000):
        if not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE:
            return
        time.sleep(0.01)
    pytest.fail("The worker lives on.")
