"""`predict` as a whole command, in CPU time, for one or several installations.

    python -m benchmarks.season DATA [--commands unburst ../old/.venv/bin/unburst] [--keep FOLDER]

Each installation trains its own models, and searches on one thread with no cache. The long files
are a set's recordings, joined and repeated. Linux and macOS only.
"""

import argparse
import hashlib
import shlex
import tempfile
import wave
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from .usage import run_alone

_BIRD = "Pasdom_call"  # the most frequent label


class Case(NamedTuple):
    labels: Path
    input: Path


def joined_songs(data: Path, path: Path, seconds: float) -> Case:
    samples = []
    for song in sorted(data.glob("finch/songs/*.wav")):
        with wave.open(str(song)) as sound:
            layout = sound.getparams()
            samples.append(np.frombuffer(sound.readframes(layout.nframes), "<i2"))
    with wave.open(str(path), "wb") as sound:
        sound.setparams(layout)
        sound.writeframes(np.resize(np.hstack(samples), round(seconds * layout.framerate)).data)
    return Case(data / "finch/train.csv", path)


def one_bird(data: Path, path: Path) -> Case:
    rows = pd.read_csv(data / "field/birds/train.csv")
    rows["path"] = [str(data / "field/birds" / each) for each in rows["path"]]
    rows.loc[rows["label"] != _BIRD, ["label", "start", "end"]] = None
    is_needed = rows["label"].notna() | ~rows["path"].isin(rows.dropna()["path"])
    rows[is_needed].drop_duplicates().to_csv(path, index=False)
    return Case(path, data / "field/birds/audio")


def joined_logs(data: Path, path: Path, hours: float) -> Case:
    logs = pd.concat(map(pd.read_csv, sorted(data.glob("hapt/recordings/*.csv.gz"))))
    rows = logs.iloc[np.arange(round(hours * 3600 * 50)) % len(logs)]
    rows.assign(time=np.arange(len(rows)) / 50).to_csv(path, index=False)
    return Case(data / "hapt/train.csv", path)


CASES: dict[str, Callable[[Path, Path], Case]] = {
    "finch": lambda data, folder: joined_songs(data, folder / "long.wav", 30 * 60),
    "birds": lambda data, folder: one_bird(data, folder / "bird.csv"),
    "hapt": lambda data, folder: joined_logs(data, folder / "long.csv", 9),
    "second": lambda data, folder: joined_songs(data, folder / "second.wav", 1),
}


def seconds_to_predict(command: str, case: Case, folder: Path, runs: int) -> float:
    """The least of several runs, after one that compiles any kernels."""
    key = hashlib.sha256(f"{command} {case.labels}".encode()).hexdigest()[:8]
    words, model = shlex.split(command), folder / f"{key}.unburst"
    if not model.exists():
        run_alone([*words, "train", case.labels, "-o", model])
    times = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as results:
            output = Path(results, "found.csv")
            times.append(run_alone([*words, "predict", model, case.input, "-o", output]).seconds)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.season")
    add = parser.add_argument
    add("data", type=Path)
    add("--commands", nargs="+", default=["unburst"], help="each is compared with the first")
    add("--cases", nargs="+", choices=CASES, default=list(CASES))
    add("--runs", type=int, default=3, help="of which the fastest counts")
    add("--keep", type=Path, metavar="FOLDER", help="for the inputs and models, which are reused")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        for name in options.cases:
            case = CASES[name](options.data.resolve(), folder)
            times = [seconds_to_predict(c, case, folder, options.runs) for c in options.commands]
            cells = [f"{seconds:.2f} s ({seconds / times[0]:.2f})" for seconds in times]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
