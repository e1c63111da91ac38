"""Sound whose labels differ in length and pitch: each gets a view and a band of its own."""

import numpy as np
import pandas as pd
import pytest
from recordings import write_manifest
from scipy.signal import lfilter
from sounds import CLICK, RATE, SONG, clicks_and_songs, sweep, write_sound
from tampering import MODELS, tampered

import unburst
from unburst import InputError, InputWarning, Localizer
from unburst.learning import passes

pytestmark = pytest.mark.filterwarnings("error::unburst.InputWarning")


def small():
    return Localizer(components=8, dimensions=12)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With train.csv, a model of it, and new.wav."""
    folder, rows = tmp_path_factory.mktemp("views"), []
    for seed in range(3):
        samples, events = clicks_and_songs(seed)
        write_sound(folder / f"{seed}.wav", samples, RATE)
        rows += [(f"{seed}.wav", *event) for event in events]
    small().fit(write_manifest(folder / "train.csv", rows)).save(folder / "model.unburst")
    write_sound(folder / "new.wav", clicks_and_songs(9)[0], RATE, "pcm_f32le")
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return unburst.load(folder / "model.unburst")


def assert_found(found, events):
    assert [each.label for each in found] == [label for label, _, _ in events]
    for each, (_, start, end) in zip(found, events, strict=True):
        assert each.window == pytest.approx((start, end), abs=(end - start) / 4)


def test_clicks_and_songs_are_found_in_order_of_time(model, folder):
    assert [view.labels for view in model.model.views] == [("click",), ("song",)]
    assert_found(model.predict(folder / "new.wav"), clicks_and_songs(9)[1])


def test_top_keeps_the_best_of_all_labels(model, folder):
    every = model.predict(folder / "new.wav", all_candidates=True)
    best = sorted(every, key=lambda each: -each.score)[:11]
    assert {each.label for each in best} == {"click", "song"}
    assert model.predict(folder / "new.wav", top=11) == [each for each in every if each in best]


def test_given_windows_are_scored_by_every_view(model, folder, tmp_path):
    events = clicks_and_songs(9)[1][::-1]
    rows = [(folder / "new.wav", "", start, end) for _, start, end in events]
    manifest = write_manifest(tmp_path / "windows.csv", rows)
    best = model.score_windows(manifest)
    assert [each[1:4] for each in best] == events
    assert min(each.score for each in best) > model.threshold
    every = model.score_windows(manifest, all_labels=True)
    assert [each.label for each in every] == ["click", "song"] * len(events)
    assert [each for each in every if each.score > model.threshold] == best


def test_a_model_of_two_views_is_saved_whole(model, folder, tmp_path):
    model.save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == (folder / "model.unburst").read_bytes()


@pytest.mark.parametrize("chunks", [1, 7, 200])
def test_a_stream_gives_what_predict_gives_within_its_delay(model, chunks):
    samples = np.tile(clicks_and_songs(9)[0], 6)
    stream, found, heard = model.stream(RATE, all_candidates=True), [], 0.0
    assert stream.delay < len(samples) / RATE / 1.5
    for chunk in [*np.array_split(samples, chunks), None]:
        final = stream.flush() if chunk is None else stream.push(chunk)
        assert all(heard - each.end <= stream.delay for each in final)
        found += final
        heard += 0 if chunk is None else len(chunk) / RATE
    whole = model.predict(samples, rate=RATE, all_candidates=True)
    assert [(*e[1:], e.low, e.high) for e in found] == [(*e[1:], e.low, e.high) for e in whole]


def test_pieces_of_a_long_file_give_the_same(model, tmp_path, monkeypatch):
    path = write_sound(tmp_path / "long.wav", np.tile(clicks_and_songs(9)[0], 40), RATE)
    with unburst.running(jobs=1):
        whole = model.predict(path, all_candidates=True)
    resumed, describe = set(), passes.describe

    def noting(extractor, media, part=0):
        resumed.update([extractor] if part else [])
        return describe(extractor, media, part)

    monkeypatch.setattr(passes, "describe", noting)
    with unburst.running(jobs=2):
        assert model.predict(path, all_candidates=True) == whole
    assert len(resumed) == 2


def test_a_files_detections_do_not_depend_on_the_others(model, folder, tmp_path):
    loud = write_sound(tmp_path / "loud.wav", 3 * clicks_and_songs(8, noise=0.03)[0], RATE)
    alone = model.predict(folder / "new.wav", all_candidates=True)
    among = model.predict([loud, folder / "new.wav", folder / "0.wav"], all_candidates=True)
    assert [each for each in among if each.path == alone[0].path] == alone


def test_a_file_that_only_one_view_can_hear_fails_alone(model, folder, tmp_path):
    dull = write_sound(tmp_path / "dull.wav", clicks_and_songs(9)[0][::2], RATE // 2)
    with pytest.raises(unburst.IncompleteError, match=r"dull\.wav.*no sound above") as raised:
        model.predict([dull, folder / "new.wav"])
    assert raised.value.results == model.predict(folder / "new.wav")


def test_the_band_follows_from_the_examples(model, folder):
    for each in model.predict(folder / "new.wav"):
        low, high = sorted({"click": CLICK, "song": SONG}[each.label])
        assert 0.7 * low < each.low < low + 0.2 * (high - low)
        assert high - 0.2 * (high - low) < each.high < 1.3 * high


def test_a_stated_band_is_kept(folder):
    table = pd.read_csv(folder / "train.csv").query("label == 'song'")
    table.assign(low=550, high=1250).to_csv(folder / "stated.csv", index=False)
    found = small().fit(folder / "stated.csv").predict(folder / "new.wav")
    assert [(each.low, each.high) for each in found] == [(550, 1250)] * 4


@pytest.mark.parametrize("age", ["new", "format 4"])
def test_ravens_tables_give_the_band(folder, run, tmp_path, age):
    file = folder / "model.unburst" if age == "new" else MODELS / "format4-sound.unburst"
    found = unburst.load(file).predict(folder / "new.wav", top=5)
    assert len(found) == 5
    assert all(0 < each.low < each.high <= RATE / 2 for each in found)
    options = "--top", 5, "--format", "raven", "-o", f"{tmp_path}/tables/"
    assert run("predict", file, folder / "new.wav", *options)[0] == 0
    [written] = (tmp_path / "tables").glob("*.txt")
    table = pd.read_csv(written, sep="\t")
    bands = [(each.low, each.high) for each in found]
    np.testing.assert_allclose(table[["Low Freq (Hz)", "High Freq (Hz)"]], bands, atol=0.5)


def test_a_louder_sound_in_another_band_spoils_no_call(model):
    samples, events = clicks_and_songs(9)
    for _, start, end in events:
        other = 0.5 * sweep(RATE, 1.5 * (end - start), 1700, 1900)
        samples[round(start * RATE) :][: len(other)] += other
    assert_found(model.predict(samples, rate=RATE), events)


def test_sound_with_another_background_is_warned_of(model):
    samples = clicks_and_songs(9, noise=0)[0]
    white = np.random.default_rng(0).normal(0, 0.003, len(samples))
    poles = 0.998 * np.exp(2j * np.pi * np.array([600, -600, 650, -650]) / RATE)
    drone = lfilter([0.01], np.poly(poles).real, white)
    with pytest.warns(InputWarning, match="unlike the training data") as told:
        model.predict(samples + drone + white / 1000, rate=RATE)
    assert len(told) == 1


def test_an_implausible_rate_is_warned_of(model):
    noise = np.random.default_rng(0).normal(0, 0.003, 60 * RATE)
    with pytest.warns(InputWarning, match="0 detections of 'click', where the training") as told:
        assert model.predict(noise, rate=RATE) == []
    assert len(told) == 1
    assert len(model.predict(noise, rate=RATE, top=1)) == 1


def test_far_too_many_detections_are_warned_of(folder, tmp_path):
    """The rate is as if the training files had held a thousandth as many clicks."""
    rare = tampered(folder / "model.unburst", tmp_path / "rare", {("rates",): [0.001]})
    with pytest.warns(InputWarning, match="48 detections of 'click'.* would give 0;"):
        unburst.load(rare).predict(np.tile(clicks_and_songs(9)[0], 6), rate=RATE)


@pytest.mark.parametrize(
    "change",
    [
        {("more_views", 0, "labels"): ["click"]},
        {("more_views", 0, "bands"): [[1, 2], [3, 4]]},
        {("more_views", 0, "bands"): [[900, 800]]},
        {("more_views", 0, "rates"): [-1]},
        {("more_views", 0, "extractor", "backgrounds"): [[0], [1]]},
        {("more_views", 0, "extractor", "contrast"): "more"},
        {("more_views",): [1]},
        {("more_views",): None},
        {"view1.w.npy": np.ones(3)},
    ],
    ids=str,
)
def test_a_damaged_view_is_refused(folder, tmp_path, change):
    with pytest.raises(InputError, match=r"bad.*damaged"):
        unburst.load(tampered(folder / "model.unburst", tmp_path / "bad", change))
