import io
import json

import av
import numpy as np
import pytest

from unburst.datasets import (
    BoxDetection,
    BoxEventDetection,
    Detection,
    InputError,
    write_activitynet,
    write_webvtt,
)


def written(write, detections, *arguments, **options):
    write(iter(detections), file := io.StringIO(), *arguments, **options)
    return file.getvalue()


def test_activitynet_results():
    path = "videos/v_5wOmHw6Boj8.mp4"
    detections = [
        Detection(path, "café", *np.float32([1, 2.5, 0.25])),
        BoxEventDetection(path, "run", 3, 4, 0, 0, 9, 9, 0.75),
    ]
    others = [path, "v_123456789.mkv", "take.2.avi"]
    assert json.loads(written(write_activitynet, detections, others)) == {
        "version": "VERSION 1.3",
        "results": {
            "5wOmHw6Boj8": [
                {"label": "run", "score": 0.75, "segment": [3, 4]},
                {"label": "café", "score": 0.25, "segment": [1, 2.5]},
            ],
            "v_123456789": [],
            "take.2": [],
        },
        "external_data": {"used": False, "details": ""},
    }


def test_activitynet_ids_follow_the_annotations(tmp_path):
    truth = {"version": "mine", "database": {"a": {}, "v_b": {}, "v_5wOmHw6Boj8": {}}}
    (file := tmp_path / "truth.json").write_text(json.dumps(truth))
    paths = ["v_a.mp4", "b.mp4", "v_5wOmHw6Boj8.mp4"]
    content = json.loads(written(write_activitynet, [], paths, annotations=file))
    assert (content["version"], list(content["results"])) == ("mine", list(truth["database"]))


@pytest.mark.parametrize("other", ["b/5wOmHw6Boj8.mp4", "a/v_5wOmHw6Boj8.avi"])
def test_ambiguous_ids_are_refused(other):
    with pytest.raises(InputError, match="the same id, '5wOmHw6Boj8'"):
        written(write_activitynet, [Detection("a/5wOmHw6Boj8.mp4", "x", 0, 1, 1)], [other])


@pytest.mark.parametrize("write", [write_activitynet, write_webvtt])
def test_boxes_have_no_times(write):
    with pytest.raises(InputError, match=r"a\.jpg: boxes have no times"):
        written(write, [BoxDetection("a.jpg", "x", 0, 0, 5, 5, 1)])


def test_ffmpeg_reads_the_subtitles(tmp_path):
    detections = [
        Detection("a", "<b>R&D</b> --> é\n\nNOTE", 3599.9996, 3661.5, 0.5),
        Detection("a", "brief", 2, 2.0001, -1.234),
        BoxEventDetection("a", "run", -0.2, 2.5, 80, 60, 240, 200, 0.9),
    ]
    text = written(write_webvtt, detections, (640, 480))
    assert "00:00:00.000 --> 00:00:02.500 position:25% line:12% align:center\n" in text
    (tmp_path / "a.vtt").write_text(text, encoding="utf-8")
    with av.open(tmp_path / "a.vtt") as container:
        packets = [packet for packet in container.demux() if packet.size]
        cues = [(p.pts, p.duration, p.decode()[0].dialogue.decode()) for p in packets]
    assert cues == [
        (0, 2500, "run (0.90)"),
        (2000, 1, "brief (-1.23)"),
        (3_600_000, 61_500, "<b>R&D</b> --> é NOTE (0.50)"),
    ]


def test_subtitles_are_for_one_video():
    assert written(write_webvtt, []) == "WEBVTT\n"
    with pytest.raises(InputError, match="a and b: subtitles are for one video"):
        written(write_webvtt, [Detection(name, "x", 0, 1, 1) for name in "ab"])
