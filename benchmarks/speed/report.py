"""The machine and the results, as Markdown."""

import contextlib
import platform
import re
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

import llvmlite.binding

from .timing import Result

_PACKAGES = "numpy numba scikit-learn scikit-image opencv-python-headless faiss-cpu"


def machine(cores: int) -> str:
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    versions = [f"Python {platform.python_version()}"]
    for name in _PACKAGES.split():
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    return (
        f"{processor} ({llvmlite.binding.get_host_cpu_name()}), cores in use: {cores}, "
        f"{platform.system()}. {', '.join(versions)}."
    )


def header(thread_counts: Sequence[int]) -> str:
    names = ["Work", "Peer", "Ours", "Peer's", "Ratio"]
    for count in thread_counts[1:]:
        names += [f"Ours, {count} threads", "Peer's", "Ratio", "Our gain"]
    return table_head([*names, "Difference"])


def line(result: Result) -> str:
    cells = [result.work, result.peer.name]
    for i, ours in enumerate(result.ours):
        cells.append(duration(ours))
        if result.theirs:
            cells += [duration(result.theirs[i]), f"{result.theirs[i] / ours:.2f}×"]
        else:
            cells += ["skipped: not installed", ""]
        if i:
            cells.append(f"{result.ours[0] / ours:.2f}×")
    agreement = f"{result.error:.1g}" if result.theirs else ""
    return table_line([*cells, "; ".join(f"**{fault}**" for fault in result.faults) or agreement])


def table_head(names: Sequence[str]) -> str:
    return f"{table_line(names)}\n{'|---' * len(names)}|"


def table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"
