import itertools

import numpy as np
import pytest
from recordings import (
    sensor_recording,
    sliding_band,
    write_manifest,
    write_sensor_dataset,
    write_table,
    write_video,
)
from sounds import calls
from threadpoolctl import threadpool_info, threadpool_limits

import unburst
from unburst import InputError, InputWarning, Localizer, fast
from unburst.datasets import read_dataset
from unburst.learning.validation import event_folds
from unburst.learning.vocabulary import fit_mixture
from unburst.metrics import ranked_hits
from unburst.runtime.progress import Progress


def small():
    return Localizer(components=8, dimensions=12)


def assert_finds(detections, script, tolerance=0.6):
    assert [found.label for found in detections] == [event[0] for event in script]
    found, true = [found[2:4] for found in detections], [event[1:] for event in script]
    np.testing.assert_allclose(found, true, atol=tolerance)


@pytest.fixture
def model(sensors):
    return unburst.load(sensors / "model.unburst")


def test_finds_the_events_and_nothing_else(model, sensors, tmp_path):
    assert model.evaluate(sensors / "test.csv").mean_ap[0.5] == 1
    times, values, script = sensor_recording(9)
    table = write_table(tmp_path / "new.csv", times, values)
    assert_finds(model.predict(table), script)
    assert all(0.5 < found.score <= 1 for found in model.predict(table))
    quiet = write_table(
        tmp_path / "quiet.csv", times, np.random.default_rng(0).normal(0, 0.1, values.shape)
    )
    assert model.predict(quiet) == []
    candidates = model.predict(quiet, all_candidates=True)
    assert 0 < max(found.score for found in candidates) < 0.2
    assert model.predict(quiet, top=1) == [max(candidates, key=lambda found: found.score)]
    assert model.predict(quiet, threshold=0) == candidates


def test_given_windows_are_scored_where_they_stand(model, tmp_path):
    times, values, [shake, tilt, *_] = sensor_recording(9)
    write_table(tmp_path / "a.csv", times, values)
    rows = [("", *tilt[1:]), ("tilt", *shake[1:]), shake, ("shake", 0, 2), ("shake", 0, times[-1])]
    found = model.score_windows(write_manifest(tmp_path / "m.csv", [("a.csv", *r) for r in rows]))
    assert [each[1:4] for each in found] == [tilt, *rows[1:]]
    assert [each.score > 0.5 for each in found] == [True, False, True, False, False]
    assert len(model.score_windows(tmp_path / "m.csv", all_labels=True)) == len(rows) + 1
    with pytest.raises(InputError, match="line 2: the model has not learned 'nod'"):
        model.score_windows(write_manifest(tmp_path / "m.csv", [("a.csv", "nod", 0, 2)]))


@pytest.mark.filterwarnings("ignore:.*the threshold is a guess")
def test_the_papers_recipe(sensors, tmp_path):
    # With more components, one fits each kind of event so well that its gradients vanish.
    Localizer(preset="oneata", components=4).fit(sensors / "train.csv").save(tmp_path / "model")
    paper = unburst.load(tmp_path / "model")
    assert paper.evaluate(sensors / "test.csv").mean_ap[0.2] > 0.9
    found = paper.predict(sensors / "test0.csv", all_candidates=True)
    frames = np.array([each.window for each in found if each.label == "tilt"]).round(4) * 50
    np.testing.assert_allclose(frames[:, 0] / 5, np.rint(frames[:, 0] / 5), atol=1e-6)
    assert 15 < np.diff(frames).min() <= np.diff(frames).max() < 180.01  # the last may be cut
    assert (frames[1:, 0] >= frames[:-1, 1]).all()
    long = write_manifest(tmp_path / "m.csv", [(sensors / "test0.csv", "all", 0, 30)])
    with pytest.raises(InputError, match="far from the preset's windows"):
        Localizer(preset="oneata").fit(long)


def test_column_order_and_clock_do_not_matter(model, tmp_path):
    times, values, _ = sensor_recording(9)
    plain = model.predict(write_table(tmp_path / "a.csv", times, values))
    other = write_table(tmp_path / "b.csv", times + 1.7e9, values[:, [1, 0, 0]], "time,b,a,extra")
    assert_finds(
        model.predict(other), [(d.label, d.start + 1.7e9, d.end + 1.7e9) for d in plain], 1e-3
    )


@pytest.mark.parametrize("rate", [40, 100])
def test_other_rate_is_converted(model, tmp_path, rate):
    _, values, script = sensor_recording(9, rate=rate)
    np.save(tmp_path / "new.npy", values)
    assert_finds(model.predict(tmp_path / "new.npy", rate=rate), script)


def test_input_that_does_not_fit_is_refused(model, tmp_path):
    times, values, _ = sensor_recording(9)
    np.save(tmp_path / "turned.npy", values.T)
    for path, message in (
        (write_table(tmp_path / "a.csv", times, values, "time,a,c"), "no column b"),
        (write_table(tmp_path / "ms.csv", 1000 * times, values), "--time-unit"),
        (write_table(tmp_path / "gap.csv", times + 1e9 * (times > 9), values), "cut the recording"),
        (write_video(tmp_path / "v.mp4", sliding_band(3)), "this is a video"),
        (tmp_path / "turned.npy", "the model needs 2"),
        (tmp_path / "absent.csv", "no such file"),
    ):
        with pytest.raises(InputError, match=f"{path.name}.*{message}"):
            model.predict(path, rate=50 if path.suffix == ".npy" else None)


def test_too_short_a_recording_warns(model, tmp_path):
    table = write_table(tmp_path / "short.csv", [0, 0.02, 0.04], np.ones((3, 2)))
    with pytest.warns(InputWarning, match="short.csv: no descriptors"):
        assert model.predict(table, all_candidates=True) == []


def test_folder_skips_what_is_no_recording(model, sensors, tmp_path):
    (tmp_path / "day 1").mkdir()
    table = write_table(tmp_path / "day 1" / "A.CSV", *sensor_recording(9)[:2])
    write_manifest(tmp_path / "list.csv", [])
    for name in (".DS_Store", "._A.CSV", "Thumbs.db", "README.txt"):
        (tmp_path / name).write_bytes(b"\xff\x00 notes")
    assert {found.path for found in model.predict(tmp_path)} == {str(table)}


def test_one_long_recording_is_enough(sensors, tmp_path):
    manifest = write_sensor_dataset(tmp_path / "train.csv", files=1, seed=3, events=12)
    assert small().fit(manifest).evaluate(sensors / "test.csv").mean_ap[0.5] == 1


def test_one_event_is_enough_to_train(sensors, tmp_path):
    manifest = write_sensor_dataset(tmp_path / "train.csv", files=1, seed=3, events=1)
    with pytest.warns(InputWarning, match="too few events to validate"):
        localizer = small().fit(manifest)
    with pytest.warns(InputWarning, match="has not learned 'tilt'"):
        result = localizer.evaluate(sensors / "test.csv")
    assert result.ap["shake"][0.2] > 0.8
    assert result.ap["tilt"][0.2] == 0
    found = localizer.predict(sensors / "test.csv")
    assert ranked_hits(found, read_dataset(sensors / "test.csv").recordings, 0.2)[1].sum() == 6
    assert len(found) < 9


def test_whole_clips_and_some_background_are_enough(sensors, tmp_path):
    times, values, script = sensor_recording(4, events=12)
    rows = []
    for n, (label, start, end) in enumerate(script):
        inside = (times >= start) & (times < end)
        write_table(tmp_path / f"{n}.csv", times[inside], values[inside])
        rows.append((f"{n}.csv", label, start, end))
    with pytest.warns(InputWarning, match="nothing but events"):
        small().fit(write_manifest(tmp_path / "m.csv", rows))
    noise = np.random.default_rng(0).normal(0, 0.1, values.shape)
    write_table(tmp_path / "quiet.csv", times, noise)
    localizer = small().fit(write_manifest(tmp_path / "m.csv", [*rows, ("quiet.csv", "", "", "")]))
    assert localizer.evaluate(sensors / "test.csv").mean_ap[0.5] > 0.9
    gap = write_table(tmp_path / "gap.csv", times + 600 * (times > 20), noise[::-1])
    assert not [d for d in localizer.predict(gap, all_candidates=True) if 21 < d.start < 615]


def test_short_dropouts_are_bridged_and_long_ones_reported(model, tmp_path):
    times, values, script = sensor_recording(9)
    kept = times % 1.2 < 0.98
    assert_finds(model.predict(write_table(tmp_path / "a.csv", times[kept], values[kept])), script)
    kept = (times % 1.5 < 0.7) | (times > 9)
    with pytest.warns(InputWarning, match="b.csv: gaps leave"):
        model.predict(write_table(tmp_path / "b.csv", times[kept], values[kept]))


def test_samples_stamped_in_packets(model, tmp_path):
    times, values, script = sensor_recording(9)
    n = np.arange(len(times))
    assert_finds(
        model.predict(write_table(tmp_path / "a.csv", n // 5 / 10 + n % 5 / 1000, values)), script
    )


def test_large_offset(tmp_path):
    rows = []
    for n in range(3):
        times, values, script = sensor_recording(n)
        write_table(tmp_path / f"{n}.csv", times, values + 1e9)
        rows += [(f"{n}.csv", *event) for event in script]
    localizer = small().fit(write_manifest(tmp_path / "m.csv", rows[:12]))
    assert_finds(localizer.predict(tmp_path / "2.csv"), script)


def test_brief_tones_are_told_apart_by_pitch(tmp_path):
    rng = np.random.default_rng(0)
    for name in ("train", "test"):
        signal, rows = rng.normal(0, 0.1, 80_000), []
        for n in range(24):
            first, pitch = 2000 + 3200 * n, (400, 900)[n % 2]
            signal[first : first + 800] += np.sin(2 * np.pi * pitch * np.arange(800) / 8000)
            rows.append((f"{name}.npy", pitch, first / 8000, (first + 800) / 8000))
        np.save(tmp_path / f"{name}.npy", signal)
        write_manifest(tmp_path / f"{name}.csv", rows)
    localizer = small().fit(tmp_path / "train.csv", rate=8000)
    assert localizer.evaluate(tmp_path / "test.csv", rate=8000).mean_ap[0.5] > 0.95


def swells(path, events, seconds, rate):
    """Noise in which each event (label, start, end) is one wave in its label's own channel."""
    labels = sorted({label for label, *_ in events})
    rng = np.random.default_rng(list(path.name.encode()))
    values = rng.normal(0, 0.1, (round(seconds * rate), len(labels)))
    for label, start, end in events:
        rows = slice(round(start * rate), round(end * rate))
        wave = 1 + np.sin(np.linspace(0, 2 * np.pi, rows.stop - rows.start)) / 2
        values[rows, labels.index(label)] += wave * np.linspace(0.5, 1.5, len(wave))
    np.save(path, values)
    return write_manifest(path.with_suffix(".csv"), [(path.name, *event) for event in events])


def back_to_back(count, seed):
    ends = np.cumsum(np.random.default_rng(seed).uniform(0.8, 1.3, count + 1)).round(2)
    return [("beat", *pair) for pair in itertools.pairwise(ends)]


BLINKS = [("blink", n / 2, n / 2 + 0.05) for n in range(1, 13)]
MINUTES = [("minute", 200 * n + 50, 200 * n + 110) for n in range(6)]
MIXED = [
    *MINUTES[:3],
    *(("blink", 20 + 200 * n + k, 20.25 + 200 * n + k) for n in range(3) for k in (0, 9)),
]


@pytest.mark.parametrize(
    ("rate", "train", "test"),
    [
        (400, (BLINKS, 7), (BLINKS[::3], 9)),
        (2, (MINUTES, 1200), ([("minute", 2000, 2064)], 3600)),
        (10, (back_to_back(30, 0), 40), (back_to_back(300, 1), 330)),
        (20, (MIXED, 600), (MIXED, 600)),
    ],
    ids=["50 ms", "one minute in an hour", "hundreds back to back", "short beside long"],
)
def test_any_length_and_density(tmp_path, rate, train, test):
    localizer = small().fit(swells(tmp_path / "train.npy", *train, rate), rate=rate)
    manifest = swells(tmp_path / "test.npy", *test, rate)
    found = localizer.predict(manifest, rate=rate)
    hits = ranked_hits(found, read_dataset(manifest).recordings, 0.5)[1]
    assert hits.sum() >= 0.98 * max(len(test[0]), len(found))
    for label in localizer.labels:
        ends = np.ravel([each.window for each in found if each.label == label])
        assert (np.diff(ends) >= 0).all()


def test_same_seed_same_bytes_on_any_thread_count(sensors, tmp_path):
    fast.set_num_threads(1)
    try:
        small().fit(sensors / "train.csv").save(tmp_path / "again")
    finally:
        fast.set_num_threads(None)
    assert (tmp_path / "again").read_bytes() == (sensors / "model.unburst").read_bytes()


def test_all_problems_are_reported_before_training(tmp_path):
    times, values, _ = sensor_recording(0)
    write_table(tmp_path / "a.csv", times, values)
    times[7] = -5
    write_table(tmp_path / "b.csv", times, values)
    rows = [
        ("a.csv", "x", 2, 1),
        ("a.csv", "x", 500, 502),
        ("b.csv", "x", 1, 2),
        ("c.csv", "", "", ""),
    ]
    with pytest.raises(InputError) as raised:
        Localizer().fit(write_manifest(tmp_path / "m.csv", rows))
    for problem in ("line 2: the end", "line 3: 500.0 to", "b.csv, line 9", "line 5: no file"):
        assert problem in str(raised.value)


def test_a_group_stays_in_one_fold():
    folds = event_folds([["x"]] * 8, list("aabbccdd")).tolist()
    assert folds[::2] == folds[1::2]
    assert set(folds) == {0, 1, 2}


def test_mixture_of_repeated_rows():
    rows = np.vstack([np.ones((100, 3)), np.zeros((1, 3))])
    with pytest.warns(InputWarning, match="fewer than 4"):
        mixture = fit_mixture(rows, 4, 0, Progress(False))
    assert np.isfinite(fast.fisher_vector(rows, *mixture)).all()
    with pytest.raises(InputError, match="3 descriptors cannot fit 4 components"):
        fit_mixture(rows[:3], 4, 0, Progress(False))


def test_training_leaves_the_callers_blas_as_it_was(monkeypatch):
    """Also when a later view takes over from the first, whose files are closed before its own."""
    monkeypatch.setattr("unburst.localization.train.training.LITTLE_LOSS", -1)
    made = [calls(8000, 0.2, 900, 1500, seed) for seed in range(3)]
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        model = Localizer(components=8).fit(*map(list, zip(*made, strict=True)), rate=8000)
        assert model.model.extractor.contrast == "background"
        assert threadpool_info()[: len(before)] == before
