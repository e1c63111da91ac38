import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from surveys import answers, read, survey, write, write_silence

import unburst
from unburst import Detection, InputError, InputWarning
from unburst.counting import read_sample
from unburst.counting.record import SearchRecord
from unburst.datasets import BoxEventDetection, Event, Searched

pytestmark = pytest.mark.filterwarnings("ignore::unburst.InputWarning")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def play(record, truth, seed, **options):
    sample = unburst.audit(record, seconds=30, seed=seed)
    return unburst.count(record, answers(sample, truth), audit=sample, **options)


@pytest.mark.parametrize(
    ("recall", "false_alarms", "most_error"), [(0.95, 20, 0.5), (0.5, 50, 1), (0, 400, 1.25)]
)
def test_intervals_hold_however_poor_the_model(recall, false_alarms, most_error):
    record, truth = survey(recall, false_alarms)
    tables = pd.concat(play(record, truth, seed).table for seed in range(60))
    even = 400 * np.sqrt(0.9 / 40)  # for 400 stretches, with a Poisson count of 1 in each
    assert ((tables["low"] <= 400) & (tables["high"] >= 400)).mean() >= 0.9
    assert np.sqrt(np.mean((tables["estimate"] - 400) ** 2)) < most_error * even
    assert tables["estimate"].mean() == pytest.approx(400, abs=most_error * even * 3 / 60**0.5)
    assert (tables["high"] - tables["low"]).mean() < 6 * most_error * even


def test_an_audit_of_everything_is_exact():
    record, truth = survey(0.75, 10, events=40, files=2, seconds=210)
    counts = play(record, truth, 0, by="folder")
    figures = counts.totals[["count", "estimate", "low", "high", "precision", "recall"]]
    assert figures.to_numpy().tolist() == [[40, 40, 40, 40, 0.75, 0.75]]
    assert counts.table["low"].equals(counts.table["high"])
    assert "exact" in str(counts)


def test_precision_passes_over_a_detection_whose_event_lies_outside():
    record, _ = survey(0, 0, files=1)
    found = [
        Detection(str(record.files[0].path), "call", t - 1.25, t + 0.75, 1)
        for t in range(30, 1500, 30)
    ]
    found += [each._replace(start=each.start - 10, end=each.end - 10) for each in found]
    record = record._replace(detections=found)
    sample = unburst.audit(record, seconds=30, size=20)
    truth = [(each.path, each.start + 1) for each in found]  # which end with their detections
    assert unburst.count(record, answers(sample, truth), audit=sample).totals["precision"][0] == 1


def test_boxes_in_a_video_are_audited_in_time():
    path = Path("a.mp4").absolute()
    path.touch()
    found = [BoxEventDetection(str(path), "x", t, t + 1, 0, 0, 9, 9, 1) for t in range(0, 40, 4)]
    record = SearchRecord("found", "txy", found, files=[Searched("a.mp4", path, (20, 20), end=40)])
    unburst.audit(record).save("sample.csv")
    event = pd.DataFrame(found[:1]).assign(verdict="yes")
    sheet = pd.concat([pd.read_csv("sample.csv").assign(verdict="complete"), event])
    sheet.to_csv("sample.csv", index=False)
    totals = unburst.count(record, audit="sample.csv").totals
    assert totals[["count", "high", "precision", "recall"]].to_numpy().tolist() == [[1, 1, 0.1, 1]]


def test_groups_get_estimates_where_they_hold_enough_of_the_sample():
    record, truth = survey(0.9, 40)
    table = play(record, truth, 0, by="folder").table
    true = Counter(Path(path).parent.name for path, _ in truth)
    assert all(row.low <= true[row.folder] <= row.high for row in table.itertuples())
    record, truth = survey(0.9, 40, files=40, seconds=300)
    counts = play(record, truth, 0, by="file")
    assert counts.table["estimate"].isna().any()
    assert "fewer than 5 stretches" in str(counts)


def test_a_larger_sample_keeps_the_stretches_and_halves_the_interval():
    record, truth = survey(0.5, 1000, events=2000, seconds=7500)
    widths = {}
    size = int(re.search(r"a size of (\d+)", str(play(record, truth, 0)))[1])
    for seed in range(6):
        small, large = (unburst.audit(record, seconds=30, seed=seed, size=n) for n in (40, size))
        assert set(small.stretches) < set(large.stretches)
        for sample in (small, large):
            [row] = unburst.count(record, answers(sample, truth), audit=sample).table.itertuples()
            widths.setdefault(len(sample.stretches), []).append(row.high - row.low)
    assert np.mean(widths[size]) / np.mean(widths[40]) == pytest.approx(0.5, abs=0.08)


def test_a_sample_without_events_is_not_sure_of_zero():
    record, _ = survey(0, 0)
    counts = play(record, [], 0)
    assert counts.table[["estimate", "low"]].to_numpy().tolist() == [[0, 0]]
    assert counts.table["high"][0] > 3 * 9  # the rule of three, for a tenth of the stretches
    assert "too few events" in str(counts)


def test_one_unanswered_stretch_withholds_the_estimate():
    record, truth = survey(0.9, 40)
    sample = unburst.audit(record, seconds=30)
    said = answers(sample, truth)
    _, start, end, *_ = said[0].complete.pop()
    said[0].complete += [Event("", start, start + 10), Event("other", start, end)]
    with pytest.warns(InputWarning, match="1 of 40 stretches are unanswered"):
        assert unburst.count(record, said, audit=sample).table["estimate"].isna().all()
    assert sum(sample.answered(said)) == 39
    said[0].complete.append(Event("call", start + 10, end))
    assert unburst.count(record, said, audit=sample).table["estimate"].notna().all()


def test_a_model_that_has_learned_the_answers_is_not_believed():
    """It is right in the sample, and finds nothing elsewhere."""
    record, truth = survey(0.5, 50)
    estimates = []
    for seed in range(20):
        sample = unburst.audit(record, seconds=30, seed=seed)
        said = answers(sample, truth)
        learned = [Detection(each.name, *e[:3], 1.0) for each in said for e in each.events]
        retrained = record._replace(detections=learned)
        with pytest.warns(InputWarning, match="not the detections"):
            totals = unburst.count(retrained, said, audit=sample).totals
        estimates.append(totals["estimate"][0])
    assert np.mean(estimates) == pytest.approx(400, rel=0.1)
    assert totals["recall"].isna().all()
    again = unburst.audit(record._replace(detections=record.detections[1:]), seconds=30, seed=seed)
    assert (
        len({each[:2] for each in again.stretches} & {each[:2] for each in sample.stretches}) < 15
    )
    with pytest.raises(InputError, match="other files"):
        unburst.count(record._replace(files=record.files[1:], detections=[]), audit=sample)


@pytest.fixture
def sheet(told):
    """A sample of a file with an event every ten seconds, of which the model finds half."""
    write_silence("é.wav", 1000)
    rows = (f"é.wav,x,{n + 1},{n + 2},0.9" for n in range(0, 1000, 20))
    write("found.csv", "path,label,start,end,score", *rows)
    assert told("audit", "found.csv", "--seconds", 20, "--size", 20, "-o", "sample.csv")[0] == 0
    stretches = pd.read_csv("sample.csv").assign(verdict="complete")
    copies = [stretches.assign(start=stretches.start + late) for late in (1.0, 11.0)]
    events = pd.concat(each.assign(end=each.start + 1, label="x", verdict="yes") for each in copies)
    return pd.concat([stretches, events], ignore_index=True)


def test_a_spreadsheet_can_answer(sheet, told):
    assert told("audit", "found.csv", "-o", "sample.csv")[0] == 0  # it holds no answers yet
    shuffled = sheet.sample(frac=1, random_state=0)
    shuffled.to_csv("sample.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    status, out, _ = told("count", "found.csv", "--audit", "sample.csv", "-o", "counts.csv")
    [row] = read("counts.csv")
    assert (status, row["count"], row["checked"], row["estimate"]) == (0, "70", "40", "100.0")
    assert re.search(r"100% +50%", out)
    assert "holds annotations" in told("audit", "found.csv", "-o", "sample.csv")[2][-1]


@pytest.mark.parametrize(
    "change",
    [
        lambda sheet: sheet.drop(index=3),
        lambda sheet: sheet.drop(columns="among"),
        lambda sheet: sheet.assign(among=7),
        lambda sheet: sheet.replace({"verdict": {"yes": ""}}),
        lambda sheet: sheet.assign(stratum=sheet.stratum[::-1].to_numpy()),
        lambda sheet: sheet.assign(stratum="x"),
    ],
)
def test_a_damaged_sample_is_refused(sheet, change):
    change(sheet).to_csv("sample.csv", index=False)
    with pytest.raises(InputError, match=r"sample\.csv"):
        unburst.count("found.csv", audit="sample.csv")


def test_tiles_cover_each_photo_once():
    Image.new("RGB", (330, 210)).save("a.png")
    corners = [(x, y, x + 10, y + 10) for x in range(5, 320, 30) for y in range(5, 200, 30)]
    rows = [f"a.png,cell,{','.join(map(str, each))}" for each in corners]
    header = "path,label,xmin,ymin,xmax,ymax"
    write("found.csv", header, *rows[::2])
    unburst.audit("found.csv", size=100).save("all.csv")
    covered = np.zeros((330, 210))
    for tile in read_sample("all.csv").stretches:
        xmin, ymin, xmax, ymax = map(int, tile.window)
        covered[xmin:xmax, ymin:ymax] += 1
    assert (covered == 1).all()

    unburst.audit("found.csv", size=20).save("sample.csv")
    halves = "a.png,,0,0,150,210,complete", "a.png,,150,0,330,210,complete"
    write("v.csv", f"{header},verdict", *halves, *(f"{row},yes" for row in rows))
    [row] = unburst.count("found.csv", "v.csv", audit="sample.csv").table.itertuples()
    assert row.low <= len(rows) <= row.high < 1.6 * len(rows)
    with pytest.raises(InputError, match="leave --seconds out"):
        unburst.audit("found.csv", seconds=3)
