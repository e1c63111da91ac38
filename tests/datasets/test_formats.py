import json
import shutil
from pathlib import Path

import pytest
from test_benchmarks import write

from unburst.datasets import (
    Box,
    BoxDetection,
    Event,
    InputError,
    InputWarning,
    list_files,
    read_annotations,
    read_dataset,
    write_manifest,
)
from unburst.datasets.annotations import is_ambiguous
from unburst.metrics import evaluate

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*states no split")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bndbox(*corners):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    return "<bndbox>" + "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags) + "</bndbox>"


CAT = f"<name>cat</name>{bndbox(11, 21, 30, 40)}"


def xml(*objects, head=""):
    return f"<annotation>{head}{''.join(f'<object>{o}</object>' for o in objects)}</annotation>"


def read(files, path, part="train", **options):
    write(Path(), files)
    return read_annotations(path, part, **options)


def names(manifest):
    return [Path(recording.name).as_posix() for recording in manifest.recordings]


def test_voc_gives_one_box_for_each_object():
    person = f"<part><name>head</name>{bndbox(2, 2, 4, 4)}</part><name> a&amp;b\n</name>"
    text = xml(
        person + bndbox(1, 2.5, " 30.25 ", 40),
        f"<name>dot</name><difficult>1</difficult>{bndbox(0, 7, 1, 7)}",
        head="<size><width>0</width><height>0</height></size>",
    )
    manifest = read({"d/a.xml": "\ufeff" + text, "d/a.jpg": ""}, "d")
    (recording,) = manifest.recordings
    assert recording.events == [Box("a&b", 0, 1.5, 30.25, 40, 1), Box("dot", 0, 6, 1, 7, 2, True)]
    assert manifest.where(recording, recording.events[1]) == f"{Path('d/a.xml')}, object 2"
    assert manifest.axes == "xy"


@pytest.mark.parametrize(("last", "ap"), [(5, 1), (4, 0)])
def test_voc_overlap_counts_inclusive_pixels(last, ap):
    """Pixels 1 to 5 are half of 1 to 10, though (5 − 1) / (10 − 1) is less."""
    files = {"d/a.xml": xml(f"<name>x</name>{bndbox(1, 1, 10, 10)}"), "d/a.jpg": ""}
    recordings = read(files, "d").recordings
    found = BoxDetection(recordings[0].name, "x", 0, 0, last, 10, 1.0)
    assert evaluate([found], recordings, "voc07").mean_ap == {0.5: ap}


@pytest.mark.parametrize(
    ("folder", "image", "head"),
    [
        ("d", "d/a.PNG", "<filename>stale.jpg</filename>"),
        ("d", "d/b.jpg", r"<filename>C:\mine\b.jpg</filename>"),
        ("d/Annotations", "d/JPEGImages/a.jpg", ""),
        ("d/annotations", "d/images/a.jpg", "<path>/gone/a.jpg</path>"),
        ("d/labels", "d/a.jpg", ""),
        ("d/labels", "d/garden/a.jpg", "<folder>garden</folder>"),
        ("d/labels/train", "d/images/train/a.jpg", ""),
    ],
)
def test_voc_image_is_found(folder, image, head):
    files = {f"{folder}/a.xml": xml(CAT, head=head), image: "", "d/SegmentationClass/a.txt": ""}
    assert names(read(files, folder)) == [image]
    assert [item.path for item in list_files([folder])] == [Path(image)]


def test_voc_image_where_the_tool_saw_it(tmp_path):
    files = {"d/a.xml": xml(head=f"<path>{tmp_path}/far/away/a.jpg</path>"), "far/away/a.jpg": ""}
    assert read(files, "d").recordings[0].path == tmp_path / "far/away/a.jpg"


def test_voc_from_inside_its_folder(monkeypatch):
    write(Path(), {"v/Annotations/a.xml": xml(CAT), "v/JPEGImages/a.jpg": ""})
    monkeypatch.chdir("v/Annotations")
    assert names(read_annotations(".", "test")) == ["../JPEGImages/a.jpg"]


def voc(**lists):
    files = {f"v/Annotations/{name}.xml": xml(CAT) for name in "abc"}
    files |= {f"v/JPEGImages/{name}.jpg": "" for name in "abc"}
    return files | {f"v/ImageSets/Main/{n}.txt": "\r\n".join(ids) for n, ids in lists.items()}


@pytest.mark.parametrize(
    ("lists", "train", "test"),
    [
        ({}, "abc", "abc"),
        ({"trainval": "ab", "train": "a", "val": "b", "test": "c"}, "ab", "c"),
        ({"trainval": "ab", "train": "a", "val": "b", "test": ""}, "a", "b"),
        ({"train": ["a.jpg"], "val": ["JPEGImages/c.jpg"]}, "a", "c"),
        ({"test": "b"}, "ac", "b"),
    ],
)
def test_voc_lists_choose_the_part(lists, train, test):
    for part, expected in (("train", train), ("test", test)):
        recordings = read(voc(**lists), "v/Annotations", part).recordings
        assert "".join(each.path.stem for each in recordings) == expected
    assert "".join(item.path.stem for item in list_files(["v/Annotations"])) == test


def test_voc_root_is_for_classes_if_it_lists_them():
    write(Path(), voc(trainval="ab", test="c"))
    assert names(read_annotations("v", "test")) == ["v/JPEGImages/c.jpg"]
    write(Path(), voc(cat_trainval=["a 1", "b -1"], cat_test=["c 1"]))
    assert (read_dataset("v").axes, len(read_dataset("v").recordings)) == (None, 3)


def test_other_xml_leaves_class_folders_alone():
    write(Path(), {"d/about.xml": "<about/>", "d/cat/a.jpg": "", "d/cat/a.xml": xml(CAT)})
    with pytest.raises(InputError, match=r"to find boxes, give d.cat"):
        read_dataset("d")
    with pytest.raises(InputError, match="give the folder of VOC XML"):
        read_dataset("d/cat/a.xml")
    write(Path(), {"d/dog/b.jpg": ""})
    with pytest.raises(InputError, match="d: labels whole files"):
        read_annotations("d", "train")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ": not XML"),
        (xml(CAT)[:-5], ": not XML"),
        ('<?xml version="1.0" encoding="gbk"?>' + xml(CAT), ": not XML.*UTF-8"),
        ('<!DOCTYPE a [<!ENTITY e "cat">]>' + xml(CAT.replace("cat", "&e;")), ": declares an ent"),
        ("<annotations/>", ": holds <annotations>"),
        (xml(CAT, bndbox(1, 1, 5, 5)), ", object 2: no <name>"),
        (xml("<name>cat</name><robndbox/>"), ", object 1: a <robndbox> needs"),
        (xml("<name>cat</name>"), ", object 1: 0 <bndbox>"),
        (xml(CAT.replace("30", "10")), ", object 1: xmax 10 is below xmin 11"),
        (xml(CAT.replace("30", "nan")), ", object 1: xmax 'nan' is not a number"),
    ],
)
def test_voc_mistake_is_named(text, message):
    files = voc() | {"v/Annotations/b.xml": text}
    with pytest.raises(InputError, match=f"^v.Annotations.b.xml{message}.*$"):
        read(files, "v/Annotations")
    assert len(read_annotations("v/Annotations", "train", strict=False).problems) == 1


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (voc(trainval="ab"), "no images to test on"),
        (voc(test="cde"), "2 of 3 files .* missing, such as d.xml"),
        (voc() | {"v/JPEGImages/a.jpg": None, "v/SegmentationClass/a.png": ""}, "a.xml: no image"),
        (voc() | {"v/JPEGImages/a.png": ""}, "a.xml: .* both match"),
        (voc() | {"v/Annotations/z.xml": xml(head="<filename>a</filename>")}, "both describe"),
        (
            {"v/Annotations/a.xml": xml("<name>x</name>" + bndbox(0.1, 0, 1, 0.9)), "v/a.jpg": ""},
            "fractions",
        ),
    ],
)
def test_voc_layout_mistake_is_named(files, message):
    with pytest.raises(InputError, match=message):
        read(files, "v/Annotations", "test")


def test_voc_tells_what_it_leaves_out():
    with pytest.warns(InputWarning) as caught:
        manifest = read({"d/a.xml": xml(CAT, CAT), "d/a.jpg": "", "d/b.jpg": ""}, "d")
    skipped, repeated = (str(warning.message) for warning in caught)
    assert "b.jpg: no XML file" in skipped
    assert "a.xml, object 2: the box repeats object 1" in repeated
    assert len(manifest.recordings[0].events) == 1


def test_voc_tells_of_pictures_without_xml_in_their_own_folder():
    files = {"v/Annotations/a.xml": xml(CAT), "v/JPEGImages/a.jpg": "", "v/JPEGImages/b.jpg": ""}
    with pytest.warns(InputWarning, match="b.jpg: no XML file"):
        assert len(read(files, "v").recordings) == 1


RUN = {"label": "run", "segment": [1.5, "62.5"]}


def database(annotations=(RUN,), **subsets):
    videos = {name: {"subset": each, "annotations": annotations} for name, each in subsets.items()}
    return {"n/a.json": json.dumps({"database": videos})}


def test_activitynet():
    files = database(a="training", b="training", v_c="validation", gone="training")
    files |= dict.fromkeys(["n/v_a.mp4", "n/v_a.npz", "n/deep/er/b.MKV", "n/c.npy", "n/b.jpg"], "")
    with pytest.warns(InputWarning, match="a.json: 1 of 3 videos to train on are missing and are"):
        manifest = read(files, "n/a.json")
    assert names(manifest) == ["n/v_a.mp4", "n/deep/er/b.MKV"]
    first = manifest.recordings[0]
    assert (manifest.axes, first.events) == ("t", [Event("run", 1.5, 62.5, 1)])
    assert manifest.where(first, first.events[0]).endswith("a.json, video 'a', segment 1")
    assert [item.path.name for item in list_files(["n/a.json"])] == ["c.npy"]


@pytest.mark.parametrize(
    ("subsets", "train", "test"),
    [
        (("training", "validation", "testing"), "a", "b"),
        (("Validation", "Test", "Test"), "a", "bc"),
        (("train", "train", "test"), "ab", "c"),
        ((None, None, None), "abc", "abc"),
    ],
)
def test_activitynet_subsets_choose_the_part(subsets, train, test):
    files = database(**dict(zip("abc", subsets, strict=True))) | {f"n/{n}.mp4": "" for n in "abc"}
    parts = [read(files, "n/a.json", part).recordings for part in ("train", "test")]
    assert ["".join(each.path.stem for each in part) for part in parts] == [train, test]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"n/a.json": '{"database": {'}, "not JSON"),
        ({"n/a.json": "[" * 100_000}, "not JSON"),
        ({"n/a.json": '{"shapes": []}'}, 'no "database"'),
        ({"n/a.json": '{"database": {"a": 1}}'}, 'no "database"'),
        (database(a="validation"), 'no videos to train on; .*"training"'),
        (database(b="training"), "1 of 1 videos to train on are missing; .*v_b.mp4"),
        (database(a="training") | {"n/a.mkv": ""}, "both match"),
        (database(a="training", v_a="training"), "matches another id"),
        (database(None, a="training"), "video 'a': \"annotations\" is not a list"),
        (database([RUN, RUN | {"segment": [1]}], a="training"), "segment 2: no label or no two"),
        (database([RUN | {"label": " "}], a="training"), "segment 1: no label"),
        (database([RUN | {"segment": [5, 2]}], a="training"), "the end 2 is before the start 5"),
        (database([RUN | {"segment": [None, 2]}], a="training"), "start None is not a time"),
    ],
)
def test_activitynet_mistake_is_named(files, message):
    with pytest.raises(InputError, match=f"^n.a.json.*{message}"):
        read(files | {"n/a.mp4": ""}, "n/a.json")


def test_activitynet_tells_of_a_mistyped_subset():
    files = database(a=" Training", b="trainig") | {"n/a.mp4": "", "n/b.mp4": ""}
    with pytest.warns(InputWarning, match="1 of 2 videos, such as 'b', are in no known subset"):
        assert names(read(files, "n/a.json")) == ["n/a.mp4"]


def test_a_manifest_is_all_of_either_part():
    files = {"m.csv": "path,label,start,end\na.mp4,run,1,2\n", "a.mp4": ""}
    assert names(read(files, "m.csv", "train")) == names(read(files, "m.csv", "test")) == ["a.mp4"]


def test_raccoon_xml_agrees_with_its_manifests(data):
    def boxes(*sources):
        manifests = [read_annotations(data / "raccoon" / each, "train") for each in sources]
        return sorted((r.path, *e[:5]) for m in manifests for r in m.recordings for e in r.events)

    assert boxes("annotations") == boxes("train.csv", "test.csv")
    assert len(boxes("annotations")) == 217


def test_voc_2012(data):
    folder = Path(shutil.copytree(data / "formats/voc/Annotations", "v/Annotations"))
    files = list(folder.iterdir())
    manifest = read({f"v/JPEGImages/{file.stem}.jpg": "" for file in files}, folder)
    boxes, text = (
        [e for r in manifest.recordings for e in r.events],
        "".join(map(Path.read_text, files)),
    )
    assert len(boxes) == text.count("<object>")
    assert sum(box.difficult for box in boxes) == text.count("<difficult>1") > 0


def test_activitynet_1_2(data):
    text = (data / "formats/activitynet_v1.2_first_40.json").read_text()
    files = {f"n/v_{name}.mp4": "" for name in json.loads(text)["database"]} | {"n/a.json": text}
    train, test = (read(files, "n/a.json", part).recordings for part in ("train", "test"))
    assert (len(train), len(test)) == (24, 6)
    assert sum(len(each.events) for each in train + test) == text.count('"segment"')


def test_thumos_ambiguous_is_no_class():
    files = database([RUN, RUN | {"label": "Ambiguous"}], a="Validation", b="Test")
    [recording] = read(files | {"n/a.wav": "", "n/a.txt": ""}, "n/a.json").recordings
    assert (list(map(is_ambiguous, recording.events)), recording.lenient) == ([False, True], True)
    with open("copy.csv", "w", newline="") as file:
        write_manifest([recording], file, "t")
    [copy] = read_dataset("copy.csv").recordings
    assert list(map(is_ambiguous, copy.events)) == [False, True]
