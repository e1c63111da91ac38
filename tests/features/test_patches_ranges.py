import numpy as np
import pandas as pd
import pytest
from recordings import sensor_recording, sequence

from unburst.datasets.reading import Reading
from unburst.features.base import Scale
from unburst.features.patches import Patches
from unburst.media.sequence import Sequence
from unburst.runtime.errors import held_warnings

EVENTS = Scale(1.5)
FAULTS = [
    (9.8, 0, "far outside the usual range in a, b;"),
    ([1, 1000], 0, "far outside the usual range in b;"),
    (1, [20, 0], "far outside the usual range in a;"),
    (1 / 9.8, 0, "far smaller than usual in a, b;"),
    ([0.001, 1], 0, "far smaller than usual in a;"),
    ([1, 0], 0.1, "constant or missing in b;"),
]


def recording(seed, factor=1, offset=0):
    times, values, _ = sensor_recording(seed)
    return sequence(times, values * factor + offset)


def told(patches, *media):
    with held_warnings() as messages:
        for each in media:
            list(patches.extract(each))
    return messages


@pytest.fixture(scope="module")
def patches():
    return Patches().adapted([recording(n) for n in range(4)], EVENTS)


@pytest.mark.parametrize(("factor", "offset", "message"), FAULTS)
def test_a_file_unlike_the_training_data_is_told_once(patches, factor, offset, message):
    media = recording(9, factor, offset)
    [warning] = told(patches, media, media)
    assert warning.startswith("log: unlike the training data")
    assert message in warning


@pytest.mark.parametrize(("factor", "offset", "message"), FAULTS)
def test_an_odd_training_file_is_told_and_left_out(patches, factor, offset, message):
    media = [recording(9, factor, offset), *map(recording, range(4))]
    with held_warnings() as messages:
        assert Patches().adapted(media, EVENTS).ranges == patches.ranges
    [warning] = messages + told(patches, *media)
    assert "unlike the other training files" in warning
    assert message in warning


def test_rest_vigour_and_glitches_are_ordinary(patches):
    times, values, _ = sensor_recording(9)
    rest = np.random.default_rng(0).normal(0, 0.1, values.shape)
    values[::200] = 9999
    assert not told(patches, sequence(times, rest), sequence(times, values), recording(9, 2))


def test_clips_of_rest_and_of_vigour_are_ordinary():
    random = np.random.default_rng(0)
    sizes = [0.003] * 20 + [3] * 2
    clips = [sequence(np.arange(100) / 50, random.normal([1, 0], s, (100, 2))) for s in sizes]
    with held_warnings() as messages:
        patches = Patches().adapted(clips, None)
    assert not messages + told(patches, *clips)


def test_a_stream_is_told_when_its_sensor_dies(patches):
    values = np.random.default_rng(0).normal(0, 0.1, (50_000, 2))
    values[10_000:, 0] = 0
    media = sequence(np.arange(50_000) / 50, values, range(500, 50_000, 500), live=True)
    with held_warnings() as messages:
        when = next(batch.reached for batch in patches.extract(media) if messages)
    assert 200 < when < 290
    assert "constant or missing in a;" in messages[0]


@pytest.mark.parametrize(("name", "rate"), [("hapt", None), ("mice", 25)])
def test_real_recordings_are_ordinary_until_their_unit_changes(data, name, rate):
    def opened(part):
        paths = pd.read_csv(data / name / f"{part}.csv").path.unique()
        return [Sequence.from_file(data / name / path, Reading(rate=rate)) for path in paths]

    train, test = opened("train"), opened("test")
    with held_warnings() as messages:
        patches = Patches().adapted(train, EVENTS)
    assert not messages + told(patches, *train, *test)
    values = np.concatenate([chunk.values for chunk in test[0].chunks()])
    for factor in 9.8, 1 / 9.8:
        assert told(patches, Sequence.from_chunks("x", [factor * values], Reading(patches.rate)))


def test_a_sensor_that_dies_halfway_is_told(patches):
    times, values, _ = sensor_recording(9)
    values[350:, 1] = 0
    [warning] = told(patches, sequence(times[:700], values[:700]))
    assert "constant or missing in b;" in warning
