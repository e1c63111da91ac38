"""Stores tests/models/format5-views: a model of two views with templates, and its results.

Run it with `tests` on the path. Once format 5 is released, the files must not be remade.
"""

import json

from format4 import MODELS
from sounds import RATE, clicks_and_songs

import unburst

MODEL = MODELS / "format5-views.unburst"


def results(model):
    found = model.predict(clicks_and_songs(9)[0], rate=RATE, all_candidates=True)
    rows = [[each.label, *each.window, each.score, each.low, each.high] for each in found]
    return {"threshold": model.threshold, "candidates": rows}


if __name__ == "__main__":
    samples, events = clicks_and_songs(0)
    small = unburst.Localizer(unburst.Spectrogram(bands=6), components=4, dimensions=8)
    small.fit([samples], [events], rate=RATE).save(MODEL)
    text = json.dumps(results(unburst.load(MODEL))).replace('["', '\n["')
    MODEL.with_suffix(".json").write_text(text + "\n")
