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

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...runtime.errors import InputError, raise_problems, warn
from ..annotations import Dataset, Metric, Recording, Split
from ..checking import clean_label
from ..folders import entries, walk
from ..kinds import bare_name
from ..text import open_text
from .class_folders import read_class_folders
from .voc import is_voc

_HMDB_LIST = re.compile(r"(.+)_test_split(\d)\.txt")
_HMDB_LINE = re.compile(r"(.+?)\s+([012])"), "clip.avi 1"
_VOC_LINE = re.compile(r"(\S+)\s+(-1|0|1)"), "000005 -1"
_HOLLYWOOD2_LINE = re.compile(r"(\S+)\s+(-1|1)"), "actioncliptrain00001 -1"
_HOHA_LINE = re.compile(r'"(.+)"\s*\(\d+-\d+\)((?:\s*<[^<>]+>)+)'), '"clip.avi" (1-90) <Kiss>'
_YOUTUBE_CLIP = re.compile(r"v_[a-z_]+_(\d\d)_\d\d")


@dataclass
class _Entry:
    """What a benchmark's lists say about one file."""

    place: str  # where it is first listed
    labels: set[str] = field(default_factory=set)
    ignored: set[str] = field(default_factory=set)
    sides: dict[str, str] = field(default_factory=dict)  # for each split, "train" or "test"


class Listing:
    """Collects a benchmark's lists, and finds their files by (parent folder, file name)."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._entries: dict[tuple[str, str], _Entry] = {}
        self._problems: list[str] = []

    def lines(self, path: Path, form: tuple[re.Pattern[str], str]) -> Iterator[tuple[str, ...]]:
        """Yield each line's place, for messages, and the fields that the pattern captures."""
        pattern, example = form
        with open_text(path, "a list of files") as lines:
            filled = [(n, line.strip()) for n, line in enumerate(lines, start=1) if line.strip()]
        matches = [(f"{path}, line {n}", line, pattern.fullmatch(line)) for n, line in filled]
        bad = [f"{place}: {line[:80]!r} is" for place, line, match in matches if not match]
        if bad or not filled:
            cause = f"{bad[0]} not like {example!r}" if bad else f"{path}: empty"
            self._problems.append(f"{cause}; restore the benchmark's own list")
        return ((place, *match.groups()) for place, _, match in matches if match)

    def add(self, parent: str, name: str, place: str, split: str, side: str) -> _Entry:
        entry = self._entries.setdefault((parent, name), _Entry(place))
        if entry.sides.setdefault(split, side) != side:
            self._problems.append(f"{place}: {name} is listed to train and to test; keep one")
        return entry

    def collect(self, root: Path, name: str, classes: int, metric: Metric) -> Dataset:
        """Make the data set. It gets the benchmark's name only if it has all of its classes."""
        raise_problems(self._problems)
        files = self._locate(root)
        listed = [(self._item(files[key], self._entries[key]), self._entries[key]) for key in files]
        splits = []
        for split in sorted({split for _, entry in listed for split in entry.sides}):
            train, test = (
                [item for item, entry in listed if entry.sides.get(split) == side]
                for side in ("train", "test")
            )
            splits.append(Split(split, train, test))
        if not splits or not all(split.train and split.test for split in splits):
            raise InputError(f"{root}: nothing to train or to test on; restore the {name} lists")
        items = [item for item, _ in listed]
        return Dataset(_name(name, classes, items, root), items, [], None, splits, metric)

    def _item(self, path: Path, entry: _Entry) -> Recording:
        name = os.path.join(self._folder, path.relative_to(self._folder))
        labels, ignored = tuple(sorted(entry.labels)), tuple(sorted(entry.ignored))
        return Recording(name, path, labels=labels, ignored=ignored)

    def _locate(self, root: Path) -> dict[tuple[str, str], Path]:
        """Find each listed file, or the file of descriptors that stands in for it."""
        present: dict[tuple[str, str], list[Path]] = {}
        for file in walk(root):
            present.setdefault(_key(file.parent.name, file.name), []).append(root / file)
        files, missing = {}, []
        for (parent, name), entry in sorted(self._entries.items()):
            found = present.get(_key(parent, name), [])
            found = [file for file in found if file.name == name] or found
            if len(found) > 1:
                raise InputError(f"{found[0]} and {found[1]} both match {entry.place}; keep one")
            if found:
                files[parent, name] = found[0]
            else:
                missing.append(f"{parent}/{name} ({entry.place})")
        if missing:
            raise InputError(
                f"{root}: {len(missing)} of {len(self._entries)} listed files are missing, such as "
                f"{missing[0]}; unpack all of the benchmark's archives in this folder"
            )
        return files


def _key(parent: str, name: str) -> tuple[str, str]:
    return unicodedata.normalize("NFC", parent), unicodedata.normalize("NFC", bare_name(name))


def _name(benchmark: str, classes: int, items: list[Recording], root: Path) -> str:
    found = {label for item in items for label in item.labels}
    return benchmark if len(found) == classes else root.resolve().name


def read_classes(folder: Path, *_: object) -> Dataset:
    """A benchmark's folder, or else class folders."""
    return _with_known_groups(_read_benchmark(str(folder)) or read_class_folders(str(folder)))


def _read_benchmark(folder: str) -> Dataset | None:
    """The benchmark whose lists are in this folder, if there is one."""
    for root in _roots(Path(folder)):
        if (root / "ImageSets" / "Main").is_dir():
            return _read_voc(Listing(folder), root)
        if (root / "ClipSets").is_dir():
            return _read_hollywood2(Listing(folder), root)
        if (root / "annotations" / "train_clean.txt").is_file():
            return _read_hoha(Listing(folder), root)
        if lists := _hmdb_lists(root):
            return _read_hmdb(Listing(folder), root, lists)
    return None


def _with_known_groups(dataset: Dataset) -> Dataset:
    """Add what HMDB's and YouTube's file names tell: groups, and for YouTube the protocol."""
    items, splits = dataset.recordings, list(dataset.splits)
    for item in items:
        item.group = _group(item)
    strays = [item for item in items if not _youtube_group(item)]
    groups = sorted({item.group for item in items})
    if splits or 2 * len(strays) >= len(items) or len(groups) < 2:
        return dataset
    raise_problems(
        [f"{item.name}: not named like v_biking_01_02, so in no group; move it" for item in strays]
    )
    for group in groups:
        test = [item for item in items if item.group == group]
        splits.append(Split(f"group {group}", [i for i in items if i.group != group], test))
    complete = len(groups) == 25 and len({item.labels for item in items}) == 11
    return dataset._replace(name="YouTube" if complete else dataset.name, splits=splits)


def _roots(folder: Path) -> Iterator[Path]:
    """The folder, and those that archives unpack into."""
    yield folder
    yield from filter(Path.is_dir, (folder / "VOC2007", folder / "VOCdevkit" / "VOC2007"))
    if len(inner := list(filter(Path.is_dir, entries(folder)))) == 1:
        yield inner[0]


def _read_voc(listing: Listing, root: Path) -> Dataset:
    if is_voc(root):
        raise InputError(f"{root}: no lists of classes in ImageSets; to find boxes, give {root}")
    for label, side, path in _class_lists(root / "ImageSets" / "Main", train="trainval"):
        for place, image, flag in listing.lines(path, _VOC_LINE):
            entry = listing.add("JPEGImages", f"{image}.jpg", place, "test", side)
            if flag != "-1":
                (entry.labels if flag == "1" else entry.ignored).add(label)
    return listing.collect(root, "VOC 2007", 20, "voc07")


def _read_hollywood2(listing: Listing, root: Path) -> Dataset:
    for label, side, path in _class_lists(root / "ClipSets", train="train"):
        for place, clip, flag in listing.lines(path, _HOLLYWOOD2_LINE):
            entry = listing.add("AVIClips", f"{clip}.avi", place, "test", side)
            if flag == "1":
                entry.labels.add(label)
    return listing.collect(root, "Hollywood2", 12, "ap")


def _class_lists(folder: Path, train: str) -> Iterator[tuple[str, str, Path]]:
    """The label, the side and the path of each list. Every class must have both."""
    pattern = re.compile(rf"(.+)_(?:{train}|test)\.txt")
    matches = filter(None, (pattern.fullmatch(entry.name) for entry in entries(folder)))
    # Hollywood2's "actions" lists name every clip, and are no class.
    names = sorted({match[1] for match in matches} - {"actions"})
    if not names:
        raise InputError(
            f"{folder}: no CLASS_{train}.txt lists; add the benchmark's, or write a manifest"
        )
    for name in names:
        for side, part in (("train", train), ("test", "test")):
            if not (path := folder / f"{name}_{part}.txt").is_file():
                raise InputError(f"{path}: missing; unpack the {part} archive in the same place")
            yield clean_label(name), side, path


def _read_hoha(listing: Listing, root: Path) -> Dataset:
    for side in ("train", "test"):
        path = root / "annotations" / f"{side}_clean.txt"
        for place, clip, labels in listing.lines(path, _HOHA_LINE):
            entry = listing.add("videoclips", clip, place, "test", side)
            entry.labels.update(map(clean_label, re.findall(r"<(.+?)>", labels)))
    dataset = listing.collect(root, "HOHA (whole clips)", 8, "ap")
    warn(
        f"{root}: HOHA's samples are frame ranges, but whole clips are read; figures will differ "
        "from published ones"
    )
    return dataset


def _hmdb_lists(root: Path) -> list[tuple[str, str, Path]]:
    """The label, the split and the path of each list, in this folder or in one inside it."""
    places = ("", "*/", "*/testTrainMulti_7030_splits/")
    patterns = (f"{place}*_test_split?.txt" for place in places)
    folders = sorted({path.parent for pattern in patterns for path in root.glob(pattern)})
    lists = [
        (match[1], match[2], path)
        for folder in folders
        for path in entries(folder)
        if (match := _HMDB_LIST.fullmatch(path.name))
    ]
    if lists and (first := lists[0][2].parent) != (last := lists[-1][2].parent):
        raise InputError(f"{first} and {last} both hold HMDB splits; move one out of {root}")
    return lists


def _read_hmdb(listing: Listing, root: Path, lists: list[tuple[str, str, Path]]) -> Dataset:
    folder = lists[0][2].parent
    for name in sorted({name for name, _, _ in lists}):
        for split in sorted({split for _, split, _ in lists}):
            for place, clip, tag in listing.lines(
                folder / f"{name}_test_split{split}.txt", _HMDB_LINE
            ):
                if side := {"1": "train", "2": "test"}.get(tag):
                    entry = listing.add(name, clip, place, f"split {split}", side)
                    entry.labels.add(clean_label(name))
    return listing.collect(root, "HMDB51", 51, "accuracy")


def _group(item: Recording) -> str:
    if not item.labels:
        return ""
    # After HMDB's source video and class come body part, camera, people, view, quality and clip.
    hmdb = rf"(.+)_{re.escape(item.labels[0])}_[a-z]_[a-z]+_np\d+_[a-z]+_[a-z]+_\d+"
    match = re.fullmatch(hmdb, bare_name(item.path.name))
    return match[1] if match else _youtube_group(item)


def _youtube_group(item: Recording) -> str:
    match = _YOUTUBE_CLIP.match(item.path.name)
    return match[1] if match else ""
