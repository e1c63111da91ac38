"""A stored model of two views with templates must give the results that it gave then."""

import json

from format5 import MODEL, results
from test_format4 import unmatched

import unburst


def test_the_results_are_the_same():
    model, then = unburst.load(MODEL), json.loads(MODEL.with_suffix(".json").read_text())
    assert [bool(view.detector.templates) for view in model.model.views] == [True, True]
    now = results(model)
    assert now["threshold"] == then["threshold"]
    assert unmatched(then["candidates"], now["candidates"], 1e-3) == []
    assert unmatched(now["candidates"], then["candidates"], 1e-3) == []
