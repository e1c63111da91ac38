"""What a command takes of the machine, in a process of its own and on one thread."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
_ONE_THREAD["OPENCV_FOR_THREADS_NUM"] = "1"


class Usage(NamedTuple):
    seconds: float  # of CPU time
    system_seconds: float  # the operating system's part of them
    peak_megabytes: float  # the largest resident set, which counts the pages of mapped files too
    written_megabytes: float  # to temporary files, the cache and the results
    output: str

    def __str__(self) -> str:
        return (
            f"{self.seconds:.1f} s of CPU time ({self.system_seconds:.1f} s in the system), "
            f"{self.peak_megabytes:.0f} MB of memory, {self.written_megabytes:.0f} MB written"
        )


def run_alone(command: Sequence[object], cache: Path | None = None) -> Usage:
    """Run an `unburst` command line. If it fails, exit with its messages."""
    words = [*map(str, command), "--jobs", "1"]
    environment = os.environ | _ONE_THREAD | {"UNBURST_CACHE": str(cache or "off")}
    with tempfile.TemporaryFile("w+") as results, tempfile.TemporaryFile("w+") as messages:
        process = subprocess.Popen(words, stdout=results, stderr=messages, env=environment)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        results.seek(0)
        messages.seek(0)
        if process.returncode:
            sys.exit(messages.read())
        output = results.read()
    peak = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    written = used.ru_oublock * 512 / 1e6
    return Usage(used.ru_utime + used.ru_stime, used.ru_stime, peak, written, output)
