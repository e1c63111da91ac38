"""Tracks are gray, and one frame shows no motion: only both together tell these labels apart."""

import itertools

import numpy as np
from recordings import texture

import unburst
from unburst import Classifier, Localizer, Trajectories
from unburst.features.network import VideoTokens

RATE, SIDE = 16, 48
TINTS = {"red": (1, 0.4, 0.4), "green": (0.4, 0.7, 0.4)}  # equally bright
LABELS = [f"{tint} {way}" for tint, way in itertools.product(TINTS, ("down", "across"))]
SMALL = {"components": 4, "dimensions": 12}


def clip(label, seed, frames=RATE):
    tint, way = label.split()
    gray, speed = texture(seed, SIDE, SIDE), way != "still"
    moved = [np.roll(gray, n * speed, int(way == "across")) for n in range(frames)]
    return (np.array(moved)[..., None] * TINTS.get(tint, (0.6, 0.6, 0.6))).astype(np.uint8)


def film(seed):
    labels = np.random.default_rng(seed).permutation(LABELS)
    parts = [clip(each, seed) for label in labels for each in ("gray still", label)]
    events = [(label, 2 * n + 1, 2 * n + 2) for n, label in enumerate(labels)]
    return np.concatenate([*parts, parts[0]]), events


def reloaded(estimator, folder):
    estimator.save(folder / "model.unburst")
    return unburst.load(folder / "model.unburst")


def streamed(stream, frames):
    return [
        *(x for n in range(0, len(frames), 5) for x in stream.push(frames[n : n + 5])),
        *stream.flush(),
    ]


def test_classes_take_color_from_the_network_and_motion_from_tracks(tiny, tmp_path):
    labels = LABELS * 3
    clips = [clip(label, n) for n, label in enumerate(labels)]
    trained = Classifier(extractor=Trajectories(), network=tiny, normalization="power", **SMALL)
    trained.fit(clips, labels, RATE)
    new, loaded = [clip(label, 99) for label in LABELS], reloaded(trained, tmp_path)
    assert loaded.predict(new, RATE).tolist() == LABELS
    assert np.array_equal(*(each.decision_function(new, RATE) for each in (trained, loaded)))
    [piece] = streamed(loaded.stream(RATE), new[3])
    assert (piece.label, piece.score) == (LABELS[3], loaded.decision_function(new[3:], RATE).max())


def test_events_do_so_too(tiny, tmp_path):
    trained = Localizer(Trajectories(), network=tiny, **SMALL)
    trained.fit(*zip(*map(film, range(3)), strict=True), RATE)
    (frames, events), loaded = film(9), reloaded(trained, tmp_path)
    assert loaded.score([frames], [events], RATE) == 1
    found = [each.predict({"stream": frames}, RATE) for each in (trained, loaded)]
    assert list(found[0]) == list(found[1]) == streamed(loaded.stream(RATE), frames)
    assert len(found[0]) == len(events)


def test_the_network_serves_alone_where_nothing_moves(tiny):
    labels = ["red still", "green still"] * 3
    trained = Classifier(extractor=Trajectories(), network=tiny, normalization="power", **SMALL)
    trained.fit([clip(label, n) for n, label in enumerate(labels)], labels, RATE)
    assert isinstance(trained.model.extractor, VideoTokens)
    assert trained.predict([clip("green still", 9)], RATE).tolist() == ["green still"]
