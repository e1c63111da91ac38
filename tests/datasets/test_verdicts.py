import io
import shutil
from math import inf

import pytest

from unburst.datasets import InputError, InputWarning, read_dataset, write_manifest
from unburst.datasets.folders import fingerprint

pytestmark = pytest.mark.filterwarnings("error")

PLAIN, TIMES = "path,label,start,end\n", "path,label,start,end,verdict\n"
CLASSES = "path,label,verdict\n"


@pytest.fixture
def read(tmp_path):
    for name in "abcd":
        (tmp_path / f"{name}.mp4").touch()

    def read(*texts):
        for number, text in enumerate(texts):
            (tmp_path / f"m{number}.csv").write_text(text.replace(";", "\n"))
        return read_dataset([tmp_path / f"m{number}.csv" for number in range(len(texts))])

    return read


def brief(rows):
    return [(row.label, *row.window) for row in rows]


def test_only_what_the_rows_say_is_known(read):
    rows = "a.mp4,x,1,2, Yes ;a.mp4,x,3,4,FALSE;a.mp4,,5,6,n;a.mp4,x,7,8,;a.mp4,,0,9,complete;"
    rows += "a.mp4,y,,,complete;b.mp4,,,,Complete;c.mp4,x,1,2,;gone.mp4,x,bad,,"
    a, b = read(TIMES + rows).recordings
    assert (a.partial, brief(a.events)) == (True, [("x", 1, 2)])
    assert brief(a.rejected) == [("x", 3, 4), ("", 5, 6)]
    assert brief(a.complete) == [("", 0, 9), ("y", -inf, inf)]
    assert (b.partial, b.rows) == (False, [])

    write_manifest([a, b], text := io.StringIO(), "t")
    again = read(text.getvalue()).recordings
    assert [(r.partial, brief(r.rows)) for r in again] == [(True, brief(a.rows)), (False, [])]


def test_boxes_in_time_may_leave_times_or_corners_open(read):
    rows = "a.mp4,x,1,2,0,0,9,9,y;a.mp4,,0,5,,,,,complete;a.mp4,,,,0,0,4,4,complete"
    [a] = read("path,label,start,end,xmin,ymin,xmax,ymax,Verdict?\n" + rows).recordings
    assert brief(a.complete) == [("", 0, -inf, -inf, 5, inf, inf), ("", -inf, 0, 0, inf, 4, 4)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.mp4,x,1,2,maybe", "line 2: the verdict 'maybe' is unknown"),
        ("a.mp4,x,,,no", "line 2: no without times"),
        ("a.mp4,,1,2,yes", "line 2: times but no label"),
        ("a.mp4,x,2,1,no", "line 2: the end 1 is before"),
        ("a.mp4,,1,,complete", "line 2: end '' is not a time"),
        ("a.mp4,x,1,2,yes;a.mp4,,1,2,no", "line 3: says no where line 2 says yes"),
        ("a.mp4,x,1,2,", "no row has a verdict"),
    ],
)
def test_mistakes(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(TIMES + rows)


def test_close_rows_of_one_manifest_are_one_event(read):
    rows = "a.mp4,x,1.1,2,no;a.mp4,x,1,2,yes;a.mp4,x,1,2.1,yes;a.mp4,y,1,2,no;a.mp4,z,1,2,yes"
    [a] = read(TIMES + rows).recordings
    assert (brief(a.events), brief(a.rejected)) == ([("x", 1, 2.1), ("z", 1, 2)], [("y", 1, 2)])


def test_an_accepted_detection_does_not_double_a_listed_event(read, tmp_path):
    review = TIMES + f"{tmp_path}/a.mp4,x,1.2,2.1,yes;a.mp4,x,5,6,yes;b.mp4,x,1,2,no"
    a, b = read(PLAIN + "a.mp4,x,1,2", review, TIMES + "c.mp4,x,1,2,").recordings
    assert (a.partial, brief(a.events), b.partial) == (False, [("x", 1, 2), ("x", 5, 6)], True)
    assert a.where(a.events[1]).endswith("m1.csv, line 3")
    a, _ = read(review, PLAIN + "a.mp4,x,1,2;a.mp4,x,1.1,2").recordings
    assert (a.partial, len(a.events)) == (False, 3)  # a complete list keeps both of its own


def test_an_accepted_detection_gives_a_point_its_ends(read, tmp_path):
    (tmp_path / "a.txt").write_text("1.5\t1.5\tx\n8\t9\tx\n")
    read(TIMES + "a.mp4,x,1,3,yes")
    [a] = read_dataset([tmp_path / "a.txt", tmp_path / "m0.csv"]).recordings
    assert sorted(brief(a.events)) == [("x", 1, 3), ("x", 8, 9)]


def test_the_later_source_corrects_the_earlier(read):
    yes, no = TIMES + "a.mp4,x,1,2,yes", TIMES + "a.mp4,x,1.1,2,no"
    with pytest.warns(InputWarning, match=r"m1.csv, line 2: says no to .*m0.csv, line 2"):
        [a] = read(yes, no).recordings
    assert (brief(a.events), brief(a.rejected)) == ([], [("x", 1.1, 2)])
    with pytest.warns(InputWarning, match="it is used"):
        [a] = read(no, yes).recordings
    assert (brief(a.events), a.rejected) == ([("x", 1, 2)], [])


def test_a_later_verdict_moves_the_ends(read):
    [a] = read(TIMES + "a.mp4,x,1.5,2.6,yes", TIMES + "a.mp4,x,1.8,2.3,yes").recordings
    assert brief(a.events) == [("x", 1.8, 2.3)]


def test_verdicts_follow_a_copy_of_their_project(tmp_path, monkeypatch):
    old, new, verdicts = tmp_path / "old", tmp_path / "new", tmp_path / "verdicts.csv"
    (old / "day").mkdir(parents=True)
    (old / "day" / "a.mp4").write_text("a")
    (old / "five.csv").write_text(TIMES + "day/a.mp4,x,1,2,yes")
    verdicts.write_text(f"{TIMES}{old}/day/a.mp4,x,3,4,yes\n{old}/day/a.mp4,x,5,6,no")
    monkeypatch.chdir(shutil.copytree(old, new))

    def events():
        return [len(each.events) for each in read_dataset(["five.csv", verdicts]).recordings]

    assert events() == [2]
    (old / "day" / "a.mp4").write_text("b")
    assert events() == [1, 1]
    shutil.rmtree(old)
    with pytest.raises(InputError, match="if it has moved, write its new path"):
        events()


@pytest.mark.parametrize("stated", ["b/a.mp4", "{0}/b/a.mp4,x,5,6,no\n{0}/a.mp4"])
def test_equal_files_in_one_project_keep_their_own_verdicts(read, tmp_path, stated):
    (tmp_path / "b").mkdir()
    shutil.copy(tmp_path / "a.mp4", tmp_path / "b")
    later = f"{stated.format(tmp_path)},x,3,4,yes"
    first, second = read(TIMES + "a.mp4,x,1,2,yes", TIMES + later).recordings
    assert (first.path, second.path) == (tmp_path / "a.mp4", tmp_path / "b/a.mp4")
    assert not first.rejected


@pytest.mark.parametrize("size", [10, 3_000_000])
def test_verdicts_follow_only_the_same_recording(tmp_path, monkeypatch, size):
    card, verdicts = tmp_path / "card" / "a.wav", tmp_path / "downloads" / "v.csv"
    same, other = tmp_path / "work" / "z" / "a.wav", tmp_path / "work" / "card" / "a.wav"
    for file in (card, verdicts, same, other):
        file.parent.mkdir(parents=True)
    card.write_bytes(bytes(size) + b"a")
    other.write_bytes(bytes(size) + b"b")
    verdicts.write_text(f"{TIMES[:-1]},fingerprint\n{card},x,1,2,yes,{fingerprint(card)}")
    monkeypatch.chdir(tmp_path / "work")
    card.rename(same)
    assert read_dataset(verdicts).recordings[0].path.samefile(same)
    shutil.copy(other, card)  # the recorder has used the name again
    assert read_dataset(verdicts).recordings[0].path.samefile(same)
    same.unlink()
    with pytest.raises(InputError, match="is not the recording that was checked"):
        read_dataset(verdicts)
    card.unlink()
    with pytest.raises(InputError, match="no file"):
        read_dataset(verdicts)


@pytest.mark.parametrize(
    ("name", "first", "second", "is_asked"),
    [
        ("correct", "yes", "no", True),
        ("Is it?", "Y", "", True),
        ("keep", "TRUE", "FALSE", True),
        ("valid", "1", "0", True),
        ("ok", "no", "no", True),
        ("review", "accepted", "rejected", True),
        ("check", "TP", "FP", True),
        ("correct", "yes", "yes", False),
        ("note_rain", "yes", "no", False),
        ("channel", "0", "1", False),
        ("", "0", "1", False),
        ("quality", "1", "2", False),
        ("facing", "N", "S", False),
    ],
)
@pytest.mark.parametrize(("columns", "times"), [("start,end,", "1,2,"), ("", "")])
def test_yes_and_no_under_another_name_is_a_question(
    read, name, first, second, is_asked, columns, times
):
    text = f"path,label,{columns}{name},x;a.mp4,x,{times}{first},;b.mp4,y,{times}{second},;c.mp4"
    if is_asked:
        with pytest.raises(InputError, match=r"says yes or no; .* name it verdict"):
            read(text)
    else:
        assert len(read(text).recordings) == 3


def test_a_flag_of_whole_files_is_a_question_only_among_results(read):
    assert len(read("path,label,night;a.mp4,x,1;b.mp4,y,0").recordings) == 2
    with pytest.raises(InputError, match="'night' says yes or no"):
        read("path,label,score,night;a.mp4,x,0.9,1;b.mp4,y,0.8,0")


def test_a_folder_stands_for_its_saved_verdicts_too(read, tmp_path):
    (tmp_path / "labels.csv").write_text(TIMES + "b.mp4,x,5,6,yes\nc.mp4,,,,complete\nd.mp4,,,,")
    assert [len(each.events) for each in read_dataset(tmp_path).recordings] == [1, 0, 0]
    (tmp_path / "a.txt").write_text("1\t2\tx\n")
    for sources in ([tmp_path], [tmp_path, tmp_path / "labels.csv"]):
        assert [len(each.events) for each in read_dataset(sources).recordings] == [1, 1, 0, 0]


def test_saved_verdicts_keep_a_folders_parts_apart(tmp_path):
    for part in ("train", "test"):
        (tmp_path / part).mkdir()
        (tmp_path / part / "a.wav").write_text(part)
        (tmp_path / part / "a.txt").write_text("1\t2\tx\n")
    (tmp_path / "labels.csv").write_text(TIMES + "train/a.wav,x,5,6,yes\ntest/a.wav,x,7,8,yes")
    [recording] = read_dataset(tmp_path, "train").recordings
    assert brief(recording.events) == [("x", 1, 2), ("x", 5, 6)]


def test_an_absolute_path_in_verdicts_may_spell_its_accents_apart(tmp_path):
    (file := tmp_path / "\u00e9.mp4").write_text("a")
    (verdicts := tmp_path / "v.csv").write_text(f"{TIMES}{tmp_path}/e\u0301.mp4,x,1,2,yes", "utf-8")
    assert read_dataset(verdicts).recordings[0].path.samefile(file)


def test_detections_beside_verdicts_are_told_to_be_a_complete_list(read):
    with pytest.warns(InputWarning, match="m1.csv: has scores but no verdicts"):
        read(TIMES + "a.mp4,x,1,2,yes", "path,label,start,end,score;a.mp4,x,3,4,0.9")


def test_whole_files(read):
    first, review = "path,label;a.mp4,cat;b.mp4,cat", "b.mp4,cat,no;c.mp4,dog,yes;d.mp4,dog,"
    with pytest.warns(InputWarning) as told:
        data = read(first, CLASSES + review)
    assert "b.mp4 left out" in str(told[-1].message)
    assert [(r.name, r.labels) for r in data.recordings] == [
        ("a.mp4", ("cat",)),
        ("c.mp4", ("dog",)),
    ]
    assert data.metric == "accuracy"
    rows = "a.mp4,cat,yes;a.mp4,dog,yes;b.mp4,cat,no;c.mp4,cat,yes;c.mp4,,complete"
    assert [r.ignored for r in read(CLASSES + rows).recordings] == [(), ("dog",), ()]
    with pytest.raises(InputError, match=r"line 3: a.mp4 has both yes and no for 'cat'"):
        read(CLASSES + "a.mp4,cat,yes;a.mp4,cat,no")


def test_a_spreadsheets_numbers_for_dates(read, tmp_path):
    rows = (f"2027-03-01 {hour:02}:00:00,{hour % 3}\n" for hour in range(24))
    (tmp_path / "log.csv").write_text("time,x\n" + "".join(rows))

    def window(times):
        return read(f"{PLAIN}log.csv,x,{times}").recordings[0].events[0].window

    assert window("46000.5,46030") == (46000.5, 46030)
    with pytest.raises(InputError, match=r"line 2: 46447.354 seems to be a spreadsheet's number"):
        window("46447.354,46447.355")


def test_a_row_with_only_a_path_lists_an_unlabelled_file(read):
    _, b = read(TIMES + "a.mp4,x,1,2,yes;b.mp4,,,,;c.mp4,x,1,2,").recordings
    assert (b.name, b.partial, b.rows) == ("b.mp4", True, [])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("other", "is_partial", "events"),
    [
        (PLAIN + "b.mp4,x,3,4", False, [("x", 3, 4)]),
        (PLAIN + "b.mp4,,,;c.mp4,x,3,4", False, []),
        (TIMES + "b.mp4,x,3,4,yes", True, [("x", 3, 4)]),
        (TIMES + "b.mp4,,,,complete", False, []),
        (TIMES + "b.mp4,,,,", True, []),
    ],
)
def test_listing_a_file_changes_nothing_that_another_manifest_says(
    read, order, other, is_partial, events
):
    texts = [TIMES + "a.mp4,x,1,2,yes;b.mp4,,,,", other][::order]
    [b] = (each for each in read(*texts).recordings if each.name == "b.mp4")
    assert (b.partial, brief(b.events)) == (is_partial, events)


def test_unsure_and_undone_take_back_an_earlier_answer(read):
    first = TIMES + "a.mp4,x,1,2,yes;a.mp4,x,3,4,no;a.mp4,x,5,6,yes;a.mp4,x,7,8,yes"
    second = TIMES + "a.mp4,x,1,2,undone;a.mp4,x,3,4,undone;a.mp4,x,5,6,unsure;a.mp4,y,7,8,undone"
    [a] = read(first, second).recordings
    assert (brief(a.events), a.rejected, brief(a.unsure)) == ([("x", 7, 8)], [], [("x", 5, 6)])
