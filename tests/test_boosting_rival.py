import numpy as np
from poses import RATE, elsewhere, tracks, wandering

from benchmarks.boosting import rival
from unburst.datasets.reading import Reading


def test_the_rival_finds_a_pose_elsewhere_by_its_distances(tmp_path):
    for part, seeds, place in (("train", (0, 1), np.asarray), ("test", (2,), elsewhere)):
        rows = ["path,label,start,end"]
        for seed in seeds:
            points, events = wandering(seed, 600, 6)
            tracks(place(points[:, :3]), parts=["nose", "ear", "neck"]).to_csv(
                tmp_path / f"{seed}.csv", index_label="frame"
            )
            rows += [f"{seed}.csv,{label},{start},{end}" for label, start, end in events]
        (tmp_path / f"{part}.csv").write_text("\n".join(rows))
    manifests = str(tmp_path / "train.csv"), str(tmp_path / "test.csv")
    assert rival(*manifests, Reading(RATE), distances=True).mean_ap[0.5] >= 0.9
