"""What is particular to the page of `unburst review`, in a real browser."""

import re
import shutil

import numpy as np
import pytest
from browsing import click, press, rows_of
from footage import write_counter
from playwright.sync_api import expect

from unburst import Detection, load
from unburst.datasets import read_dataset
from unburst.review import write_page


@pytest.fixture
def review(tmp_path, visit):
    """Opens a page of these detections. At a threshold of 0, the lowest score is the first."""

    def review(*found, name="page.html", **options):
        write_page(found, tmp_path / name, threshold=0, **options)
        return visit((tmp_path / name).as_uri())

    return review


@pytest.fixture
def found(log):
    return [Detection(log, "shake", 9 * n + 4, 9 * n + 6, n + 1) for n in range(3)]


@pytest.fixture
def save(tab, tmp_path):
    def save():
        with tab.expect_download() as download:
            tab.click("#save")
        download.value.save_as(path := tmp_path / download.value.suggested_filename)
        return path

    return save


@pytest.mark.filterwarnings("ignore::unburst.InputWarning")
def test_answers_outlive_a_larger_limit_and_can_still_be_undone(review, found, save):
    press(review(*found, limit=2), "a", "r")
    page = review(*found)
    expect(page.locator("#checked")).to_have_text("2 of 3 checked")
    press(page, "u")
    assert rows_of(saved := save()) == ["shake 4 6 yes"]
    assert re.fullmatch(r"page-verdicts-\d{4}-\d\d-\d\d-\d{6}\.csv", saved.name)


def test_two_pages_have_separate_answers_unless_they_are_copied(review, found):
    press(review(*found, name="anna.html"), "a")
    page = review(*found, name="ben.html")
    expect(page.locator("#checked")).to_have_text("0 of 3 checked")
    click(page, "text=Copy them here")
    expect(page.locator("#checked")).to_have_text("1 of 3 checked")


def test_two_tabs_share_their_answers(review, found, save):
    page = review(*found)
    with page.context.new_page() as other:
        other.goto(page.url)
        press(other, "ArrowRight", "r")
        expect(page.locator("#checked")).to_have_text("1 of 3 checked")
    press(page, "a")
    assert rows_of(save()) == ["shake 4 6 yes", "shake 13 15 no"]


def test_a_browser_that_keeps_nothing_says_so(review, found):
    page = review(*found)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    press(page, "a")
    expect(page.locator("#notices")).to_contain_text("Save before you leave")
    press(page, "s")


@pytest.mark.filterwarnings("ignore::unburst.InputWarning")
def test_saved_verdicts_follow_a_recording_that_has_moved(review, found, save, folder):
    press(review(*found), "a")
    saved, moved = save(), shutil.move(folder, folder.with_name("elsewhere"))
    [recording] = read_dataset(shutil.move(saved, moved)).recordings
    assert recording.path == moved / "log.csv"


def test_a_long_video_is_sped_up_and_keeps_its_clock(review, folder):
    video = write_counter(folder / "a.mp4", frames=120, rate=2)
    page = review(Detection(str(video), "x", 20, 40, 1))  # the view is from 12 to 48
    press(page, "Shift+ArrowRight")
    expect(page.locator("#moment")).to_have_text("20.18 s · frame 40 · 3 times faster")


def test_descriptors_can_be_judged_without_a_picture(review, folder, save):
    np.save(file := folder / "a.npy", np.ones((100, 3)))
    page = review(Detection(str(file), "x", 4, 6, 1), axes="tc", rate=10)
    expect(page.locator("#screen .message")).to_contain_text("nothing to show")
    press(page, "Space", "a")
    assert rows_of(save()) == ["x 4 6 yes"]


def test_a_long_list_is_cut_with_a_word(review, log):
    page = review(*(Detection(log, "x", n / 20, n / 20 + 1, 600 - n) for n in range(600)))
    expect(page.locator("#left-out")).to_contain_text("the 500 most doubtful of 600")
    press(page, "ArrowLeft")
    expect(page.locator("#remark")).to_contain_text("Score 500")
    expect(page.locator("#list .current")).to_be_in_viewport()


def test_the_loop_from_predict_to_train(sensors, run, visit, save, tmp_path):
    found, page, first = tmp_path / "found.csv", tmp_path / "page.html", sensors / "train.csv"
    model, file = sensors / "model.unburst", sensors / "test0.csv"
    threshold = sum(sorted(each.score for each in load(model).predict(file))[:2]) / 2
    assert run("predict", model, file, "--threshold", threshold, "-o", found)[0] == 0
    assert run("review", found, "-o", page)[0] == 0
    tab = visit(page.as_uri())
    press(tab, *tab.evaluate("asking.questions.map((each) => (isNearMiss(each) ? 'r' : 'a'))"))
    expect(tab.locator("#notices")).to_contain_text("All are checked")
    saved = save()
    verdicts = [row.split()[-1] for row in rows_of(saved)]
    assert verdicts.count("yes") == 5 < len(verdicts)
    options = "--components", 4, "--dimensions", 6, "-o", tmp_path / "next.unburst"
    assert run("train", first, saved, *options)[0] == 0
