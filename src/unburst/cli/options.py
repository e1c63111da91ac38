"""What the commands do with their options: turn them into keywords, and check their outputs."""

import dataclasses
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..datasets.outputs import check_output
from ..datasets.reading import Reading
from ..runtime.errors import InputError, PathLike
from ..runtime.extras import require


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named options that the user gave."""
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def reading(options: Namespace) -> dict[str, Any]:
    """Return the given options that say how to read files."""
    return given(options, *(field.name for field in dataclasses.fields(Reading)))


def check_picture(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Fail now if a picture of this name cannot be drawn or written."""
    require("plot")
    from ..plot import picture_format

    picture_format(path)
    check_output(path, inputs)


def refuse_clashes(outputs: Iterable[PathLike]) -> None:
    """Fail if two outputs are the same file, or one is the folder of another."""
    paths = map(Path, outputs)
    uses = Counter(path.resolve() for path in paths if not path.is_relative_to("/dev"))
    folders = {folder for path in uses for folder in path.parents}
    if clashes := [path for path in uses if uses[path] > 1 or path in folders]:
        raise InputError(f"{min(clashes)}: two options write this file; give them two names")
