"""Models that version 0.1.0 saved must give the results that they gave then."""

import base64
import json

import numpy as np
import pytest
from format4 import CASES, MODELS
from tampering import tampered

import unburst


def stored(name):
    results = json.loads((MODELS / f"format4-{name}.json").read_text())
    return unburst.load(MODELS / f"format4-{name}.unburst"), results


def unmatched(rows, others, tolerance):
    """Rows that no other equals in label, and nearly in window and score."""
    return [
        row
        for row in rows
        if not any(
            row[0] == other[0] and np.allclose(row[1:], other[1:], rtol=0, atol=tolerance)
            for other in others
        )
    ]


@pytest.mark.parametrize("name", CASES)
def test_the_results_are_the_same(name, tmp_path):
    model, then = stored(name)
    now = CASES[name].results(model, tmp_path)
    assert now.get("threshold") == then.get("threshold")
    # Another processor's rounding moves results by about 1e-6. Optical flow varies with OpenCV.
    tolerance = 0.02 if CASES[name].kind in ("video", "boxes in time") else 1e-3
    assert unmatched(then["candidates"], now["candidates"], tolerance) == []
    assert unmatched(now["candidates"], then["candidates"], tolerance) == []


@pytest.mark.parametrize("name", CASES)
def test_a_copy_that_is_saved_now_gives_them_too(name, tmp_path):
    model, _ = stored(name)
    model.save(tmp_path / "copy")
    copy = unburst.load(tmp_path / "copy")
    assert CASES[name].results(copy, tmp_path) == CASES[name].results(model, tmp_path)


def test_a_mixing_of_channels_is_read_from_text(tmp_path):
    """Swapping two channels by the mixing is the same as swapping them in the input."""
    plain, _ = stored("sequence-classes")
    swap = base64.b64encode(np.eye(3, dtype="<f4")[[1, 2, 0]].tobytes()).decode()
    changes = {("extractor", "mixing"): swap}
    path = tampered(MODELS / "format4-sequence-classes.unburst", tmp_path / "mixed", changes)
    x, rate = np.random.default_rng(0).normal(0, 0.3, (100, 3)), plain.model.extractor.rate
    found = unburst.load(path).decision_function([x], rate)
    np.testing.assert_allclose(found, plain.decision_function([x[:, [1, 2, 0]]], rate))
