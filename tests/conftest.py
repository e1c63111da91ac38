import os
import re
import sys
from pathlib import Path

import psutil
import pytest
from recordings import write_sensor_dataset

from unburst import Localizer
from unburst.cli import main

DATA = Path(os.environ.get("UNBURST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """No test, nor any process that it starts, touches the user's descriptor cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNBURST_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("UNBURST_CACHE_GB", "1")
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real data, which is not part of the project."""
    if not DATA.is_dir():
        pytest.skip("no real data; set UNBURST_DATA to its folder")
    return DATA


@pytest.fixture(scope="session")
def sensors(tmp_path_factory):
    """A folder with train.csv, test.csv, their generated recordings, and a trained model."""
    folder = tmp_path_factory.mktemp("sensors")
    write_sensor_dataset(folder / "train.csv", files=3, seed=1)
    write_sensor_dataset(folder / "test.csv", files=2, seed=2)
    Localizer(components=8, dimensions=12).fit(folder / "train.csv").save(folder / "model.unburst")
    return folder


@pytest.fixture
def told(run):
    """As `run`, with a list of the errors and warnings in place of what bars make of stderr."""

    def told(*arguments):
        status, out, err = run(*arguments)
        return status, out, re.findall(r"unburst: (.*)", err)

    return told


@pytest.fixture
def run(capsys):
    """Runs a command, and returns its status, standard output and standard error."""

    def run(*arguments):
        return (main(list(map(str, arguments))), *capsys.readouterr())

    return run


@pytest.fixture
def bytes_written():
    """Returns a function that tells how many bytes this process has written to files so far."""
    if sys.platform != "linux":
        pytest.skip("only Linux counts the bytes that a process writes")
    return lambda: psutil.Process().io_counters().write_chars
