"""Functions for workers are local ones, which travel by value, as a user's in a notebook do."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest
from distributed import Client, LocalCluster

from mmlfit.cli import main
from mmlfit.panels import fanout
from mmlfit.panels.cluster import Cluster
from mmlfit.panels.fanout import Failure, fan_out


def make_task(seconds=0.01, kills=(), once=None):
    """Squares. 3 is refused, and ``kills`` end a worker, unless the file ``once`` says one has."""
    parent = os.getpid()

    def task(number):
        time.sleep(seconds)
        if number == 3:
            raise ValueError("three is bad")
        if number in kills and os.getpid() != parent and not (once and once.exists()):
            if once:
                once.touch()
            os._exit(1)
        return number**2, os.getpid()

    return task


def check(results, died=()):
    expected = [
        Failure("three is bad")
        if n == 3
        else Failure("its worker process died")
        if n in died
        else n**2
        for n in range(len(results))
    ]
    assert [r if isinstance(r, Failure) else r[0] for r in results] == expected
    return {result[1] for result in results if not isinstance(result, Failure)}


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(fanout, "SHARING_SECONDS", 0.01)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def test_small_jobs_start_no_process():
    assert check(fan_out(make_task(0.001), range(20), "", n_jobs=2)) == {os.getpid()}


def test_large_jobs_share_the_work_and_leave_no_process(eager):
    processes = check(fan_out(make_task(), range(40), "", n_jobs=2))
    (worker,) = processes - {os.getpid()}
    assert os.getpid() in processes
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_one_job_stays_in_this_process(eager):
    assert check(fan_out(make_task(), range(15), "", n_jobs=1)) == {os.getpid()}


def test_a_dead_process_loses_nothing(eager, tmp_path):
    task = make_task(kills=range(40), once=tmp_path / "died")
    check(fan_out(task, range(40), "", n_jobs=2))
    assert (tmp_path / "died").exists()


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, time\n"
        "from mmlfit.panels import fanout\n"
        "fanout.SHARING_SECONDS = 0.01\n"
        "print('started', flush=True)\n"
        "task = lambda _: time.sleep(0.01) or os.getpid()\n"
        "print(len(set(fanout.fan_out(task, range(40), '', n_jobs=2))))\n"
    )
    run = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("started\n2\n", "")


def test_a_cluster_does_all_the_work(cluster):
    processes = check(fan_out(make_task(), range(60), "", scheduler=cluster.scheduler_address))
    assert len(processes - {os.getpid()}) == len(processes) == 2


def test_a_worker_that_dies_mid_run_loses_nothing(cluster, tmp_path):
    with Client(cluster) as client:
        check(
            fan_out(make_task(kills=[30], once=tmp_path / "died"), range(60), "", scheduler=client)
        )
        assert client.status == "running"
    assert (tmp_path / "died").exists()


def test_an_item_that_always_kills_is_the_only_one_lost(cluster, monkeypatch):
    monkeypatch.setattr(cluster.scheduler, "allowed_failures", 0)
    check(fan_out(make_task(kills=[30]), range(60), "", scheduler=cluster), died=[30])


def test_the_command_gives_the_same_forecasts_on_a_cluster(cluster, tmp_path, capsys):
    rows = (f"{id},{t},{(id + t * t) % 11}" for id in range(4) for t in range(12))
    (tmp_path / "a.csv").write_text("\n".join(["unique_id,ds,y", "lone,0,1", *rows]))
    printed = []
    for flags in ([], ["--scheduler", cluster.scheduler_address]):
        assert main(["forecast", str(tmp_path / "a.csv"), "--json", *flags]) == 0
        printed.append(json.loads(capsys.readouterr().out))
    assert printed[1] == printed[0]
    assert (list(printed[1]["series"]), list(printed[1]["failed"])) == (list("0123"), ["lone"])


@contextmanager
def spoiled(client, version):
    """Give one worker another version of mmlfit or, with None, none at all."""

    def spoil(dask_worker):
        import mmlfit

        ours = {name: part for name, part in sys.modules.items() if name.startswith("mmlfit")}
        dask_worker.kept = ours, mmlfit.__version__
        if version:
            mmlfit.__version__ = version
        else:
            sys.modules.update(dict.fromkeys([*ours, "mmlfit.panels.cluster"]))

    def mend(dask_worker):
        del sys.modules["mmlfit.panels.cluster"]
        sys.modules.update(dask_worker.kept[0])
        sys.modules["mmlfit"].__version__ = dask_worker.kept[1]

    worker = min(client.nthreads())
    client.run(spoil, workers=[worker])
    try:
        yield worker
    finally:
        client.run(mend, workers=[worker])


@pytest.mark.parametrize(("version", "cause"), [("0.0.1", "has mmlfit 0.0.1"), (None, "mmlfit")])
def test_a_worker_without_our_version_is_an_error_even_if_it_joins_late(cluster, version, cause):
    with (
        Client(cluster) as client,
        closing(Cluster(client)) as started,
        spoiled(client, version) as worker,
    ):
        with pytest.raises(ValueError, match=f"worker at {worker}.*{cause}.*install mmlfit"):
            fan_out(abs, [1], "", scheduler=client)
        errors = [task.exception(10) for task in [started.submit(tuple) for _ in range(16)]]
        assert any(isinstance(error, ValueError) and cause in str(error) for error in errors)


def test_an_absent_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("mmlfit.panels.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"no Dask workers answer at {address}"):
            fan_out(abs, [1], "", scheduler=address)
