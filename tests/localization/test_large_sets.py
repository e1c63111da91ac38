"""What training does when there are too many descriptors or events to use them all."""

from scenes import write_photos

from unburst import DenseSift, Localizer
from unburst.features import Scale
from unburst.localization.detect.detector import TwoStages
from unburst.localization.train import corpus, describe, mining
from unburst.localization.train.files import StoredDescriptors
from unburst.media.base import Media


def test_a_sample_gives_the_vocabulary_and_a_part_is_searched(tmp_path, monkeypatch):
    train, test = write_photos(tmp_path / "a.csv", range(8)), write_photos(tmp_path / "b.csv", [20])
    row_bytes, searches, write, search = [], [], StoredDescriptors.write, TwoStages.search

    def measured(file, batches):
        row_bytes.append((stored := write(file, batches)).row.itemsize)
        return stored

    monkeypatch.setattr(describe, "MOST_RAW_BYTES", 0)
    monkeypatch.setattr(describe, "SAMPLED_RAW_BYTES", 0)
    monkeypatch.setattr(corpus, "ENOUGH_EVENTS", 8)
    monkeypatch.setattr(StoredDescriptors, "write", measured)
    monkeypatch.setattr(
        TwoStages, "search", lambda *it: searches.append(it[1].vectors.sums.sum()) or search(*it)
    )
    monkeypatch.setattr(mining, "MOST_ROUNDS", 0)
    localizer = Localizer(components=8, dimensions=12).fit(train)
    assert sum(size > 4 * 128 for size in row_bytes) <= 2
    assert row_bytes.count(2 * (12 + 3) + 8) >= 6  # the projection and a colour, then x and y
    assert 0 < len(set(searches)) < 8
    assert localizer.evaluate(test).mean_ap[0.5] == 1


def test_many_small_boxes_are_described_more_coarsely():
    photos = [Media(name="", size=(1000, 800))] * 10
    zooms = [DenseSift().adapted(photos, Scale(side=side)).zoom for side in (400, 100, 20)]
    assert zooms == [100 / 400, 0.5, 32 / 20]
    assert DenseSift().adapted(photos[:1], Scale(side=100)).zoom == 1
