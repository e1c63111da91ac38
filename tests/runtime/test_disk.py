"""The temporary folder: refused if too small, named if full, and always removed."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from unburst.runtime.disk import ScratchFile, workspace
from unburst.runtime.errors import InputError
from unburst.runtime.output import write_atomically


@pytest.fixture(autouse=True)
def _own_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield
    assert not list(tmp_path.iterdir())


def test_work_that_will_not_fit_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2 * 10**8))
    with workspace(2e8) as folder:
        assert (folder.parent, folder.stat().st_mode & 0o777) == (tmp_path, 0o700)
    message = f"^{tmp_path}: .* 3.5 GB .* 200.0 MB is free; .*TMPDIR"
    with pytest.raises(InputError, match=message), workspace(3.5e9):
        pytest.fail("the work began")


@pytest.mark.parametrize(
    ("error", "is_full"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), True),
        (OSError(errno.EDQUOT, "Disk quota exceeded"), True),
        (OSError("1000 requested and 12 written"), True),
        (OSError(errno.EIO, "Input/output error"), False),
        (KeyboardInterrupt(), False),
    ],
)
def test_a_full_disk_in_any_thread_is_named(tmp_path, error, is_full):
    def write(folder):
        (folder / "part").write_bytes(b"some")
        raise error

    named = pytest.raises(InputError, match=f"^{tmp_path}: .* is full; .*TMPDIR")
    expected = named if is_full else pytest.raises(type(error))
    with expected, workspace(0) as folder, ThreadPoolExecutor(1) as pool:
        pool.submit(write, folder).result()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_scratch_file_names_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: open("/dev/full", "w+b"))  # noqa: SIM115
    with ScratchFile() as file:
        file.rollover()
        with pytest.raises(InputError, match=f"^{tmp_path}: the disk is full"):
            file.write(b"rows")


HOLDS_FILES = """
import sys
from unburst.runtime.disk import workspace
from unburst.runtime.output import open_atomically

with workspace(0) as folder, open_atomically(sys.argv[1]) as file:
    (folder / "descriptors").write_bytes(b"many")
    print(flush=True)
    sys.stdin.read()
"""


def test_a_killed_runs_files_are_cleared_and_a_live_runs_are_not(tmp_path, tmp_path_factory):
    def start():
        words, pipe = [sys.executable, "-c", HOLDS_FILES, out / "a.csv"], subprocess.PIPE
        environment = os.environ | {"TMPDIR": str(tmp_path)}
        run = subprocess.Popen(words, stdin=pipe, stdout=pipe, env=environment)
        run.stdout.readline()
        return run

    def present():
        return {*tmp_path.rglob("*"), *out.iterdir()}

    out = tmp_path_factory.mktemp("out")
    (foreign := out / ".unburst-notes.lock").touch()
    with start():
        of_the_live = present()
        with start() as doomed:
            assert of_the_live < present()
            doomed.kill()
        with workspace(0):
            write_atomically(out / "b.csv", b"")
        assert present() == {*of_the_live, out / "b.csv"}
    assert present() == {foreign, out / "a.csv", out / "b.csv"}
