"""The benchmark's harness tells wrong answers and missing peers apart from results."""

import functools
import importlib

import numpy as np
import pytest

from benchmarks.speed import __main__ as command
from benchmarks.speed import timing
from benchmarks.speed.row import Peer, Row
from unburst import fast

ONES = functools.partial(np.ones, 3)
ABSENT = functools.partial(importlib.import_module, "no_such_peer")


@pytest.mark.parametrize(
    ("ours", "peer", "status", "words"),
    [
        (ONES, Peer("right", ONES), 0, "| 0 |"),
        (ONES, Peer("wrong", lambda: 2 * ONES()), 1, "the answers differ by 0.5"),
        (ONES, Peer("broken", lambda: np.nan * ONES()), 1, "the answers differ by nan"),
        (ONES, Peer("absent", ABSENT, load=ABSENT), 0, "skipped: not installed"),
        (lambda: ONES() * fast.get_num_threads(), Peer("close", ONES), 1, "number of threads"),
    ],
)
def test_report(ours, peer, status, words, monkeypatch, capsys):
    monkeypatch.setattr(timing, "_TURN_SECONDS", 0)
    monkeypatch.setitem(command.ROWS, "made-up", lambda: [Row("ones", ours, [peer], rounds=1)])
    fast.set_num_threads(2)
    assert command.main(["--only", "made-up"]) == status
    assert words in capsys.readouterr().out
