"""One spelling for each label, whether it was typed in a cell or names a folder."""

import unicodedata
from collections.abc import Iterable

from .errors import InputError, PathLike, warn


def clean_label(text: str) -> str:
    label = unicodedata.normalize("NFC", " ".join(text.split()))
    categories = set(map(unicodedata.category, label))
    if "Cc" in categories:
        raise InputError(f"the label {label!r} holds a control character; remove it")
    if "Cs" in categories:
        raise InputError(f"the label {label!r} is not UTF-8; type it again")
    return label


def warn_of_near_twins(path: PathLike, labels: Iterable[str]) -> None:
    first: dict[str, str] = {}
    for label in sorted(set(labels)):
        twin = first.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if twin != label:
            warn(f"{path}: {twin!r} and {label!r} count as two labels")
