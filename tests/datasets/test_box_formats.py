import json
import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from test_benchmarks import write
from test_formats import CAT, bndbox, names, xml

from unburst.datasets import BoxDetection, InputError, InputWarning, list_files, read_dataset
from unburst.metrics import evaluate
from unburst.runtime.errors import held_warnings

pytestmark = pytest.mark.filterwarnings("error")

BOX = ("cat", 20, 20, 80, 80)
TURN = math.pi / 2
LINE = "1 0.25 0.5 0.3 0.6\n"  # BOX, in a picture of 200 × 100


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def picture(name, size=(200, 100), orientation=1):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("L", size).save(name, exif=exif)


def boxes(files, source="d", part=None):
    write(Path(), files)
    recordings = read_dataset(source, part).recordings
    return {r.path.as_posix(): [box[:5] for box in r.events] for r in recordings}


def parts(source):
    return [names(read_dataset(source, part)) for part in ("train", "test")]


def sized(width, height, shape=None):
    shape = shape or bndbox(21, 21, 80, 80)
    size = f"<size><width>{width}</width><height>{height}</height></size>"
    return xml(f"<name>cat</name>{shape}", head=size)


def coco(*files, size=(200, 100), **annotation):
    images = [
        {"id": 70 + n, "file_name": name, "width": size[0], "height": size[1]}
        for n, name in enumerate(files)
    ]
    found = {"id": 1, "image_id": 70, "category_id": 9, "bbox": [20, 20, 60, 60], "area": 3600}
    categories = [{"id": 4, "name": "dog"}, {"id": 9, "name": "cat"}]
    annotations = [found | {"iscrowd": 0} | annotation]
    return json.dumps(
        {"info": {}, "images": images, "categories": categories, "annotations": annotations}
    )


@pytest.mark.parametrize(
    ("stated", "corners"),
    [
        ((200, 120), (40, 20, 100, 80)),
        ((120, 200), BOX[1:]),
        ((0, 0), BOX[1:]),
        ((30, 50), BOX[1:]),
    ],
)
def test_stated_size_tells_whether_the_tool_turned_the_picture(stated, corners):
    picture("d/a.jpg", (200, 120), orientation=6)
    assert boxes({"d/a.xml": sized(*stated)}) == {"d/a.jpg": [("cat", *corners)]}
    assert boxes({"d/c.json": coco("a.jpg", size=stated)}, "d/c.json") == boxes({})


def test_half_turn_follows_the_other_pictures():
    picture("d/a.jpg", orientation=3)
    with pytest.warns(InputWarning, match="taken as drawn on the upright one"):
        assert boxes({"d/a.xml": sized(200, 100)}) == {"d/a.jpg": [BOX]}
    picture("d/b.jpg", orientation=8)
    assert boxes({"d/b.xml": sized(200, 100)})["d/a.jpg"] == [("cat", 120, 20, 180, 80)]


def test_boxes_follow_a_resized_picture():
    picture("d/a.jpg")
    with pytest.warns(InputWarning, match="scaled to the picture"):
        assert boxes({"d/a.xml": sized(400, 200)}) == {"d/a.jpg": [("cat", 10, 10, 40, 40)]}
    with pytest.raises(InputError, match=r"a.xml: states 100 × 200 pixels, but .* has 200 × 100"):
        boxes({"d/a.xml": sized(100, 200)})


@pytest.mark.parametrize(
    "shape",
    [
        bndbox(51, 51, 150, 70)
        + "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>",
        f"<robndbox><cx>100</cx><cy>60</cy><w>100</w><h>20</h><angle>{TURN}</angle></robndbox>",
    ],
)
def test_rotated_box_gives_the_box_around_it(shape):
    picture("d/a.jpg", (200, 120))
    assert boxes({"d/a.xml": sized(200, 120, shape)}) == {"d/a.jpg": [("cat", 90, 10, 110, 110)]}


@pytest.mark.parametrize(
    "lists",
    [
        {"Train": "top\nx/a", "Test": "y/a"},
        {"train": "top\nx\\a", "Validation": "y/a", "cat_train": "top 1"},
        {"big_cat_train": "top.jpg 1\nx/a.jpg -1", "big_cat_val": "y/a.jpg 1"}
        | {"dog_train": "y/a.jpg -1\nx/a.jpg 1", "dog_val": "top.jpg -1"},
    ],
)
@pytest.mark.parametrize("source", ["d", "d/Annotations"])
def test_voc_subfolders_and_lists(lists, source):
    for name in ("top", "x/a", "y/a"):
        write(Path("d"), {f"Annotations/{name}.xml": xml(CAT), f"JPEGImages/{name}.jpg": ""})
    write(Path("d/ImageSets/Main"), {f"{name}.txt": text for name, text in lists.items()})
    train = ["d/JPEGImages/top.jpg", "d/JPEGImages/x/a.jpg"]
    assert parts(source) == [train, ["d/JPEGImages/y/a.jpg"]]


@pytest.mark.parametrize("given", ["d", "d/VOCdevkit"])
def test_voc_below_the_given_folder(given):
    root = Path("d/VOCdevkit/VOC2007")
    for name in "ab":
        write(root, {f"Annotations/{name}.xml": xml(CAT), f"JPEGImages/{name}.jpg": ""})
    write(root / "ImageSets/Main", {"train.txt": "a", "test.txt": "b", "test_old.txt": "a"})
    assert parts(given) == [[f"{root.as_posix()}/JPEGImages/{name}.jpg"] for name in "ab"]
    write(root / "ImageSets/Main", {"cat_trainval.txt": "a 1", "cat_test.txt": "b 1"})
    assert read_dataset(given).metric == "voc07"


@pytest.mark.parametrize("folder", ["d/{}", "d/annotations"])
def test_class_folders_with_boxes_stay_classes(folder):
    for name in ("cat", "dog"):
        text = xml(CAT.replace("cat", name))
        write(Path(), {f"d/{name}/{name}.jpg": "", f"{folder.format(name)}/{name}.xml": text})
    with held_warnings():
        assert [each.labels for each in read_dataset("d").recordings] == [("cat",), ("dog",)]


def test_voc_folders_that_are_no_classes():
    for folder in ("d/train", "d/valid", "e/north", "e/south"):
        write(Path(folder), {"a.xml": xml(CAT), "a.jpg": ""})
    assert parts("d") == [["d/train/a.jpg"], ["d/valid/a.jpg"]]
    with pytest.warns(InputWarning, match="e: states no split, so all its 2 files are tested on"):
        assert parts("e") == [["e/north/a.jpg", "e/south/a.jpg"]] * 2


@pytest.mark.parametrize(
    ("file", "stated", "image"),
    [
        ("d/c.json", "a.jpg", "d/a.jpg"),
        ("d/result.json", "C:\\upload\\7\\a.jpg", "d/images/a.jpg"),
        ("d/annotations/instances_default.json", "a.jpg", "d/images/default/a.jpg"),
    ],
)
def test_coco(file, stated, image):
    picture(image)
    assert boxes({file: coco(stated)}, file) == boxes({}) == {image: [BOX]}
    assert [each.events[0][:5] for each in list_files([file])] == [BOX]


@pytest.mark.parametrize(
    ("pattern", "images"),
    [("d/annotations/instances_{}2017.json", "d/{}2017"), ("d/{}/_annotations.coco.json", "d/{}")],
)
def test_coco_folder_is_split(pattern, images):
    expected = [[f"{images.format(part)}/a.jpg"] for part in ("train", "val")]
    write(Path(), {pattern.format(part): coco("a.jpg") for part in ("train", "val")})
    for [name] in expected:
        picture(name)
    assert parts("d") == expected


def test_coco_crowds_outlines_and_background():
    picture("d/a.jpg"), picture("d/b.jpg")
    text = coco("a.jpg", "b.jpg", bbox=[], segmentation=[[20, 30, 80, 20, 50, 80]], iscrowd=1)
    assert boxes({"d/c.json": text}) == {"d/a.jpg": [BOX], "d/b.jpg": []}
    assert read_dataset("d").recordings[0].events[0].difficult


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (coco("a.jpg", "gone.jpg"), "no file 'gone.jpg'"),
        (coco("a.jpg", image_id=1), "annotation 1: its image_id"),
        (coco("a.jpg", category_id=1), "annotation 1: its category_id"),
        (coco("a.jpg", bbox=None), "annotation 1: no box"),
        (coco("a.jpg", bbox=[5, 5, -1, 2]), "annotation 1: xmax 4.0 is below"),
        (coco("a.jpg").replace('"cat"', "null"), "a category has no name"),
        ('{"images": [1]}', "not COCO's layout"),
    ],
)
def test_coco_mistake_is_named(text, message):
    picture("d/a.jpg")
    with pytest.raises(InputError, match=f"c.json.*{message}"):
        boxes({"d/c.json": text}, "d/c.json")


@pytest.mark.parametrize(
    ("config", "images"),
    [
        (
            "path: /gone\ntrain: images/train\nval: images/valid\nnames:\n  0: no\n  1: cat",
            "images/{}",
        ),
        (
            "train: ../train/images\nval: ../valid/images\nnames: [a, cat]",
            "{}/images",
        ),
        ("train: train.txt\nval: [images/valid]\nnames:\n- a\n- cat  # ours", "images/{}"),
    ],
)
def test_yolo_with_yaml(config, images):
    expected = [f"d/{images.format(part)}/a.jpg" for part in ("train", "valid")]
    for name in expected:
        picture(name)
        write(Path(), {name.replace("images", "labels").replace(".jpg", ".txt"): LINE})
    files = {"d/data.yaml": config, "d/train.txt": "data/images/train/a.jpg\n"}
    assert boxes(files) == boxes({}, "d/data.yaml") == {name: [BOX] for name in expected}
    assert parts("d") == [[name] for name in expected]
    assert boxes({}, str(Path(expected[1]).parent).removesuffix("/images")) == {expected[1]: [BOX]}
    picture(bare := expected[1].replace("a.jpg", "b.jpg"))
    with pytest.warns(InputWarning, match="b.jpg: no label file, which in YOLO means"):
        assert boxes({})[bare] == []


@pytest.mark.parametrize(
    ("image", "label", "classes"),
    [
        ("d/a.jpg", "d/a.txt", "d/classes.txt"),
        ("d/images/a.jpg", "d/labels/a.txt", "d/labels/classes.txt"),
        ("d/obj_train_data/a.jpg", "d/obj_train_data/a.txt", "d/obj.names"),
    ],
)
@pytest.mark.parametrize("line", [LINE, LINE[:-1] + " 0.9\r\n", "1 0.1 0.2 0.4 0.3 0.2 0.8"])
def test_yolo_with_a_list_of_names(image, label, classes, line):
    picture(image)
    assert boxes({label: line, classes: "dog\r\ncat\r\n"}) == boxes({}, classes) == {image: [BOX]}
    picture(image.replace("a.jpg", "b.jpg"))
    with pytest.warns(InputWarning, match="skipped .*b.jpg: no label file"):
        assert list(boxes({})) == [image]


def test_yolo_fractions_are_of_the_upright_picture():
    picture("d/a.jpg", (100, 200), orientation=6)
    assert boxes({"d/a.txt": LINE}) == {"d/a.jpg": [("1", *BOX[1:])]}


@pytest.mark.parametrize(
    ("line", "message"),
    [("2 .5 .5 .1 .1", "class '2'"), ("0 50 50 10 10", "between 0 and 1"), ("0 .5", "2 values")],
)
def test_yolo_mistake_is_named(line, message):
    picture("d/a.jpg")
    with pytest.raises(InputError, match=f"a.txt, line 2: .*{message}"):
        boxes({"d/a.txt": LINE + line, "d/classes.txt": "dog\ncat"})


def test_list_of_classes_leaves_class_folders_alone():
    write(Path("d"), {"classes.txt": "a\nb", "boxes.txt": LINE, "a/1.jpg": "", "b/2.jpg": ""})
    assert read_dataset("d").axes is None


@pytest.mark.parametrize("photo", ["d/images/train/1.jpg", "d/train/1.jpg", "d/frames/1.jpg"])
@pytest.mark.parametrize(
    "other",
    ["annotations/panoptic_train/1.png", "annotations/1.png", "masks/1.jpg", "images/val/1.jpg"],
)
def test_coco_takes_no_other_picture_for_a_photo(photo, other):
    picture(f"d/{other}"), picture("d/annotations/class_counts.png")
    write(Path(), {(file := "d/annotations/instances_train.json"): coco("1.jpg")})
    for source in ("d", file):
        with pytest.raises(InputError, match=r"no file '1\.jpg'"):
            read_dataset(source)
    picture(photo)
    assert boxes({}) == boxes({}, file) == {photo: [BOX]}


@pytest.mark.parametrize("seed", range(5))
def test_crowds_count_as_pycocotools_counts_them(seed):
    rng, truth = np.random.default_rng(seed), json.loads(coco("a.jpg"))
    objects = np.c_[rng.uniform(0, 70, (8, 2)), rng.uniform(10, 30, (8, 2))].tolist()
    truth["annotations"] = [
        truth["annotations"][0] | {"id": n + 1, "bbox": box, "iscrowd": int(n > 7)}
        for n, box in enumerate([*objects, [40, 0, 160, 60], [0, 50, 50, 50]])
    ]
    picture("d/a.jpg")
    write(Path(), {"d/c.json": json.dumps(truth)})
    windows = np.tile(objects, (4, 1)) + rng.normal(size=(32, 4)) * np.linspace(0, 2, 32)[:, None]
    rows = np.c_[np.full(32, 70), windows, rng.random(32), np.full(32, 9)]
    theirs = COCO("d/c.json")
    evaluation = COCOeval(theirs, theirs.loadRes(rows), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    [recording] = read_dataset("d").recordings
    found = [
        BoxDetection(recording.name, "cat", x, y, x + width, y + height, score)
        for _, x, y, width, height, score, _ in rows
    ]
    assert evaluate(found, [recording], "coco").average_ap == pytest.approx(evaluation.stats[0])


@pytest.mark.parametrize("lost", ["labels/b.txt", "labels/site/b.txt"])
def test_yolo_tells_of_labels_without_a_picture(lost):
    picture("d/images/a.jpg")
    files = {"d/labels/a.txt": LINE, f"d/{lost}": LINE, "d/classes.txt": "dog\ncat"}
    with pytest.warns(InputWarning, match=r"b\.txt: no picture for these labels"):
        assert boxes(files) == {"d/images/a.jpg": [BOX]}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ("val: ../valid/images", "no folder or list '../valid/images'"),
        ("val: /gone/images/val", "no folder or list '/gone/images/val'"),
        ("val: bare", "bare: no label files to test on"),
    ],
)
def test_yolo_never_tests_on_training_photos_for_want_of_others(parts, message):
    picture("d/images/a.jpg"), picture("d/bare/b.jpg")
    files = {"d/labels/a.txt": LINE, "d/data.yaml": f"train: images\n{parts}\nnames: [a, cat]"}
    assert boxes(files, part="train") == {"d/images/a.jpg": [BOX]}
    with pytest.raises(InputError, match=message):
        read_dataset("d", "test")


def test_yolo_tells_when_val_stands_in_for_test():
    for part in ("train", "val"):
        picture(f"d/{part}/a.jpg"), write(Path("d"), {f"{part}/a.txt": LINE})
    files = {"d/data.yaml": "train: train\nval: val\ntest: test\nnames: [a, cat]"}
    with pytest.warns(InputWarning, match="no folder or list 'test'"):
        assert list(boxes(files, part="test")) == ["d/val/a.jpg"]


@pytest.mark.parametrize(("part", "folder"), [("val", "train"), ("test", "val"), ("test", "train")])
def test_coco_part_may_be_cut_from_the_pictures_of_another(part, folder):
    picture(f"d/{folder}/a.jpg"), picture(f"d/{folder}/b.jpg")
    files = {f"d/{part}.json": coco("a.jpg"), f"d/{folder}.json": coco("b.jpg")}
    assert boxes(files, f"d/{part}.json") == {f"d/{folder}/a.jpg": [BOX]}
    with pytest.raises(InputError, match=r"no file 'a\.jpg'"):  # then it is another picture
        boxes({f"d/{folder}.json": coco("b.jpg", "a.jpg")}, f"d/{part}.json")


def test_coco_takes_either_spelling_of_a_suffix():
    picture("d/a.jpeg")
    assert boxes({"d/c.json": coco("a.jpg")}) == {"d/a.jpeg": [BOX]}
