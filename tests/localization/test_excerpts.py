"""Training on more unlabelled time than it reads."""

import numpy as np
import pytest
from sounds import RATE, sweep, write_sound

from unburst import Localizer, Spectrogram
from unburst.localization.train import files

SECONDS, ONE_VIEW = 600, Spectrogram(contrast="peaks")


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
def test_excerpts_bound_the_disk_and_find_the_same(night, manifest, monkeypatch):
    (folder, starts), rows = night, []
    monkeypatch.setattr(files, "MOST_UNLABELLED_CELLS", 8000)  # of 60,000
    write = files.StoredDescriptors.write

    def counted(file, batches):
        stored = write(file, batches)
        rows.append(stored.count * (file.suffix == ""))
        return stored

    monkeypatch.setattr(files.StoredDescriptors, "write", counted)
    localizer = Localizer(ONE_VIEW, components=8, dimensions=8).fit(folder / manifest)
    assert 8000 < sum(rows) < 20_000
    found = localizer.predict(folder / "long.wav")
    assert [each.start for each in found] == pytest.approx(starts, abs=0.05)
    # Half of what is read lies around the marks, and must not be scaled up as the rest is.
    monkeypatch.undo()
    whole = Localizer(ONE_VIEW, components=8, dimensions=8).fit(folder / manifest)
    assert localizer.model.views[0].rates == pytest.approx(whole.model.views[0].rates, rel=0.3)
