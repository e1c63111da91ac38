import shutil

import pytest

from unburst.datasets import InputError, InputWarning, read_dataset

pytestmark = pytest.mark.filterwarnings("error")

RUN = "My_run_(2)_run_f_cm_np1_le_med_0.avi"
HMDB = {
    "lists/run_test_split1.txt": f"{RUN} 1 \nb.avi 2 \nunused.avi 0 \n",
    "lists/run_test_split2.txt": f"{RUN} 2 \nb.avi 0 \nunused.avi 0 \n",
    "lists/sit_test_split1.txt": "b.avi 1\n",
    "lists/sit_test_split2.txt": "\ufeffb.avi 1\r\n\r\n",
    **dict.fromkeys([f"org/run/{RUN}", "org/run/b.avi", "org/sit/b.avi"], ""),
}


def write(folder, files):
    for name, text in files.items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())
    return folder


def sides(split):
    return [[(item.path.name, *item.labels) for item in side] for side in split[1:]]


def test_hmdb(tmp_path):
    collection = read_dataset(write(tmp_path / "mine", HMDB))
    assert [sides(split) for split in collection.splits] == [
        [[(RUN, "run"), ("b.avi", "sit")], [("b.avi", "run")]],
        [[("b.avi", "sit")], [(RUN, "run")]],
    ]
    assert [item.group for item in collection.recordings] == ["My_run_(2)", "", ""]
    assert (collection.name, collection.metric) == ("mine", "accuracy")


def test_folder_of_data_sets_is_not_the_benchmark_in_it(tmp_path):
    write(tmp_path / "hmdb", HMDB)
    write(tmp_path / "other", {"a.avi": ""})
    assert read_dataset(tmp_path).splits == []


def test_descriptors_stand_in_for_a_clip(tmp_path):
    changes = {"org/sit/b.avi": None, "org/sit/b.avi.npz": "", "org/run/b.npy": ""}
    items = read_dataset(write(tmp_path, HMDB | changes)).recordings
    assert [item.path.name for item in items] == [RUN, "b.avi", "b.avi.npz"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"org/sit/b.avi": None}, "1 of 3 listed files are missing, such as sit/b.avi"),
        ({"stabilized/sit/b.avi": ""}, "both match"),
        ({"more/sit_test_split1.txt": ""}, "both hold HMDB splits"),
        ({"lists/sit_test_split2.txt": None}, "sit_test_split2.txt: No such file"),
        ({"lists/sit_test_split2.txt": ""}, "sit_test_split2.txt: empty"),
        ({"lists/sit_test_split2.txt": "\nb.avi 3"}, "split2.txt, line 2: 'b.avi 3' is not like"),
        ({"lists/sit_test_split2.txt": "b.avi 1\nb.avi 2"}, "line 2: .* to train and to test"),
        ({"lists/sit_test_split2.txt": "b.avi 0"}, "nothing to train or to test on"),
    ],
)
def test_incomplete_download_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write(tmp_path, HMDB | changes))


def test_jhmdb_agrees_with_its_manifests(data):
    collection = read_dataset(data / "jhmdb")
    assert [len(split.test) for split in collection.splits] == [268, 270, 265]
    for side in ("train", "test"):
        listed = read_dataset(data / "jhmdb" / f"{side}.csv").recordings
        both = listed, getattr(collection.splits[0], side)
        first, second = ({(i.path, i.labels, i.group) for i in files} for files in both)
        assert first == second


@pytest.mark.parametrize("given", ["", "VOCdevkit", "VOCdevkit/VOC2007"])
def test_voc(tmp_path, given):
    lists = {"car_trainval": "1  1\n2  0", "cat_trainval": "1  1\n2 -1", "car_val": "1 1"}
    lists |= {"car_test": "3 -1", "cat_test": "3  1", "test": "3"}
    root = write(tmp_path / "VOCdevkit/VOC2007", {f"JPEGImages/{n}.jpg": "" for n in "123"})
    write(root / "ImageSets/Main", {f"{name}.txt": text for name, text in lists.items()})
    write(tmp_path, {"VOCdevkit/VOCcode/a.m": ""})
    collection = read_dataset(tmp_path / given)
    assert sides(*collection.splits) == [[("1.jpg", "car", "cat"), ("2.jpg",)], [("3.jpg", "cat")]]
    assert [item.ignored for item in collection.recordings] == [(), ("car",), ()]
    assert collection.metric == "voc07"
    (root / "ImageSets/Main/car_test.txt").unlink()
    with pytest.raises(InputError, match="unpack the test archive"):
        read_dataset(tmp_path / given)


def test_real_voc_lists(data, tmp_path):
    lists = data / "formats/voc/ImageSets"
    shutil.copytree(lists, tmp_path / "ImageSets", copy_function=shutil.copyfile)
    write(tmp_path, {f"JPEGImages/{n:06}.jpg": "" for n in range(1, 9964)})
    (split,) = read_dataset(tmp_path).splits
    counts = [
        (len(side), sum(len(i.labels) for i in side), sum(len(i.ignored) for i in side))
        for side in (split.train, split.test)
    ]
    assert counts == [(5011, 713, 48), (4952, 721, 54)]


def test_youtube(tmp_path):
    names = [
        f"{c}/v_{c}_x_{g:02}/v_{c}_x_{g:02}_03.mpg" for c in "abcdefghijk" for g in range(1, 26)
    ]
    write(tmp_path, dict.fromkeys([*names, "a/Annotation/v_a_x_01_03.xgtf"], ""))
    collection = read_dataset(tmp_path)
    assert (collection.name, len(collection.splits)) == ("YouTube", 25)
    name, train, test = collection.splits[6]
    assert (name, len(train), len(test)) == ("group 07", 264, 11)
    assert all("_07_" in item.path.name and item.group == "07" for item in test)
    assert not {item.path for item in train} & {item.path for item in test}
    with pytest.raises(InputError, match=r"mine\.avi: not named like"):
        read_dataset(write(tmp_path, {"a/mine.avi": ""}))


def test_hollywood2(tmp_path):
    lists = {"Eat_train": "a  1\nb  -1", "Run_train": "a  1\nb  1", "actions_train": "a  1\nb  1"}
    lists |= {"Eat_test": "c  -1", "Run_test": "c  1", "Run_autotrain": "z  1"}
    write(tmp_path / "Hollywood2/ClipSets", {f"{name}.txt": text for name, text in lists.items()})
    write(tmp_path / "Hollywood2/AVIClips", {f"{name}.avi": "" for name in "abcz"})
    collection = read_dataset(tmp_path)
    train = [("a.avi", "Eat", "Run"), ("b.avi", "Run")]
    assert (sides(*collection.splits), collection.metric) == ([train, [("c.avi", "Run")]], "ap")


def test_hoha(tmp_path):
    files = {
        "annotations/train_clean.txt": '"A, b.avi" (1-9) <Kiss> <SitUp>\n"A, b.avi" (20-30) <Hug>',
        "annotations/test_clean.txt": '"c.avi" (5-80) <Kiss>',
        **dict.fromkeys(["videoclips/A, b.avi", "videoclips/c.avi"], ""),
    }
    with pytest.warns(InputWarning, match="whole clips"):
        (split,) = read_dataset(write(tmp_path, files)).splits
    assert sides(split) == [[("A, b.avi", "Hug", "Kiss", "SitUp")], [("c.avi", "Kiss")]]
