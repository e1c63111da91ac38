"""One long file among several threads gives what one thread gives."""

import copy
import itertools
import threading
from dataclasses import dataclass, replace

import av
import numpy as np
import pytest
from footage import H264, opened, places, spoil
from recordings import texture, write_manifest, write_video
from sounds import calls, write_sound

import unburst
from unburst import InputError, Localizer, Trajectories
from unburst.datasets.descriptors import join
from unburst.datasets.reading import Reading
from unburst.features import Spectrogram
from unburst.features.base import part_at
from unburst.features.describing import describe
from unburst.learning import passes
from unburst.media.audio import Sound
from unburst.runtime.cache import without_cache
from unburst.runtime.errors import held_warnings

RATE = 8000
TRACKS = Trajectories(steps=3, skips=(1,), stride=8, restart=16, channels=("shape", "hof"))


def slides(count):
    """A texture that slides for 12 frames in every 40."""
    picture = texture(0, 32, 32)
    return [np.roll(picture, 12 * (n // 40) + max(n % 40 - 28, 0), 1) for n in range(count)]


def train(jobs, manifest, extractor=None):
    with unburst.running(jobs=jobs), without_cache():
        return Localizer(components=4, dimensions=6, extractor=extractor).fit(manifest)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    samples, events = calls(RATE, 0.05, 800, 2000, seed=0, count=220)
    write_sound(folder / "long.wav", samples, RATE)
    write_manifest(folder / "sound.csv", [("long.wav", *event) for event in events[:-1]])
    write_video(folder / "long.mp4", slides(760), codec=H264)
    events = [("long.mp4", "slide", (n + 28) / 25, (n + 40) / 25) for n in range(0, 760, 40)]
    write_manifest(folder / "video.csv", events)
    return folder


@pytest.fixture(scope="module")
def models(folder):
    return {".wav": train(1, folder / "sound.csv"), ".mp4": train(1, folder / "video.csv", TRACKS)}


@pytest.fixture
def begun(monkeypatch):
    """The part at which each piece began, and its thread."""
    begun = []

    def noting(extractor, media, part=0):
        begun.append((part, threading.get_ident()))
        return describe(extractor, media, part)

    monkeypatch.setattr(passes, "describe", noting)
    return begun


def predict(localizer, jobs, *paths):
    with unburst.running(jobs=jobs), held_warnings() as told:
        return list(localizer.predict(paths, all_candidates=True)), told


@pytest.mark.parametrize("suffix", [".wav", ".mp4"])
def test_detections_are_those_of_one_thread_and_of_a_stream(folder, models, begun, suffix):
    localizer, path = copy.copy(models[suffix]), folder / f"long{suffix}"
    short_stretches = tuple(view.hurried() for view in localizer.model.views)  # for three pieces
    localizer.model_ = replace(localizer.model, views=short_stretches)
    with without_cache():
        found, _ = expected = predict(localizer, 1, path)
        assert sum(each.score > 0.5 for each in found) >= 7
        for jobs in (2, 3):
            begun.clear()
            assert predict(localizer, jobs, path) == expected
            assert [len(set(each)) for each in zip(*begun, strict=True)] == [jobs, jobs]
    if suffix == ".wav":
        rate, chunks = RATE, Sound.from_file(path, Reading()).chunks()
    else:
        rate, chunks = 25, (frame for _, frame in opened(path).frames(32, "gray"))
    stream = localizer.stream(rate, all_candidates=True)
    streamed = [*itertools.chain(*map(stream.push, chunks)), *stream.flush()]
    assert [each._replace(path=str(path)) for each in streamed] == found


@pytest.mark.parametrize(("suffix", "name"), [(".wav", "sound.csv"), (".mp4", "video.csv")])
def test_training_gives_the_same_model(folder, models, begun, tmp_path, suffix, name):
    models[suffix].save(tmp_path / "one")
    train(3, folder / name, TRACKS if suffix == ".mp4" else None).save(tmp_path / "three")
    assert len({part for part, _ in begun}) == 3
    assert (tmp_path / "one").read_bytes() == (tmp_path / "three").read_bytes()


def test_damage_in_a_compressed_wav_loses_little(tmp_path):
    with av.open(path := str(tmp_path / "a.wav"), "w") as file:
        stream = file.add_stream("adpcm_ima_wav", RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 100_000), np.int16), "s16", "mono")
        frame.rate = RATE
        file.mux(stream.encode(frame) + stream.encode())
    with open(path, "r+b") as file:
        file.seek(25_000)
        file.write(b"\xff" * 3000)
    with held_warnings() as told:
        assert sum(map(len, Sound.from_file(tmp_path / "a.wav", Reading()).chunks())) >= 100_000
    assert "damaged" in told[0]


def test_enough_files_stay_whole(folder, models, begun, tmp_path):
    (copy := tmp_path / "copy.wav").write_bytes((folder / "long.wav").read_bytes())
    predict(models[".wav"], 2, folder / "long.wav", copy)
    assert [part for part, _ in begun] == [0, 0]


@pytest.mark.parametrize("suffix", [".flac", ".mp3"])
def test_a_damaged_sound_gives_the_same_warnings(models, begun, tmp_path, suffix):
    path = write_sound(tmp_path / f"s{suffix}", calls(RATE, 0.05, 800, 2000, 1, 220)[0], RATE)
    size = path.stat().st_size
    spoil(path, size // 10, size // 9, zeros=True)
    spoil(path, size * 9 // 10, size, zeros=False)
    _, told = divided = predict(models[".wav"], 2, path)
    assert len(begun) == 2
    assert "damaged" in told[0]
    assert divided == predict(models[".wav"], 1, path)


def test_a_damaged_video_gives_the_same_warning_also_from_the_cache(folder, models, tmp_path):
    (path := tmp_path / "v.mp4").write_bytes((folder / "long.mp4").read_bytes())
    frames = places(path)
    for start, size in (frames[70], frames[310]):
        spoil(path, start + 8, start + size, zeros=True)
    with without_cache():
        _, [message] = expected = predict(models[".mp4"], 1, path)
    assert "damaged" in message
    assert [predict(models[".mp4"], jobs, path) for jobs in (2, 1)] == 2 * [expected]


def test_only_a_wholly_still_video_has_no_descriptors(models, tmp_path):
    still = [slides(1)[0]] * 240
    late = write_video(tmp_path / "late.mp4", still + slides(45))
    never = write_video(tmp_path / "never.mp4", still)
    _, [message] = predict(models[".mp4"], 4, late, never)
    assert message.startswith(f"{never}: no descriptors")


def test_a_piece_that_fails_fails_its_file_alone(folder, models, tmp_path, monkeypatch):
    def failing(extractor, media, part=0):
        if part and media.path.name == "bad.wav":
            raise InputError("bad.wav: unreadable")
        return describe(extractor, media, part)

    monkeypatch.setattr(passes, "describe", failing)
    (bad := tmp_path / "bad.wav").write_bytes((good := folder / "long.wav").read_bytes())
    with pytest.raises(unburst.IncompleteError, match=r"^bad\.wav: unreadable$") as raised:
        predict(models[".wav"], 6, bad, good)
    assert list(raised.value.results) == predict(models[".wav"], 1, good)[0]


def test_the_cache_serves_any_number_of_threads(folder, models, tmp_path, monkeypatch):
    monkeypatch.setenv("UNBURST_CACHE", str(tmp_path))
    expected = predict(models[".mp4"], 3, folder / "long.mp4")
    monkeypatch.setattr(Trajectories, "resume", None)
    assert [predict(models[".mp4"], n, folder / "long.mp4") for n in (1, 2)] == 2 * [expected]
    monkeypatch.undo()
    monkeypatch.setenv("UNBURST_CACHE", str(tmp_path))
    entries = sorted(tmp_path.iterdir(), key=lambda entry: entry.stat().st_mtime_ns)
    entries[5].write_bytes(entries[5].read_bytes()[:20_000])
    assert predict(models[".mp4"], 1, folder / "long.mp4") == expected


@pytest.mark.parametrize("skips", [(1,), (2, 3)])
def test_tracks_resume_in_fast_video_with_a_pause(tmp_path, skips):
    stamps = [*range(150), *range(9000, 9150)]
    frames = [np.roll(texture(0, 32, 32), n // 2, 1) for n in range(300)]
    video = opened(write_video(tmp_path / "v.mkv", frames, 60, stamps, codec=H264))
    settings = replace(TRACKS, skips=skips, restart=3, stabilize=False, frame_rates=(25, 25))
    whole = join(list(settings.extract(video)))
    times = whole.positions[:, 2]
    parts = np.array([part_at(time, settings.part) for time in times])
    assert (np.diff(times) >= 0).all()
    unbroken = join(list(replace(settings, restart=0).extract(video)))
    assert len(times) == pytest.approx(len(unbroken.positions), rel=0.2)
    for part in (1, 2, 50, parts[-1]):
        later = join(list(settings.resume(video, part)))
        np.testing.assert_array_equal(later.values, whole.values[parts >= part])


def test_a_subclass_is_not_resumed_behind_its_back(folder):
    @dataclass(frozen=True)
    class Own(Spectrogram):
        pass

    sound = Sound.from_file(folder / "long.wav", Reading())
    usual, own = (passes.Division(each(step=0.001), 1.0) for each in (Spectrogram, Own))
    assert (len(usual.spans(sound, 34)), len(own.spans(sound, 34))) == (2, 1)
