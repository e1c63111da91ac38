"""Search on grids larger than the properties can list, and the cases that are easy to get wrong."""

from types import SimpleNamespace

import numpy as np
import pytest

from unburst import fast, reference
from unburst.fast.window_search import (
    branch_and_bound,
    cell_vectors,
    exhaustive_scan,
    greedy_search,
    method_choice,
)
from unburst.fast.window_search.costs import window_cost
from unburst.fast.window_search.window_sets import limits_of, most_windows
from unburst.reference import Windows

both = pytest.mark.parametrize("impl", [reference, fast], ids=["reference", "fast"])
methods = pytest.mark.parametrize("method", ["exhaustive", "branch_and_bound"])
GRIDS = [(150,), (14, 12), (6, 5, 8), (40, 1), (1, 9, 1)]


@pytest.fixture(autouse=True)
def no_lists(monkeypatch):
    """What `"auto"` does must not depend on the tests before."""
    monkeypatch.setattr(method_choice.Searcher, "list_allowance", 0)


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
    """Many tiles, windows over several chunks, and a K that is padded."""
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
def effort(monkeypatch):
    """What searches spend: windows scanned, the cost of descents, and the queues' lengths."""
    spent = SimpleNamespace(scanned=0, descents=0, queues=[])
    scan, descend, empty_heap = (
        exhaustive_scan._scan,
        branch_and_bound.descend,
        greedy_search.empty_heap,
    )

    def counted_scan(work, sets, *rest):
        done = scan(work, sets, *rest)
        spent.scanned += most_windows(sets[:done], work.limits).sum()
        return done

    def counted_descent(problem, tiles, due, *rest):
        rest[-1].costs[due] = 0
        descend(problem, tiles, due, *rest)
        per_window = window_cost(problem.sums.table.shape[2], problem.sums.rho)
        spent.descents += rest[-1].costs[due].sum() / per_window

    monkeypatch.setattr(exhaustive_scan, "_scan", counted_scan)
    monkeypatch.setattr(branch_and_bound, "descend", counted_descent)
    monkeypatch.setattr(
        greedy_search, "empty_heap", lambda n: spent.queues.append(n) or empty_heap(n)
    )
    return spent


@pytest.mark.parametrize("method", ["branch_and_bound", "auto"])
@pytest.mark.parametrize(("grid", "top"), [((3000,), 1), ((3000,), 2), ((60, 50), 1)])
@pytest.mark.large
def test_bounds_prune(effort, grid, top, method):
    found = fast.search(*scene(grid, 0), min_size=4, top=top, method=method)
    assert len(found.score) == top
    assert 0 < effort.scanned + effort.descents < 0.1 * np.prod(np.square(grid) / 2)


@pytest.mark.parametrize("rho", [0.1, 0.3, 0.8])
@pytest.mark.large
def test_bounds_prune_at_any_rho_beside_an_empty_component(effort, rho):
    sums = np.array(scene((3000,), 0))
    sums[..., 2] = 0
    fast.search(*sums, min_size=4, rho=rho, method="branch_and_bound")
    assert 0 < effort.scanned + effort.descents < 0.1 * 3000**2 / 2


@pytest.mark.large
def test_auto_scans_where_bounds_cannot_prune(effort):
    ones = np.ones((30, 30, 2))
    fast.search(ones, 0 * ones, ones)
    assert 0 < effort.descents < effort.scanned


@pytest.mark.large
def test_auto_scans_for_boxes_at_a_small_rho(effort):
    fast.search(*scene((60, 50), 0), min_size=4, rho=0.05)
    assert effort.descents == 0 < effort.scanned


@pytest.mark.parametrize("grid", [(3000,), (50, 40), (12, 14, 30)])
@pytest.mark.large
def test_auto_turns_to_scanning_after_the_one_clear_result(monkeypatch, grid):
    """The others lie in noise."""
    rng = np.random.default_rng(0)
    mass = rng.exponential(size=(*grid, 32))
    rate = rng.normal(size=mass.shape)
    rate[tuple(slice(n - 2 - int(n**0.5), n - 1) for n in grid)] += 4
    sums, options = fast.IntegralSums(mass, mass * rate, 2 * mass**2), {"top": 6, "min_size": 2}
    options["max_size"] = 90
    expected = sums.search(method="exhaustive", **options)
    scans, scanner = [], method_choice.scanner
    monkeypatch.setattr(
        method_choice, "scanner", lambda *a, **k: scans.append(k.get("earlier")) or scanner(*a, **k)
    )
    np.testing.assert_equal(sums.search(**options), expected)
    assert scans == [None, 1]


@pytest.mark.parametrize("grid", [(40,), (9, 7), (5, 3, 4), (1, 9, 1)])
@pytest.mark.parametrize("seed", range(6))
def test_first_small_searches_need_no_scan_and_give_its_bits(monkeypatch, effort, grid, seed):
    rng, sums = np.random.default_rng(seed), scene(grid, seed, components=(1, 6, 19)[seed % 3])
    options = {
        "min_size": np.minimum(1 + seed % 2, grid),
        "max_size": rng.choice([4, 1000]),
        "top": (1, 7, None)[seed // 2],
        "rho": (0.5, 0.3)[seed % 2],
        "bias": rng.choice([0, -3]),
        "size_power": rng.choice([0, 1]),
        "max_overlap": rng.choice([0, 0.3]),
    }
    monkeypatch.setattr(method_choice.Searcher, "list_allowance", 2**26)
    found = fast.search(*sums, **options)
    assert effort.queues == []
    np.testing.assert_equal(found, fast.search(*sums, method="exhaustive", **options))


def test_many_small_searches_turn_to_scanning(monkeypatch, effort):
    monkeypatch.setattr(method_choice.Searcher, "list_allowance", 2**18)
    scanned = []
    for _ in range(8):
        assert len(fast.search(*np.zeros((3, 20, 2))).score) == 0
        scanned.append(effort.scanned > 0)
    assert (scanned[0], scanned[-1]) == (False, True)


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
def test_queue_is_bounded_on_flat_and_negative_scores(monkeypatch, effort, grid, rate, method):
    monkeypatch.setattr(greedy_search, "_MOST_TILES", 5)
    monkeypatch.setattr(branch_and_bound, "_MOST_TILES", 5)
    ones = np.ones((*grid, 2))
    found = fast.search(ones, rate * ones, ones, min_size=2, top=3, method=method)
    assert found.start[:, -1].tolist() == [0, 2, 4]
    assert np.all(found.stop - found.start == 2)
    assert 0 < max(effort.queues) <= 5


@methods
@pytest.mark.large
def test_threads_change_no_bit(monkeypatch, method):
    monkeypatch.setattr(exhaustive_scan, "_COMPONENTS_PER_TASK", 2**12)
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
    sums = (*sums[:2], sums[2] + 1)  # sqnorm without mass cannot be screened
    search, arguments = (fast.exact_search, (sums[1], [1] * 6)) if exact else (fast.search, sums)
    module, pauses = cell_vectors if exact else exhaustive_scan, []
    monkeypatch.setattr(module, "stop_if_unwanted", lambda: pauses.append(1))
    expected = search(*arguments, **options)
    usual = len(pauses)
    monkeypatch.setattr(module, "_ADDITIONS_PER_CALL", 2**14)
    np.testing.assert_equal(search(*arguments, **options), expected)
    assert len(pauses) - usual > usual


def test_tiles_are_smaller_where_windows_cost_more():
    """Ctrl-C waits for a whole tile."""
    mass, score, sqnorm = scene((30000,), 0, components=64)
    sums = fast.IntegralSums(mass, score, sqnorm + 1)  # sqnorm without mass cannot be screened
    query = reference.checks.query(sums.grid, 1, None, 1, 0)
    limits = limits_of(sums._cells.axes, query, reference.checks.scoring(0.3, 0, 0))
    tiles = sums._searcher.branch_and_bound(limits, 0.3, None).tiles
    assert most_windows(tiles, limits).max() <= 2**20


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
