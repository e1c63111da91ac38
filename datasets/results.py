"""Results as the text of the files that a user asks for."""

import io
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from .annotations import LABELLED, Axes, Found, Prediction, Search, Searched
from .errors import InputError, PathLike
from .formats.registry import WRITTEN, Format
from .kinds import bare_name, kind_of

_OTHER_SUFFIXES = {
    *(".7z", ".ass", ".aup3", ".boris", ".bz2", ".db", ".doc", ".docx", ".eaf", ".feather", ".gz"),
    *(".h5", ".hdf5", ".hea", ".htm", ".html", ".ipynb", ".jsonl", ".mat", ".ndjson", ".ods"),
    *(".odt", ".parquet", ".pdf", ".pickle", ".pkl", ".pq", ".pt", ".py", ".rar", ".rds", ".rtf"),
    *(".sqlite", ".srt", ".svg", ".tar", ".textgrid", ".tgz", ".toml", ".unburst", ".xls"),
    *(".xlsx", ".xml", ".xz", ".yaml", ".yml", ".zip", ".zst"),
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
    """The text of each file to be written. None stands for standard output."""
    target = None if output is None else Path(output)
    is_folder = output is not None and (
        os.path.isdir(output) or str(output).endswith(("/", os.sep))
    )
    chosen = choose_format(None if is_folder else target, format, axes)
    search = Search(searched, axes, labels, [Path(each) for each in inputs], target)
    if not chosen.one_recording or (len(searched) == 1 and not is_folder):
        if is_folder:
            raise InputError(f"{output}: this is a folder; name a file to write")
        return {target: _text(chosen, results, search)}
    if target is None or (not is_folder and (target.suffix or target.exists())):
        raise InputError(
            f"{output or '--format'}: one {chosen.name} file is for one recording, not "
            f"{len(searched)}; give --format {chosen.name} -o FOLDER"
        )
    by_file = defaultdict(list)
    for each in results:
        by_file[each.path].append(each)
    return {
        path: _text(chosen, by_file[file.name], search._replace(files=[file], output=path))
        for file, path in zip(searched, _own_files(searched, target, chosen.suffix), strict=True)
    }


def choose_format(output: Path | None, name: str | None, axes: Axes | None) -> Format:
    """The format that is named, which the output's suffix must not contradict, or else that one."""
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


def _text(format: Format, results: Sequence[Found | Prediction], search: Search) -> str:
    assert format.write
    format.write(results, text := io.StringIO(), search)
    return text.getvalue()


def _own_files(searched: Sequence[Searched], folder: Path, suffix: str) -> list[Path]:
    """A file for each recording, named after it, and beside it if it lies in the folder."""
    parents, real = [each.path.parent.resolve() for each in searched], folder.resolve()
    names = [each.path.name for each in searched]
    places = [Path()] * len(names)
    if all(parent.is_relative_to(real) for parent in parents):
        places = [parent.relative_to(real) for parent in parents]
    elif len({bare_name(name).casefold() for name in names}) < len(names):
        places = [parent.relative_to(os.path.commonpath(parents)) for parent in parents]
    # a.wav and a.flac need their whole names, and so does a recording named a.txt.
    short = [place / (bare_name(name) + suffix) for place, name in zip(places, names, strict=True)]
    uses = Counter(str(path).casefold() for path in short)
    return [
        folder / path
        if uses[str(path).casefold()] == 1 and path.name.casefold() != name.casefold()
        else folder / path.with_name(name + suffix)
        for path, name in zip(short, names, strict=True)
    ]
