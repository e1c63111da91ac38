import os

import pytest

from unburst import fast, reference
from unburst.verify import PROPERTIES, properties_for

EXAMPLES = int(os.environ.get("UNBURST_EXAMPLES", "100"))
SEED = int(os.environ.get("UNBURST_SEED", "0"))


def test_every_property_applies_to_both():
    assert properties_for(fast) == properties_for(reference) == list(PROPERTIES.values())


def test_every_function_has_a_property():
    checked = {function for each in PROPERTIES.values() for function in each.functions}
    assert checked == {name for name in reference.__all__ if name.islower()}


@pytest.mark.parametrize("name", PROPERTIES)
def test_fast(name):
    PROPERTIES[name].run(fast, examples=EXAMPLES, random_seed=SEED)


# The others would compare the reference with itself.
@pytest.mark.parametrize("name", [name for name in PROPERTIES if "_reference" not in name])
def test_reference(name):
    PROPERTIES[name].run(reference, examples=EXAMPLES // 2, random_seed=SEED)
