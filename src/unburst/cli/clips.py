"""`unburst predict --clips`: a file for each detection, and an index of them."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from ..datasets import InputError
from ..datasets.annotations import Found, Search
from ..datasets.columns import write_csv
from ..datasets.kinds import bare_name
from ..datasets.outputs import check_folder
from ..media.base import Media
from ..media.clips import clips_of
from ..runtime.errors import PathLike, collecting, held_warnings
from ..runtime.output import write_atomically
from ..runtime.progress import Progress

_MOST_LETTERS = 25  # of up to 4 bytes: two such words leave a name below 255


def plan_clips(folder: Path, read: Sequence[PathLike]) -> Path:
    """Gives the index's path. An earlier run's clips would be mistaken for this one's."""
    check_folder(folder, read)
    if folder.is_dir() and any(not each.name.startswith(".") for each in folder.iterdir()):
        raise InputError(f"{folder}: holds files already; name a new or empty folder for the clips")
    return folder / "index.csv"


def save_clips(
    found: Sequence[Found], search: Search, reopen: Callable[[Path], Media], problems: list[str]
) -> None:
    """The index, which is the search's output, lists the clips that could be cut."""
    assert search.output
    folder, numbers, names = search.output.parent, defaultdict(list), dict[int, str]()
    folder.mkdir(parents=True, exist_ok=True)
    for number, each in enumerate(found):
        numbers[each.path].append(number)
    files = [file for file in search.files if file.name in numbers]
    for file in (progress := Progress(True)).over(files, "Cutting clips", len(files)):
        its, stem = numbers[file.name], _safe(bare_name(file.path.name))
        with collecting(problems), held_warnings():  # the search has given them
            windows = [found[number].window for number in its]
            for n, suffix, content in clips_of(reopen(file.path), search.axes or "", windows):
                count = str(its[n] + 1).zfill(len(str(len(found))))
                name = f"{count}_{stem}_{_safe(found[its[n]].label)}{suffix}"
                write_atomically(folder / name, content)
                names[its[n]] = name
    done = sorted(names)
    write_csv([found[n] for n in done], text := io.StringIO(), search, [names[n] for n in done])
    write_atomically(search.output, text.getvalue().encode(errors="surrogateescape"))
    progress.note(f"Saved {len(done)} clip{'s' * (len(done) != 1)}, listed in {search.output}")


def _safe(text: str) -> str:
    """For part of a file's name, on any system."""
    return re.sub(r"[^\w-]+", "-", text).strip("-")[:_MOST_LETTERS]
