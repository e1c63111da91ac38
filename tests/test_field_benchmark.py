"""The benchmarks of field recordings and of review, on generated data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from marked_inputs import KINDS, Mark

from benchmarks import few_examples, field
from benchmarks.examples import draw_examples, read_truth, save_manifest
from benchmarks.rivals.pose import pose_features
from benchmarks.rivals.thresholds import validate
from benchmarks.scoring import score
from unburst.datasets import Detection, Event, Recording


def write_set(folder, name, length):
    """Three training files and a test file, each with eight events of two labels."""
    folder.mkdir()
    kind, rows = KINDS[name], []
    for seed in range(4):
        starts = length * (4 * np.arange(8) + np.random.default_rng(seed).uniform(1, 2, 8))
        marks = [Mark(n % 2, (int(at), int(at) + length)) for n, at in enumerate(starts)]
        path = kind.write(folder / str(seed), seed, (34 * length,), marks)
        rows += [kind.row(path, mark) for mark in marks]
    kind.write_manifest(folder / "train.csv", rows[:24])
    kind.write_manifest(folder / "test.csv", rows[24:])


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder, kind = tmp_path_factory.mktemp("field"), KINDS["photos"]
    write_set(folder / "tones", "sound", 800)
    write_set(folder / "shakes", "sensors", 30)
    (folder / "counting").mkdir()
    marks = [Mark(0, (x, y, x + 30, y + 30)) for x in range(10, 200, 50) for y in (10, 60, 110)]
    photo = kind.write(folder / "counting" / "rings", 0, (220, 160), marks)
    kind.write_manifest(folder / "counting" / "all.csv", [kind.row(photo, m) for m in marks])
    return folder


def tables(printed):
    """For each table, its rows of cells, without the line under its head."""
    blocks = [block.splitlines() for block in printed.strip().split("\n\n")]
    return [[row.strip("| ").split(" | ") for row in [head, *rows]] for head, _, *rows in blocks]


def test_the_rivals_find_plain_events(sets, capsys):
    rivals = "--methods", "templates", "boosting"
    field.main([str(sets), "--sets", "tones", "shakes", "--draws", "1", *rivals])
    complete, five, counting = tables(capsys.readouterr().out)
    assert complete[0][1:] == five[0][1:] == ["tones", "shakes", "Mean", "CPU seconds"]
    assert [row[0] for row in counting[1:]] == ["templates"]
    for row in [*complete[1:], *five[1:], *counting[1:]]:
        ap, f1 = map(float, row[-2].split(" / "))
        assert ap > 80, row
        assert f1 > 50, row


def test_scoring_on_the_training_part_needs_no_test_part(tmp_path, capsys):
    write_set(tmp_path / "shakes", "sensors", 30)
    (tmp_path / "shakes" / "test.csv").unlink()
    options = "--sets shakes --tasks five --methods unburst --draws 1 --score-on train"
    field.main([str(tmp_path), *options.split()])
    [[_, row]] = tables(capsys.readouterr().out)
    assert float(row[1].split(" / ")[0]) > 80


def test_a_draw_lists_every_file_but_only_its_examples(sets, tmp_path):
    truth = read_truth(sets / "shakes" / "train.csv")
    rows = pd.read_csv(save_manifest(draw_examples(truth, 1, 0), tmp_path / "m.csv", "t"))
    assert set(rows.path) == {each.name for each in truth}
    assert sorted(rows.label[rows.verdict == "yes"]) == ["a", "b"]
    assert rows[rows.verdict != "yes"].drop(columns="path").isna().all(axis=None)
    assert draw_examples(truth, 5, 0) == draw_examples(truth, 5, 0) != draw_examples(truth, 5, 1)


def test_ap_is_a_mean_over_labels_and_f1_pools_the_events():
    events = [Event("x", 0, 10), Event("x", 20, 30), Event("x", 40, 50), Event("y", 60, 70)]
    found = [("x", 0, 3, 0.9), ("x", 20, 22, 0.8), ("x", 40, 50, 0.1)]  # an IoU of 0.2 misses
    figures = score([Detection("a", *row) for row in found], [recording(events)], 0.5)
    assert figures == pytest.approx(((1 + 2 / 3) / 3 / 2, 2 / 6, 4 / 7))


def recording(events, **facts):
    return Recording("a", Path("a"), events=events, **facts)


def test_a_rival_takes_unlabelled_finds_for_likely_events():
    found = [Detection("a", "x", n, n + 1, -n) for n in range(100)]
    events = [Event("x", n, n + 1) for n in (0, 1, 2, 5, 7, 90)]
    assert validate(found, [recording(events)]).threshold == -7
    events = [Event("x", n, n + 1) for n in (0, 9, 19, 29, 99)]
    assert validate(found, [recording(events)]).threshold == 0
    assert validate(found, [recording(events, partial=True)]).threshold == -29


def test_the_rivals_pose_ignores_which_animal_is_which():
    parts = [f"{part}_{axis}" for part in ("nose", "tail") for axis in ("x", "y", "likelihood")]
    columns = [f"{animal}_{part}" for animal in ("rat1", "rat2") for part in parts]
    values = np.random.default_rng(0).random((50, len(columns)))
    lost = values.copy()
    lost[20:30, :2] = np.nan
    swapped = np.roll(lost, len(parts), axis=1)
    np.testing.assert_array_equal(pose_features(swapped, columns), pose_features(lost, columns))
    assert np.isfinite(pose_features(lost, columns)).all()


def test_review_asks_about_each_label_and_the_truth_answers(sets, capsys):
    options = "--examples 2 --rounds 1 --each-label --iou 0.3"
    few_examples.main([str(sets / "shakes"), *options.split()])
    [[_, before, after]] = tables(capsys.readouterr().out)
    counts = [[int(word) for word in its.split()[1::2]] for its in after[1].split(", ")]
    assert (before[0], int(after[0])) == ("0", sum(asked for _, asked in counts))
    assert [0 < yes <= 10 and asked <= 30 for yes, asked in counts] == [True, True]
