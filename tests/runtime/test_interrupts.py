"""A command that is stopped, or runs out of disk or memory, ends in good order."""

import os
import signal
import subprocess
import sys

import pytest

from unburst.runtime.workers import spread

pty = pytest.importorskip("pty")

WAITING_COMMAND = """
import sys, time
from unburst.cli import commands, main
from unburst.runtime.disk import workspace

def train(options):
    with workspace(0) as folder:
        try:
            print("ready", flush=True)
            sys.stdin.readline()
        finally:
            print("a last note", file=sys.stderr, flush=True)
            print("cleaned")

commands.train = train
sys.exit(main(["train", "data", "-o", "model"]))
"""
DURING_IMPORTS = """
import signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == "numpy":
            {interrupt}

class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
from unburst.cli import main
sys.exit(main(["train", "data", "-o", "model"]))
"""


@pytest.mark.parametrize(
    ("number", "handling", "status"),
    [
        (signal.SIGHUP, signal.SIG_DFL, 130),
        (signal.SIGHUP, signal.SIG_IGN, 0),
        (signal.SIGTERM, signal.SIG_DFL, 130),
        (signal.SIGINT, signal.SIG_DFL, 130),
    ],
)
def test_a_stopped_command_cleans_up(tmp_path, number, handling, status):
    window, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", WAITING_COMMAND],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=terminal if status else subprocess.DEVNULL,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(number, handling),
    ) as command:
        os.close(terminal)
        assert command.stdout.readline() == b"ready\n"
        assert any(each.is_dir() for each in tmp_path.iterdir())
        with open(window) as open_window:
            if number == signal.SIGHUP:
                open_window.close()
            command.send_signal(number)
            assert command.communicate(timeout=60)[0] == b"cleaned\n"
    assert (command.returncode, list(tmp_path.iterdir())) == (status, [])


@pytest.mark.parametrize("interrupt", ["signal.raise_signal(signal.SIGINT)", "Doomed()"])
def test_ctrl_c_at_the_start_prints_nothing(tmp_path, interrupt):
    code = DURING_IMPORTS.format(interrupt=interrupt)
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, cwd=tmp_path)
    assert (ended.returncode, ended.stderr) == (130, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_under_standard_output_is_one_line():
    code = WAITING_COMMAND.replace('"ready", flush=True', '"ready"')
    with open("/dev/full", "w") as full:
        ended = subprocess.run(
            [sys.executable, "-Ec", code], input=b"", stdout=full, stderr=subprocess.PIPE
        )
    _, line = ended.stderr.decode().splitlines()
    assert ended.returncode == 2
    assert line.startswith("unburst: /dev/stdout: the disk is full in /dev;")


def test_a_file_that_exhausts_the_memory_is_one_problem_of_its_batch():
    problems = []
    done = spread(lambda size: len(bytes(size)), [1, 2**60, 3], ["a", "vast.npy", "c"], problems)
    assert list(done) == [(0, 1), (2, 3)]
    assert [line.partition(";")[0] for line in problems] == ["vast.npy: ran out of memory"]
