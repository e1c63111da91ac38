"""Training on more unlabelled time than it reads."""

import shutil

import numpy as np
import pytest
from sounds import RATE, sweep, write_sound

from unburst import InputError, Localizer, Spectrogram
from unburst.localization import memory
from unburst.localization.train import files

SECONDS = 600


def small():
    return Localizer(Spectrogram(contrast="peaks"), components=8, dimensions=8)


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """A long sound with a call every 10 s, and the same cut into clips."""
    folder, rng = tmp_path_factory.mktemp("night"), np.random.default_rng(0)
    samples, starts = rng.normal(0, 0.01, SECONDS * RATE), np.arange(4, SECONDS, 10)
    for start in starts:
        call = rng.uniform(0.05, 0.1) * sweep(RATE, 0.1, 1500, 2500)
        samples[start * RATE :][: len(call)] += call
    write_sound(folder / "long.wav", samples, RATE)
    for n, clip in enumerate(np.split(samples, len(starts))):
        write_sound(folder / f"{n}.wav", clip, RATE)
    marked = {
        "long": [f"long.wav,call,{start},{start + 0.1},yes" for start in starts[::12]],
        "clips": [
            f"{n}.wav,,,," if n % 12 else f"{n}.wav,call,4,4.1,yes" for n in range(len(starts))
        ],
    }
    for name, rows in marked.items():
        (folder / f"{name}.csv").write_text("\n".join(["path,label,start,end,verdict", *rows]))
    return folder, starts


@pytest.mark.parametrize("manifest", ["long.csv", "clips.csv"])
def test_excerpts_bound_the_disk_and_find_the_same(night, manifest, monkeypatch, bytes_written):
    folder, starts = night

    def train():
        before = bytes_written()
        return small().fit(folder / manifest), bytes_written() - before

    with monkeypatch.context() as patch:
        patch.setattr(files, "MOST_UNLABELLED_CELLS", 8000)  # of 60,000
        train()  # a first run also writes the compiled kernels
        localizer, written = train()
    whole, written_for_all = train()
    assert 0.3 < written / written_for_all < 0.4  # a fifth of the descriptors, and the tables
    found = localizer.predict(folder / "long.wav")
    assert [each.start for each in found] == pytest.approx(starts, abs=0.05)
    # Half of what is read lies around the marks, and must not be scaled up as the rest is.
    assert localizer.model.views[0].rates == pytest.approx(whole.model.views[0].rates, rel=0.3)


def test_only_a_fully_labelled_sound_is_too_long(night, tmp_path, monkeypatch):
    folder, starts = night
    monkeypatch.setattr(files, "MOST_UNLABELLED_CELLS", 8000)
    monkeypatch.setattr(memory, "MOST_CELLS", 30_000)  # of 60,000
    shutil.copy(folder / "long.wav", tmp_path / "partly.wav")
    shutil.copy(folder / "long.wav", tmp_path / "fully.wav")
    rows = ["path,label,start,end,verdict"]
    rows += [f"partly.wav,call,{start},{start + 0.1},yes" for start in starts[::12]]
    (manifest := tmp_path / "labels.csv").write_text("\n".join(rows))
    assert small().fit(manifest).labels == ("call",)

    rows += [f"fully.wav,call,{start},{start + 0.1},yes" for start in starts]
    manifest.write_text("\n".join([*rows, "fully.wav,,,,complete"]))
    with pytest.raises(InputError, match=r"fully\.wav: it lasts more than 30,000 cells") as raised:
        small().fit(manifest)
    assert "partly.wav" not in str(raised.value)
