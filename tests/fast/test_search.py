"""Search on grids larger than the properties can list, and the cases that are easy to get wrong."""

import tracemalloc

import numpy as np
import pytest

from unburst import fast, reference
from unburst.fast.window_search import search, window_sets
from unburst.reference import Windows

both = pytest.mark.parametrize("impl", [reference, fast], ids=["reference", "fast"])
methods = pytest.mark.parametrize("method", ["exhaustive", "branch_and_bound"])
GRIDS = [(150,), (14, 12), (6, 5, 8), (40, 1), (1, 9, 1)]


def scene(grid, seed, components=6, faint=0):
    """Mostly negative background with gaps, and one region that scores well."""
    rng = np.random.default_rng(seed)
    shape = (*grid, components)
    mass = rng.exponential(size=shape) * (rng.random(shape) < 0.6) * (rng.random((*grid, 1)) < 0.8)
    mass *= 10 ** rng.uniform(-faint, 0, shape)
    rate = rng.normal(-0.5, 0.5, shape)
    rate[tuple(slice(n // 3, n // 2 + 1) for n in grid)] += 1.5
    return mass, mass * rate, (mass * rng.uniform(1, 2, shape)) ** 2


def assert_same(found, expected):
    np.testing.assert_array_equal(found.start, expected.start)
    np.testing.assert_array_equal(found.stop, expected.stop)
    np.testing.assert_allclose(found.score, expected.score, rtol=1e-9)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("seed", range(24))
@pytest.mark.large
def test_methods_agree_on_large_grids(grid, seed):
    rng = np.random.default_rng(seed)
    sums = fast.IntegralSums(*scene(grid, seed, faint=rng.choice([0, 0, 60])))
    options = {
        "min_size": np.minimum(rng.integers(1, 4), grid),
        "max_size": rng.choice([5, 1000]),
        "top": (1, 10, 100)[seed % 3],
        "rho": rng.choice([0.5, 0.5, 1, 0.1]),
        "bias": rng.choice([0, -3, 1]),
        "size_power": rng.choice([0, 1, -0.5]),
        "max_overlap": rng.choice([0, 0.3]),
    }
    expected = sums.search(method="exhaustive", **options)
    assert len(expected.score) > 0
    assert_same(sums.search(method="branch_and_bound", **options), expected)


@methods
@pytest.mark.parametrize("grid", [(40,), (7, 6), (3, 4, 4)])
def test_all_windows_equal_the_reference(grid, method):
    sums, options = scene(grid, 0), {"min_size": 2, "max_size": 9, "top": None, "max_overlap": 0.4}
    assert_same(fast.search(*sums, method=method, **options), reference.search(*sums, **options))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("grid", [(20,), (5, 4), (3, 3, 3)])
def test_exact_search_over_several_blocks(grid, dtype):
    rng = np.random.default_rng(0)
    vectors, w = rng.normal(size=(*grid, 1100)).astype(dtype), rng.normal(size=1100)
    expected = reference.exact_search(vectors, w, top=5, max_overlap=0.2)
    assert_same(fast.exact_search(vectors, w, top=5, max_overlap=0.2), expected)


def greedy(sums, longest, top, shortest=1, **scoring):
    """On one axis, from the score of every window."""
    start, length = np.indices((len(sums[0]), longest + 1)).reshape(2, -1)
    kept = (length >= shortest) & (start + length <= len(sums[0]))
    start, stop = start[kept], (start + length)[kept]
    scores = fast.window_scores(*sums, start, stop, **scoring)
    left, found = fast.window_sums(sums[0], start, stop).any(axis=1), []
    order = np.lexsort([start, stop - start, -scores])
    while left.any() and len(found) != top:
        found.append(best := order[left[order].argmax()])
        left &= (stop <= start[best]) | (start >= stop[best])
    return Windows(start[found, None], stop[found, None], scores[found])


@methods
@pytest.mark.parametrize(
    ("cells", "shortest", "longest", "top"),
    [(3000, 2, 16, None), (700, 1, 700, 4), (900, 300, 500, 2)],
)
@pytest.mark.parametrize("size_power", [0, 1])
@pytest.mark.large
def test_long_recordings(cells, shortest, longest, top, size_power, method):
    """Many tiles, long windows, and a K that fills no vector register."""
    sums = scene((cells,), 1, components=11)
    options = {"min_size": shortest, "max_size": longest, "top": top, "size_power": size_power}
    expected = greedy(sums, longest, top, shortest, size_power=size_power)
    assert_same(fast.search(*sums, method=method, **options), expected)


@methods
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("rho", [0.5, 0.3])
def test_differences_that_float32_cannot_see(rho, sign, method):
    rng = np.random.default_rng(0)
    sums = [v * (1 + 1e-8 * rng.normal(size=(60, 3))) for v in (0.7, sign * 0.3, 1.1)]
    found = fast.search(*sums, min_size=2, max_size=5, top=6, rho=rho, method=method)
    assert_same(found, greedy(sums, 5, 6, 2, rho=rho))


@pytest.mark.parametrize("rho", [0.5, 0.05, 0.8])
def test_exact_search_sees_more_than_float32(rho):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=9) * (1 + 1e-7 * rng.normal(size=(30, 9)))
    arguments, options = (vectors, rng.normal(size=9)), {"max_size": 4, "top": 5, "rho": rho}
    assert_same(
        fast.exact_search(*arguments, **options), reference.exact_search(*arguments, **options)
    )


@pytest.fixture
def listed(monkeypatch):
    """How many windows each task of a search looks at one by one, to bound or to score them."""
    counts = []

    def counted(*arguments):
        boxes, owners = window_sets.free_windows(*arguments)
        counts.append(len(boxes))
        return boxes, owners

    monkeypatch.setattr(search, "free_windows", counted)
    return counts


@pytest.mark.parametrize("method", ["branch_and_bound", "auto"])
@pytest.mark.parametrize(("grid", "top"), [((3000,), 1), ((3000,), 2), ((60, 50), 1)])
@pytest.mark.large
def test_bounds_prune(listed, grid, top, method):
    found = fast.search(*scene(grid, 0), min_size=4, top=top, method=method)
    assert len(found.score) == top
    assert 0 < sum(listed) < 0.1 * np.prod(np.square(grid) / 2)


@pytest.mark.parametrize("rho", [0.1, 0.3, 0.8])
@pytest.mark.large
def test_bounds_prune_at_any_rho_beside_an_empty_component(listed, rho):
    sums = np.array(scene((3000,), 0))
    sums[..., 2] = 0
    fast.search(*sums, min_size=4, rho=rho, method="branch_and_bound")
    assert 0 < sum(listed) < 0.1 * 3000**2 / 2


@pytest.mark.parametrize("grid", [(1500,), (40, 30), (10, 12, 16)])
@pytest.mark.large
def test_auto_turns_to_a_scan_where_bounds_cannot_prune(monkeypatch, grid):
    """After the one clear result, all windows tie."""
    ones, score = np.ones((*grid, 2)), np.zeros((*grid, 2))
    score[(0,) * len(grid)] = 1
    sums = fast.IntegralSums(ones, score, ones)
    expected = sums.search(top=3, method="exhaustive")
    scans, scan = [], search.WindowSearch.scan
    monkeypatch.setattr(search.WindowSearch, "scan", lambda self: scans.append(1) or scan(self))
    np.testing.assert_equal(sums.search(top=3), expected)
    assert scans == [1]


@pytest.mark.parametrize("grid", GRIDS)
def test_scattered_windows_equal_the_reference(grid):
    """They have all sizes, come in any order, and some come twice."""
    rng, sums = np.random.default_rng(0), scene(grid, 0)
    start = rng.integers(grid, size=(60, len(grid)))
    stop = rng.integers(start, grid) + 1
    start, stop = start[rows := rng.integers(60, size=60)], stop[rows]
    scores = fast.window_scores(*sums, start, stop)
    np.testing.assert_allclose(scores, reference.window_scores(*sums, start, stop), 1e-9)
    np.testing.assert_allclose(fast.IntegralSums(*sums).window_scores(start, stop), scores, 1e-9)


@methods
@pytest.mark.parametrize("rho", [0.02, 0.2, 0.5, 0.75, 1])
@pytest.mark.parametrize("faint", [0, 12, 25, 40])
@pytest.mark.large
def test_screening_misses_nothing_at_any_rho(rho, faint, method):
    sums = scene((400,), 3, components=11, faint=faint)
    found = fast.search(*sums, max_size=150, top=12, rho=rho, method=method)
    assert_same(found, greedy(sums, 150, 12, rho=rho))


@methods
@pytest.mark.parametrize("rate", [0, -1])
@pytest.mark.parametrize("grid", [(600,), (20, 24)])
@pytest.mark.large
def test_flat_and_negative_scores(grid, rate, method):
    ones = np.ones((*grid, 2))
    found = fast.search(ones, rate * ones, ones, min_size=2, top=3, method=method)
    assert found.start[:, -1].tolist() == [0, 2, 4]
    assert np.all(found.stop - found.start == 2)


@pytest.mark.large
def test_leaves_grow_to_limit_the_queue(monkeypatch):
    """Flat scores prune nothing, so the queue would take memory for every small set of windows."""
    monkeypatch.setattr(search, "_WINDOWS_PER_TASK", 2**9)
    monkeypatch.setattr(fast.threads, "_requested", 1)
    ones, peaks = np.ones((1500, 2)), {}
    fast.search(ones[:60], 0 * ones[:60], ones[:60], method="branch_and_bound")  # loads the kernels
    for leaves in (2**17, 2**9):
        monkeypatch.setattr(search, "_LEAVES", leaves)
        tracemalloc.start()
        try:
            fast.search(ones, 0 * ones, ones, method="branch_and_bound")
            peaks[leaves] = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peaks[2**9] < peaks[2**17] / 8


@methods
@pytest.mark.large
def test_threads_change_no_bit(monkeypatch, method):
    monkeypatch.setattr(search, "_WINDOWS_PER_TASK", 2**9)
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(fast.threads, "_requested", threads)
        results.append(fast.search(*scene((30, 25), 2), top=8, max_overlap=0.3, method=method))
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("grid", "size"), [((900,), 400), ((40, 45), 20), ((15, 16, 17), 8)])
def test_few_but_large_windows_come_back_for_ctrl_c(monkeypatch, grid, size, exact):
    """They are one task by their number, however long their sums take."""
    sums, options = scene(grid, 0), {"min_size": size, "max_size": size + 1, "top": 3, "rho": 0.4}
    find, arguments = (fast.exact_search, (sums[1], [1] * 6)) if exact else (fast.search, sums)
    pauses = []
    monkeypatch.setattr(fast.threads, "_requested", 1)
    monkeypatch.setattr(fast.threads, "stop_if_unwanted", lambda: pauses.append(1))
    expected = find(*arguments, **options)
    usual = len(pauses)
    monkeypatch.setattr(window_sets, "_ENTRIES_PER_CALL", 2**14)
    np.testing.assert_equal(find(*arguments, **options), expected)
    assert len(pauses) - usual > usual


@both
def test_float32_sums_do_not_cancel(impl):
    assert impl.window_sums(np.float32([[2**24], [1], [1]]), [[1]], [[3]]).item() == 2


@both
def test_empty_region_leaves_no_residue(impl):
    mass, score, sqnorm = (1e3 * values for values in scene((9, 9, 9), 0))
    for values in (mass, score, sqnorm):
        values[4:7, 4:7, 4:7] = 0
    assert impl.window_scores(mass, score, sqnorm, [4, 4, 4], [7, 7, 7], bias=0.25) == [0.25]


@both
@methods
def test_ties_go_to_the_smallest_then_the_first(impl, method):
    mass = np.tile([[0.0], [0.0], [0.3], [0.0]], (10, 1))
    found = impl.search(mass, -mass, mass**2, top=3, method=method)
    assert (found.start.ravel().tolist(), found.stop.ravel().tolist()) == ([2, 6, 10], [3, 7, 11])


@both
@methods
def test_nothing_to_report(impl, method):
    zeros, ones = np.zeros((4, 3, 2)), np.ones((4, 3, 2))
    for found in (
        impl.search(zeros, zeros, zeros, bias=1.0, method=method),
        impl.search(ones, ones, ones, min_size=4, method=method),
        impl.exact_search(zeros, [1, 1]),
    ):
        assert (found.start.shape, found.stop.shape, found.score.shape) == ((0, 2), (0, 2), (0,))


def test_integral_sums_keep_their_own_copy():
    arrays = scene((30,), 0)
    expected, sums = fast.search(*arrays, top=3), fast.IntegralSums(*arrays)
    for array in arrays:
        array[:] = 0
    sums.search(rho=0.2, method="branch_and_bound")
    assert_same(sums.search(top=3, method="branch_and_bound"), expected)
