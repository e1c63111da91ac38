import json

import numpy as np
import pytest
from PIL import Image
from recordings import texture
from scenes import photo, write_films, write_photos, write_rows

import unburst
from unburst import InputError, InputWarning, Localizer
from unburst.metrics import overlaps

HEADER = "path,label,xmin,ymin,xmax,ymax"


def small():
    return Localizer(components=8, dimensions=12)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    small().fit(write_photos(folder / "train.csv", range(9))).save(folder / "model")
    write_photos(folder / "test.csv", range(20, 23))
    return folder


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    small().fit(write_films(folder / "train.csv", range(3))).save(folder / "model")
    write_films(folder / "test.csv", [9])
    return folder


def test_finds_the_boxes_at_any_resolution_and_nothing_else(photos, tmp_path):
    model = unburst.load(photos / "model")
    for zoom in (1, 4):
        manifest = write_photos(tmp_path / "new.csv", range(20, 23), zoom)
        assert model.evaluate(manifest).mean_ap[0.5] == 1
        assert len(model.predict(manifest)) == 6
    Image.fromarray(texture(5, 120, 200)).save(tmp_path / "clutter.png")
    assert model.predict(tmp_path / "clutter.png") == []


def test_boxes_lie_in_the_picture_as_a_viewer_shows_it(photos, tmp_path):
    picture, boxes = photo(30)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(picture)).save(tmp_path / "phone.JPG", exif=exif, quality=95)
    found = sorted(unburst.load(photos / "model").predict(tmp_path), key=lambda box: box.label)
    truth = [box[1:] for box in sorted(boxes)]
    assert overlaps([box.window for box in found], truth).diagonal().min() > 0.6


def test_crops_and_some_background_are_enough(photos, tmp_path):
    rows = []
    for seed in range(8):
        picture, boxes = photo(seed)
        for label, *box in boxes:
            crop = Image.fromarray(picture).crop(box)
            crop.save(tmp_path / f"{label}{seed}.png")
            rows.append((f"{label}{seed}.png", label, 0, 0, *crop.size))
    with pytest.warns(InputWarning, match="nothing but events"):
        small().fit(write_rows(tmp_path / "m.csv", HEADER, rows[:6]))
    for seed in range(3):
        Image.fromarray(texture(seed, 120, 200)).save(tmp_path / f"{seed}.png")
        rows.append((f"{seed}.png", "", "", "", "", ""))
    localizer = small().fit(write_rows(tmp_path / "m.csv", HEADER, rows))
    assert localizer.evaluate(photos / "test.csv").mean_ap[0.5] > 0.9


def test_what_does_not_fit_is_refused_by_name(photos, films, sensors, tmp_path):
    model, image = unburst.load(photos / "model"), photos / "test20.png"
    rows = [(image, "rings", 10, 10, 60, 190), (films / "test9.mp4", "rings", 0, 0, 9, 9)]
    with pytest.raises(InputError) as raised:
        Localizer().fit(write_rows(tmp_path / "m.csv", HEADER, rows))
    assert "line 2: the box 10, 10, 60, 190 lies outside" in str(raised.value)
    assert "test9.mp4: boxes in images cannot be found in this video" in str(raised.value)
    with pytest.raises(InputError, match="this is a video, but the model is for images"):
        model.predict(films / "test9.mp4")
    with pytest.raises(InputError, match="lists events in time, but the model finds boxes"):
        model.evaluate(sensors / "test.csv")
    Image.fromarray(np.hstack([photo(seed)[0] for seed in range(4)])).save(tmp_path / "wide.png")
    with pytest.raises(InputError, match=r"wide\.png: far longer than any training picture"):
        model.predict(tmp_path / "wide.png")
    with pytest.raises(InputError, match="in time only"):
        Localizer(preset="oneata").fit(photos / "train.csv")


def test_boxes_in_time(films):
    model = unburst.load(films / "model")
    assert model.evaluate(films / "test.csv").mean_ap[0.2] == 1
    found = model.predict(films / "test.csv")
    assert len(found) == 4
    assert found[0]._fields == ("path", "label", "start", "end", *HEADER.split(",")[2:], "score")


def test_commands_on_photos(run, photos, tmp_path):
    model, test = photos / "model", photos / "test.csv"
    status, out, _ = run("predict", model, test, "--top", 1, "--plot", tmp_path / "pictures")
    assert (status, out.splitlines()[0], len(out.splitlines())) == (0, HEADER + ",score", 4)
    assert sorted(p.name for p in (tmp_path / "pictures").iterdir()) == [
        f"test{seed}.png.png" for seed in range(20, 23)
    ]
    status, out, _ = run("predict", model, test, "--windows")
    assert min(float(line.split(",")[-1]) for line in out.splitlines()[1:]) > 0.5
    status, out, _ = run(
        "evaluate", model, test, "--json", "--protocol", "voc07", "--plot", tmp_path / "pr.png"
    )
    assert json.loads(out)["mean_ap"] == {"0.5": 1}
    assert Image.open(tmp_path / "pr.png").width > 300
    for options, cause in (
        (("-o", tmp_path / "a.vtt"), "cannot hold results"),
        (("--plot", tmp_path / "a.png"), "one picture cannot show 3 files"),
        (("--plot", tmp_path / "a.jpg"), "not a picture's name"),
        (("-o", write_rows(tmp_path / "a.xml", "<annotation/>", [])), "holds annotations"),
        (("--threshold", 50), "must be a probability"),
    ):
        status, _, err = run("predict", model, test, *options)
        assert (status, cause in err) == (2, True)
    status, _, err = run("predict", model, photos / "test20.png", "--plot", photos / "test20.png")
    assert (status, "also an input" in err) == (2, True)


def test_commands_on_films(run, films, tmp_path):
    model, video = films / "model", films / "test9.mp4"
    run("predict", model, video, "-o", tmp_path / "a.vtt", "--plot", tmp_path / "frames.png")
    assert (tmp_path / "a.vtt").read_text().count(" --> ") == 4
    assert Image.open(tmp_path / "frames.png").width > 300
    run("predict", model, video, "-o", tmp_path / "a.json")
    assert len(json.loads((tmp_path / "a.json").read_text())["results"]["test9"]) == 4
    assert run("predict", model, video, "-o", tmp_path / "a.json")[0] == 0
    truth = write_rows(tmp_path / "truth.json", '{"database": {"a": {"annotations": []}}}', [])
    assert "holds annotations" in run("predict", model, video, "-o", truth)[2]
    same = tmp_path / "same.png"
    assert "not written in this" in run("predict", model, video, "-o", same, "--plot", same)[2]
    status, _, err = run("predict", model, films / "train.csv", "-o", tmp_path / "b.vtt")
    assert (status, "one recording, not 3" in err) == (2, True)


@pytest.mark.parametrize("kind", ["sensors", "photos"])
def test_compare(request, run, tmp_path, kind):
    folder = request.getfixturevalue(kind)
    test = ("--test", folder / "test.csv") if kind == "sensors" else ()
    sizes = ("--components", 4, "--dimensions", 6)
    status, out, _ = run("compare", folder / "train.csv", *test, *sizes, "-o", tmp_path)
    assert (status, "Table 4" in out) == (0, True)
    quality, cost, searches = json.loads((tmp_path / "comparison.json").read_text())[
        "tables"
    ].values()
    assert len({(row["search"], row["power"], row["l2"]) for row in quality}) == len(cost) == 7
    assert (
        min(row["AP@0.2"] for row in quality if row["l2"] != "no" and row["rescaling"] != "size")
        > 0.8
    )
    assert cost[0]["bytes a cell"] < cost[4]["bytes a cell"] < cost[3]["bytes a cell"]
    assert len(searches) == 5
