"""The page in a real browser, used as a person would."""

import csv
import re
import shutil

import numpy as np
import pytest
from browsing import open_browser
from footage import write_counter
from PIL import Image
from playwright.sync_api import expect
from recordings import sensor_recording, write_table
from sounds import write_sound

from unburst import BoxDetection, BoxEventDetection, Detection, load
from unburst.datasets import read_dataset
from unburst.review import write_page


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_context(offline=True, viewport={"width": 1100, "height": 700}).new_page()


@pytest.fixture
def visit(tab):
    """Opens a page, which must neither fail nor ask for anything that is not in it."""
    complaints = []
    listeners = {
        "pageerror": lambda error: complaints.append(error),
        "console": lambda message: message.type == "error" and complaints.append(message.text),
        "request": lambda asked: (
            asked.is_navigation_request()
            or asked.url.startswith(("data:", "blob:"))
            or complaints.append(asked.url)
        ),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def visit(path):
        tab.goto(path.as_uri())
        return tab

    yield visit
    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not complaints


@pytest.fixture
def review(tmp_path, visit):
    """Opens a page of these detections. At a threshold of 0, the lowest score is the first."""

    def review(*found):
        write_page(found, tmp_path / "page.html", threshold=0)
        return visit(tmp_path / "page.html")

    return review


@pytest.fixture
def log(tmp_path):
    return str(write_table(tmp_path / "log.csv", *sensor_recording(0)[:2]))


@pytest.fixture
def three(review, log):
    labels = ("shake", "tilt", "shake")
    return review(*(Detection(log, labels[n], 9 * n + 4, 9 * n + 6, n + 1) for n in range(3)))


@pytest.fixture
def save(tab, tmp_path):
    """Saves far from the recordings, and gives the file."""

    def save():
        with tab.expect_download() as download:
            tab.click("#save")
        download.value.save_as(path := tmp_path / "far/away" / download.value.suggested_filename)
        return path

    return save


def rows_of(path):
    """Without the header and the paths."""
    with path.open(encoding="utf-8", newline="") as file:
        return [" ".join(row[1:]) for row in csv.reader(file)][1:]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def drag(page, edges, area, x, y=0.5):
    """To these shares of the area's width and height."""
    grip = page.locator(f'[data-edges="{edges}"]').bounding_box()
    whole = page.locator(area).bounding_box()
    page.mouse.move(grip["x"] + grip["width"] / 2, grip["y"] + grip["height"] / 2)
    page.mouse.down()
    page.mouse.move(whole["x"] + x * whole["width"], whole["y"] + y * whole["height"], steps=2)
    page.mouse.up()


def pixels_of(page, selector):
    """(rows, columns, RGB) of an image or a video, as the browser has decoded it."""
    script = """async (source) => {
        await source.decode?.();
        const picture = await createImageBitmap(source);
        const context = new OffscreenCanvas(128, 64).getContext("2d");
        context.imageSmoothingQuality = "high";
        context.drawImage(picture, 0, 0, 128, 64);
        return context.getImageData(0, 0, 128, 64).data.join();
    }"""
    values = page.eval_on_selector(selector, script).split(",")
    return np.array(values, int).reshape(64, 128, 4)[..., :3]


def frame_number(page):
    return (pixels_of(page, "#video")[16, 8::16, 1] > 128) @ (1 << np.arange(8))


def test_keys_give_verdicts_that_survive_a_reload(three, save):
    press(three, "a", "r", "u", "1")
    three.reload()
    expect(three.locator("#checked")).to_have_text("2 of 3 checked")
    press(three, "r")
    assert three.locator("#counts td").all_inner_texts() == ["shake", *"210", "tilt", *"010"]
    assert rows_of(save()) == [
        *("shake 4 6 yes", "tilt 13 15 no", "shake 13 15 yes", "shake 22 24 no"),
    ]
    three.reload()
    press(three, "Control+z", "u")
    assert rows_of(saved := save()) == ["shake 4 6 yes"]
    assert re.fullmatch(r"page-verdicts-\d{4}-\d\d-\d\d-\d{6}\.csv", saved.name)


@pytest.mark.filterwarnings("ignore::unburst.InputWarning")
def test_a_second_file_takes_back_what_the_first_said(three, save):
    press(three, "2", "a")
    first = (saved := save()).rename(saved.with_name("first.csv"))
    press(three, "u", "u", "a", "a")
    [recording] = read_dataset([first, save()]).recordings
    assert sorted((e.label, *e.window) for e in recording.events) == [
        ("shake", 4, 6),
        ("tilt", 13, 15),
    ]


def test_two_tabs_share_their_verdicts(three, save):
    with three.context.new_page() as other:
        other.goto(three.url)
        press(other, "ArrowRight", "r")
        expect(three.locator("#checked")).to_have_text("1 of 3 checked")
    press(three, "a")
    assert rows_of(save()) == ["shake 4 6 yes", "tilt 13 15 no"]


def test_a_browser_that_keeps_nothing_says_so(three):
    three.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    press(three, "a")
    expect(three.locator("#notice")).to_contain_text("Save before you leave")
    press(three, "s")


def test_the_mouse_does_all_that_the_keys_do(three, save):
    drag(three, "end", "#strip", 0.75)  # the view is from 2 to 8
    three.click("#next")
    three.click("#accept")
    three.click("#undo")
    three.click("#reject")
    three.click("#choices button:has-text('tilt')")
    [file] = read_dataset(save()).recordings
    assert [(each.label, each.start) for each in file.events] == [("shake", 4), ("tilt", 22)]
    assert file.events[0].end == pytest.approx(6.5, abs=0.02)
    assert [each[:3] for each in file.rejected] == [("tilt", 13, 15), ("shake", 22, 24)]


def test_keys_move_an_end_but_not_past_the_other(three, save):
    press(three, "Shift+ArrowLeft", "e", "Shift+ArrowRight", "Shift+ArrowRight", "ArrowRight")
    drag(three, "start", "#strip", 0.95)
    assert rows_of(save()) == ["shake 3.97 6.06 yes", "tilt 14.97 15 yes"]


def test_a_held_key_judges_once_and_a_label_can_be_checked_alone(three):
    three.click("#counts tr:has-text('shake')")
    for _ in range(3):
        three.keyboard.down("a")
    three.keyboard.up("a")
    expect(three.locator("#checked")).to_have_text("1 of 3 checked")
    expect(three.locator("#window")).to_have_text("22.00 s – 24.00 s")


def test_one_window_is_never_saved_as_both_yes_and_no(review, log, save):
    page = review(Detection(log, "a", 4, 6, 1), Detection(log, "b", 4, 6, 2))
    press(page, "2", "r")
    assert rows_of(save()) == ["a 4 6 no", "b 4 6 yes"]


def test_labels_and_names_stay_text(review, log, save, tmp_path):
    odd = shutil.copy(log, tmp_path / '<img src=x> "é", $data.csv')
    labels = ["</script><b>x</b><!--", '=1+1,"2"', "__proto__", "'@x", "-1", "鳥; &amp;"]
    page = review(*(Detection(str(odd), s, 4 * n, 4 * n + 2, n + 1) for n, s in enumerate(labels)))
    assert page.inner_text("#file") == odd.name
    assert page.locator("#queue .name").all_inner_texts() == labels
    press(page, *"aaaaal")
    page.keyboard.type(" +raw  <u>\n")
    saved = save()
    assert [row.rsplit(" ", 3)[0] for row in rows_of(saved)] == [
        *(labels[0], "'" + labels[1], labels[2], "''@x", "-1", labels[5], "'+raw <u>")
    ]
    [file] = read_dataset(saved).recordings
    assert (file.path, [each.label for each in file.events]) == (odd, [*labels[:5], "+raw <u>"])


@pytest.mark.parametrize(("rate", "slowing"), [(16_000, 1), (256_000, 8)])
def test_sound_is_seen_and_heard_where_it_is(review, tmp_path, rate, slowing):
    times = np.arange(3 * rate) / rate
    tone = np.sin(2 * np.pi * 3 / 16 * rate * times) * ((times >= 1.5) & (times < 1.6))
    noise = np.random.default_rng(0).normal(0, 0.001, len(times))
    sound = write_sound(tmp_path / "a.wav", 0.2 * tone + noise, rate)
    page = review(Detection(str(sound), "tone", 1.5, 1.6, 1))  # the view is from 1 to 2.1
    levels = pixels_of(page, "#spectrogram").sum(axis=2)
    row, top = levels[:, 64].argmax(), page.evaluate("shown.clip.hertz")
    assert (1 - (row + 0.5) / 64) * top == pytest.approx(3 / 16 * rate, rel=0.04)
    columns = np.flatnonzero(levels[row] > 0.8 * levels.max())
    assert 1 + 1.1 / 128 * (columns[[0, -1]] + (0, 1)) == pytest.approx((1.5, 1.6), abs=0.015)

    page.evaluate("""() => {
        window.heard = new Promise((tell) => {
            AudioBufferSourceNode.prototype.start = function (when, offset, length) {
                const { sampleRate } = this.buffer, samples = this.buffer.getChannelData(0);
                tell([samples.findIndex((value) => value > 0.3) / sampleRate, offset, length]);
            };
            AudioBufferSourceNode.prototype.stop = () => {};
        });
    }""")
    press(page, "Shift+Space")
    assert page.evaluate("heard") == pytest.approx(slowing * np.array([0.5, 0.5, 0.1]), abs=0.005)


def test_video_shows_the_frame_at_an_end_and_its_box_moves(review, tmp_path, save):
    video = write_counter(tmp_path / "a.mp4", frames=150)
    page = review(BoxEventDetection(str(video), "x", 3, 4, 32, 16, 64, 48, 1))
    drag(page, "xmax ymax", "#frame", 0.75, 0.875)
    drag(page, "end", "#strip", 0.755)  # the view is from 1.5 to 5.5
    expect(page.locator("#video")).to_have_js_property("seeking", False)
    assert frame_number(page) in (112, 113)
    [event] = read_dataset(save()).recordings[0].events
    assert event[1:3] == pytest.approx((3, 4.52), abs=0.02)
    assert event[3:7] == pytest.approx((32, 16, 96, 56), abs=0.5)


def test_a_long_video_is_sped_up_and_keeps_its_clock(review, tmp_path):
    video = write_counter(tmp_path / "a.mp4", frames=120, rate=2)
    page = review(Detection(str(video), "x", 20, 40, 1))  # the view is from 12 to 48
    expect(page.locator("#pace")).to_have_text("3 times faster")
    press(page, "Shift+ArrowRight")
    expect(page.locator("#video")).to_have_js_property("seeking", False)
    assert frame_number(page) == 40


def test_descriptors_can_be_judged_without_a_picture(visit, tmp_path, save):
    np.save(file := tmp_path / "a.npy", np.ones((100, 3)))
    found = [Detection(str(file), "x", 4, 6, 1)]
    write_page(found, tmp_path / "page.html", threshold=0, axes="tc", rate=10)
    expect((page := visit(tmp_path / "page.html")).locator("#blank")).to_be_visible()
    press(page, "Space", "a")
    assert rows_of(save()) == ["x 4 6 yes"]


@pytest.mark.parametrize("box", [(600, 300, 1200, 900), (1900, 40, 1940, 80)], ids=["big", "tiny"])
def test_a_box_lies_on_its_object(review, tmp_path, box):
    picture = Image.new("RGB", (2000, 1000), "blue")
    picture.paste("red", box)
    picture.save(tmp_path / "a.png")
    page = review(BoxDetection(str(tmp_path / "a.png"), "x", *box, 1))
    rows, columns = np.nonzero(pixels_of(page, "#photo")[..., 0] > 128)
    drawn, frame = (page.locator(name).bounding_box() for name in ("#box", "#frame"))
    for reds, count, start, size in ((columns, 128, "x", "width"), (rows, 64, "y", "height")):
        ends = (drawn[start] - frame[start] + np.array([0, drawn[size]])) / frame[size]
        assert ends * count == pytest.approx((reds.min(), reds.max() + 1), abs=1)
    assert drawn["width"] > 50


def test_pose_points_follow_the_end_that_is_moved(review, tmp_path):
    times = np.arange(250) / 25
    points = np.column_stack([times**2, 0 * times + 5, times**2 - 8, abs(times - 7)])
    track = write_table(tmp_path / "a.csv", times, points, "time,nose_x,nose_y,tail_x,tail_y")
    page = review(Detection(str(track), "walk", 4, 6, 1))
    press(page, "Shift+ArrowRight")
    assert page.locator("#parts span").all_inner_texts() == ["nose", "tail"]
    dots = page.locator("#pose path:not(.trail)").all()
    assert [dot.get_attribute("d") for dot in dots] == ["M16,5h0", "M8,3h0"]


def test_a_long_list_is_cut_with_a_word(review, log):
    page = review(*(Detection(log, "x", n / 20, n / 20 + 1, 600 - n) for n in range(600)))
    expect(page.locator("#queue li")).to_have_count(500)
    expect(page.locator("#left-out")).to_contain_text("the 500 most doubtful of 600")
    press(page, "ArrowLeft")
    expect(page.locator("#score")).to_contain_text("Score 500")
    expect(page.locator("#queue .current")).to_be_in_viewport()


def test_the_loop_from_predict_to_train(sensors, run, visit, save, tmp_path):
    found, page, first = tmp_path / "found.csv", tmp_path / "page.html", sensors / "train.csv"
    model, file = sensors / "model.unburst", sensors / "test0.csv"
    threshold = sum(sorted(each.score for each in load(model).predict(file))[:2]) / 2
    assert run("predict", model, file, "--threshold", threshold, "-o", found)[0] == 0
    assert run("review", found, "-o", page)[0] == 0
    tab = visit(page)
    rows = tab.locator("#queue li").all_inner_texts()
    press(tab, *("r" if "near miss" in row else "a" for row in rows))
    expect(tab.locator("#notice")).to_contain_text("All are checked")
    saved = save()
    verdicts = [row.split()[-1] for row in rows_of(saved)]
    assert verdicts.count("yes") == 5 < len(verdicts)
    options = "--components", 4, "--dimensions", 6, "-o", tmp_path / "next.unburst"
    assert run("train", first, saved, *options)[0] == 0
    if run("review", found, first, saved, "-o", page)[0] == 0:  # other near misses move up
        assert all("near miss" in row for row in visit(page).locator("#queue li").all_inner_texts())
