import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import unburst
from unburst.runtime.workers import spread


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_come_in_order_and_few_are_made_ahead(jobs):
    begun = []

    def work(n):
        begun.append(n)
        return -n

    with unburst.running(jobs=jobs):
        for expected, (n, result) in enumerate(spread(work, range(300), 300 * ["a"])):
            assert (n, result) == (expected, -expected)
            assert max(begun) <= n + 4 * jobs
    assert len(begun) == 300


def test_blas_has_one_thread_during_the_work_only():
    with threadpool_limits(2, "blas"), unburst.running(jobs=2):
        before = blas_threads()
        assert [seen for _, seen in spread(lambda _: blas_threads(), [0, 1], "ab")] == [{1}, {1}]
        assert blas_threads() == before
