import doctest
import importlib
import pkgutil

import pytest

import unburst.reference

MODULES = [
    module.name
    for module in pkgutil.iter_modules(unburst.reference.__path__, "unburst.reference.")
    if not module.name.endswith(("checks", "types"))
]


@pytest.mark.parametrize("name", MODULES)
def test_worked_examples(name):
    result = doctest.testmod(importlib.import_module(name))
    assert result.attempted > 0
    assert result.failed == 0
