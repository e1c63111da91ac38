"""The window of `unburst label` in a real browser, from no labels to exported counts."""

import csv
import io
import shutil

import numpy as np
import pandas as pd
import pytest
from browsing import click, drag, grip, point, press, rows_of, settle
from PIL import Image
from playwright.sync_api import expect
from recordings import sensor_recording, write_table
from sounds import write_sound

from unburst import InputWarning, count, load
from unburst.datasets import read_dataset


def draw(tab, start, end):
    """From and to these seconds, which must be on view."""
    view = tab.evaluate("viewer.view")
    shares = (np.array([start, end]) - view["start"]) / (view["end"] - view["start"])
    drag(tab, *(point(tab, "strip", share) for share in shares))


def find_more(tab):
    tab.click("#find-more")
    tab.click("text=Check what it found", timeout=300_000)  # a first run compiles
    expect(tab.locator("#accept")).to_be_visible()


def exported(tab, name):
    with tab.expect_download() as download:
        tab.click(f"#exports a[download='{name}']", timeout=60_000)
    return list(csv.DictReader(io.StringIO(download.value.path().read_text())))


def test_from_no_labels_to_counts_with_an_interval(folder, serve, visit):
    shakes = {}
    for n in range(3):
        times, values, script = sensor_recording(n, events=10)
        write_table(folder / f"{n}.csv", times, values)
        shakes[f"{n}.csv"] = [event[1:] for event in script if event[0] == "shake"]
    (folder / "broken.npy").touch()  # it must not stop a round
    (starts := folder.parent / "starts.txt").write_text(
        "path,start_time\n" + "".join(f"{folder / name},2027-05-11 06:00:00\n" for name in shakes)
    )
    tab = visit(serve(starts=starts, shift=2).address)
    tab.click("#find-more")
    expect(tab.locator("#notices")).to_contain_text("mark a few examples first")
    click(tab, "#notices button", "#zoom-all")
    for number, span in enumerate(shakes["0.csv"]):
        draw(tab, *span)
        if not number:
            press(tab, *"shake", "Enter")
    click(tab, "#complete", "#find-more", "#cancel")
    expect(tab.locator("#find-more")).to_be_visible()
    assert not list((folder / "labels-results").iterdir())

    find_more(tab)
    assert load(folder / "labels-results/round-1/model.unburst").labels == ("shake",)
    press(tab, "a")
    tab.click("[data-step=audit]")
    tab.fill("#audit-size", "4")
    tab.click("#draw-audit button")
    expect(tab.locator("#audited")).to_be_visible()
    in_complete_file = tab.evaluate("auditing.stretches.filter(isAudited).length")
    for number in range(in_complete_file, 4):
        expect(tab.locator("#checked")).to_have_text(f"{number} of 4 audited")
        settle(tab)
        expect(tab.locator("#screen .open")).to_have_count(0)
        stretch = tab.evaluate("auditing.current")
        marked = tab.evaluate("marksIn(viewer.path, 'yes')")
        for start, end in shakes[stretch["path"]]:
            is_marked = any(abs(mark["start"] - start) < 1 for mark in marked)
            if stretch["start"] <= (start + end) / 2 < stretch["end"] and not is_marked:
                draw(tab, start, end)
        press(tab, "Enter")
    tab.click("#steps [data-step=finish]")
    [total] = exported(tab, "counts.csv")
    assert float(total["low"]) <= 15 <= float(total["high"])
    assert int(total["count"]) == 15
    assert [row["path"] for row in exported(tab, "events.csv")] == sorted([*shakes] * 5)
    found, sample = (folder / "labels-results/round-1" / f"{n}.csv" for n in ("found", "audit"))
    with pytest.warns(InputWarning, match="predict failed on"):
        by_command = count(found, folder / "labels.csv", audit=sample).totals
    assert (by_command["count"][0], by_command["high"][0]) == (15, float(total["high"]))
    expect(tab.locator("#plot")).to_be_visible()

    # A later model has seen the audit's answers, so the estimate must not use it.
    shutil.copytree(folder / "labels-results/round-1", later := folder / "labels-results/round-2")
    (later / "audit.csv").unlink()
    (later / "found.csv").write_text("path,label,start,end,score\n")
    tab.select_option("#by", "file")
    expect(tab.locator("#remarks")).to_contain_text("rest on round 1")
    by_file = [(row["file"], row["count"]) for row in exported(tab, "counts.csv")]
    assert by_file == [(name, "5") for name in shakes]
    tab.select_option("#by", "hour")
    expect(tab.locator("#remarks")).to_contain_text("the list of starts")
    assert [(row["hour"], row["count"]) for row in exported(tab, "counts.csv")] == [("8", "15")]


def test_whole_files_are_labelled_checked_and_counted(folder, serve, visit):
    times, noise = np.arange(200) / 50, np.random.default_rng(0)
    for n in range(8):
        values = noise.normal(0, 0.1, (200, 2)) + np.sin(times * (4, 40)[n % 2])[:, None]
        write_table(folder / f"{n}.csv", times, values)
    tab = visit(serve().address)
    with tab.expect_navigation():
        tab.select_option("#task", label="whole files")
    press(tab, "l", *"slow", "Enter", "ArrowDown", "l", *"fast", "Enter")
    press(tab, *["ArrowDown", "1", "ArrowDown", "2"] * 2)
    find_more(tab)
    expect(tab.locator("#checked")).to_have_text("0 of 2 checked")
    tab.fill("#new-label", "odd")
    click(tab, "#accept")
    tab.click("[data-step=finish]")
    counts = {row["label"]: (row["count"], row["checked"]) for row in exported(tab, "counts.csv")}
    assert counts.pop("odd") == ("1", "1")
    assert sorted(counts.values()) == [("3", "3"), ("4", "3")]


def test_a_sound_is_marked_with_a_band_and_the_mark_changed(folder, serve, visit):
    write_sound(folder / "a.wav", np.random.default_rng(0).normal(0, 0.1, 80_000), 8000)
    tab, labels = visit(serve().address), folder / "labels.csv"

    def event():
        [only] = read_dataset(labels).recordings[0].events
        return only.label, pytest.approx([*only.window, *only.band], rel=0.03)

    drag(tab, point(tab, "strip", 0.2, 0.25), point(tab, "strip", 0.4, 0.5))
    press(tab, *"song", "Enter")
    assert event() == ("song", [2, 4, 2000, 3000])
    tab.mouse.click(*point(tab, "strip", 0.3, 0.4))
    drag(tab, point(tab, "strip", 0.3, 0.4), point(tab, "strip", 0.5, 0.4))
    drag(tab, grip(tab, "end low"), point(tab, "strip", 0.7, 0.75))
    press(tab, "l", *"call", "Enter")
    assert event() == ("call", [4, 7, 1000, 3000])
    press(tab, "Delete", "+", "c")
    assert rows_of(labels) == ["2.5 7.5 complete"]
    press(tab, "u", "u", "u")
    assert event() == ("song", [4, 7, 1000, 3000])


def test_a_box_is_drawn_in_a_zoomed_photo(folder, serve, visit):
    Image.new("RGB", (800, 400), "gray").save(folder / "a.png")
    tab = visit(serve().address)
    press(tab, "l", *"cell", "Enter", "+")
    drag(tab, point(tab, "stage", 0.5, 0.5), point(tab, "stage", 0.6, 0.6))
    press(tab, "0", "c")
    [photo] = read_dataset(folder / "labels.csv").recordings
    [box] = photo.events
    assert (photo.partial, box.window[:2]) == (False, pytest.approx((400, 200), abs=1))
    assert 40 <= box.xmax - box.xmin < 50


def test_a_missing_rate_is_asked_for_and_remembered(folder, serve, visit):
    pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=[*"ab"]).to_csv(
        folder / "a.csv", index=False
    )
    tab = visit(serve().address, settles=False)
    tab.select_option("#option-name", "--rate")
    tab.fill("#option-value", "25")
    tab.keyboard.press("Enter")
    expect(tab.locator("#window")).to_have_text("0.00 s – 4.00 s")
    expect(visit(serve().address).locator("#window")).to_have_text("0.00 s – 4.00 s")


def test_other_label_files_are_shown_and_stay_as_they_are(folder, log, serve, visit):
    (theirs := folder / "labels.csv").write_text(text := "path,label,start,end\nlog.csv,old,3,9\n")
    (folder / "found.csv").write_text("path,label,start,end,score\nlog.csv,guess,20,22,0.9\n")
    tab = visit(serve().address)
    expect(tab.locator("#screen .strip .shapes span")).to_have_text(["old"])
    tab.click("#tally .name")
    expect(tab.locator("#remark")).to_contain_text("another label file")
    press(tab, "Delete", "Escape")
    draw(tab, 10, 12)
    assert (theirs.read_text(), len(rows_of(folder / "labels-checked.csv"))) == (text, 1)


def test_two_tabs_and_a_stale_spreadsheet_lose_nothing(folder, log, serve, visit):
    tab, labels = visit(serve().address), folder / "labels.csv"
    press(tab, "l", "x", "Enter")
    draw(tab, 1, 3)
    stale = labels.read_text()
    with tab.context.new_page() as other:
        other.goto(tab.url)
        expect(other.locator("#choices .current")).to_be_visible()
        settle(other)
        draw(other, 5, 7)
    draw(tab, 9, 11)
    expect(tab.locator("#tally td").last).to_have_text("3")
    labels.write_text(stale + "log.csv,x,20,21,yes\n")
    click(tab, "text=Put back")
    assert [round(float(row.split()[1])) for row in rows_of(labels)] == [1, 20, 5, 9]


def test_the_screen_confirms_only_what_is_on_disk(folder, log, serve, visit, monkeypatch):
    tab = visit(serve().address)
    press(tab, "l", "x", "Enter")
    draw(tab, 1, 3)

    def fill_the_disk(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fill_the_disk)
        draw(tab, 5, 7)
    expect(tab.locator("#notices")).to_contain_text("That was not saved")
    expect(tab.locator("#screen .strip .shapes div")).to_have_count(1)
    draw(tab, 9, 11)
    assert [round(float(row.split()[1])) for row in rows_of(folder / "labels.csv")] == [1, 9]
