"""The annotations of DAS, the Deep Audio Segmenter: NAME_annotations.csv beside NAME.wav."""

from pathlib import Path

from ..annotations import Recording
from ..checking import reported_at, timed_event
from ..csv_rows import named_rows
from ..finder import Finder
from ..table import open_table


def read_das(path: Path, finder: Finder, problems: list[str], *_: object) -> list[Recording]:
    recording = finder.own_recording(path)
    with open_table(path, "start_seconds") as table:
        for line, row in named_rows(table, problems):
            typed = row["start_seconds"], row.get("stop_seconds", "")
            if typed[0].lower() in ("", "nan"):  # the row only declares a type of song
                continue
            with reported_at(f"{path}, line {line}", problems):
                times = table.seconds(typed).tolist()
                recording.events.append(timed_event(row.get("name", ""), times, typed, line))
        table.check_decimal_marks()
    return [recording]
