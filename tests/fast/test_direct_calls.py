"""All of `unburst.fast`, called as users call it: with any array, from anywhere."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import unburst
from unburst import fast, reference
from unburst.fast import chi2
from unburst.fast.threads import parallel_map


def whole(*shape, low=1, high=100):
    """Numbers that every type holds exactly, and whose products overflow the narrow ones."""
    return np.random.default_rng(shape).integers(low, high, shape).astype(float)


X, CELLS, GRID = whole(40, 3), whole(40, 2, low=0, high=4), np.array([4.0, 5.0])
MIXTURE = whole(2), whole(2, 3), whole(2, 3, low=90)
SUMS = whole(4, 5, 2), whole(4, 5, 2, low=50), whole(4, 5, 2, low=20)
ENDS = whole(6, 2, low=0, high=2), whole(6, 2, low=2, high=5)
PLACES, LEVELS = whole(40, 2, low=0, high=2), np.array([[1.0, 1.0], [16.0, 17.0]])
PART, LABELS = np.array([[0.0, 0, 1, 1]]), whole(6, low=0, high=2)
ARGUMENTS = {
    "approximate_normalize": (whole(5, 2), whole(5, 6), whole(5, 2, low=9)),
    "approximate_power": (whole(5, 2), whole(5, 6)),
    "bag_of_words": (X, whole(4, 3)),
    "cell_gradients": (X, CELLS, GRID, *MIXTURE),
    "cell_sums": (X, CELLS, GRID, *MIXTURE, whole(12)),
    "chi2_distances": (X, whole(4, 3)),
    "chi2_kernel": (X,),
    "climb_windows": (SUMS[0], PART, whole(2, 1, 2), whole(2, 4, 4), *ENDS, LABELS),
    "em_step": (X, *MIXTURE),
    "exact_search": (SUMS[0], whole(2)),
    "exact_window_scores": (SUMS[0], whole(2), *ENDS),
    "fisher_vector": (X, *MIXTURE),
    "gaussian_normalize": (X, 0.5),
    "integral_sums": (SUMS[0],),
    "intra_normalize": (whole(5, 6), 3),
    "l2_normalize": (X,),
    "la_normalize": (X, 1.5),
    "log_likelihood": (X, *MIXTURE),
    "nearest_center": (X, whole(4, 3)),
    "posteriors": (X, *MIXTURE),
    "power_normalize": (X,),
    "propose_windows": (*SUMS[:2], whole(3, 2), whole(3), *ENDS),
    "pyramid_gradients": (X, PLACES, LEVELS, *MIXTURE),
    "pyramid_regions": (PLACES, LEVELS),
    "search": SUMS,
    "standardize": (X, whole(3)),
    "suppress_windows": (*ENDS, LABELS, whole(6)),
    "upper_bound": (*SUMS, *np.array([[0.0, 0], [1, 2], [2, 3], [4, 5]])),
    "vlad": (X, whole(4, 3)),
    "window_scores": (*SUMS, *ENDS),
    "window_sums": (SUMS[0], *ENDS),
    "window_thumbnails": (SUMS[0], *ENDS),
    "window_vectors": (SUMS[0], *ENDS),
}
# These compute in float32 if the descriptors come so.
IN_FLOAT32 = {"cell_gradients", "cell_sums", "em_step", "fisher_vector", "log_likelihood"}
IN_FLOAT32 |= {"pyramid_gradients"}


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


def mapped(x):
    with tempfile.TemporaryFile() as file:
        x.tofile(file)
        return np.memmap(file, x.dtype, "r", shape=x.shape)


FORMS = {
    **{
        name: lambda x, name=name: x.astype(name)
        for name in ("u1", "i1", "i4", "u8", "f2", "f4", "longdouble", ">f8", ">f4", ">i2")
    },
    "read-only": read_only,
    "read-only big-endian": lambda x: read_only(x.astype(">f8")),
    "unaligned": lambda x: np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape),
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "fortran": np.asfortranarray,
    "mapped": mapped,
    "nothing masked": np.ma.masked_invalid,
    "list": np.ndarray.tolist,
}


def call(name, form=np.copy):
    """All the numbers that the function returns."""
    given = [form(x) if isinstance(x, np.ndarray) else x for x in ARGUMENTS[name]]
    result = getattr(fast, name)(*given)
    for after, before in zip(given, ARGUMENTS[name], strict=True):
        np.testing.assert_array_equal(after, before, f"{name} changed an argument")
    parts = [np.asarray(x) for x in (result if isinstance(result, tuple) else [result])]
    assert {part.dtype for part in parts} <= {np.dtype(float), np.dtype(np.int64)}
    return np.concatenate([part.ravel() for part in parts])


def call_all(_=None):
    return np.concatenate([call(name) for name in ARGUMENTS])


def test_every_function_is_listed():
    assert set(ARGUMENTS) == {n for n in fast.__all__ if n.islower() and "threads" not in n}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_any_array_gives_what_a_plain_one_does(name):
    expected = call(name)
    for label, form in FORMS.items():
        single = label.endswith("f4") and name in IN_FLOAT32
        allowed = (0, 1e-5 * np.abs(expected).max()) if single else (1e-12, 1e-12)
        np.testing.assert_allclose(call(name, form), expected, *allowed, err_msg=label)


@pytest.mark.parametrize("name", ARGUMENTS)
def test_what_is_no_real_number_is_refused_in_every_argument(name):
    arguments = ARGUMENTS[name]
    for n, x in enumerate(arguments):
        if isinstance(x, np.ndarray):
            last = np.arange(x.size).reshape(x.shape) == x.size - 1
            spoiled = [np.where(last, value, x) for value in (np.nan, -np.inf, 1j, None)]
            for bad in (*spoiled, x.astype(str), np.ma.masked_where(last, x)):
                with pytest.raises(ValueError, match=r"finite|real numbers|masked"):
                    getattr(fast, name)(*arguments[:n], bad, *arguments[n + 1 :])


def test_from_several_threads():
    expected = call_all()
    with ThreadPoolExecutor(4) as callers:
        for found in callers.map(call_all, range(8)):
            np.testing.assert_array_equal(found, expected)


@pytest.fixture
def two_threads():
    fast.set_num_threads(2)
    yield
    fast.set_num_threads(None)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_after_fork_with_a_running_pool(two_threads):
    def on_the_pool():
        return np.concatenate(list(parallel_map(call_all, range(2))))

    expected = on_the_pool()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(on_the_pool(), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_from_a_read_only_install(tmp_path):
    """A file stands where each cache folder would go, which stops the superuser too."""
    (package := tmp_path / "unburst").mkdir()
    shutil.copy(unburst.__file__, package)
    for module in (fast, reference):
        folder = Path(module.__file__).parent
        shutil.copytree(folder, package / folder.name, ignore=lambda *_: ["__pycache__"])
    for blocked in (package / "fast" / "__pycache__", home := tmp_path / "home"):
        blocked.touch()
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(home))
    code = "from unburst import fast; print(fast.__file__, fast.power_normalize([4]))"
    out = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | places, text=True
    )
    assert out.strip() == f"{package / 'fast' / '__init__.py'} [2.]"
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
def test_ctrl_c_also_ends_the_work_on_the_pool(two_threads):
    """Python waits for the pool's threads before it exits."""
    started, stopped, given_up = threading.Barrier(2), threading.Semaphore(0), threading.Event()

    def endless(number):
        fast.l2_normalize(X)
        started.wait(60)
        if number and not given_up.wait(0.05):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        try:
            while not given_up.wait(0.01):
                fast.l2_normalize(X)
        except CancelledError:
            stopped.release()

    # A shell starts background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            list(parallel_map(endless, range(2)))
        assert [stopped.acquire(timeout=30) for _ in range(2)] == [True, True]
    finally:
        given_up.set()
        signal.signal(signal.SIGINT, before)


@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
@pytest.mark.parametrize("name", ["exact_search", "exact_window_scores"])
def test_ctrl_c_in_a_kernel_is_a_keyboard_interrupt(monkeypatch, name):
    monkeypatch.setattr(fast.threads, "_requested", 1)
    call(name)  # compiles
    ends = [[0] * 1000, range(1, 1001)] * (name == "exact_window_scores")
    arguments = whole(1000, 2000), whole(2000), *ends
    timer = threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))

    def work_until_stopped():
        timer.start()
        for _ in range(1000):
            getattr(fast, name)(*arguments, rho=0.3)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            work_until_stopped()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)


def test_chi2_in_several_tasks_of_rows(monkeypatch):
    monkeypatch.setattr(chi2, "_ENTRIES_PER_TASK", 1)
    x = whole(300, 3)
    for y in (None, x[:140]):
        expected = reference.chi2_distances(x, y)
        np.testing.assert_allclose(fast.chi2_distances(x, y), expected, atol=1e-9)


def test_a_long_double_beyond_float64_is_refused():
    with pytest.raises(ValueError, match="must be finite"):
        fast.l2_normalize(np.array(["1e400", "1"]).astype(np.longdouble))


def test_a_vast_grid_is_refused():
    with pytest.raises(ValueError, match="100,000,000 cells at most"):
        fast.cell_sums(X, CELLS, (2**32, 2**32), *MIXTURE, whole(12))
    mixture = whole(50), whole(50, 3), whole(50, 3)
    with pytest.raises(ValueError, match="350 numbers in each cell"):
        fast.cell_gradients(X, CELLS, (10**4, 10**4), *mixture)
    with pytest.raises(ValueError, match="150 numbers in each cell"):
        fast.cell_sums(X, CELLS, (10**4, 10**4), *mixture, whole(300))
