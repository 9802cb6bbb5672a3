"""A real Dask scheduler on this machine, with two worker processes."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from beeps import beep_model, tables_in, write_season
from searching import write_field

import tymbal
from tymbal.graph import runner, workers
from tymbal.survey import adding

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    dask, file = [sys.executable, "-m", "dask"], folder / "scheduler.json"
    quiet = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    common = ["--scheduler-file", file, "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    started = [subprocess.Popen([*dask, "scheduler", *common, "--port", "0"], **quiet)]
    started += [
        subprocess.Popen([*dask, "worker", *common, "--nthreads", "1", "--no-nanny"], **quiet) for _ in range(2)
    ]
    try:
        with distributed.Client(scheduler_file=str(file), timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield json.loads(file.read_text())["address"], client, started[1:]
    finally:
        for process in started:
            process.kill()
            process.wait()


@pytest.mark.usefixtures("rough_scanner")
def test_features_come_from_the_workers_and_are_the_same(cluster, calls, empty_cache, monkeypatch, tmp_path):
    table = pd.read_csv(calls)[::4].assign(file=lambda rows: [calls.parent / name for name in rows["file"]])
    with monkeypatch.context() as patch:
        patch.setattr(runner.Runner, "_run_locally", None)
        there = tymbal.train(table, scheduler=cluster[0], check=False)
    monkeypatch.setenv("TYMBAL_CACHE", str(tmp_path / "other"))
    here = tymbal.train(table, check=False)
    scores = [model.predict(table["file"], all_scores=True) for model in (here, there)]
    pd.testing.assert_frame_equal(*scores, atol=1e-4)


def test_an_index_comes_from_the_workers(cluster, tmp_path, monkeypatch):
    write_field(tmp_path)
    here = tymbal.search(tmp_path / "wren.wav", tmp_path / "field", tmp_path / "here", top=5)
    monkeypatch.setattr(adding, "_on_threads", None)
    there = tymbal.search(tmp_path / "wren.wav", tmp_path / "field", tmp_path / "there", top=5, scheduler=cluster[0])
    pd.testing.assert_frame_equal(here, there, atol=1e-3)


def test_a_scan_survives_a_killed_worker(cluster, tmp_path, monkeypatch):
    address, client, processes = cluster
    field, model = write_season(tmp_path / "field", 120, seconds=10), beep_model()
    (field / "7.wav").write_text("junk")
    model.detect(field, tmp_path / "here")
    on_cluster, left_at_kill = adding._on_cluster, []

    def killing(*arguments):
        for number, result in enumerate(on_cluster(*arguments)):
            if not number:
                left_at_kill.append(sum(map(len, client.processing().values())))
                processes[0].kill()
            yield result

    monkeypatch.setattr(adding, "_on_cluster", killing)
    monkeypatch.setattr(workers, "_MIN_TASKS", 8)
    monkeypatch.chdir(tmp_path)
    model.detect(field, "there", scheduler=address)
    assert left_at_kill[0] > 0 and len(client.nthreads()) == 1
    assert tables_in(tmp_path / "there") == tables_in(tmp_path / "here")
