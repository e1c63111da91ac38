"""Branch-and-bound against exhaustive search, with trained classifiers on real cell sums."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from unburst import fast
from unburst.reference.types import Method, Windows

from .row import Peer, Row
from .search_scenes import SOURCES, scenes

# What is searched, the data set, which of its scenes, and the longest window.
CASES = (
    ("1-D, an hour, 4 to 36 cells", "hapt", slice(3), 36),
    ("1-D, an hour, no length limit", "hapt", slice(1), None),
    ("2-D, 8 photos", "raccoon", slice(8), None),
    ("3-D, 20 × 15 × 60 cells", "jhmdb", slice(3), None),
    ("3-D, a film that was trained on", "jhmdb", slice(-3, None), None),
)


def rows() -> Iterator[Row]:
    for work, name, chosen, longest in CASES:
        arrays = [scene.sums() for scene in scenes(name)[chosen]]
        sizes = {"min_size": SOURCES[name].min_size, "max_size": longest}
        built = [fast.IntegralSums(*sums).search for sums in arrays]
        rounds = 3 if longest or name == "raccoon" else 1
        yield _row(f"{work}, top 1", built, sizes, rounds)
        yield _row(f"{work}, top 10", built, sizes | {"top": 10}, rounds)
        if rounds > 1:
            whole = [lambda sums=sums, **options: fast.search(*sums, **options) for sums in arrays]
            yield _row(f"{work}, top 1, tables included", whole, sizes, rounds)


def rho_rows() -> Iterator[Row]:
    """Each score and search at another ρ, against itself at ½."""
    hour, photo = scenes("hapt")[0], scenes("raccoon")[0]
    line, plane = fast.IntegralSums(*hour.sums()), fast.IntegralSums(*photo.sums())
    start, length = np.indices((3000, 33)).reshape(2, -1, 1)
    vectors, bind = hour.gradients().vectors[:300], functools.partial
    works: dict[str, Callable[..., object]] = {
        "Each approximate score": bind(line.window_scores, start, start + 4 + length),
        "Exact search": bind(fast.exact_search, vectors, hour.w, min_size=4, max_size=36),
    }
    for method in ("exhaustive", "branch_and_bound", "auto"):
        works[f"1-D, {method}"] = bind(line.search, min_size=4, max_size=36, method=method)
        works[f"2-D, {method}"] = bind(plane.search, min_size=8, method=method)
    for (work, run), rho in itertools.product(works.items(), (0.1, 0.3, 0.8)):
        half = Peer("itself at ρ = ½", run, 0, lambda *_: 0)  # the answers must differ
        yield Row(f"{work}, ρ = {rho}", bind(run, rho=rho), [half])


def _row(
    work: str, searches: list[Callable[..., Windows]], options: dict[str, Any], rounds: int
) -> Row:
    def by(method: Method) -> Callable[[], list[Windows]]:
        return lambda: [search(**options, method=method) for search in searches]

    peers = [
        Peer("our exhaustive search", by("exhaustive"), 0, _differences),
        Peer('`method="auto"`', by("auto"), 0, _differences),
    ]
    return Row(f"Branch-and-bound, {work}", by("branch_and_bound"), peers, rounds)


def _differences(ours: list[Windows], theirs: list[Windows]) -> float:
    """The searches whose windows or scores differ in any bit."""
    return sum(not all(map(np.array_equal, *pair)) for pair in zip(ours, theirs, strict=True))
