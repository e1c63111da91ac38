"""The command. Its exit status is 1 if any answers disagree."""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable

from unburst import fast

from . import (
    data,
    encoders,
    gaussian,
    growth,
    mixtures,
    report,
    search,
    sift,
    trajectories,
    windows,
    words,
)
from .row import Row
from .timing import measure

ROWS: dict[str, Callable[[], Iterable[Row]]] = {
    "gaussian": gaussian.rows,
    "vectors": encoders.fisher_rows,
    "transform": encoders.transform_rows,
    "fit": encoders.fit_rows,
    "fisher": mixtures.fisher_rows,
    "em": mixtures.em_rows,
    "words": words.nearest_rows,
    "chi2": words.chi2_rows,
    "windows": windows.rows,
    "search": search.rows,
    "rho": search.rho_rows,
    "trajectories": trajectories.rows,
    "sift": sift.rows,
}


def main(arguments: list[str]) -> int:
    names = [*ROWS, "growth"]
    parser = argparse.ArgumentParser("python -m benchmarks.speed")
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument(
        "--cpu-time", action="store_true", help="for a busy machine: one thread, by its CPU time"
    )
    options = parser.parse_args(arguments)
    clock = time.process_time if options.cpu_time else time.perf_counter
    thread_counts = [1] if options.cpu_time else sorted({1, fast.get_num_threads()})
    print(report.machine(thread_counts[-1]))
    chosen, agreed = [ROWS[name] for name in options.only if name in ROWS], True
    if chosen:
        print("", report.header(thread_counts), sep="\n")
    ratios = []
    for row in (row for rows in chosen for row in rows()):
        for result in measure(row, thread_counts, clock):
            print(report.line(result), flush=True)
            agreed &= not result.faults
            if result.peer.name == encoders.PEER:
                ratios.append(result.theirs[0] / result.ours[0])
    if ratios:
        print(f"\nGeometric mean over {encoders.PEER}: {statistics.geometric_mean(ratios):.1f}×")
    if "growth" in options.only:
        print("", *growth.lines(clock), sep="\n")
    if data.missing:
        missing = ", ".join(sorted(data.missing))
        print(f"\nGenerated data stood in for {missing}. Set UNBURST_DATA to use the real data.")
    return 0 if agreed else 1


if __name__ == "__main__":
    os.environ["UNBURST_CACHE"] = "off"  # or every repeat would only read the first one back
    sys.exit(main(sys.argv[1:]))
