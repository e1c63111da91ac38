import os
import shutil

import pandas as pd
import pytest

import unburst
from unburst.datasets import BoxDetection, read_dataset
from unburst.learning.results import Results


def test_summary_and_clips(run, sensors, tmp_path):
    model, found, summary = sensors / "model.unburst", tmp_path / "found.csv", tmp_path / "sum.csv"
    command = "predict", model, sensors / "test.csv", "-o", found, "--summary", summary
    assert run(*command, "--threshold", 1)[0] == 0
    assert pd.read_csv(summary)[["count", "duration"]].to_numpy().tolist() == [[0, 0]] * 4

    assert run(*command, "--clips", tmp_path / "clips")[0] == 0
    rows, totals = pd.read_csv(found), pd.read_csv(summary, index_col=["path", "label"])
    lengths = (rows.end - rows.start).groupby([rows.path, rows.label])
    assert totals["count"].to_dict() == lengths.count().to_dict()
    assert totals["duration"].to_dict() == pytest.approx(lengths.sum().to_dict())
    in_python = unburst.load(model).predict(sensors / "test.csv").summary()
    assert in_python["duration"].tolist() == totals["duration"].tolist()

    index = pd.read_csv(tmp_path / "clips" / "index.csv")
    assert sorted(os.listdir(tmp_path / "clips")) == [*index["clip"], "index.csv"]
    for row, start in zip(index.itertuples(), rows.start, strict=True):
        source = pd.read_csv(tmp_path / "clips" / row.path)
        inside = source[(source.time >= start) & (source.time < row.end)]
        assert pd.read_csv(tmp_path / "clips" / row.clip).equals(inside.reset_index(drop=True))

    # A spreadsheet adds verdicts, and those must not be written over.
    rows.assign(verdict=[True, False, *[None] * (len(rows) - 2)]).to_csv(
        found, sep=";", decimal=","
    )
    [checked] = read_dataset(found).recordings
    assert (checked.partial, len(checked.events), len(checked.rejected)) == (True, 1, 1)
    assert "holds annotations" in run(*command)[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--clips {data}", "holds files already"),
        ("--clips {data}/test.csv", "cannot write in"),
        ("--summary {data}/train.csv", "holds annotations"),
        ("--summary s.csv --all", "every candidate"),
        ("--summary s.xlsx", "name a .csv file"),
        ("--summary a.csv -o a.csv", "two options write"),
        ("--clips a -o a", "two options write"),
        ("--clips . --summary index.csv", "two options write"),
    ],
)
def test_outputs_are_checked_first(told, sensors, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    words = (word.format(data=sensors) for word in options.split())
    status, out, [line] = told("predict", sensors / "model.unburst", sensors / "test0.csv", *words)
    assert (status, out, os.listdir()) == (2, "", [])
    assert message in line


def test_any_label_or_file_name_makes_a_safe_clip_name(run, sensors, tmp_path):
    table = pd.read_csv(sensors / "train.csv")
    table["path"] = [sensors / name for name in table["path"]]
    table["label"] = table["label"].map({"shake": "../a:b\\c", "tilt": "?"})
    table.to_csv(tmp_path / "odd.csv", index=False)
    unburst.Localizer(components=8, dimensions=12).fit(tmp_path / "odd.csv").save(tmp_path / "m")
    log = shutil.copy(sensors / "test0.csv", tmp_path / "é 鳥.csv")
    assert run("predict", tmp_path / "m", log, "--clips", tmp_path / "clips")[0] == 0
    names = {name.lstrip("0123456789") for name in os.listdir(tmp_path / "clips")}
    assert names == {"_é-鳥_a-b-c.csv", "_é-鳥_.csv", "index.csv"}


def test_boxes_are_only_counted():
    results = Results([BoxDetection("a", "x", 0, 0, 1, 1, 1)] * 2, "xy", labels="xy")
    assert results.summary().to_numpy().tolist() == [["a", "x", 2], ["a", "y", 0]]


@pytest.mark.parametrize("format", ["audacity", "raven"])
def test_a_model_is_not_scored_against_its_own_results(run, sensors, tmp_path, format):
    model = sensors / "model.unburst"
    shutil.copy(sensors / "test0.csv", tmp_path)
    predict = "predict", model, tmp_path, "--format", format, "-o", tmp_path
    assert run(*predict, "--top", 1)[0] == run(*predict)[0] == 0
    status, _, error = run("evaluate", model, tmp_path)
    assert (status, "only results of predict" in error) == (2, True)

    (labels := tmp_path / "test0.txt").write_text("1\t2\tshake\n")
    assert run(*predict)[0] == (2 if format == "audacity" else 0)
    assert labels.read_text() == "1\t2\tshake\n"


def test_wildcards_that_the_shell_left_are_expanded(run, sensors, tmp_path):
    (folder := tmp_path / "site [2]").mkdir()
    files = [shutil.copy(sensors / "test0.csv", folder / f"{name}.csv") for name in "ab"]
    model = sensors / "model.unburst"
    assert run("predict", model, folder / "*.csv")[:2] == run("predict", model, *files)[:2]
    assert "*.wav: no such file" in run("predict", model, folder / "*.wav")[2]
