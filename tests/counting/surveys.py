"""Small surveys with known events, for the tests of counting."""

import csv
import wave
from pathlib import Path

import numpy as np

from unburst import Detection
from unburst.counting.record import SearchRecord
from unburst.datasets import Event, Recording, Searched


def write_silence(name, seconds, tail=b""):
    """`tail` is appended as further chunks."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(name), "wb") as file:
        file.setparams((1, 2, 100, 0, "NONE", ""))
        file.writeframes(bytes(200 * seconds))
    content = Path(name).read_bytes() + tail
    Path(name).write_bytes(b"RIFF" + (len(content) - 8).to_bytes(4, "little") + content[8:])


def write(name, header, *rows):
    Path(name).write_text("\n".join([header, *rows, ""]), encoding="utf-8")


def read(name):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def survey(recall, false_alarms, events=400, files=8, seconds=1500, seed=0):
    """A record of a search, and the true (path, start) of each event, which lasts a second."""
    rng = np.random.default_rng(seed)
    paths = [Path(f"site{n % 2}", f"{n}.wav").absolute() for n in range(files)]
    slots = rng.permutation(files * seconds // 2)[: events + false_alarms]
    places = [(str(paths[slot % files]), 2.0 * (slot // files)) for slot in slots.tolist()]
    found = places[: round(recall * events)] + places[events:]
    record = SearchRecord(
        "found",
        detections=[Detection(path, "call", start, start + 1, 0.9) for path, start in found],
        files=[Searched(f"{p.parent.name}/{p.name}", p, end=seconds) for p in paths],
        labels=["call"],
    )
    return record, places[:events]


def answers(sample, truth):
    """What a careful person would mark in the sample's stretches."""
    files = {}
    for path, (start, end), *_ in sample.stretches:
        recording = files.setdefault(path, Recording(path, Path(path), partial=True))
        recording.complete.append(Event("", start, end))
        inside = (time for name, time in truth if name == path and start <= time + 0.5 < end)
        recording.events += [Event("call", time, time + 1) for time in inside]
    return list(files.values())
