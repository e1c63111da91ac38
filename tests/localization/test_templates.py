"""The examples as templates: they find like objects in a crowd, and a model file holds them."""

import numpy as np
import pytest
from PIL import Image
from scenes import write_rows
from tampering import tampered

import unburst
from unburst import InputError, Localizer

SIDE = 24


def write_crowd(path, seed):
    """Thirty like rings that nearly touch, and their boxes."""
    rng = np.random.default_rng(seed)
    (y, x), boxes = np.indices((160, 190)), []
    picture = rng.normal(90, 12, y.shape)
    for row, column in np.ndindex(5, 6):
        left, top = 8 + 29 * np.array([column, row]) + rng.integers(0, 5, 2)
        radius = np.hypot(x - left - SIDE / 2, y - top - SIDE / 2)
        picture += rng.uniform(80, 130) * np.exp(-(((radius - 9) / 2.5) ** 2))
        boxes.append((path.name, "ring", left, top, left + SIDE, top + SIDE))
    Image.fromarray(picture.clip(0, 255).astype(np.uint8)).save(path)
    return boxes


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, header = tmp_path_factory.mktemp("crowd"), "path,label,xmin,ymin,xmax,ymax"
    examples = [(*box, "yes") for box in write_crowd(folder / "a.png", 0)[::7]]
    write_rows(folder / "five.csv", f"{header},verdict", examples)
    write_rows(folder / "test.csv", header, write_crowd(folder / "b.png", 1))
    Localizer(components=8, dimensions=12).fit(folder / "five.csv").save(folder / "model.unburst")
    return folder


def test_a_crowd_is_found_from_five_boxes(folder):
    result = unburst.load(folder / "model.unburst").evaluate(folder / "test.csv")
    assert result.mean_ap[0.5] > 0.9
    assert result.at_threshold.overall.f1 > 0.8


def test_the_templates_alone_find_the_crowd(folder, tmp_path):
    alone = tampered(folder / "model.unburst", tmp_path / "m", {"templates.shares.npy": np.ones(1)})
    assert unburst.load(alone).evaluate(folder / "test.csv").mean_ap[0.5] > 0.9


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("templates", lambda x: 2 * x),
        ("templates", lambda x: x[:-1]),
        ("templates", lambda x: x[:0]),
        ("templates", np.ravel),
        ("weights", lambda x: x * np.nan),
        ("weights", lambda x: x.astype(float) * 1e200),
        ("axes", lambda x: x[1:]),
        ("axes", lambda x: x * 1e25),
        ("mean", lambda x: x + 1e25),
        ("shares", lambda x: x + 1),
        ("bias", lambda x: x[:0]),
        ("unit", lambda x: 0 * x),
        ("unit", lambda x: 1e-320 * x),
        ("origin", lambda x: np.append(x, 0)),
    ],
)
def test_damaged_templates_are_refused(folder, tmp_path, name, damage):
    with np.load(folder / "model.unburst") as saved:
        change = {f"templates.{name}.npy": damage(saved[f"templates.{name}"])}
    with pytest.raises(InputError, match=r"bad.*damaged"):
        unburst.load(tampered(folder / "model.unburst", tmp_path / "bad", change))
