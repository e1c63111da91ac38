import json

import numpy as np
import pytest
from synthetic import write_pictures, write_sets

import unburst
from unburst import reference
from unburst.classification.codebook import Codebook
from unburst.classification.recipe import Extras
from unburst.datasets import Dataset, Descriptors, Recording, Split
from unburst.experiments.oneata import CellSizes, encode_by_cell
from unburst.experiments.protocol import SplitProtocol


def test_tables_and_figures(run, tmp_path):
    write_pictures(tmp_path / "data" / "train", 4, seed=0)
    write_pictures(tmp_path / "data" / "test", 2, seed=1)
    status, out, _ = run("compare", tmp_path / "data", "-o", tmp_path / "out", "--words", 20)
    assert status == 0
    assert all(text in out for text in ("Trichet, Table 2", "BoW       50", "never tested"))
    saved = json.loads((tmp_path / "out" / "comparison.json").read_text())
    assert [len(rows) for rows in saved["tables"].values()] == [11, 12, 9]
    assert {file.stem for file in (tmp_path / "out").glob("*.png")} == set(saved["figures"])
    # The blend starts at l2, and so does the L^a norm at a = 2.
    l2, figures = 100 * next(iter(saved["tables"].values()))[0]["mean"], saved["figures"]
    assert figures["trichet-9"][0]["y"][0] == figures["trichet-2"][0]["y"][3] == pytest.approx(l2)


@pytest.mark.parametrize(("strength", "low", "high"), [(1, 0.95, 1), (0, 0.1, 0.55)])
def test_scores_follow_the_signal(tmp_path, strength, low, high):
    data = write_sets(tmp_path, 15, seed=0, strength=strength)
    (table,) = unburst.compare(data, preset="oneata", components=4, axes="tc").tables
    assert table.rows[-1].setting == ("approximate", "approximate, 160 frames")
    assert all(low <= row.score.mean <= high for row in table.rows[3:])


def test_classes_are_tested_on_given_files(tmp_path):
    train = write_sets(tmp_path / "train", 10, seed=0, strength=1)
    options = {"preset": "oneata", "components": 4, "axes": "tc"}
    clear = unburst.compare(train, test=write_sets(tmp_path / "clear", 10, 1), **options)
    noise = write_sets(tmp_path / "noise", 10, 1, strength=0)
    assert unburst.compare(train, test=noise, **options).tables[0].rows[3].score.mean < 0.7
    assert clear.tables[0].rows[3].score.mean > 0.9
    with pytest.raises(unburst.InputError, match="of its files also train"):
        unburst.compare(train, test=train, **options)


def test_vocabularies_see_no_tested_file():
    items = [Recording(str(n), None, labels=("ab"[n % 2],)) for n in range(12)]
    splits = [Split("", items[:n] + items[n + 2 :], items[n : n + 2]) for n in (0, 2)]
    protocol = SplitProtocol(Dataset("", items, [], None, splits, "accuracy"), ("a", "b"), 0)
    assert protocol.untested.tolist() == list(range(4, 12))
    folds = SplitProtocol(Dataset("", items, [], None, [], "accuracy"), ("a", "b"), 0)
    assert len(folds.tasks) == 5
    assert len(folds.untested) == 2
    assert all(set(folds.untested) <= set(task.rows) for task in folds.tasks)


@pytest.mark.parametrize("samples", [1, 256])
def test_norm_ratio_equals_the_references(samples):
    rng = np.random.default_rng(0)
    x, t = rng.normal(0.3, 1, (200, 3)), rng.choice([1, 7, 8, 12, 31, 33], (200, 1))
    mixture = reference.Mixture(np.array([0.3, 0.7]), rng.normal(size=(2, 3)), np.ones((2, 3)))
    codebook, deviation = (
        Codebook("fisher", "x", None, mixture, ((1,),), Extras()),
        rng.uniform(1, 2, 12),
    )
    found = Descriptors({"x": x}, samples * t.astype(np.float32), "t", (samples * 40,))
    *_, ratios = encode_by_cell(found, codebook, deviation[None], CellSizes.on("t"))
    for ratio, frames in zip(ratios[0], CellSizes.on("t").sizes, strict=True):
        mass, vectors = reference.cell_gradients(x, t // frames, 8, *mixture)
        g = reference.standardize(vectors, deviation)
        sqnorm = np.sum(g.reshape(8, 2, 6) ** 2, axis=(0, 2))
        normalized = reference.approximate_normalize(mass.sum(axis=0), g.sum(axis=0), sqnorm)
        assert ratio == pytest.approx(1 / np.linalg.norm(normalized))
