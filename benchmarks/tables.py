"""Time the reading of long tables beside pandas.read_csv: python -m benchmarks.tables"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unburst.datasets.reading import Reading
from unburst.datasets.tables import open_samples

ROWS, CHANNELS, REPEATS = 500_000, 6, 5


def read(path: Path) -> None:
    rows = sum(len(chunk.times) for chunk in open_samples(path, Reading()).chunks())
    assert rows == ROWS


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    values = np.random.default_rng(0).normal(size=(ROWS, CHANNELS)).round(3)
    frame = pd.DataFrame(values).add_prefix("c")
    dates = pd.date_range("2024-03-15", periods=ROWS, freq="20ms")
    clocks: dict[str, Any] = {
        "seconds": np.arange(ROWS) / 50,
        "epoch nanoseconds": dates.as_unit("ns").astype("int64"),
        "ISO dates": dates,
    }
    print("| Time column | unburst | pandas | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, times in clocks.items():
            frame.set_index(pd.Index(times, name="time")).to_csv(path)
            peer = partial(pd.read_csv, path, parse_dates=["time"] if times is dates else False)
            runs = [(cpu_seconds(partial(read, path)), cpu_seconds(peer)) for _ in range(REPEATS)]
            ours, theirs = np.min(runs, axis=0)
            print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.1f} |")


if __name__ == "__main__":
    main()
