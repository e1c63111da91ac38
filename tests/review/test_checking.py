"""Checking detections in a real browser. The page of `review` and the window of `label` agree."""

import shutil

import numpy as np
import pandas as pd
import pytest
from browsing import click, drag, grip, pixels_of, point, press, rows_of, settle
from footage import write_counter
from PIL import Image
from playwright.sync_api import expect
from recordings import write_table
from sounds import write_sound

from unburst import BoxDetection, BoxEventDetection, Detection
from unburst.datasets import read_dataset, write_detections
from unburst.review import write_page

pytestmark = pytest.mark.filterwarnings("ignore:Moved the earlier")


@pytest.fixture(params=["page", "window"])
def store(request):
    return request.param


@pytest.fixture
def check(store, folder, tmp_path, visit, serve):
    """Asks about these detections. At a threshold of 0, the lowest score is the first."""

    def check(*found, known=()):
        if store == "page":
            write_page(found, tmp_path / "page.html", known, threshold=0)
            return visit((tmp_path / "page.html").as_uri())
        (last := folder / "labels-results/round-1").mkdir(parents=True, exist_ok=True)
        with (last / "found.csv").open("w", encoding="utf-8", newline="") as file:
            write_detections(found, file)
        if isinstance(found[0], BoxEventDetection):
            (last.parent / "settings.json").write_text('{"axes": "txy"}')
        return reopened(visit(serve().address))

    return check


def reopened(tab):
    if tab.is_visible("[data-step=check]"):
        tab.click("[data-step=check]")
    expect(tab.locator("#accept")).to_be_visible()
    settle(tab)
    return tab


@pytest.fixture
def three(check, log):
    labels = ("shake", "tilt", "shake")
    return check(*(Detection(log, labels[n], 9 * n + 4, 9 * n + 6, n + 1) for n in range(3)))


@pytest.fixture
def saved(store, tab, folder, tmp_path):
    """Gives the file of verdicts. A page saves a new one, far from the recordings."""
    files = []

    def saved():
        if store == "window":
            return folder / "labels.csv"
        with tab.expect_download() as download:
            tab.click("#save")
        files.append(tmp_path / f"far/away/{len(files)}-{download.value.suggested_filename}")
        download.value.save_as(files[-1])
        return files[-1]

    return saved


def test_keys_give_verdicts(three, saved):
    press(three, "a", "r", "u", "1", "r")
    expect(three.locator("#checked")).to_have_text("3 of 3 checked")
    assert three.locator("#tally td").all_inner_texts() == ["shake", *"210", "tilt", *"010"]
    assert rows_of(saved()) == [
        "shake 4 6 yes",
        "tilt 13 15 no",
        "shake 13 15 yes",
        "shake 22 24 no",
    ]
    press(three, "Control+z", "u", "?", "x")
    [file] = read_dataset(saved()).recordings
    assert [[row[:3] for row in rows] for rows in (file.events, file.unsure, file.rejected)] == [
        [("shake", 4, 6)],
        [("tilt", 13, 15)],
        [("", 22, 24)],
    ]


def test_edges_move_but_not_past_each_other(three, saved):
    press(three, "Shift+ArrowLeft", "e", "Shift+ArrowRight", "Shift+ArrowRight", "ArrowRight")
    drag(three, grip(three, "start"), point(three, "strip", 0.95))  # the view is from 11 to 17
    # The second has moved so far that it would count beside its detection.
    assert rows_of(saved()) == ["shake 3.97 6.06 yes", "tilt 13 15 no", "tilt 14.97 15 yes"]


def test_a_missed_event_is_added(three, saved):
    drag(three, point(three, "strip", 0.75), point(three, "strip", 0.9))  # of 2 to 8
    [event] = read_dataset(saved()).recordings[0].events
    assert event[:3] == ("shake", pytest.approx(6.5, abs=0.02), pytest.approx(7.4, abs=0.02))
    expect(three.locator("#checked")).to_have_text("0 of 3 checked")


def test_a_new_label_can_be_corrected_after_saving(three, saved):
    three.fill("#new-label", "wern")
    click(three, "#accept")
    first = saved()
    press(three, "ArrowLeft", "l", *"wren", "Enter")
    three.reload()
    settle(three)
    assert {*reopened(three).locator("#choices .name").all_inner_texts()} == {
        "shake",
        "tilt",
        "wren",
    }
    [file] = read_dataset([*{first: 0, saved(): 0}]).recordings
    assert [event[:3] for event in file.events] == [("wren", 4, 6)]


def test_undo_takes_back_what_was_saved(three, saved, check, log):
    press(three, "a", "r")
    first = saved()
    press(three, "u", "u", "ArrowLeft", "a")
    files = [*{first: 0, saved(): 0}]
    [file] = read_dataset(files).recordings
    assert ([event[:3] for event in file.events], file.rejected) == ([("shake", 22, 24)], [])
    again = check(Detection(log, "shake", 4, 6, 1), Detection(log, "tilt", 13, 15, 2), known=files)
    expect(again.locator("#checked")).to_have_text("0 of 2 checked")


def test_a_slip_of_the_hand_answers_nothing_unseen(three, saved):
    three.dblclick("#accept", delay=100)
    settle(three)
    for _ in range(3):
        three.keyboard.down("r")
        settle(three)
    three.keyboard.up("r")
    press(three, "ArrowLeft")
    x, y = grip(three, "end")
    drag(three, (x, y), (x + 2, y + 1))
    assert rows_of(saved()) == ["shake 4 6 yes", "tilt 13 15 no"]

    press(three, "ArrowRight")
    three.mouse.move(*grip(three, "end"))
    three.mouse.down()
    three.mouse.move(*point(three, "strip", 0.75), steps=2)  # the view is from 20 to 26
    three.keyboard.press("a")
    three.mouse.up()
    settle(three)
    [file] = read_dataset(saved()).recordings
    assert [event.end for event in file.events] == pytest.approx([6, 24.5], abs=0.03)


def test_the_grid_takes_one_click_for_each(three, saved):
    click(three, "#tally tr:has-text('shake')", "#toggle-grid")
    expect(three.locator(".tile")).to_have_count(2)
    click(three, ".tile:nth-child(2) [data-verdict=no]", "#accept-rest")
    assert sorted(rows_of(saved())) == ["shake 22 24 no", "shake 4 6 yes"]
    expect(three.locator(".tile")).to_have_count(3)


def test_crowded_boxes_are_accepted_together_and_the_others_asked_next(check, folder, saved):
    Image.new("RGB", (400, 200), "gray").save(photo := folder / "a.png")
    cells = [BoxDetection(str(photo), "cell", 8 * n, 0, 8 * n + 40, 40, 1) for n in range(12)]
    tab = check(*cells[::2])
    expect(tab.locator("#screen .stage .shapes > div")).to_have_count(6)
    press(tab, "r", "Enter")
    verdicts = saved()
    assert [row.split()[-1] for row in rows_of(verdicts)] == ["no", *["yes"] * 5]
    expect(check(*cells, known=verdicts).locator("#checked")).to_have_text("0 of 6 checked")


def test_one_window_is_never_both_yes_and_no(check, log, saved):
    tab = check(Detection(log, "a", 4, 6, 1), Detection(log, "b", 4, 6, 2))
    press(tab, "2")
    expect(tab.locator("#checked")).to_have_text("2 of 2 checked")
    assert rows_of(saved()) == ["a 4 6 no", "b 4 6 yes"]


def test_labels_and_names_stay_text(check, log, saved, folder):
    odd = shutil.move(log, folder / '<img src=x> "é", $data.csv')
    labels = ["</script><b>x</b><!--", '=1+1,"2"', "__proto__", "'@x", "-1", "鳥; &amp;"]
    tab = check(*(Detection(str(odd), s, 4 * n, 4 * n + 2, n + 1) for n, s in enumerate(labels)))
    assert tab.inner_text("#file") == odd.name
    assert tab.locator("#list .name").all_inner_texts() == labels
    press(tab, *"aaaaal", *" +raw  <u>", "Enter")
    verdicts = saved()
    assert [row.rsplit(" ", 3)[0] for row in rows_of(verdicts)] == [
        *(labels[0], "'" + labels[1], labels[2], "''@x", "-1", labels[5], "'+raw <u>")
    ]
    [file] = read_dataset(verdicts).recordings
    assert (file.path, [each.label for each in file.events]) == (odd, [*labels[:5], "+raw <u>"])


def test_a_dated_log_shows_dates_values_and_all_channels(check, folder):
    times = pd.date_range("2027-03-01 08:30", periods=1800, freq="10s", name="time")
    values = 100 * np.arange(1, 13) + np.random.default_rng(0).uniform(0, 9, (1800, 12))
    pd.DataFrame(values, times, [f"c{n}" for n in range(12)]).to_csv(log := folder / "a.csv")
    tab = check(Detection(str(log), "x", 15_000, 15_600, 1))
    expect(tab.locator("#window")).to_have_text("2027-03-01 12:40:00 – 12:50:00")
    assert "12:40:00" in tab.locator("#screen .ticks span").all_inner_texts()
    shown = {float(text) // 100 for text in tab.locator("#screen .scale span").all_inner_texts()}
    assert shown == set(range(1, 13))
    expect(tab.locator("#screen .scale span").last).to_be_in_viewport()


@pytest.mark.parametrize(("rate", "slowing"), [(16_000, 1), (256_000, 8)])
def test_sound_is_seen_and_heard_where_it_is(check, folder, rate, slowing):
    times = np.arange(3 * rate) / rate
    tone = np.sin(2 * np.pi * 3 / 16 * rate * times) * ((times >= 1.5) & (times < 1.6))
    noise = np.random.default_rng(0).normal(0, 0.001, len(times))
    sound = write_sound(folder / "a.wav", 0.2 * tone + noise, rate)
    tab = check(Detection(str(sound), "tone", 1.5, 1.6, 1))  # the view is from 1 to 2.1
    tab.fill("#high", str(rate / 4000))
    click(tab, "#speed", "#speed", "#speed", "#speed")
    tab.wait_for_function("() => viewer.clips.every((clip) => viewer.imageOf(clip.levels))")
    levels = tab.evaluate(
        """() => {
            const { width, height } = viewer.stripCanvas;
            const pixels = (part) => viewer.stripCanvas.getContext("2d").getImageData(...part).data;
            const greens = (...part) => [...pixels(part).filter((_, n) => n % 4 == 1)];
            return [greens(width / 2, 0, 1, height), greens(0, height / 4, width, 1)];
        }"""
    )
    down, across = (np.flatnonzero(np.array(its) > 200) / len(its) for its in levels)
    assert down.mean() == pytest.approx(1 / 4, abs=0.01)  # three quarters of the way to the top
    assert 1 + 1.1 * across[[0, -1]] == pytest.approx((1.5, 1.6), abs=0.015)

    tab.evaluate("""() => {
        viewer.player.stop();
        window.heard = new Promise((tell) => {
            AudioBufferSourceNode.prototype.start = function (when, offset, length) {
                const { sampleRate } = this.buffer, samples = this.buffer.getChannelData(0);
                tell([samples.findIndex((value) => value > 0.3) / sampleRate - offset, length]);
            };
            AudioBufferSourceNode.prototype.stop = () => {};
        });
    }""")
    press(tab, "Shift+Space")
    assert tab.evaluate("heard") == pytest.approx([0, 0.1 * slowing], abs=0.005)


def test_a_band_is_saved_only_if_a_person_has_set_it(check, folder, saved):
    sound = str(write_sound(folder / "a.wav", np.zeros(80_000), 8000))
    tab = check(*(Detection(sound, "x", n, n + 1, n, band=(1000, 2000)) for n in (2, 6)))
    press(tab, "a")
    drag(tab, grip(tab, "high"), point(tab, "strip", 0.5, 0.2))  # the view reaches 3000 Hz
    first, second = read_dataset(saved()).recordings[0].events
    assert (first.band, second.band) == (None, pytest.approx((1000, 2400), rel=0.02))


def frame_number(tab):
    """Read from the stripes of the frame on the screen, which is 2:1 and centred."""
    tab.wait_for_function(
        "() => !viewer.player.isSeeking && viewer.player.reel.film.readyState > 1"
        " && !viewer.player.reel.film.seeking"
    )
    height, width = (stage := pixels_of(tab, "#screen .stage")).shape[:2]
    columns = (width / 2 - height + (np.arange(8) + 0.5) * height / 4).astype(int)
    return (stage[height // 8, columns, 1] > 128) @ (1 << np.arange(8))


def test_video_shows_the_frame_at_an_end_steps_and_has_sound(check, folder, saved):
    video = write_counter(folder / "a.mp4", frames=150, sound="aac")
    tab = check(BoxEventDetection(str(video), "x", 3, 4, 32, 16, 64, 48, 1))
    drag(tab, grip(tab, "end"), point(tab, "strip", 0.76))  # the view is from 1.5 to 5.5
    assert frame_number(tab) == 113
    press(tab, ".", ".", ",")
    assert frame_number(tab) == 114
    expect(tab.locator("#moment")).to_have_text("4.56 s · frame 114")
    assert tab.evaluate("viewer.player.reel.sound").startswith("data:audio")
    drag(tab, grip(tab, "xmax ymax"), point(tab, "stage", 0.5, 0.875))
    [event] = read_dataset(saved()).recordings[0].events
    assert event[1:7] == pytest.approx((3, 4.54, 32, 16, 64, 56), rel=0.01)


@pytest.mark.parametrize(
    "box", [(900, 450, 1800, 1350), (2850, 60, 2910, 120)], ids=["big", "tiny"]
)
def test_a_box_lies_on_its_object(check, folder, box):
    picture = Image.new("RGB", (3000, 1500), "blue")
    picture.paste("red", box)
    picture.save(folder / "a.png")
    tab = check(BoxDetection(str(folder / "a.png"), "x", *box, 1))
    tab.wait_for_function("() => viewer.clips.every((clip) => viewer.imageOf(clip.photo))")
    pixels = pixels_of(tab, "#screen .stage")
    rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 1:].max(axis=2) > 200)
    drawn, stage = (tab.locator(f"#screen {n}").bounding_box() for n in (".selected", ".stage"))
    for reds, start, size in ((columns, "x", "width"), (rows, "y", "height")):
        ends = drawn[start] - stage[start] + np.array([0, drawn[size]])
        assert ends == pytest.approx((reds.min(), reds.max() + 1), abs=4)
    assert drawn["width"] > 50


def test_a_pose_follows_the_end_that_is_moved(check, folder):
    times = np.arange(250) / 25
    points = np.column_stack([times, 0 * times + 5, 0 * times + 2, 0 * times + 6])
    track = write_table(folder / "a.csv", times, points, "time,nose_x,nose_y,tail_x,tail_y")
    tab = check(Detection(str(track), "walk", 4, 6, 1))

    def nose_from_tail():
        tab.wait_for_function("() => !viewer.player.isSeeking")
        stage = pixels_of(tab, "#screen .stage")[50:-5]  # without the legend
        colors = (0x3B, 0x9C, 0xF5), (0xF5, 0x8B, 0x2E)
        nose, tail = (np.argwhere((stage == color).all(axis=2)).mean(axis=0) for color in colors)
        return (nose - tail)[1] / (tail - nose)[0]

    press(tab, "Shift+ArrowRight")
    assert nose_from_tail() == pytest.approx(2, rel=0.05)
    press(tab, "e", "Shift+ArrowRight")
    assert nose_from_tail() == pytest.approx(4, rel=0.05)
