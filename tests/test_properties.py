import os

import pytest

from unburst import fast, reference
from unburst.verify import PROPERTIES

EXAMPLES = int(os.environ.get("UNBURST_EXAMPLES", "200"))
SEED = int(os.environ.get("UNBURST_SEED", "0"))

# The others would compare the reference with itself.
INVARIANTS = [
    "gaussian_keeps_order",
    "gaussian_keeps_sum",
    "training_vectors_score_like_windows",
    "no_window_exceeds_its_bound",
    "bound_is_exact_on_one_window",
    "search_finds_the_best_windows",
    "branch_and_bound_equals_exhaustive",
    "best_window_has_no_empty_edge",
    "exact_search_finds_the_best_windows",
]


@pytest.mark.parametrize("name", PROPERTIES)
def test_fast(name):
    PROPERTIES[name].run(fast, examples=EXAMPLES, random_seed=SEED)


@pytest.mark.parametrize("name", INVARIANTS)
def test_reference(name):
    PROPERTIES[name].run(reference, examples=EXAMPLES, random_seed=SEED)
