"""The lists in ImageSets/Main that split VOC files, as VOC, CVAT and VoTT name them."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from ..folders import readable_entries
from ..kinds import bare_name
from ..splits import role_of
from ..table import open_text

_FLAG = re.compile(r"\s+(-1|0|1)$")  # in a class's list, whether the picture shows it


def voc_key(name: str) -> str:
    """A picture's path below its data set's folder, without its suffix."""
    return unicodedata.normalize("NFC", bare_name(PureWindowsPath(name).as_posix()))


def read_lists(folder: Path, keys: Iterable[str]) -> dict[str, set[str]]:
    """The keys that are listed as trainval, train, val and test."""
    files = [f for f in readable_entries(folder) if f.suffix.lower() == ".txt" and role_of(f.stem)]
    plain = [file for file in files if file.stem.isalnum()]
    by_class: dict[str, dict[str, set[str]]] = {}
    for file in plain or files:
        with open_text(file, "a list of images") as lines:
            names = [line.strip() if plain else _FLAG.sub("", line.strip()) for line in lines]
        lists = by_class.setdefault(_class_of(file.stem), {})
        lists.setdefault(role_of(file.stem), set()).update(map(voc_key, filter(None, names)))
    # VoTT may shuffle the pictures anew for each class. One class that lists them all is enough.
    covered = {name: set().union(*lists.values()) for name, lists in by_class.items()}
    everything = set().union(*covered.values())
    chosen = [name for name in covered if covered[name] == everything][:1] or list(covered)
    known = _spellings(keys)
    return {
        role: {_match(key, known) for name in chosen for key in by_class[name].get(role, ())}
        for role in ("trainval", "train", "val", "test")
    }


def _class_of(stem: str) -> str:
    """cat for cat_train, and none for train or train_list."""
    label, _, last = stem.rpartition("_")
    return label if role_of(last) else ""


def _spellings(keys: Iterable[str]) -> dict[str, str]:
    """A file in a subfolder may be listed by its name alone, if no other shares it."""
    keys, names = list(keys), dict[str, list[str]]()
    for key in keys:
        names.setdefault(key.rpartition("/")[2], []).append(key)
    return {name: same[0] for name, same in names.items() if len(same) == 1} | {k: k for k in keys}


def _match(listed: str, known: dict[str, str]) -> str:
    """Lists may put folders in front, such as JPEGImages."""
    parts = listed.split("/")
    tails = ("/".join(parts[n:]) for n in range(len(parts)))
    return next((known[tail] for tail in tails if tail in known), listed)
