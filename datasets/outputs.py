"""Results as the text of files, and the checks that no output takes the place of data."""

import functools
import io
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..runtime.disk import temporary_path
from ..runtime.errors import InputError, PathLike
from ..runtime.output import is_device
from .annotations import LABELLED, WINDOW_COLUMNS, Axes, Found, Prediction, Search, Searched
from .checking import BAND_COLUMNS
from .columns import is_summary, open_manifest
from .csv_rows import open_table
from .folders import (
    RESULTS_LIST,
    UNSUPPORTED,
    content_hash,
    detect_kind,
    is_manifest,
    is_result,
    is_unedited_result,
    without_shared_folders,
)
from .formats import WRITTEN, Format
from .formats.activitynet import is_activitynet
from .formats.coco import is_coco
from .formats.label_files import has_label_files
from .formats.yolo import is_yolo_file
from .kinds import DOCUMENT_SUFFIXES, bare_name, is_table, kind_of
from .tables import ONLY_SAMPLES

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
# An output with one of these suffixes would seem to be in another program's format.
_OTHER_SUFFIXES = {
    *(*DOCUMENT_SUFFIXES, *UNSUPPORTED, *ONLY_SAMPLES, ".ass", ".bz2", ".feather", ".gz"),
    *(".joblib", ".jsonl", ".mat", ".ndjson", ".onnx", ".pickle", ".pkl", ".pt", ".pth", ".rds"),
    *(".safetensors", ".sqlite", ".svg", ".tgz", ".toml", ".vtt", ".xz", ".zst"),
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
    """Return the text of each file to be written. None stands for standard output.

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
    """Record the label files that are about to be written, in a hidden list in their folder.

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
    """Refuse to replace a file that holds labels or a recording. Pictures are not checked here.

    Where a label file is to be written, only an unedited result may be replaced.
    """
    if not _is_regular_file(path) or is_unedited_result(path):
        return
    if is_label_file or _holds_data(path):
        raise InputError(
            f"{path}: this file holds annotations or samples; choose another name or folder"
        )


def choose_format(output: Path | None, name: str | None, axes: Axes | None) -> Format:
    """Return the named format, or the one that the output's suffix shows. They must agree."""
    if name is not None and name not in WRITTEN:
        raise InputError(f"format must be one of {', '.join(WRITTEN)}, got {name!r}")
    lower = output.name.lower() if output else ""
    named = next((names for suffix, names in _NAMED_BY.items() if lower.endswith(suffix)), ())
    if not named and (
        Path(lower).suffix in _OTHER_SUFFIXES or kind_of(lower) not in ("table", None)
    ):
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
    """Return the format, and for each file to be written the recordings that it covers."""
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
    """Return whether this is a regular file. /dev/stdout is not, even if redirected to one."""
    return os.path.isfile(path) and not str(path).startswith(("/dev/std", "/dev/fd/"))


def _holds_data(path: Path) -> bool:
    """Return whether this is a recording or a file of labels, as opposed to earlier results."""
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


def _own_files(searched: Sequence[Searched], folder: Path, suffix: str) -> list[Path]:
    """Name a result file for each recording, beside the recordings if all lie in the folder."""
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


def check_output(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Fail now, not after the long work, if `path` cannot be written or holds a user's data."""
    check_outputs([path], inputs)


def check_outputs(paths: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Check many paths as `check_output` does, looking at each input and folder only once."""

    @functools.cache
    def read() -> set[tuple[int, int]]:
        return {_identity(file) for file in inputs if os.path.exists(file)}

    writable = set[Path]()
    for path in paths:
        target, folder = Path(path), Path(os.path.realpath(path)).parent
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise InputError(f"{path}: this is a folder; name a file to write")
        if target.exists() and _identity(target) in read():
            raise InputError(
                f"{path}: this file is also an input; choose another name for the output"
            )
        check_replaceable(target)
        if _is_photo(target):
            raise InputError(f"{path}: this file holds annotations or samples; choose another name")
        if target.exists() and not os.access(target, os.W_OK):  # a rename would replace it anyway
            raise InputError(f"{path}: this file is read-only; choose another name")
        if folder not in writable and not is_device(target):
            try:
                with temporary_path(folder):
                    writable.add(folder)
            except OSError as error:
                raise InputError(
                    f"{path}: cannot write ({error.strerror}); choose another"
                ) from None


def check_model_output(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Check the path as `check_output` does, and that its suffix names no other format."""
    check_output(path, inputs)
    suffix = Path(path).suffix.lower()
    is_named_so = suffix in _OTHER_SUFFIXES or kind_of(path)
    if is_named_so and suffix not in (".unburst", ".zip", ".dat", ".log", ".txt"):
        raise InputError(f"{path}: a model is not a {suffix} file; end its name with .unburst")


def check_folder(path: Path, inputs: Iterable[PathLike]) -> None:
    """Fail now if files cannot be written there, or would later be taken for data."""
    for given in inputs:
        if os.path.isdir(given) and path.resolve().is_relative_to(Path(given).resolve()):
            raise InputError(f"{path}: lies in the input {given}; choose a folder outside it")
    existing = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{path}: cannot write in {existing}; choose another folder")


def _identity(path: PathLike) -> tuple[int, int]:
    """Return a file's device and inode, which all of its names share."""
    facts = os.stat(path)
    return facts.st_dev, facts.st_ino


def _is_photo(path: Path) -> bool:
    """Return whether this is a picture, and not a plot from an earlier run."""
    if kind_of(path) != "image" or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(256)
    return bool(head) and b"Software\0Matplotlib" not in head


def _is_table_of_counts(path: Path) -> bool:
    """Return whether `unburst count` wrote it. It would otherwise pass for a manifest."""
    with suppress(InputError), open_table(path, "label") as table:
        return {"label", "count", "checked"}.issubset(table.columns)
    return False
