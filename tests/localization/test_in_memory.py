"""Arrays, DataFrames and streams give what files give."""

import gc
import itertools
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import sensor_recording, sliding_band, write_manifest, write_table, write_video
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sounds import write_sound
from tampering import MODELS

import unburst
from unburst import DenseSift, InputError, InputWarning, Localizer, Patches
from unburst.datasets.reading import Reading
from unburst.localization.annotations import read_events
from unburst.localization.in_memory import dataset_in_memory

SMALL = {"components": 8, "dimensions": 12}


def frame_of(times, values):
    return pd.DataFrame({"time": times, "a": values[:, 0], "b": values[:, 1]}).round(4)


def row_labels(times, script, none=None):
    labels = np.full(len(times), none, object)
    for label, start, end in script:
        labels[(start - 1e-9 <= times) & (times < end - 1e-9)] = label
    return labels


def streamed(localizer, chunks, **options):
    stream = localizer.stream(**options)
    return [found for chunk in chunks for found in stream.push(chunk)] + stream.flush()


def assert_same(found, expected):
    assert [each.label for each in found] == [each.label for each in expected]
    assert np.allclose([e[2:] for e in found], [e[2:] for e in expected], rtol=1e-5, atol=1e-6)


@pytest.fixture(scope="module")
def localizer(sensors):
    return unburst.load(sensors / "model.unburst")


@pytest.fixture(scope="module")
def training():
    return [sensor_recording([1, n]) for n in range(3)]


@pytest.fixture(scope="module")
def long_one(localizer, tmp_path_factory):
    """With a pause of a minute, and one of a month."""
    times, values, _ = sensor_recording(5, events=14)
    times = times + 60 * (times > 30) + 2.6e6 * (times > 61)
    file = write_table(tmp_path_factory.mktemp("long") / "long.csv", times, values)
    return pd.read_csv(file), localizer.predict(file, all_candidates=True)


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(0, 5000), max_size=30), st.integers(1, 3000))
def test_a_file_a_frame_and_any_chunks_give_the_same(localizer, long_one, cuts, size):
    frame, expected = long_one
    assert sum(each.score >= localizer.threshold for each in expected) >= 12
    edges = sorted([*cuts, *range(0, len(frame), max(size, 7)), len(frame)])
    chunks = [frame.iloc[a:b] for a, b in itertools.pairwise(edges)]
    assert_same(streamed(localizer, chunks, all_candidates=True), expected)
    assert_same(localizer.predict(frame, all_candidates=True), expected)


def test_frames_with_events_train_the_model_that_files_do(sensors, localizer):
    X = {n: pd.read_csv(sensors / f"train{n}.csv") for n in range(3)}
    events = pd.read_csv(sensors / "train.csv")
    y = {n: events[events.path == f"train{n}.csv"] for n in (2, 0, 1)}
    fitted, test = Localizer(**SMALL).fit(X, y), sensors / "test0.csv"
    assert_same(fitted.predict(test), localizer.predict(test))


@pytest.mark.parametrize("none", [None, "", 0, np.nan, pd.NA, False, "0", "nan", b""])
def test_a_label_for_each_row(localizer, training, none):
    times, values, script = training[0]
    by_row = localizer.evaluate([values], [row_labels(times, script, none)], rate=50)
    assert by_row.ap == localizer.evaluate(frame_of(times, values), script).ap
    assert by_row.events == {"shake": 3, "tilt": 3}


def events_of(X, y, extractor=None, **reading):
    data, _ = read_events(X, y, "train", Reading(**reading), extractor)
    return [[(e.label, *np.round(e.window, 6)) for e in its.events] for its in data.recordings]


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.filterwarnings("error::unburst.InputWarning")
def test_the_column_of_labels_is_no_channel(training, as_text):
    labels = [row_labels(times, script, "") for times, _, script in training]
    X = [
        frame_of(times, values).assign(state=(its == "shake") + 2 * (its == "tilt"))
        for (times, values, _), its in zip(training, labels, strict=True)
    ]
    if as_text:
        with pytest.warns(InputWarning, match="state only repeats y"):
            fitted = Localizer(**SMALL).fit(X[:2], labels[:2])
    else:
        fitted = Localizer(**SMALL).fit(X[:2], [each.state for each in X[:2]])
    assert fitted.model.extractor.channels == ("a", "b")
    assert fitted.score(X[2].drop(columns="state"), labels[2] if as_text else X[2][["state"]]) == 1


def test_a_run_of_labels_does_not_reach_across_a_pause():
    times = np.arange(100) / 10
    times += 600 * (times >= 3) + 600 * (times >= 6) + 1.5 * (times >= 9)
    labels = [None] * 20 + ["a"] * 10 + [None] * 20 + ["b"] * 20 + ["c"] * 30
    assert events_of(frame_of(times, np.ones((100, 2))), labels) == [
        [("a", 2, 3), ("b", 605, 606), ("b", 1206, 1207), ("c", 1207, 1211.5)]
    ]


def test_a_label_for_each_sample_or_frame_of_any_recording(tmp_path):
    labels, x = [""] * 4000 + ["a"] * 2000 + [""] * 2000, np.zeros((8000, 3))
    np.savez(tmp_path / "frames.npz", x)
    for X, reading in [
        (write_sound(tmp_path / "a.wav", x[:, 0], 8000), {}),
        (tmp_path / "frames.npz", {"rate": 8000, "axes": "tc"}),
        (x.T, {"rate": 8000, "axes": "ct"}),
        (pd.Series(x[:, 0]), {"rate": 8000}),
        (x[:, 0].tolist(), {"rate": 8000}),
    ]:
        assert events_of(X, labels, **reading) == [[("a", 0.5, 0.75)]]


def test_events_may_be_timestamps_or_durations():
    first, seconds = pd.Timestamp("2026-03-01 23:59:58"), pd.to_timedelta([1.5, 4], "s")
    log = pd.DataFrame({"a": np.sin(np.arange(50))}, pd.date_range(first, periods=50, freq="100ms"))
    for ends in (first + seconds, (first + seconds).to_numpy(), seconds, seconds.to_numpy()):
        assert events_of(log, [("a", *ends)]) == [[("a", 1.5, 4)]]


def test_a_series_goes_by_the_names_in_its_index():
    y = pd.Series({"two": [("b", 2, 3)], "one": [("a", 0, 1)]})
    assert events_of({"one": np.ones(9), "two": np.ones(9)}, y) == [[("a", 0, 1)], [("b", 2, 3)]]


def test_one_picture_is_told_from_a_stack():
    boxes = [("a", 1, 2, 5, 6)]
    assert events_of(np.ones((4, 9, 9)), boxes, axes="chw") == [boxes]
    assert events_of(np.ones((9, 9, 3)), boxes, DenseSift()) == [boxes]
    assert events_of(np.ones((2, 9, 9)), [boxes, []], DenseSift()) == [boxes, []]


def test_a_stream_takes_single_rows_and_tells_calendar_times(localizer, training):
    times, values, _ = training[0]
    log, expected = frame_of(times, values)[:300], localizer.predict(values[:300].round(4), 50)
    assert [each.label for each in expected] == ["shake"]
    assert_same(streamed(localizer, values[:300].round(4), rate=50), expected)
    assert_same(streamed(localizer, log.to_dict("records")), expected)
    first, stream = pd.Timestamp("2026-03-01 10:00"), localizer.stream()
    for _, row in log.set_index(first + pd.to_timedelta(log.pop("time"), "s")).iterrows():
        assert not stream.push(row)
    late = stream.flush().to_frame().start_time - first
    assert late.dt.total_seconds().tolist() == pytest.approx([expected[0].start], abs=1e-3)


def test_arrays_with_row_labels(training):
    X, y = [each[1] for each in training], [row_labels(t, script) for t, _, script in training]
    fitted, (_, values, script) = Localizer(**SMALL).fit(X, y, 50), sensor_recording(7)
    found = fitted.predict({"new": values}, 50)
    assert [each[:2] for each in found] == [("new", label) for label, *_ in script]
    assert np.allclose([each.window for each in found], [each[1:] for each in script], atol=0.4)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is missing"),
        ([[], []], "an entry for each of the 1 recordings"),
        ([["a"] * 7], r"7 labels for \d+ rows"),
        ([[("a", 5, 3)]], r"y for X\[0\], event 0: the end 3.0 is before"),
        ([[("a", 5)]], r"is not \(label, start, end\)"),
        ([[("a", 500, 503)]], "event 0: 500.0 to 503.0 lies outside"),
        (["shake"], "use a Classifier"),
        ({"other": []}, "the same names"),
        (5, "an entry for each"),
        ([[(np.nan, 3, 5)]], "the label is empty"),
        ([[("a", pd.Timestamp("2026-01-01"), 5)]], "is no time of this recording"),
    ],
)
def test_bad_y(training, y, message):
    with pytest.raises(InputError, match=message):
        Localizer().fit([training[0][1]], y, rate=50)


def test_sure_detections_keep_their_order(localizer, training):
    scores = [each.score for each in localizer.predict(training[0][1], 50)]
    assert max(scores) > 1 - 1e-7
    assert len(set(scores)) == len(scores)


def test_results_make_a_frame_also_when_empty(localizer, training):
    times, values, _ = training[0]
    full, empty = (localizer.predict(values, 50, threshold=t).to_frame() for t in (0.5, 1))
    assert (len(full), len(empty)) == (6, 0)
    assert list(empty) == ["path", "label", "start", "end", "score"]
    assert empty.dtypes.equals(full.dtypes)
    first = pd.Timestamp("2026-03-01 23:59:50+01:00")
    dated = pd.DataFrame(values, first + pd.to_timedelta(times, "s"), ["a", "b"])
    found = localizer.predict(dated).to_frame()
    assert np.allclose((found.start_time - first).dt.total_seconds(), full.start, atol=1e-3)


def test_it_is_an_estimator(training):
    copy = clone(Localizer(**SMALL))
    assert copy.get_params()["components"] == 8
    for call in (lambda: copy.predict("x.csv"), copy.stream):
        with pytest.raises(NotFittedError):
            call()
    _, X, y = zip(*training, strict=True)
    assert cross_val_score(copy, X, y, cv=[([0, 1], [2])], params={"rate": 50}) > 0.9


def test_a_model_opens_if_its_extractor_was_given_unfinished(training, tmp_path):
    _, X, y = zip(*training, strict=True)
    Localizer(Patches(pool=4), **SMALL).fit(X, y, 50).save(tmp_path / "model")
    loaded = unburst.load(tmp_path / "model")
    assert (loaded.extractor, loaded.model.extractor.pool) == (Patches(pool=4), 4)


def test_detections_come_within_the_stated_delay(localizer):
    _, values, script = sensor_recording(3, events=12)
    stream, buffer, waits = localizer.stream(50, hurry=True), np.empty((10, 2)), []
    for stop in range(10, len(values), 10):
        buffer[:] = values[stop - 10 : stop]
        waits += [stop / 50 - found.end for found in stream.push(buffer)]
    rest = stream.flush()
    assert len(waits) + len(rest) == len(script)
    assert 0 < min(waits) <= max(waits) <= stream.delay + 0.2 < 30
    assert all(stop / 50 - found.end < stream.delay for found in rest)
    with pytest.raises(InputError, match="has ended"):
        stream.push(buffer)


def test_a_stream_holds_no_more_as_it_goes_on(localizer):
    stream, values, held = localizer.stream(50), sensor_recording(3, events=12)[1], []
    tracemalloc.start()
    try:
        for _ in range(12):
            stream.push(values)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert max(held[6:]) < max(held[:6]) + 2 * values.nbytes


def test_a_stream_tells_its_errors_and_leaves_no_thread(localizer):
    assert localizer.stream(50).flush() == []
    with pytest.raises(InputError, match="3 channels; the model needs 2"):
        streamed(localizer, [np.zeros((500, 3))], rate=50)
    localizer.stream(50).push(np.zeros((5, 2)))
    gc.collect()
    for thread in [each for each in threading.enumerate() if each.name == "unburst-stream"]:
        thread.join(10)
        assert not thread.is_alive()


def test_a_stream_of_the_papers_recipe():
    localizer, values = unburst.load(MODELS / "format3-preset.unburst"), sensor_recording(3)[1]
    assert_same(
        streamed(localizer, np.array_split(values, 9), rate=50), localizer.predict(values, 50)
    )


def test_video_as_a_file_an_array_and_a_stream(tmp_path):
    moving = sliding_band(20, 48, 48)
    frames = np.array(([moving[0]] * 70 + moving + moving[::-1]) * 3 + [moving[0]] * 30)
    write_video(tmp_path / "v.mkv", list(frames))
    script = [("slide", (70 + 110 * n) / 25, (110 + 110 * n) / 25) for n in range(3)]
    manifest = write_manifest(tmp_path / "m.csv", [("v.mkv", *event) for event in script])
    localizer = Localizer(components=4, dimensions=8).fit(manifest)
    expected = localizer.predict(frames, 25)
    assert np.allclose([each.window for each in expected], [e[1:] for e in script], atol=0.5)
    assert_same(
        streamed(localizer, [*frames[:9], *np.array_split(frames[9:], 17)], rate=25), expected
    )
    assert np.allclose(
        [f.window for f in localizer.predict(manifest)], [e.window for e in expected], atol=0.2
    )


def test_a_dataframe_of_events_has_verdicts_as_a_manifest_has():
    frame = frame_of(*sensor_recording([1, 0])[:2])
    y = pd.DataFrame({"label": "shake", "start": [1, 4, 7], "end": [2, 5, 8]})
    answers = [True, False, None]
    with pytest.raises(InputError, match="'correct' says yes or no"):
        Localizer(**SMALL).fit(frame, y.assign(correct=answers))
    [recording] = dataset_in_memory(frame, y.assign(verdict=answers), Reading(), 2).recordings
    assert [[row.start for row in its] for its in (recording.events, recording.rejected)] == [
        [1],
        [4],
    ]
    assert recording.partial
