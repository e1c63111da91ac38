"""`predict` on many tiny sound files: what each file costs, and whether that stays the same.

    python -m benchmarks.many_files [--files 5000 50000]

Each file holds 0.15 seconds, so that little but the overhead is left. Each run is a
process of its own with one thread. The first begins with an empty cache, and the second goes on
from it, and so searches nothing.
"""

import argparse
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np

import unburst

from .usage import run_alone

_RATE, _SECONDS, _FILES_IN_A_FOLDER = 16_000, 0.15, 1000


def write_files(folder: Path, count: int) -> None:
    random = np.random.default_rng(0)
    for number in range(count):
        path = folder / f"day{number // _FILES_IN_A_FOLDER}" / f"{number}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, _RATE, 0, "NONE", ""))
            file.writeframes(random.normal(0, 300, round(_SECONDS * _RATE)).astype("<i2").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.many_files")
    parser.add_argument("--files", type=int, nargs="+", default=[5000, 50_000])
    counts = parser.parse_args().files
    print("| Files | Run | CPU seconds | Milliseconds a file | Memory, MB |\n|--:|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name), Path(name, "model.unburst")
        unburst.datasets.generate("sound", folder / "practice")
        program = [sys.executable, "-m", "unburst"]
        # Not in this process, whose peak of memory the runs below would inherit.
        run_alone([*program, "train", folder / "practice" / "train", "-o", model])
        command = [*program, "predict", model]
        write_files(folder / "one", 1)
        run_alone([*command, folder / "one"])  # it compiles what training has not
        start = run_alone([*command, folder / "one"])
        print(f"| 1 | first | {start.seconds:.1f} | | {start.peak_megabytes:.0f} |")
        for count in counts:
            write_files(files := folder / str(count), count)
            for run in ("first", "second"):
                used = run_alone([*command, files, "-o", f"{files}.csv"], folder / "cache")
                each = 1000 * (used.seconds - start.seconds) / count
                figures = f"{used.seconds:.1f} | {each:.2f} | {used.peak_megabytes:.0f}"
                print(f"| {count:,} | {run} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
