"""Which files are to train on and which to test on, where names say so."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import TypeAlias, TypeVar

from .annotations import Axes, Dataset, Part, Recording, Split

Entry = TypeVar("Entry", bound=Hashable)
Sides: TypeAlias = Mapping[Part, list[Entry]]

_ROLE = re.compile(
    r"(?<![a-z])(trainval|train|test|val)(?:ing|id|idation)?(?:set)?(?![a-z])", re.IGNORECASE
)


def role_of(*names: str) -> str:
    """Return trainval, train, val or test from the first name that has one, such as val2017."""
    return next((found[-1].lower() for name in names if (found := _ROLE.findall(name))), "")


def sides_of(entries: Iterable[Entry], role: Callable[[Entry], str]) -> Sides[Entry]:
    """Split the entries by role. The test part is those named test, or else those named val.

    The result is empty unless the roles name both something to train on and something to test on.
    """
    roles = {entry: role(entry) for entry in entries}
    present = set(roles.values())
    held_out = "test" if "test" in present else "val"
    if held_out not in present or present.isdisjoint({"train", "trainval"}):
        return {}
    test = [entry for entry in roles if roles[entry] == held_out]
    return {"train": [entry for entry in roles if roles[entry] != held_out], "test": test}


def read_sides(
    path: Path,
    axes: Axes,
    part: Part | None,
    entries: list[Entry],
    sides: Sides[Entry],
    read: Callable[[list[Entry], list[str]], list[Recording]],
) -> Dataset:
    """Read only the wanted part, since the other may not have been downloaded."""
    problems: list[str] = []
    if not sides:
        return Dataset(str(path), read(entries, problems), problems, axes)
    listed = {*sides["train"], *sides["test"]}
    groups = sides["train"], sides["test"], [entry for entry in entries if entry not in listed]
    train, test, rest = (
        read(group, problems) if group and part in (side, None) else []
        for side, group in zip(("train", "test", None), groups, strict=True)
    )
    return Dataset(str(path), train + test + rest, problems, axes, [Split("test", train, test)])
