import doctest
import importlib
import pkgutil
import re

import pytest

import unburst.reference

MODULES = [
    module.name
    for module in pkgutil.walk_packages(unburst.reference.__path__, "unburst.reference.")
    if not module.ispkg and module.name.split(".")[2] not in ("checks", "types")
]


def test_reading_order_names_every_chapter():
    order = unburst.reference.__doc__.split("\n\n")[2]
    listed = [name for line in order.splitlines() for name in re.findall(r"\w+", line[18:])]
    assert sorted(listed) == sorted(name.split(".")[2] for name in MODULES if name.count(".") == 2)


@pytest.mark.parametrize("name", MODULES)
def test_worked_examples(name):
    result = doctest.testmod(importlib.import_module(name))
    assert result.attempted > 0
    assert result.failed == 0
