import os
import unicodedata

import pytest

from unburst.datasets import (
    InputError,
    InputWarning,
    Prediction,
    detect_kind,
    kind_of,
    list_files,
    read_dataset,
    write_results,
)

pytestmark = pytest.mark.filterwarnings("error")

TRACK = "15\t" + "0.5\t" * 435 + "\n"
SAMPLES = "time,x\n0,1\n1,2\n"
CLEAN = "path,label,group\np/a.jpg,cat,x\np/b.jpg,,y\np/a.jpg,dog,x\n"


@pytest.fixture(autouse=True)
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*names, text=""):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())

    return make


def labelled(items):
    return [(item.name.replace(os.sep, "/"), *item.labels) for item in items]


def test_class_folders_among_clutter(make):
    decomposed = unicodedata.normalize("NFD", "café")
    make("d/dog/z.png", "d/dog/deep/er/é!@(#).JPG", f"d/{decomposed}/a.jpeg")
    make("d/.DS_Store", "d/dog/Thumbs.db", "d/dog/._z.png", "d/__MACOSX/dog/z.png", "d/dog/new.txt")
    make("d/README", "d/dog/about.txt", "d/dog/paper.pdf", "d/.git/x.png", text="Dogs.\n")
    make("d/dog/README.txt", text="The columns:\n" + SAMPLES)
    make("d/list.csv", text=CLEAN)
    collection = read_dataset("d")
    assert labelled(collection.recordings) == [
        (f"d/{decomposed}/a.jpeg", "café"),
        ("d/dog/deep/er/é!@(#).JPG", "dog"),
        ("d/dog/z.png", "dog"),
    ]
    assert (collection.name, collection.splits, collection.metric) == ("d", [], "accuracy")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("d/a/photo.cr2", "photo.cr2: not a known kind"),
        ("d/a/2.csv", "2.csv: no header row .* only the columns 1, 2"),
        ("d/loose.jpg", "loose.jpg: not in a class folder"),
        ("d/c/README.md", "c: a folder with no data"),
    ],
)
def test_what_may_be_data_is_not_skipped_silently(make, name, message):
    make("d/a/1.jpg", "d/b/1.jpg", name, text="1,2\n")
    with pytest.warns(InputWarning, match=message):
        assert len(read_dataset("d").recordings) == 2


def test_links_are_followed_but_not_round(make, tmp_path):
    make("d/a/1.jpg", "elsewhere/2.jpg")
    (tmp_path / "d/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "d/a/up").symlink_to(tmp_path / "d")
    assert labelled(read_dataset("d").recordings) == [("d/a/1.jpg", "a"), ("d/b/2.jpg", "b")]


@pytest.mark.parametrize(
    ("train", "test"),
    [(["train"], "test"), (["Training"], "valid"), (["seg_train", "val"], "test_set")],
)
def test_train_and_test_folders_are_a_split(make, train, test):
    trained = [(f"d/{part}/{label}/1.jpg", label) for part in train for label in "ab"]
    make(*(name for name, _ in trained), f"d/{test}/b/2.jpg")
    collection = read_dataset("d")
    (split,) = collection.splits
    assert labelled(split.train) == trained
    assert labelled(split.test) == [(f"d/{test}/b/2.jpg", "b")]
    assert sorted(labelled(collection.recordings)) == sorted(labelled(split.train + split.test))


def test_unlabelled_test_folder_gives_way_to_val(make):
    make("d/train/a/1.jpg", "d/train/b/1.jpg", "d/val/a/2.jpg", "d/test/3.jpg")
    with pytest.warns(InputWarning, match="3.jpg: not in a class folder"):
        assert labelled(read_dataset("d").splits[0].test) == [("d/val/a/2.jpg", "a")]


def test_class_that_is_only_tested(make):
    make("d/train/a/1.jpg", "d/train/b/1.jpg", "d/test/c/2.jpg")
    with pytest.warns(InputWarning, match="no training files for 'c'"):
        read_dataset("d")


def test_train_may_be_a_vehicle(make):
    make("d/bus/1.jpg", "d/train/steam/1.jpg")
    assert [item.labels for item in read_dataset("d").recordings] == [("bus",), ("train",)]


@pytest.mark.parametrize(
    ("names", "given", "message"),
    [
        (["d/1.jpg"], "d", "found no labels"),
        (["d/d/a/1.jpg", "d/d/b/1.jpg"], "d", "only 'd'"),
        (["d/train/1.jpg", "d/test/1.jpg"], "d", "only 'test' and 'train'"),
        (["1.jpg"], "1.jpg", "a single file"),
        ([], "d", "no such file or folder"),
    ],
)
def test_no_classes(make, names, given, message):
    make(*names)
    with pytest.raises(InputError, match=f"^{given}: .*{message}"):
        read_dataset(given)


def test_text_is_told_apart_by_content(make):
    make("d/a/tracks.txt", text=TRACK)
    make("d/a/sensor.txt", text=SAMPLES)
    make("d/b/still.txt", "d/b/README.txt")
    make("about.txt", text="15 cats, some of the time\n")
    found = {item.path.name: detect_kind(item.path) for item in read_dataset("d").recordings}
    assert found == {"sensor.txt": "table", "tracks.txt": "descriptors", "still.txt": "descriptors"}
    assert detect_kind("about.txt") is None


def test_kind_by_suffix():
    names = ["a.MP4", "a.b.Jpg", "a.csv.gz", "a.npz", "a.features.gz", "a.pdf", "jpg"]
    kinds = ["video", "image", "table", "descriptors", "descriptors", None, None]
    assert [kind_of(name) for name in names] == kinds


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy photos\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n;;\r\n"),
        CLEAN.replace("path,label", "Path, LABEL ").replace("cat", " cat "),
        CLEAN + "./p/a.jpg,cat,\np\\a.jpg,,x\n",
    ],
)
def test_manifest_of_whole_files(make, text):
    make("p/a.jpg", "p/b.jpg")
    make("m.csv", text=text)
    collection = read_dataset("m.csv")
    assert labelled(collection.recordings) == [("p/a.jpg", "cat", "dog"), ("p/b.jpg",)]
    assert [item.group for item in collection.recordings] == ["x", "y"]


@pytest.mark.parametrize(
    ("rows", "metric"), [("a,x\nb,y", "accuracy"), ("a,x\nb,", "ap"), ("a,x\na,y", "ap")]
)
def test_metric_follows_the_labels(make, rows, metric):
    make("a", "b")
    make("m.csv", text="path,label\n" + rows)
    assert read_dataset("m.csv").metric == metric


def test_accents_do_not_split_a_group(make):
    make("a", "b")
    make("m.csv", text="path,label,group\na,x,Zo\u00eb\nb,y,Zoe\u0308")
    assert {item.group for item in read_dataset("m.csv").recordings} == {"Zoë"}


def test_manifest_needs_some_label(make):
    make("m.csv", text="path,label\nm.csv,")
    with pytest.raises(InputError, match="no labels"):
        read_dataset("m.csv")


def test_every_bad_row_is_reported(make):
    make("p/a.jpg")
    make("m.csv", text=CLEAN + "p/a.jpg,cat,z\np/a.jpg,a,b,c\n")
    with pytest.raises(InputError, match=r"line 3: no file.*\n.*5: .*groups.*\n.*6: 4 cells"):
        read_dataset("m.csv")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("path,kind", "no label column"),
        ("path,label,gender,weekend", None),
        ("path,label,width,height", None),
        ("path,label,x,y", None),
        ("path,label,acc_x,acc_y,max,height", None),
        ("path,label,Start", "no end column"),
        ("path,label,First frame from,Last frame to", "no start or end column"),
    ],
)
def test_columns_say_the_task(make, header, message):
    make("a.jpg")
    make("m.csv", text=header + "\na.jpg,cat")
    if message:
        with pytest.raises(InputError, match=message):
            read_dataset("m.csv")
    else:
        assert read_dataset("m.csv").axes is None


def test_files_keep_the_names_they_were_given(make):
    make("p/a.jpg", "p/b.jpg", "d/deep/1.mp4", "d/2.png", "d/._2.png", "odd.dat")
    make("m.csv", text=CLEAN)
    make("t.txt", text=TRACK)
    found = list_files(["./odd.dat", "d/", "m.csv", "t.txt", "t.txt"])
    names = ["./odd.dat", "d/2.png", "d/deep/1.mp4", "p/a.jpg", "p/b.jpg", "t.txt"]
    assert [name for name, *_ in labelled(found)] == names
    assert found[3].labels == ("cat", "dog")
    assert labelled(list_files(["d"], lambda path: path.suffix == ".mp4")) == [("d/deep/1.mp4",)]
    with pytest.raises(InputError, match=r"gone: no such file.*\np: no video files"):
        list_files(["gone", "p"], lambda path: path.suffix == ".mp4", "video")


def test_predictions_stay_text_and_read_back(make):
    found = [Prediction("=a.jpg", "@b,c", -0.5)]
    [written] = write_results(found, None, None, [], axes=None, labels=[], inputs=[]).values()
    assert written == "path,label,score\n'=a.jpg,\"'@b,c\",-0.5\n"
    make("=a.jpg")
    make("m.csv", text=written)
    assert labelled(read_dataset("m.csv").recordings) == [("=a.jpg", "@b,c")]


def test_scene15(data):
    (split,) = read_dataset(data / "scene15").splits
    assert (len(split.train), len(split.test)) == (1500, 600)
    assert len({item.labels for item in split.test}) == 15


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("1.log", SAMPLES),
        ("1.dat", SAMPLES),
        ("1.csv", "x,y\n0.5,1\n0.25,2\n"),
        ("1.csv", "time,path,x\n0,0.5,1\n1,0.75,2\n"),
        ("1.csv", "time,x,path,label\n0,1,a.mp4,run\n1,2,a.mp4,run\n"),
        ("1.csv", "x,file,label\n0.5,a.mp4,run\n1,a.mp4,run\n2,a.mp4,run\n"),
        ("1.csv", "x,path\n0.5,north\n0.25,north\n"),
    ],
)
def test_no_table_of_samples_is_dropped(make, name, text):
    make(f"d/a/{name}", f"d/b/{name}", text=text)
    make("d/a/run.log", text="Started.\n")
    make("d/a/list.csv", text="video,label,start,end\n1.mp4,run,1,2\n1.mp4,run,3,4\n")
    with pytest.warns(InputWarning, match="skipped d.a.run.log: no header row"):
        assert labelled(read_dataset("d").recordings) == [(f"d/{c}/{name}", c) for c in "ab"]
    assert [each.name for each in list_files([f"d/a/{name}"])] == [f"d/a/{name}"]
