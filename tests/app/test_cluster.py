"""A real scheduler and real worker processes, all on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import Thread

import polars as pl
import psutil
import pytest

import fourfold
from fourfold.api.ask import read_keywords, site_for
from fourfold.kb.procedures.rules import RuleProcedure
from fourfold.miners.rules import search
from fourfold.miners.rules.mining import rule_space
from fourfold.runtime import cluster, source_hash
from fourfold.runtime.runner import Runner
from tests.conftest import ROOT
from tests.stored import contents
from tests.studies import STUDY, plant, write_study

distributed = pytest.importorskip("distributed")

HEART = ROOT / "examples/heart/heart.csv"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
QUIET = {  # Dask would spend more on watching itself than on the work.
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "10s",
}


def until(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@contextmanager
def process(folder, kind, *options):
    line = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *LOOPBACK, *map(str, options)]
    with subprocess.Popen(
        line, cwd=folder, env=os.environ | QUIET, stderr=subprocess.DEVNULL
    ) as child:
        try:
            yield child
        finally:
            child.kill()


class Dask:
    def __init__(self, folder, stack):
        self._start = lambda *options: stack.enter_context(process(folder, *options))
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", file)
        until(lambda: file.exists() and file.read_text().strip().endswith("}"))
        self.address, self.workers = json.loads(file.read_text())["address"], []
        self.client = stack.enter_context(distributed.Client(self.address, set_as_default=False))

    def staff(self, count):
        self.workers = [x for x in self.workers if x.poll() is None]
        options = [self.address, "--no-nanny", "--nthreads", 1, "--local-directory", "."]
        self.workers += [self._start("worker", *options) for _ in range(count - len(self.workers))]
        until(lambda: len(self.client.nthreads()) == count)
        return self


def listening(child):
    return {x.laddr for x in psutil.Process(child.pid).net_connections() if x.status == "LISTEN"}


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with ExitStack() as stack:
        yield Dask(tmp_path_factory.mktemp("dask"), stack)


@pytest.fixture
def dask(started):
    return started.staff(2)


@pytest.fixture(scope="module", autouse=True)
def thin_slices():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cluster, "SLICE_SECONDS", 1e-9)
        patch.setenv("SOURCE_DATE_EPOCH", "0")
        yield


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("study"))
    fourfold.run(folder, folder / "local", cache=False)
    return folder


def test_the_workers_give_the_local_bytes(dask, study, tmp_path, monkeypatch):
    monkeypatch.setenv("FOURFOLD_CACHE", str(tmp_path / "cache"))
    with distributed.get_task_stream(dask.client) as stream:
        fourfold.run(study, tmp_path / "site", scheduler=dask.address)
    assert contents(tmp_path / "site") == contents(study / "local")
    for kind in ("fourfold_question", "fourfold_slice"):
        assert len({x["worker"] for x in stream.data if x["key"].startswith(kind)}) == 2
    assert {x.ip for y in [dask.scheduler, *dask.workers] for x in listening(y)} == {"127.0.0.1"}
    # What the workers mined serves one machine too.
    kept = contents(tmp_path / "cache/mined")
    fourfold.run(study, tmp_path / "again")
    assert contents(tmp_path / "cache/mined") == kept


def test_the_workers_judge_and_disclose_tables(dask, tmp_path, monkeypatch):
    for seed in range(2):
        table = plant(seed, 300)[0].with_columns(pl.when(pl.col("heat") < 1).then("dust"))
        table.write_csv(tmp_path / f"{seed}.csv")
    (tmp_path / "knowledge.txt").write_text("heat ++ wear\n")
    (tmp_path / "study.toml").write_text(
        'knowledge = "knowledge.txt"\nsites.a.table = "0.csv"\nsites.b.table = "1.csv"'
    )
    fourfold.run(tmp_path, tmp_path / "local", cache=False)
    monkeypatch.setattr(RuleProcedure, "judge", None)  # Only in this process.
    fourfold.run(tmp_path, tmp_path / "site", scheduler=dask.address, cache=False)
    assert contents(tmp_path / "site") == contents(tmp_path / "local")


@pytest.mark.parametrize("way", ["bits", "cubes"])
@pytest.mark.parametrize("best", [None, 40])
def test_slices_give_the_same_rules_in_the_same_order(dask, way, best):
    keys = {"quantifier": "confidence >= 0.9 and base >= 20", "best": best}
    asked, _ = read_keywords("rules", keys, {"columns": ["age", "sex", "cp", "exang", "num"]})
    site = site_for(asked, HEART, None, {})
    space = rule_space(site.table, asked.settings)
    mine = partial(search.search, site.table, asked.settings, space, way=way)
    with cluster.connected(dask.address) as workers:
        found = mine(cluster=workers)
    assert len(found) >= 40
    assert found.texts().equals(mine().texts())
    assert found.counts.tolist() == mine().counts.tolist()


def test_a_request_is_answered_with_the_local_bytes(dask, study, tmp_path):
    for name in ("one", "two"):
        (tmp_path / "study.toml").write_text(f"table = '{study / name}.csv'")
        fourfold.run(tmp_path, tmp_path / name)
    request = fourfold.compare(tmp_path / "one", tmp_path / "two", out=tmp_path / "all")
    for name, scheduler in (("here", None), ("there", dask.address)):
        fourfold.answer(
            request.page.parent, tmp_path, tmp_path / name, scheduler=scheduler, cache=False
        )
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def test_the_command_line_takes_a_scheduler(dask, command_process):
    done = command_process("rules", HEART, "--format", "csv", "--scheduler", dask.address)
    assert done.stdout == fourfold.rules(HEART).to_csv()
    assert "distributed" not in done.stderr


def test_an_error_on_a_worker_is_the_same_message(dask, tmp_path):
    study = write_study(tmp_path / "study")
    wrong = 'odd = { kind = "exceptions", items = "heat ++ wear", within = "heat" }'
    (study / "study.toml").write_text(STUDY + wrong)
    messages = set()
    for scheduler in (None, dask.address):
        with pytest.raises(fourfold.FourfoldError, match="odd: 'heat' is part of the") as error:
            fourfold.run(study, tmp_path / "site", scheduler=scheduler, cache=False)
        messages.add(str(error.value))
    assert len(messages) == 1


def mine_with(workers):
    asked, _ = read_keywords("rules", {})
    site = site_for(asked, HEART, None, {})
    return asked.ask(site, Runner(cluster=workers))


def test_a_worker_with_other_code_is_refused_also_if_it_joins_late(dask, monkeypatch):
    ours = source_hash.versions()
    with cluster.connected(dask.address) as workers:
        monkeypatch.setitem(ours, "fourfold", "0.0.1")
        with pytest.raises(fourfold.FourfoldError, match=r"a worker has fourfold .* has 0\.0\.1"):
            mine_with(workers)
    with pytest.raises(fourfold.FourfoldError, match=r"the worker tcp.* has fourfold .* 0\.0\.1"):
        fourfold.rules(HEART, scheduler=dask.address)


def test_a_worker_without_fourfold_is_named(dask, tmp_path):
    (tmp_path / "fourfold.py").write_text("raise ImportError('not installed')")
    options = [dask.address, "--no-nanny", "--nthreads", 1, "--local-directory", "."]
    with process(tmp_path, "worker", *options):
        until(lambda: len(dask.client.nthreads()) == 3)
        with pytest.raises(fourfold.FourfoldError, match=r"worker tcp.* cannot load fourfold"):
            fourfold.rules(HEART, scheduler=dask.address)


def test_a_worker_is_killed_mid_run(dask, study, tmp_path, monkeypatch):
    victim, real, results, lost = dask.workers[0], cluster.Cluster._result, [], []
    (address,) = {f"tcp://{x.ip}:{x.port}" for x in listening(victim)} & {*dask.client.nthreads()}

    def kill_it_with_tasks_in_hand():
        until(lambda: len(results) >= 3)
        try:
            lost.extend(until(lambda: dask.client.processing()[address]))
        finally:
            victim.kill()

    def result(self, future):
        value = real(self, future)
        if len(results) >= 2:  # It holds data by now. Frozen, it cannot finish before it is killed.
            victim.send_signal(signal.SIGSTOP)
        results.append(value)
        return value

    monkeypatch.setattr(cluster.Cluster, "_result", result)
    (killer := Thread(target=kill_it_with_tasks_in_hand, daemon=True)).start()
    fourfold.run(study, tmp_path / "site", scheduler=dask.address, cache=False)
    killer.join()
    assert lost
    assert victim.wait() == -signal.SIGKILL
    assert contents(tmp_path / "site") == contents(study / "local")


def test_the_loss_of_all_workers_and_then_of_the_scheduler_is_told(started, monkeypatch):
    dask = started.staff(max(1, sum(x.poll() is None for x in started.workers)))
    monkeypatch.setattr(cluster, "SECONDS_WITHOUT_WORKERS", 0)
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 2)
    with cluster.connected(dask.address) as workers:
        for worker in dask.workers:
            worker.kill()
        with pytest.raises(fourfold.FourfoldError, match="has lost all its workers"):
            mine_with(workers)
        with pytest.raises(fourfold.FourfoldError, match="it has no workers"):
            fourfold.rules(HEART, scheduler=dask.address)
        dask.client.close()
        dask.scheduler.kill()
        with pytest.raises(fourfold.FourfoldError, match=r"connection to the scheduler .* lost"):
            mine_with(workers)


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(fourfold.FourfoldError, match="does not answer"):
            fourfold.rules(HEART, scheduler=f"127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize("address", ["", "127.0.0.1", "tcp://127.0.0.1:port", "what://127.0.0.1:1"])
def test_what_is_no_address(address):
    with pytest.raises(fourfold.FourfoldError, match="An address is like"):
        fourfold.rules(HEART, scheduler=address)


def test_without_dask_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(fourfold.FourfoldError, match=r"install ..\[cluster\]"):
        fourfold.rules(HEART, scheduler="")
