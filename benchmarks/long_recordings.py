"""Peak memory of `unburst predict` on 2.4 and on 24 hours of sensor rows, and of sound.

    python -m benchmarks.long_recordings [--hours 2.4]

The recordings are generated: a minute of noise with one tone in it, repeated. Linux and macOS only.
"""

import argparse
import tempfile
import wave
from pathlib import Path

import numpy as np

from .memory import peak_megabytes, train

_RATES = {"csv": 50, "wav": 8000}
_START, _SECONDS = 20, 2


def minute(rate: int, seed: int) -> np.ndarray:
    times = np.arange(60 * rate) / rate
    tone = np.sin(2 * np.pi * rate / 8 * times) * (
        abs(times - _START - _SECONDS / 2) < _SECONDS / 2
    )
    return np.asarray(tone + np.random.default_rng(seed).normal(0, 0.1, len(times)))


def write_recording(path: Path, minutes: int, seed: int) -> None:
    values = minute(rate := _RATES[path.suffix[1:]], seed)
    if path.suffix == ".wav":
        with wave.open(str(path), "wb") as sound:
            sound.setparams((1, 2, rate, 0, "NONE", ""))
            for _ in range(minutes):
                sound.writeframes((10_000 * values).astype("<i2").tobytes())
        return
    cells = [f",{a:.3f},{b:.3f}\n" for a, b in zip(values, np.roll(values, 1), strict=True)]
    with path.open("w") as table:
        table.write("time,a,b\n")
        for first in range(0, minutes * len(cells), len(cells)):
            table.writelines(f"{n / rate:.2f}{rest}" for n, rest in enumerate(cells, first))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.long_recordings")
    parser.add_argument("--hours", type=float, default=2.4, help="of the shorter recording")
    hours = parser.parse_args().hours
    print("| File | Hours | Detections | Peak, MB |\n|---|--:|--:|--:|", flush=True)
    for suffix in _RATES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for n in range(6):
                write_recording(folder / f"{n}.{suffix}", 1, n)
            train(
                folder,
                "events",
                [f"{n}.{suffix},tone,{_START},{_START + _SECONDS}" for n in range(6)],
            )
            for length in (hours, 10 * hours):
                write_recording(long := folder / f"long.{suffix}", round(60 * length), 9)
                found = folder / f"found{length:.0f}.csv"
                peak = peak_megabytes("predict", folder / "model", long, "-o", found)
                count = len(found.read_text().splitlines()) - 1
                print(f"| `.{suffix}` | {length:g} | {count} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
