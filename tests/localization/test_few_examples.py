"""Partly labelled files: the unlabelled events must be found, and not learned as background."""

import re

import numpy as np
import pytest
from recordings import sensor_recording, write_table
from scenes import write_photos

from unburst import InputError, InputWarning, Localizer, Patches


def small():
    return Localizer(components=8, dimensions=12)


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """One recording with 20 events of each label, and its script."""
    times, values, script = sensor_recording(5, events=40)
    return write_table(tmp_path_factory.mktemp("long") / "long.csv", times, values), script


def verdicts(path, file, rows):
    lines = [",".join(map(str, (file, *row))) for row in rows]
    path.write_text("\n".join(["path,label,start,end,verdict", *lines]) + "\n")
    return path


@pytest.mark.parametrize("examples", [1, 3])
@pytest.mark.filterwarnings("error::unburst.InputWarning")
def test_a_few_examples_at_the_start_of_a_long_recording(sensors, long, tmp_path, examples):
    file, script = long
    rows = [(*event, "yes") for event in script[: 2 * examples]]
    localizer = small().fit(verdicts(tmp_path / "few.csv", file, rows))
    assert localizer.evaluate(sensors / "test.csv").at_threshold.overall.f1 > 0.9
    assert [found.label for found in localizer.predict(file)] == [label for label, *_ in script]
    assert "labelled only in part" in str(localizer.validation_)
    assert "best threshold" not in str(localizer.validation_)


def test_what_is_rejected_is_no_longer_found(long, tmp_path):
    """Every second shake also bulges, and only the verdicts say that those are unwanted."""
    times, values, script = sensor_recording(5, events=40)
    shakes = [event for event in script if event[0] == "shake"]
    for _, start, end in shakes[1::2]:
        values[(times >= start) & (times < end), 1] += 0.15
    file = write_table(tmp_path / "log.csv", times, values)
    first = verdicts(tmp_path / "first.csv", file, [(*event, "yes") for event in shakes[:12:2]])
    more = verdicts(tmp_path / "more.csv", file, [(*event, "no") for event in shakes[1:12:2]])

    def is_found(manifests):
        found = small().fit(manifests).predict(file)
        return [any(start < (d.start + d.end) / 2 < end for d in found) for _, start, end in shakes]

    assert sum(is_found([first])[1::2]) >= 5
    assert is_found([first, more]) == [True, False] * 10


def test_a_complete_stretch_lets_validation_choose(long, tmp_path):
    file, script = long
    rows = [*((*event, "yes") for event in script[:24]), ("", 0, script[23][2] + 1, "complete")]
    report = small().fit(verdicts(tmp_path / "m.csv", file, rows)).validation_
    assert (report.doubt, report.at_threshold.overall.false_alarms) == ("", 0)
    assert report.at_threshold.overall.unchecked == 16
    assert report.mean_ap > 0.9
    assert f"{report.mean_ap:.1%}" in str(report)


@pytest.mark.parametrize("verdict", ["no", "complete"])
def test_a_verdict_outside_its_file_is_refused(long, tmp_path, verdict):
    rows = [(*long[1][0], "yes"), ("shake", 900, 902, verdict)]
    with pytest.raises(InputError, match=r"line 3: 900.0 to 902.0 lies outside"):
        small().fit(verdicts(tmp_path / "m.csv", long[0], rows))


def two_groups(folder, shakes):
    """One group shakes in one channel and the other in the other, by so much."""
    lines = ["path,label,start,end,group"]
    for n in range(2):
        times, values, script = sensor_recording(n, events=16)
        noise = np.random.default_rng(n).normal(0, 0.1, values.shape)
        noise[:, n] += shakes * values[:, 0]
        write_table(folder / f"{n}.csv", times, noise)
        lines += [f"{n}.csv,shake,{start},{end},{n}" for _, start, end in script[::2]]
    (folder / "m.csv").write_text("\n".join(lines))
    return folder / "m.csv"


def test_when_groups_differ_the_training_events_are_still_reported(tmp_path):
    manifest = two_groups(tmp_path, shakes=1)
    counts = small().fit(manifest).evaluate(manifest).at_threshold.overall
    assert (counts.recall, counts.precision > 0.9) == (1, True)


def test_when_validation_finds_too_little_the_threshold_is_a_guess(tmp_path):
    with pytest.warns(InputWarning) as told:
        report = small().fit(two_groups(tmp_path, shakes=0)).validation_
    assert any("the threshold is a guess" in str(each.message) for each in told)
    assert "The threshold is an estimate, since what was learned from some" in str(report)


def test_boxes_from_one_example(tmp_path):
    header, *rows = write_photos(tmp_path / "all.csv", [0]).read_text().splitlines()
    (tmp_path / "one.csv").write_text("\n".join([f"{header},verdict", *(f"{r},yes" for r in rows)]))
    localizer = small().fit(tmp_path / "one.csv")
    result = localizer.evaluate(write_photos(tmp_path / "test.csv", range(20, 24)))
    assert result.mean_ap[0.5] > 0.8
    assert result.at_threshold.overall.f1 > 0.6


def test_events_in_an_unlabelled_file_are_guessed_and_not_learned_as_background(long, tmp_path):
    times, values, script = sensor_recording(6, events=4)
    short = write_table(tmp_path / "short.csv", times, values)
    marked = verdicts(tmp_path / "marked.csv", short, [(*event, "yes") for event in script])
    listed = verdicts(tmp_path / "listed.csv", long[0], [("", "", "", "")])
    for manifests in ([marked, listed], [listed, marked]):
        localizer = small().set_params(extractor=Patches()).fit(manifests)
        assert localizer.validation_.at_threshold.overall.unchecked >= 30
        assert localizer.evaluate([long[0]], [long[1]]).at_threshold.overall.f1 > 0.95


def test_validation_tells_which_group_is_missed(tmp_path):
    """The odd one's events are marked where nothing happens."""
    lines = ["path,label,start,end,group"]
    for n, group in enumerate(["ann", "bob", "cy", "odd"]):
        times, values, script = sensor_recording(n, events=2 if group == "odd" else 10)
        if group == "odd":
            values = np.random.default_rng(n).normal(0, 0.1, values.shape)
        write_table(tmp_path / f"{n}.csv", times, values)
        lines += [f"{n}.csv,{label},{start},{end},{group}" for label, start, end in script]
    (tmp_path / "m.csv").write_text("\n".join(lines))
    report = small().fit(tmp_path / "m.csv").validation_
    counts = {group: (its.events, its.hits) for group, its in report.groups.items()}
    assert counts == {"ann": (10, 10), "bob": (10, 10), "cy": (10, 10), "odd": (2, 0)}
    assert re.search(r"group +events +precision +recall +false alarms\nodd +2 ", str(report))
