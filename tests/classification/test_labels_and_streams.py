import numpy as np
import pandas as pd
import pytest
import sklearn
from recordings import sensor_recording
from sklearn.pipeline import make_pipeline
from synthetic import LABELS, descriptor_set, descriptor_sets, write_movements

from unburst import Classifier, InputError


@pytest.fixture(scope="module")
def several():
    rng = np.random.default_rng(0)
    matrix = (rng.random((60, 3)) < 0.5).astype(int)
    X = [
        descriptor_set([c for c, on in zip(LABELS, row, strict=True) if on], rng) for row in matrix
    ]
    return X, matrix, Classifier(components=4).fit(X[:40], 2 * matrix[:40] - 1)


def test_a_matrix_of_minus_and_plus_one_is_that_of_zero_and_one(several):
    X, matrix, classifier = several
    plain = Classifier(components=4).fit(X[:40], matrix[:40])
    assert np.array_equal(classifier.decision_function(X[40:]), plain.decision_function(X[40:]))
    assert classifier.score(X[40:], 2 * matrix[40:] - 1) == plain.score(X[40:], matrix[40:]) > 0.9
    assert classifier.score(X[40:], 1 - 2 * matrix[40:]) < 0.6
    with pytest.raises(InputError, match="must hold 0 and 1"):
        classifier.score(X, 2 * matrix)


def test_a_frame_of_labels_names_them(several):
    X, matrix, _ = several
    assert Classifier(components=2).fit(X, pd.DataFrame(matrix, columns=LABELS)).labels == LABELS


def test_weights_count_as_repeats(several):
    X, matrix, classifier = several
    weights, wrong = np.arange(20) % 3, np.roll(matrix[40:], 1, axis=0)
    rows = np.repeat(np.arange(20), weights)
    repeated = classifier.score([X[40 + n] for n in rows], wrong[rows])
    assert classifier.score(X[40:], wrong, weights) == pytest.approx(repeated)
    assert classifier.score(X[40:], wrong) != pytest.approx(repeated)


def test_score_in_a_pipeline_with_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(Classifier(components=4)).fit(*descriptor_sets(6, 0))
        assert pipeline.score(*descriptor_sets(3, 1)) == 1


def test_frames_arrays_and_streams_get_the_labels_of_files(tmp_path):
    files = sorted(write_movements(tmp_path, 6, 1).glob("*/*"))
    frames, y = [pd.read_csv(file) for file in files], [file.parent.name for file in files]
    from_files, classifier = (Classifier(components=3).fit(X, y) for X in (files, frames))
    assert np.allclose(from_files.decision_function(files), classifier.decision_function(frames))
    _, values, script = sensor_recording(4, events=4)
    clips = [values[round(50 * start) :][:75] for _, start, _ in script]
    assert classifier.classify(clips, 50).to_frame().label.tolist() == ["shake", "tilt"] * 2
    stream = classifier.stream(50, seconds=1.5)
    early = [
        found for chunk in np.array_split(np.vstack(clips), 30) for found in stream.push(chunk)
    ]
    assert len(early) >= 2
    expected = [
        (label, 1.5 * n, pytest.approx(1.5 * n + 1.5)) for n, (label, *_) in enumerate(script)
    ]
    assert [found[1:4] for found in early + stream.flush()] == expected


def test_the_column_of_labels_is_no_channel():
    _, values, script = sensor_recording(4, events=8)
    X = {
        f"clip {n}": pd.DataFrame(values[round(50 * start) :][:75], columns=["a", "b"]).assign(
            activity=1 + n % 2
        )
        for n, (_, start, _) in enumerate(script)
    }
    y = pd.Series({name: each.activity[0] for name, each in X.items()}).sort_values()
    classifier = Classifier(components=2).fit(X, y, 50)
    assert classifier.model.extractor.channels == ("a", "b")
    assert classifier.predict([each[["a", "b"]] for each in X.values()], 50).tolist() == [1, 2] * 4
    assert classifier.score(X["clip 1"], 2) == 1
    with pytest.raises(InputError, match="seconds must be a positive number"):
        classifier.stream(50, seconds=0)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pd.Series(["a", None], dtype="string"), "None or NaN"),
        ([[("a", 0, 1)], [("b", 1, 2)]], "use a Localizer"),
        ([pd.Series(["a"] * 99), ["b"] * 99], "use a Localizer"),
    ],
)
def test_y_that_labels_no_whole_recordings(y, message):
    with pytest.raises(InputError, match=message):
        Classifier().fit([np.ones((99, 2))] * 2, y, 50)
