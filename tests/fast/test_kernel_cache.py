"""Compiled kernels on disk: never stale, and never the cause of an error."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from unburst import fast, reference

HEAD = "from unburst.fast.jit import kernel\n"
FILES = {
    "fast/window_search/callee.py": HEAD + "@kernel\ndef units(): return 1\n",
    "settings.py": "TENS = 10\n",
    "unrelated.py": "",
    "other/callee.py": HEAD
    + "from ..settings import TENS\n@kernel\ndef rest(): return TENS + 100\n",
    "own/caller.py": HEAD
    + "from ..fast.window_search import callee\nfrom ..other.callee import rest\n"
    + "@kernel\ndef total(): return callee.units() + rest()\n",
}
FULL_DISK = """import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the compiler's helpers, with kernels that call across folders."""
    root = tmp_path / "unburst"
    shutil.copytree(Path(fast.__file__).with_name("jit"), root / "fast/jit")
    types = Path(reference.__file__).with_name("types.py").read_text()
    packages = {f"{folder}/__init__.py": "" for folder in (".", "fast", "reference")}
    for name, text in {**FILES, **packages, "reference/types.py": types}.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    return root


def run(package, first=""):
    """The kernel's result, and whether it came from the cache."""
    code = "from unburst.own.caller import total; print(total(), len(total.stats.cache_hits))"
    places = {"NUMBA_CACHE_DIR": str(package.parent / "cache"), "NUMBA_DISABLE_JIT": "0"}
    # Without `site`, an editable install cannot lead the imports back to the checkout.
    places["PYTHONPATH"] = os.pathsep.join([str(package.parent), *sys.path])
    command = [sys.executable, "-BS", "-c", first + code]
    printed = subprocess.check_output(command, cwd=package.parent, env=os.environ | places)
    return int(printed.split()[0]), printed.split()[1] == b"1"


def test_only_an_edit_that_a_kernel_depends_on_compiles_it_again(package):
    assert run(package) == (111, False)
    (package / "unrelated.py").write_text("X = 1\n")
    assert run(package) == (111, True)
    for name, old, new, total in [
        ("fast/window_search/callee.py", "1", "2", 112),
        ("settings.py", "10", "20", 122),
        ("other/callee.py", "100", "200", 222),
    ]:
        (package / name).write_text(FILES[name].replace(old, new))
        assert run(package) == (total, False)


def test_a_full_or_damaged_cache_only_costs_time(package):
    assert run(package, FULL_DISK) == (111, False)
    assert run(package) == (111, False)
    for pattern in "*.nbi", "*.nbc":
        for file in package.parent.rglob(pattern):
            file.write_bytes(file.read_bytes()[:40])
        assert run(package) == (111, False)
    assert run(package) == (111, True)


def test_the_run_that_compiles_gives_the_bits_of_later_runs(tmp_path):
    code = (
        "import numpy as np; from unburst import fast\n"
        "cells, start = np.random.default_rng(0).normal(size=(60, 199)), np.arange(50)[:, None]\n"
        "print(fast.window_vectors(cells, start, start + 9).tobytes().hex())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = {subprocess.check_output([sys.executable, "-c", code], env=environment) for _ in "12"}
    assert len(runs) == 1
