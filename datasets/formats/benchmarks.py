"""The papers' benchmarks as they are downloaded, each with its protocol.

Only J-HMDB has been read as a whole. The other layouts follow these sources:

    HMDB51        J-HMDB's lists, and torchvision's datasets/hmdb51.py
    VOC 2007      its lists for `car`, and torchvision's datasets/voc.py
    YouTube       its README, and CNTK's split_ucf11.py
    Hollywood2    several public scripts that agree; no original list
    HOHA          its README, and load_hollywood.py in LCTPalmer/video_regression; no original list

All of YouTube's clips are used, as by Trichet and O'Connor; its own paper kept four of each group.
Hollywood2's lists name no film, so validation may put one film on both sides.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import TypeAlias

from ...runtime.errors import InputError, raise_problems, warn
from ..annotations import Dataset, Metric, Recording, Split
from ..checking import clean_label
from ..finder import name_key
from ..folders import entries, walk
from ..kinds import bare_name
from ..text import stripped_lines
from .class_folders import read_class_folders
from .voc import is_voc

Key: TypeAlias = tuple[str, str]  # the names of a file's folder, and of the file
Form: TypeAlias = tuple[str, str]  # the pattern of a line, and an example

_HMDB_LIST = re.compile(r"(.+)_test_split(\d)\.txt")
_HMDB_LINE = r"(.+?)\s+([012])", "clip.avi 1"
_VOC_LINE = r"(\S+)\s+(-1|0|1)", "000005 -1"
_HOLLYWOOD2_LINE = r"(\S+)\s+(-1|1)", "actioncliptrain00001 -1"
_HOHA_LINE = r'"(.+)"\s*\(\d+-\d+\)((?:\s*<[^<>]+>)+)', '"clip.avi" (1-90) <Kiss>'
_YOUTUBE_CLIP = re.compile(r"v_[a-z_]+_(\d\d)_\d\d")


def read_classes(folder: Path, *_: object) -> Dataset:
    """Read the benchmark whose lists are in this folder, or else its class folders."""
    roots = [folder, folder / "VOC2007", folder / "VOCdevkit" / "VOC2007"]
    if len(inner := list(filter(Path.is_dir, entries(folder)))) == 1:  # as an archive unpacks
        roots += inner
    benchmark = next(filter(None, map(_read_benchmark, filter(Path.is_dir, roots))), None)
    return _with_known_groups(benchmark or read_class_folders(str(folder)))


class _Lists:
    """Collects what a benchmark's lists say of each file, which is known by folder and name."""

    def __init__(self, root: Path) -> None:
        self.root, self._problems = root, list[str]()
        self._places: dict[Key, str] = {}  # where each is first listed
        self.labels, self.ignored = defaultdict[Key, set[str]](set), defaultdict[Key, set[str]](set)
        self._sides = defaultdict[str, dict[Key, str]](dict)  # "train" or "test", in each split

    def read(
        self, path: Path, form: Form, folder: str, suffix: str = ""
    ) -> Iterator[tuple[Key, str, str]]:
        """Yield each line's file, its other field, and its place for messages."""
        pattern, example = form
        lines = enumerate(stripped_lines(path, "a list of files"), start=1)
        if not (filled := [(f"{path}, line {n}", line) for n, line in lines if line]):
            self._problems.append(f"{path}: empty; restore the benchmark's own list")
        for place, line in filled:
            if not (match := re.fullmatch(pattern, line)):
                cause = f"{line[:80]!r} is not like {example!r}"
                self._problems.append(f"{place}: {cause}; restore the benchmark's own list")
                return
            yield (folder, match[1] + suffix), match[2], place

    def add(self, file: Key, place: str, side: str, split: str = "test") -> None:
        self._places.setdefault(file, place)
        if self._sides[split].setdefault(file, side) != side:
            self._problems.append(f"{place}: {file[1]} is listed to train and to test; keep one")

    def dataset(self, name: str, classes: int, metric: Metric) -> Dataset:
        """Make the data set. It gets the benchmark's name only if it has all of its classes."""
        raise_problems(self._problems)
        recordings = {key: Recording(str(path), path) for key, path in self._locate().items()}
        for key, each in recordings.items():
            each.labels = tuple(sorted(self.labels[key]))
            each.ignored = tuple(sorted(self.ignored[key]))
        splits = []
        for split, sides in sorted(self._sides.items()):
            train = [each for key, each in recordings.items() if sides.get(key) == "train"]
            test = [each for key, each in recordings.items() if sides.get(key) == "test"]
            splits.append(Split(split, train, test))
        if not splits or not all(split.train and split.test for split in splits):
            raise InputError(
                f"{self.root}: nothing to train or to test on; restore the {name} lists"
            )
        name = (
            name if len(set().union(*self.labels.values())) == classes else self.root.resolve().name
        )
        return Dataset(name, list(recordings.values()), [], None, splits, metric)

    def _locate(self) -> dict[Key, Path]:
        """Find each listed file, or the file of descriptors that stands in for it."""
        present = defaultdict(list)
        for file in walk(self.root):
            present[name_key(file.parent.name), name_key(file.name)].append(self.root / file)
        files, missing = {}, []
        for (folder, name), place in sorted(self._places.items()):
            found = present[name_key(folder), name_key(name)]
            found = [file for file in found if file.name == name] or found
            if len(found) > 1:
                raise InputError(f"{found[0]} and {found[1]} both match {place}; keep one")
            if found:
                files[folder, name] = found[0]
            else:
                missing.append(f"{folder}/{name} ({place})")
        if missing:
            raise InputError(
                f"{self.root}: {len(missing)} of {len(self._places)} listed files are missing, "
                f"such as {missing[0]}; unpack all of the benchmark's archives in this folder"
            )
        return files


def _read_benchmark(root: Path) -> Dataset | None:
    lists = _Lists(root)
    if (folder := root / "ImageSets" / "Main").is_dir():
        if is_voc(root):
            raise InputError(
                f"{root}: no lists of classes in ImageSets; to find boxes, give {root}"
            )
        _read_class_lists(lists, folder, "trainval", _VOC_LINE, "JPEGImages", ".jpg")
        return lists.dataset("VOC 2007", 20, "voc07")
    if (folder := root / "ClipSets").is_dir():
        _read_class_lists(lists, folder, "train", _HOLLYWOOD2_LINE, "AVIClips", ".avi")
        return lists.dataset("Hollywood2", 12, "ap")
    if (root / "annotations" / "train_clean.txt").is_file():
        return _read_hoha(lists)
    return _read_hmdb(lists)


def _read_class_lists(
    lists: _Lists, folder: Path, train: str, form: Form, media: str, suffix: str
) -> None:
    """Read two lists for each class, which flag each file as 1 (yes), 0 (unsure) or -1 (no)."""
    matches = (re.fullmatch(rf"(.+)_(?:{train}|test)\.txt", each.name) for each in entries(folder))
    # Hollywood2's "actions" lists name every clip, and are no class.
    if not (names := sorted({match[1] for match in matches if match} - {"actions"})):
        raise InputError(
            f"{folder}: no CLASS_{train}.txt lists; add the benchmark's, or write a manifest"
        )
    for name, (side, part) in product(names, [("train", train), ("test", "test")]):
        if not (path := folder / f"{name}_{part}.txt").is_file():
            raise InputError(f"{path}: missing; unpack the {part} archive in the same place")
        for file, flag, place in lists.read(path, form, media, suffix):
            lists.add(file, place, side)
            if flag != "-1":
                (lists.labels if flag == "1" else lists.ignored)[file].add(clean_label(name))


def _read_hoha(lists: _Lists) -> Dataset:
    for side in ("train", "test"):
        path = lists.root / "annotations" / f"{side}_clean.txt"
        for file, labels, place in lists.read(path, _HOHA_LINE, "videoclips"):
            lists.add(file, place, side)
            lists.labels[file].update(map(clean_label, re.findall(r"<(.+?)>", labels)))
    dataset = lists.dataset("HOHA (whole clips)", 8, "ap")
    warn(
        f"{lists.root}: HOHA's samples are frame ranges, but whole clips are read; figures will "
        "differ from published ones"
    )
    return dataset


def _read_hmdb(lists: _Lists) -> Dataset | None:
    """Read a list for each class and split, if the folder or one inside it has such lists."""
    places = ("", "*/", "*/testTrainMulti_7030_splits/")
    folders = {f.parent for place in places for f in lists.root.glob(f"{place}*_test_split?.txt")}
    files = [file for folder in sorted(folders) for file in entries(folder)]
    if not (found := {f: match for f in files if (match := _HMDB_LIST.fullmatch(f.name))}):
        return None
    if (folder := min(found).parent) != (other := max(found).parent):
        raise InputError(
            f"{folder} and {other} both hold HMDB splits; move one out of {lists.root}"
        )
    names, splits = (sorted({match[n] for match in found.values()}) for n in (1, 2))
    for name, split in product(names, splits):
        path = folder / f"{name}_test_split{split}.txt"
        for file, tag, place in lists.read(path, _HMDB_LINE, name):
            if side := {"1": "train", "2": "test"}.get(tag):
                lists.add(file, place, side, f"split {split}")
                lists.labels[file].add(clean_label(name))
    return lists.dataset("HMDB51", 51, "accuracy")


def _with_known_groups(dataset: Dataset) -> Dataset:
    """Add what HMDB's and YouTube's file names tell: groups, and for YouTube the protocol."""
    clips = dataset.recordings
    for clip in filter(lambda each: each.labels, clips):
        # After HMDB's source video and class come body part, camera, people, view, quality, clip.
        hmdb = rf"(.+)_{re.escape(clip.labels[0])}_[a-z]_[a-z]+_np\d+_[a-z]+_[a-z]+_\d+"
        match = re.fullmatch(hmdb, bare_name(clip.path.name)) or _YOUTUBE_CLIP.match(clip.path.name)
        clip.group = match[1] if match else ""
    strays = [clip for clip in clips if not _YOUTUBE_CLIP.match(clip.path.name)]
    groups = sorted({clip.group for clip in clips})
    if dataset.splits or 2 * len(strays) >= len(clips) or len(groups) < 2:
        return dataset
    raise_problems(
        [f"{c.name}: not named like v_biking_01_02, so in no group; move it" for c in strays]
    )
    splits = []
    for group in groups:
        test = [clip for clip in clips if clip.group == group]
        splits.append(Split(f"group {group}", [c for c in clips if c.group != group], test))
    is_complete = len(groups) == 25 and len({clip.labels for clip in clips}) == 11
    return dataset._replace(name="YouTube" if is_complete else dataset.name, splits=splits)
