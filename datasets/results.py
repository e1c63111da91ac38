"""Results as the text of the files that a user asks for."""

import io
from collections.abc import Sequence
from pathlib import Path

from .annotations import Axes, Found, Prediction
from .errors import InputError, PathLike
from .formats import WRITTEN
from .search import Search, Searched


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
    suffix = target.suffix.lower() if target and axes else ""
    chosen = WRITTEN[format or {".json": "activitynet", ".vtt": "vtt"}.get(suffix, "csv")]
    if axes not in chosen.axes:
        raise InputError(f"{output}: this format needs times, which images lack; write a .csv file")
    if chosen.one_recording and len(searched) != 1:
        raise InputError(f"{output}: subtitles are for one video, not {len(searched)}; give one")
    assert chosen.write
    search = Search(searched, axes, labels, [Path(each) for each in inputs], target)
    chosen.write(results, text := io.StringIO(), search)
    return {target: text.getvalue()}
