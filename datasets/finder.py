"""Finding the recording that an annotation means. Every format uses these rules.

A path that the annotation states is taken first. Otherwise the file is sought by its name, but
only in the folders that go with the label file: `labels/site1` goes with `sound/site1`, and
`instances_val.json` with `images/val`. If it is not there, it is reported as missing.
"""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path, PurePath, PureWindowsPath

from ..runtime.errors import InputError, collecting
from .annotations import Recording
from .checking import first_of
from .folders import detect_kind, fingerprint, name_of, noted_recording, parent_of, readable_entries
from .kinds import Kind, bare_name, kind_of
from .reading import Reading
from .splits import role_of
from .tables import open_samples

TIMED: tuple[Kind, ...] = ("sound", "video", "table", "descriptors")
MEDIA_FOLDER = re.compile(
    r"(jpe?g|png)?_?(images?|imgs?)|photos|pictures|audio|sounds?|wavs?|videos?|recordings", re.I
)
_LABEL_FOLDER = re.compile(r"([^\W_]+[_ -])?(label|annotation|selection)s?([_ -][^\W_]+)?", re.I)
_MASK_FOLDER = re.compile(r"masks?|(segmentation|panoptic).*", re.I)  # named like the photos
# What people, Raven and BirdNET add to a recording's name for its label file.
_LABEL_ENDING = re.compile(
    r"\.BirdNET\..*|\.(Table\.\d+|Band\.Limited\.Energy\.Detector)\.selections$"
    r"|[._ -](labels?|annotations?|selections?|audacity|raven)$",
    re.IGNORECASE,
)
_RAVEN_TABLE_NAME = re.compile(r"\.[^.\d][^.]*\.selections$")  # one that the user chose
# DeepLabCut and SLEAP name a track after its video, and add these parts.
_TRACKER_PARTS = re.compile(
    r"(DLC|DeepCut)_.*|^.+\.\d{3}_(?=.+\.analysis$)|\.(analysis|predictions)$"
)
_DEPTH = 6


def stated_file(folder: Path, stated: str) -> Path | None:
    """Find the file at a stated path, which may have another system's slashes and accents."""
    slashed = stated.replace("\\", "/")
    # macOS stores an accent apart from its letter, and a keyboard gives both in one.
    spellings = stated, slashed, *(unicodedata.normalize(f, slashed) for f in ("NFC", "NFD"))
    return next(filter(os.path.isfile, (folder / each for each in spellings)), None)


def path_endings(stated: str) -> list[str]:
    """List a path's endings, such as a/b.wav and b.wav for C:/a/b.wav, to try after a move."""
    path = PureWindowsPath(stated)
    parts = path.parts[1:] if path.anchor else path.parts
    return ["/".join(parts[first:]) for first in range(len(parts))]


def name_key(name: str) -> str:
    """Return the part of a name that a recording shares with its descriptors and pose tracks."""
    bare = bare_name(_TRACKER_PARTS.sub("", bare_name(PureWindowsPath(name).name)))
    return unicodedata.normalize("NFC", bare)


def labelled_by(label_file: Path, recording: Path) -> Recording:
    return Recording(str(recording), recording, source=str(label_file), points=True)


def duration_of(recording: Path, reading: Reading) -> float:
    """Return a recording's length in seconds, or NaN if that is not known."""
    if kind_of(recording) == "table":
        times = [t for rows in open_samples(recording, reading).chunks() for t in rows.times[-2:]]
        return float(2 * times[-1] - times[-2]) if len(times) > 1 else math.nan
    try:
        import av
    except ModuleNotFoundError:
        return math.nan
    try:
        with recording.open("rb") as file, av.open(file, "r") as container:
            return (container.duration or math.nan) / av.time_base
    except (av.FFmpegError, OSError):
        return math.nan


class Finder:
    """Finds the recordings for a folder's label files. Earlier `kinds` win over later ones."""

    def __init__(self, folder: Path, kinds: tuple[Kind, ...] = TIMED) -> None:
        self._folder, self._kinds, self._is_for_pictures = folder, kinds, kinds == ("image",)
        self._files_in = cache(self._list_files)
        self._holds_recordings = cache(lambda folder: any(self._recordings_in(folder)))
        self._places, self._names = cache(self._choose_places), cache(self._telling_names)

    def recordings(self) -> list[Path]:
        """Return all recordings in the folder and below it."""
        return [file for place in self._below(self._folder) for file in self._recordings_in(place)]

    def namesakes(self, stated: str) -> Iterator[Path]:
        """Yield all files in the folder and below it that bear the stated file's name."""
        for place in self._below(self._folder):
            yield from self._files_in(place).get(name_key(stated), [])

    def find(self, stated: str, label_file: Path, subset: str = "") -> Path | None:
        """Find a file that a label file names. `subset`, such as "val", is what it labels."""
        folder, wanted = label_file.parent, PureWindowsPath(stated)
        exact = stated_file(folder, stated)
        if exact and not wanted.anchor:
            return exact
        near = self._nearest(stated, folder, self._places(folder, subset))
        # In a copy of a project, the stated path still leads to the original.
        if exact and not (len(near) == 1 and _stands_for(near[0], exact)):
            return exact
        return _only(near, label_file)

    def find_all(
        self, names: Iterable[str], label_file: Path, problems: list[str], subset: str = ""
    ) -> dict[str, Path]:
        """Find the files that a label file names. Those that are missing join the problems."""
        names, lost, owners = list(dict.fromkeys(names)), [], dict[Path, str]()
        found = {}
        for name in names:
            with collecting(problems):
                if not (file := self.find(name, label_file, subset)):
                    lost.append(name)
                elif _may_be_one_path(owner := owners.setdefault(file, name), name):
                    found[name] = file
                else:
                    raise InputError(
                        f"{label_file}: {owner!r} and {name!r} both lead to {file}; keep the files "
                        "in folders that are named as these paths say"
                    )
        if lost:
            problems.append(
                f"{label_file}: no file {first_of(list(map(repr, lost)))}; put the files beside "
                "it, state their folders in it, or give the folder that holds both"
            )
        return found

    def by_name(self, name: str, label_file: Path) -> Path | None:
        """Find the recording of this name. One that lies beside the label file comes first."""
        folder = label_file.parent
        if beside := self._nearest(name, folder, [folder]):
            return _only(beside, label_file)
        places = self._places(folder, "")
        if self._holds_recordings(folder) and not _LABEL_FOLDER.fullmatch(name_of(folder)):
            places = [place for place in places if MEDIA_FOLDER.fullmatch(place.name)]
        return _only(self._nearest(name, folder, places), label_file)

    def named_like(self, label_file: Path) -> Path | None:
        """Find a.wav for a.txt, a.wav.txt, a_labels.txt or a.Table.1.selections.txt."""
        stem, folder = label_file.stem, label_file.parent
        names = [stem, _LABEL_ENDING.sub("", stem), _RAVEN_TABLE_NAME.sub("", stem)]
        is_beside = any(self._nearest(name, folder, [folder]) for name in names)
        if not is_beside and (searched := noted_recording(label_file)):
            return searched
        return next(filter(None, (self.by_name(name, label_file) for name in names)), None)

    def recording_of(self, label_file: Path) -> Recording:
        if not (found := self.named_like(label_file)):
            raise InputError(
                f"{label_file}: no recording is named like it; put the recording beside it, or "
                "give the folder that holds both"
            )
        return labelled_by(label_file, found)

    def _list_files(self, folder: Path) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for entry in readable_entries(folder):
            if kind_of(entry) in self._kinds:
                files.setdefault(name_key(entry.name), []).append(entry)
        return files

    def _recordings_in(self, folder: Path) -> Iterator[Path]:
        for files in self._files_in(folder).values():
            yield from filter(_is_recording, files)

    def _below(self, folder: Path, depth: int = _DEPTH) -> Iterator[Path]:
        yield folder
        for entry in readable_entries(folder) if depth > 1 else ():
            if not kind_of(entry) and os.path.isdir(entry):
                yield from self._below(entry, depth - 1)

    @cached_property
    def _data_set(self) -> tuple[Path, list[Path]]:
        """The top folder of the data set, and the folders in it that hold recordings.

        If the given folder has only labels, the top lies above it. Its neighbours then count only
        if their names, such as `labels` and `images`, show that they belong together.
        """
        root = labels = self._folder
        inside = list(filter(self._holds_recordings, self._below(root)))
        if inside and not self._is_for_pictures:  # a picture among labels may be a chart
            return root, inside
        if role_of(name_of(root)) or _LABEL_FOLDER.fullmatch(name_of(parent_of(root))):
            labels = parent_of(root)
        beside = readable_entries(above := parent_of(labels))
        if _LABEL_FOLDER.fullmatch(name_of(labels)):
            return above, list(filter(self._holds_recordings, self._below(above)))
        media = [each for each in beside if MEDIA_FOLDER.fullmatch(each.name)]
        if self._is_for_pictures:  # COCO keeps them in folders such as train2017
            media += [each for each in beside if re.fullmatch(r"(train|val|test)\d*", each.name)]
        if inside:
            return root, inside
        near = [above, *(folder for each in media for folder in self._below(each))]
        return above, list(filter(self._holds_recordings, near))

    def _choose_places(self, folder: Path, subset: str) -> list[Path]:
        """Return the label file's own folder, and those whose paths share most names with it."""
        names, role = self._names(folder, subset), self._role(folder, subset)
        shared = {
            place: len(names & self._names(place))
            for place in self._data_set[1]
            if (not role or self._role(place) in ("", role))
            and not _has_own_labels(place, folder)
            and not _differ_in_number(names, self._names(place))
            and not (self._is_for_pictures and self._lies_in(_MASK_FOLDER, place))
        }
        most = max(shared.values(), default=0)
        places = [place for place in shared if shared[place] == most]
        if self._is_for_pictures:
            places = [place for place in places if self._lies_in(MEDIA_FOLDER, place)] or places
        return list({os.path.abspath(place): place for place in (*places, folder)}.values())

    def _lies_in(self, pattern: re.Pattern[str], folder: Path) -> bool:
        return any(map(pattern.fullmatch, self._parts(folder)))

    def _parts(self, folder: Path) -> tuple[str, ...]:
        return Path(os.path.relpath(folder, self._data_set[0])).parts

    def _telling_names(self, folder: Path, subset: str = "") -> set[str]:
        """Return the names in a folder's path that set it apart, such as site1 or train."""
        names = {name.lower() for name in (*self._parts(folder), subset)}
        names |= set(map(role_of, names))
        general = (_LABEL_FOLDER, MEDIA_FOLDER)
        return {name for name in names if name and not any(g.fullmatch(name) for g in general)}

    def _role(self, folder: Path, subset: str = "") -> str:
        role = role_of(subset, *reversed(self._parts(folder)))
        return "" if role == "trainval" else role

    def _nearest(self, stated: str, folder: Path, places: list[Path]) -> list[Path]:
        """Return the file of this name that fits best in these places, or all that tie."""
        wanted = PureWindowsPath(stated)
        files = [file for p in places for file in self._files_in(p).get(name_key(stated), [])]
        if inner := wanted.parent.name:
            root, folders = self._data_set
            paths = (
                stated_file(base, tail)
                for tail in path_endings(stated)[:-1]
                for base in (folder, root)
            )
            if found := next(filter(None, paths), None):
                return [found]
            # Folders from another computer may have been renamed, unless one here has the name.
            if not wanted.anchor or any(each.name == inner for each in folders):
                files = [f for f in files if f.parent.name == inner or self._mirrors(f, folder)]
            files = [
                f
                for f in files
                if f.parent == folder or not _differ_in_number({inner}, {f.parent.name})
            ]
        if self._is_for_pictures and kind_of(stated) == "image":  # 1.png may be the mask of 1.jpg
            files = [file for file in files if _format_of(file) == _format_of(wanted)]
        if len(files := list(filter(_is_recording, files))) < 2:
            return files

        def fit(file: Path) -> tuple[int, ...]:
            pairs = zip(file.parts[::-1], wanted.parts[::-1], strict=False)
            return (
                [*(ours == theirs for ours, theirs in pairs), False].index(False),
                -self._kinds.index(kind_of(file) or "table"),
                file.parent == folder,
                self._mirrors(file, folder),
                file.suffix.lower() == ".csv",  # a tracker saves the same track in several formats
            )

        best = max(map(fit, files))
        return [file for file in files if fit(file) == best]

    def _mirrors(self, file: Path, folder: Path) -> bool:
        """Return whether the file's folder matches the labels', as images/a matches labels/a."""
        return self._names(file.parent) <= self._names(folder)


def _only(files: list[Path], label_file: Path) -> Path | None:
    if len(files) > 1:
        raise InputError(f"{label_file}: {files[0]} and {files[1]} both match; keep one")
    return files[0] if files else None


def _may_be_one_path(first: str, second: str) -> bool:
    return path_endings(first)[0] in path_endings(second) or path_endings(second)[
        0
    ] in path_endings(first)


def _has_own_labels(place: Path, folder: Path) -> bool:
    """Return whether a place such as sound/site2 has its own labels/site2 beside `folder`."""
    other = parent_of(folder) / name_of(place)
    return os.path.isdir(other) and not (other.samefile(place) or other.samefile(folder))


def _differ_in_number(ours: set[str], theirs: set[str]) -> bool:
    """Return whether two sets of folder names differ in a number, as day1 and day2 do."""
    first, second = (
        {re.sub(r"\d+", "0", n) for n in its} for its in (ours - theirs, theirs - ours)
    )
    return not first.isdisjoint(second)


def _format_of(picture: PurePath) -> str:
    return picture.suffix.lower().replace("jpeg", "jpg").replace("tiff", "tif")


def _stands_for(file: Path, original: Path) -> bool:
    """Return whether the file is a copy of the original, or made from it, as a pose track is."""
    return kind_of(file) != kind_of(original) or fingerprint(file) == fingerprint(original)


def _is_recording(file: Path) -> bool:
    return kind_of(file) != "table" or detect_kind(file) == "table"
