"""Against a real scheduler and worker process, on loopback."""

import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin, get_task_stream
from recordings import write_table
from sounds import calls, write_sound
from synthetic import write_pictures

import unburst
from unburst import InputError, fast
from unburst.runtime import cluster, extras, workers

cloudpickle.register_pickle_by_value(sys.modules[__name__])


class Mortal(WorkerPlugin):
    """Works in another folder, and is killed once: as its third task begins."""

    def __init__(self, home):
        self.home, self.begun = home, 0

    def setup(self, worker):
        os.chdir(self.home)

    def transition(self, key, start, finish, **_):
        self.begun += finish == "executing"
        if self.begun == 3 and not Path("killed").exists():
            Path("killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture(autouse=True)
def _nothing_is_resumed(monkeypatch):
    monkeypatch.setenv("UNBURST_CACHE", "off")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("worker")


@pytest.fixture(scope="module")
def address(home):
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # of Dask's health page, which cannot be turned off
        scheduler_kwargs={"dashboard": False},
        local_directory=home,
    ) as started:
        with Client(started) as client:
            client.register_plugin(Mortal(home))
        yield started.scheduler_address


def test_events_with_a_worker_killed(told, address, home, sensors, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sensors, tmp_path / "work"))
    with unburst.running(scheduler=address):
        unburst.Localizer(components=8, dimensions=12).fit("train.csv").save("model")
        searched = unburst.load("model").predict("test.csv").searched
    assert searched == unburst.load("model").predict("test.csv").searched  # with their lengths
    assert (home / "killed").exists()
    assert Path("model").read_bytes() == Path("model.unburst").read_bytes()

    write_table("short.csv", np.arange(5) / 50, np.random.default_rng(0).normal(0, 0.1, (5, 2)))
    command = ["predict", "model", "test.csv", "short.csv", "--all"]
    status, out, lines = told(*command, "--scheduler", address)
    assert (status, out, lines) == told(*command)
    assert [line.split(";")[0] for line in lines] == ["warning: short.csv: no descriptors"]


def test_classes_and_extraction(told, address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = write_pictures(Path("data"), 3, 0)
    Path("cut.png").write_bytes((data / "up/0.png").read_bytes()[:500])

    def everything(folder, *options):
        Path(folder).mkdir()
        assert told("train", data, "-o", f"{folder}/model", "--components", 2, *options)[0] == 0
        assert told("extract", data, "-o", f"{folder}/saved", *options)[0] == 0
        files = sorted(file for file in Path(folder).rglob("*") if file.is_file())
        predicted = told("predict", f"{folder}/model", data, "cut.png", "--all", *options)
        return [file.read_bytes() for file in files], *predicted

    files, status, _, problems = local = everything("here", "--jobs", 3)
    assert (len(files), status, [line[:8] for line in problems]) == (7, 2, ["cut.png:"])
    assert everything("there", "--scheduler", address) == local


def test_one_long_sound_is_divided(address, tmp_path):
    samples, events = calls(8000, 0.05, 800, 2000, seed=0, count=180)
    path = write_sound(tmp_path / "long.flac", samples, 8000)
    with unburst.running(jobs=1):
        localizer = unburst.Localizer(components=4, dimensions=6).fit([path], [events])
        localizer.save(tmp_path / "here")
        expected = localizer.predict(path, all_candidates=True)
    with unburst.running(jobs=1, scheduler=address):
        localizer.fit([path], [events]).save(tmp_path / "there")
        with Client(address, set_as_default=False) as client, get_task_stream(client) as tasks:
            assert localizer.predict(path, all_candidates=True) == expected
    assert (tmp_path / "there").read_bytes() == (tmp_path / "here").read_bytes()
    assert len(tasks.data) == 3  # one loads the model, and each of the two threads gets a piece


def test_a_worker_needs_the_files_and_the_code(address, tmp_path, monkeypatch):
    with unburst.running(scheduler=address):
        problems, paths = [], [tmp_path / "absent", tmp_path]
        assert list(workers.spread(Path.is_dir, paths, "ab", problems)) == [(1, True)]
        assert [f"{paths[0]}: a worker on" in problem for problem in problems] == [True]
        monkeypatch.setattr(cluster, "code_fingerprint", lambda: "other")
        with pytest.raises(InputError, match="another version of unburst"):
            list(workers.spread(abs, [1], "a"))


def test_an_unreachable_scheduler_is_one_line(run, monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "nonsense://", ""):
            status, out, err = run("predict", "model", "file", "--scheduler", address)
            assert (status, out, len(err.splitlines())) == (2, "", 1)
            assert "dask scheduler" in err


def test_the_extra_is_named(run, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: name != "distributed")
    assert '".[cluster]"' in run("predict", "model", "file", "--scheduler", "unused")[2]


def test_jobs_hold_for_the_block(run):
    before = fast.get_num_threads()
    with unburst.running(jobs=before + 1):
        assert fast.get_num_threads() == before + 1
    assert fast.get_num_threads() == before
    assert "jobs must be" in run("predict", "model", "file", "--jobs", 0)[2]
