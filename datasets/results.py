"""Results as the text of the files that a user asks for. They never take the place of labels."""

import io
import json
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..runtime.errors import InputError, PathLike
from .annotations import LABELLED, WINDOW_COLUMNS, Axes, Found, Prediction, Search, Searched
from .checking import BAND_COLUMNS
from .columns import is_manifest, is_summary, open_manifest
from .folders import (
    RESULTS_LIST,
    content_hash,
    detect_kind,
    is_result,
    is_unedited_result,
    without_shared_folders,
)
from .formats.activitynet import is_activitynet
from .formats.coco import is_coco
from .formats.label_files import has_label_files
from .formats.registry import WRITTEN, Format
from .formats.yolo import is_yolo_file
from .kinds import bare_name, kind_of
from .table import is_table, open_table

_OTHER_SUFFIXES = {
    *(".7z", ".ass", ".aup3", ".boris", ".bz2", ".db", ".doc", ".docx", ".eaf", ".feather", ".gz"),
    *(".h5", ".hdf5", ".hea", ".htm", ".html", ".ipynb", ".jsonl", ".mat", ".ndjson", ".ods"),
    *(".odt", ".parquet", ".pdf", ".pickle", ".pkl", ".pq", ".pt", ".py", ".rar", ".rds", ".rtf"),
    *(".sqlite", ".srt", ".svg", ".tar", ".textgrid", ".tgz", ".toml", ".unburst", ".xls"),
    *(".xlsx", ".xml", ".xz", ".yaml", ".yml", ".zip", ".zst"),
}
_READ_FROM_FOLDERS = ("audacity", "raven")
# A table with any other column has been worked on by a person.
_RESULT_COLUMNS = {
    *("clip", "path", "label", "score", "start_time", "end_time"),
    *WINDOW_COLUMNS["txy"],
    *BAND_COLUMNS,
}
_NAMED_BY = {
    ".csv": ("csv",),
    ".json": ("activitynet", "coco"),
    ".vtt": ("vtt",),
    ".selections.txt": ("raven",),
}


def write_results(
    results: Sequence[Found | Prediction],
    output: PathLike | None,
    format: str | None,
    searched: Sequence[Searched],
    *,
    axes: Axes | None,
    labels: Sequence[str],
    inputs: Sequence[PathLike],
) -> dict[Path | None, str]:
    """The text of each file to be written. None stands for standard output.

    A file that holds labels is refused. Call `note_results` before the files are written.
    """
    chosen, targets = _targets(output, format, searched, axes)
    by_file = defaultdict(list)
    for each in results:
        by_file[each.path].append(each)
    texts: dict[Path | None, str] = {}
    for target, files in targets.items():
        if target:
            check_replaceable(target, chosen.name in _READ_FROM_FOLDERS)
        search = Search(files, axes, labels, [Path(each) for each in inputs], target)
        assert chosen.write
        own = by_file[files[0].name] if len(targets) > 1 else results
        chosen.write(own, text := io.StringIO(), search)
        texts[target] = text.getvalue()
    return texts


def note_results(
    texts: Mapping[Path | None, str],
    output: PathLike | None,
    format: str | None,
    searched: Sequence[Searched],
    axes: Axes | None,
) -> None:
    """List the files that are about to be written in a hidden file of their folder.

    Until a person edits them, they are not read as the folder's labels, and may be replaced.
    """
    chosen, targets = _targets(output, format, searched, axes)
    for target, files in targets.items() if chosen.name in _READ_FROM_FOLDERS else ():
        if not target or (target.exists() and not _is_regular_file(target)):
            continue
        content = content_hash(texts[target].encode(errors="surrogateescape"))
        link = Search(files, axes, [], [], target).link(files[0])
        target.parent.mkdir(parents=True, exist_ok=True)
        # Appending a line lets several runs write to one folder at the same time.
        with (target.parent / RESULTS_LIST).open("a") as listed:
            listed.write("\n" + json.dumps([target.name, content, link]))


def check_replaceable(path: Path, is_label_file: bool = False) -> None:
    """Refuse an output whose file holds labels or a recording. Pictures are not judged.

    Where a label file is to be written, only an unedited result may be replaced.
    """
    if not _is_regular_file(path) or is_unedited_result(path):
        return
    if is_label_file or _holds_data(path):
        raise InputError(
            f"{path}: this file holds annotations or samples; choose another name or folder"
        )


def choose_format(output: Path | None, name: str | None, axes: Axes | None) -> Format:
    """The named format, or else the one that the output's suffix shows. The two must agree."""
    if name is not None and name not in WRITTEN:
        raise InputError(f"format must be one of {', '.join(WRITTEN)}, got {name!r}")
    lower = output.name.lower() if output else ""
    named = next((names for suffix, names in _NAMED_BY.items() if lower.endswith(suffix)), ())
    if Path(lower).suffix in _OTHER_SUFFIXES or kind_of(lower) not in ("table", None):
        ending = WRITTEN[name or "csv"].suffix
        raise InputError(f"{output}: results are not written in this format; name a {ending} file")
    if name and named and name not in named:
        raise InputError(f"{output}: not a name for {name}; name a {WRITTEN[name].suffix} file")
    candidates = (name,) if name else named or ("csv",)
    if not (able := [WRITTEN[each] for each in candidates if axes in WRITTEN[each].axes]):
        raise InputError(
            f"{output or '--format'}: {' or '.join(candidates)} cannot hold results for "
            f"{LABELLED[axes]}; write a .csv file"
        )
    return able[0]


def _targets(
    output: PathLike | None, format: str | None, searched: Sequence[Searched], axes: Axes | None
) -> tuple[Format, dict[Path | None, Sequence[Searched]]]:
    """The format, and each file to be written with the recordings whose results it gets."""
    target = None if output is None else Path(output)
    is_folder = output is not None and (
        os.path.isdir(output) or str(output).endswith(("/", os.sep))
    )
    chosen = choose_format(None if is_folder else target, format, axes)
    if not chosen.one_recording or (len(searched) == 1 and not is_folder):
        if is_folder:
            raise InputError(f"{output}: this is a folder; name a file to write")
        return chosen, {target: searched}
    if target is None or (not is_folder and (target.suffix or target.exists())):
        raise InputError(
            f"{output or '--format'}: one {chosen.name} file is for one recording, not "
            f"{len(searched)}; give --format {chosen.name} -o FOLDER"
        )
    paths = _own_files(searched, target, chosen.suffix)
    return chosen, {path: [file] for path, file in zip(paths, searched, strict=True)}


def _is_regular_file(path: Path) -> bool:
    """Whether it is a file. /dev/stdout is none, even if a shell has led it to one."""
    return os.path.isfile(path) and not str(path).startswith(("/dev/std", "/dev/fd/"))


def _holds_data(path: Path) -> bool:
    """Whether this is a recording or a file of labels, as opposed to earlier results."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        return is_activitynet(path) or (is_coco(path) and not is_result(path))
    if suffix == ".xml" or has_label_files(path) or is_yolo_file(path):
        return True
    if is_table(path) and _is_table_of_counts(path):
        return False
    if is_manifest(path):
        with open_manifest(path) as table:
            if is_summary(table.columns) or {"label", "verdict"}.isdisjoint(table.columns):
                return False
            return "score" not in table.columns or not _RESULT_COLUMNS.issuperset(table.columns)
    return detect_kind(path) not in (None, "image") and path.stat().st_size > 0


def _is_table_of_counts(path: Path) -> bool:
    """Whether `unburst count` wrote it. It would otherwise pass for a manifest or for samples."""
    with suppress(InputError), open_table(path, "label") as table:
        return {"label", "count", "checked"}.issubset(table.columns)
    return False


def _own_files(searched: Sequence[Searched], folder: Path, suffix: str) -> list[Path]:
    """A file for each recording, named after it, and beside it if it lies in the folder."""
    parents, real = [each.path.parent.resolve() for each in searched], folder.resolve()
    names = [each.path.name for each in searched]
    places = [Path()] * len(names)
    if all(parent.is_relative_to(real) for parent in parents):
        places = [parent.relative_to(real) for parent in parents]
    elif len({bare_name(name).casefold() for name in names}) < len(names):
        places = without_shared_folders(parents)
    # a.wav and a.flac need their whole names, and so does a recording named a.txt.
    short = [place / (bare_name(name) + suffix) for place, name in zip(places, names, strict=True)]
    uses = Counter(str(path).casefold() for path in short)
    return [
        folder / path
        if uses[str(path).casefold()] == 1 and path.name.casefold() != name.casefold()
        else folder / path.with_name(name + suffix)
        for path, name in zip(short, names, strict=True)
    ]
