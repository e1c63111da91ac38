import gzip
import os
import pickle
import subprocess
import sys
import tracemalloc
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from unburst.datasets import InputError, InputWarning
from unburst.datasets import samples as source
from unburst.datasets.folders import holds_samples
from unburst.datasets.reading import Reading
from unburst.datasets.tables import cells, open_samples, samples_in_memory

COUNT = 100
TIMES = np.arange(COUNT) / 50
VALUES = np.random.default_rng(0).normal(size=(COUNT, 2)).round(3)
START = datetime(2024, 3, 15, 23, 59, 59)
EPOCH = 1_710_547_199  # START in UTC


def table(header, first=lambda n: f"{n / 50}"):
    rows = (f"{first(n)},{a},{b}".lstrip(",") for n, (a, b) in enumerate(VALUES))
    return "\n".join([header, *rows, ""])


def dated(layout, start=START, step=0.02):
    return lambda n: (start + timedelta(seconds=n * step)).strftime(layout)


CLEAN = table("time,a,b")
UNTIMED = table("a,b", lambda n: "")


def gathered(samples, channels=None):
    times, values = zip(*samples.chunks(channels), strict=True)
    return np.concatenate(times), np.concatenate(values)


def check(samples, times=TIMES, values=VALUES, channels=("a", "b")):
    assert samples.channels == channels
    found = gathered(samples)
    np.testing.assert_allclose(found[0], times, rtol=0, atol=1e-9)
    np.testing.assert_allclose(found[1], values, rtol=1e-12)


@pytest.fixture(params=[200, 1 << 20], ids=["small blocks", "one block"])
def opened(request, tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_CHARACTERS_AT_A_TIME", request.param)

    def opened(text, name="s.csv", **reading):
        content = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if "gz" in name else content)
        return pickle.loads(pickle.dumps(open_samples(tmp_path / name, Reading(**reading))))

    return opened


def with_line(text, number, line):
    lines = text.split("\n")
    return "\n".join([*lines[: number - 1], line, *lines[number - 1 :]])


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.upper().replace("\n", "\r\n") + ",,\r\n",
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs and commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted commas": '"' + CLEAN.replace(",", '","').replace(".", ",").replace("\n", '"\n"')[:-1],
    "spaces": CLEAN.replace(",", "   ").replace("time", "Time (s)"),
    "savetxt": "# made by a script\n# " + CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "trailing commas": CLEAN.replace("\n", ",\n").replace("b,", "b"),
    "one trailing comma": CLEAN.replace("\n1.0,", ",,\n1.0,"),
    "minus signs": CLEAN.replace("-", "−"),
    "long preamble": "Start time,09:00\nTime,zone\n" + "gain,2\n" * 700 + CLEAN,
    "table in the preamble": "Date,Time,Operator\n2024-03-05,09:00,Ada\n\n" + CLEAN,
    "comments": with_line(CLEAN, 40, "# pause, then, go, on"),
    "restart": "Logger 7\n" + with_line(CLEAN, 40, "Logger 7\ntime,a,b"),
    "cut line": CLEAN + "2.",
    "cut number": CLEAN + "2.0,0.1,-",
    "zeros of a card": CLEAN + "\0" * 50,
    "no last line break": CLEAN[:-1],
    "totals": CLEAN + "Total,3,4\nEnd of recording\n",
    "index": table(",time,a,b", lambda n: f"{n},{n / 50}"),
    "remarks": table("time,note,a,b", lambda n: f"{n / 50}," + '"so,\nso"' * (n > 70)),
    "counter": table("time,pkt,a,b", lambda n: f"{n / 50},{(n + 200) % 256}"),
    "second clock": table("time,host_time,a,b", lambda n: f"{n / 50},{77 + 20 * n + n % 3 / 2}"),
    "counter that turns over soon": table("time,seq,a,b", lambda n: f"{n / 50},{n % 4}"),
    "second clock that jitters": table(
        "time,lsl_clock,a,b", lambda n: f"{n / 50},{n / 50 + n % 2 / 99}"
    ),
    "numbered labels": table("time,Label,user_id,a,b", lambda n: f"{n / 50},{n // 30 % 2},7"),
    "named headers": ";Title, X16\n" + CLEAN.replace("time", ";Headers, time"),
    "unit": table('"Time (s)",a,b', lambda n: f"{n / 50:E}"),
    "time_ms": table("time_ms,a,b", lambda n: 20 * n),
    "micros": table("Timestamp [µs],a,b", lambda n: 20_000 * n),
    "row of units": table("time,a,b\nms,g,g", lambda n: 20 * n),
    "units under other names": table("Trial time,a,b\ns,cm,cm"),
    "clocks of any owner": table(
        "#,t,arduino_time,header.seq,a,b", lambda n: f"{n},{n / 50},7,{n}"
    ),
    "t": table("t,a,b"),
    "hours, minutes and seconds": table("Time [h:m:s],a,b", lambda n: f"0:00:{n / 50:05.2f}"),
    "days": table("Time (d),a,b", lambda n: n / 50 / 86400),
    "other counters": table("Event no.,video_frame,time,a,b", lambda n: f"{n},{n},{n / 50}"),
    "label like a total": table(
        "pace,time,a,b", lambda n: f"{('slow', 'average')[n > 60]},{n / 50}"
    ),
    "timestamp": table("timestamp,a,b"),
    "minutes and seconds": table("time,a,b", lambda n: f"00:{n / 50:05.2f}"),
    "start of the session": table("start_time,millis,a,b", lambda n: f"{START},{20 * n}"),
    "ratios and versions": table("mix,firmware,t,a,b", lambda n: f"1:30,1.2.3,{n / 50}"),
    "day beside seconds": table("date,time,a,b", lambda n: f"2024-03-15,{n / 50}"),
}


@pytest.mark.parametrize("name", ["s.csv", "s.log.gz"])
@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_as_loggers_save_it(opened, text, name):
    check(samples := opened(text, name))
    assert samples.origin is None


CALENDARS = {
    "iso": ("time", dated("%Y-%m-%d %H:%M:%S.%f"), None),
    "iso with zone": ("TimeStamp", dated("%Y-%m-%dT%H:%M:%S.%fZ"), UTC),
    "offset": ("when", dated("%Y-%m-%dT%H:%M:%S.%f+0130"), timezone(timedelta(minutes=90))),
    "fraction left out": ("time", lambda n: START + timedelta(seconds=n / 50), None),
    "day first": ("time", dated("%d.%m.%Y %H:%M:%S.%f"), None),
    "month first": ("time", dated("%m/%d/%y %I:%M:%S.%f %p"), None),
    "month's name": ("time", dated("%d-%b-%Y %H:%M:%S.%f"), None),
    "two columns": ("Date,Time", dated("%d/%m/%Y,%H:%M:%S.%f"), None),
    "compact date": ("Date,Time", dated("%Y%m%d,%H:%M:%S.%f"), None),
    "date in words": ("Date,Time", dated('"%B %d, %Y",%H:%M:%S.%f'), None),
    "date with a month's name": ("Date,Time", dated("%d %b %Y,%H:%M:%S.%f"), None),
    "six columns": ("year,month,day,hour,minute,second", dated("%y,%m,%d,%H,%M,%S.%f"), None),
    "seven columns": (
        "year,month,day,hour,minute,second,millisecond",
        lambda n: dated("%y,%m,%d,%H,%M,%S.%f")(n) + f",{n % 50 * 20}",
        None,
    ),
    "points in the time": ("time", dated("%Y-%m-%dT%H.%M.%S.%f"), None),
    "as in a file's name": ("time", dated("%Y-%m-%d_%H-%M-%S.%f"), None),
    "colon before the fraction": ("time", lambda n: dated("%F %T:%f")(n)[:-2], None),
    "compact": ("time", dated("%Y%m%dT%H%M%S.%f"), None),
    "zone's name": ("time", dated("%F %T.%f CET"), None),
    "year last": ("time", dated("%a %b %d %T.%f %Y"), None),
    "epoch s": ("timestamp", lambda n: EPOCH + n / 50, UTC),
    "epoch ms": ("time", lambda n: EPOCH * 10**3 + 20 * n, UTC),
    "epoch us": ("ts", lambda n: EPOCH * 10**6 + 20_000 * n, UTC),
    "epoch ns": (
        "time,seconds_elapsed",
        lambda n: f"{(50 * EPOCH + n) * 20_000_000},{n / 50}",
        UTC,
    ),
}


@pytest.mark.parametrize(("header", "first", "zone"), CALENDARS.values(), ids=CALENDARS)
def test_calendar_counts_from_the_first_row(opened, tmp_path, header, first, zone):
    check(samples := opened(table(f"{header},a,b", first)))
    assert (samples.origin, samples.origin.tzinfo) == (START.replace(tzinfo=zone), zone)
    for text in ("2024-03-16 00:00:00.5", "16/03/2024 00:00:00,5", "12:00:00.5 AM"):
        assert samples.seconds(text) == pytest.approx(1.5)
    assert np.isnan(samples.seconds("1.5"))
    frame = pd.read_csv(tmp_path / "s.csv")
    check(samples_in_memory("s", iter([frame[n : n + 7] for n in range(0, COUNT, 7)]), Reading()))


def test_date_and_time_between_spaces(opened):
    check(opened(table("time,a,b", dated("%Y-%m-%d %H:%M:%S.%f")).replace(",", " ")))


def test_time_in_seconds_keeps_its_clock(opened):
    samples = opened(table("time,a,b", lambda n: EPOCH + n / 50))
    check(samples, EPOCH + TIMES)
    assert (
        samples.seconds("2024-03-16T00:00:00Z") == samples.seconds(f"{EPOCH + 1}000") == EPOCH + 1
    )


def test_time_of_day_goes_on_after_midnight(opened):
    check(samples := opened(table("time,a,b", dated("%H:%M:%S.%f"))), 86_399 + TIMES)
    assert samples.seconds("00:00:00.5") == 86_400.5


def test_hour_minute_and_second_without_a_date(opened):
    check(opened(table("hour,minute,second,a,b", dated("%H,%M,%S.%f"))), 86_399 + TIMES)


def test_whole_numbers_beside_timestamps_between_semicolons(opened):
    rows = (f"{dated('%FT%T.%f')(n)};{990 - n % 7};{n % 3}" for n in range(COUNT))
    values = [[990 - n % 7, n % 3] for n in range(COUNT)]
    check(opened("\n".join(["Phone timestamp;a;b", *rows, ""])), values=values)


def test_clock_that_steps_back_a_little_waits(opened):
    times = TIMES - 0.045 * (np.arange(COUNT) >= 60)
    samples = opened(table("time,a,b", lambda n: f"{times[n]:.3f}"))
    check(samples, [*times[:60], 1.18, 1.18, *times[62:]])


def test_rows_between_stamps_are_kept(opened):
    rows = (f"{'' if n % 10 else n / 50},{a},{b}" for n, (a, b) in enumerate(VALUES))
    check(opened("\n".join(["time,a,b", *rows, ""])), np.arange(COUNT) // 10 / 5)


def test_second_clock_of_whole_seconds(opened):
    rows = (f"{n / 10},{EPOCH + n // 10},{n % 3}" for n in range(COUNT))
    assert opened("\n".join(["time,rtc,a", *rows, ""])).channels == ("a",)


def test_rate_settles_the_unit_of_time(opened):
    check(opened(table("time,a,b", lambda n: 20 * n), rate=50))
    check(opened(table("time,a,b", lambda n: n / 2), rate=2000), TIMES / 40)


def test_change_to_summer_time(opened):
    text = "time,a,b\n2024-03-31T01:59:59+01:00,1,2\n2024-03-31T03:00:00+02:00,5,1\n"
    check(opened(text), [0, 1], [[1, 2], [5, 1]])


def test_hours_and_minutes(opened):
    morning = datetime(2024, 3, 5, 8)
    samples = opened(table("Date,Time,a,b", dated("%Y-%m-%d,%H:%M", morning, 60)))
    check(samples, 3000 * TIMES)
    assert samples.seconds("08:30") == 1800
    alone = table("time,a,b", dated("%H:%M", morning, 60))
    with pytest.raises(InputError, match=r"'08:00' .* hh:mm or mm:ss; give --time-unit"):
        opened(alone)
    check(opened(alone, time_unit="min"), 28_800 + 3000 * TIMES)
    check(opened(alone, time_unit="s"), 480 + 50 * TIMES)


def test_manifest_may_give_durations_or_times_of_day(opened):
    samples = opened(table("time,a,b", dated("%F %T", datetime(2024, 3, 5, 8), 60)))
    assert [samples.seconds(text) for text in ("00:03", "00:10:00", "08:10:00")] == [3, 600, 600]
    with pytest.raises(InputError, match="'08:30' may be second 510 or 1800"):
        samples.seconds("08:30")


@pytest.mark.parametrize("layout", ["%d/%m/%Y %T", "%m/%d/%Y %T"])
def test_a_later_date_settles_day_and_month(opened, layout):
    start = datetime(2027, 2, 1, 23, 59, 59)
    check(samples := opened(table("time,a,b", dated(layout, start, 20_000))), 1e6 * TIMES)
    assert samples.origin == start


def test_open_order_of_day_and_month(opened):
    one_day = table("time,a,b", dated("%d/%m/%Y %T.%f", datetime(2027, 2, 1, 9)))
    with pytest.warns(InputWarning, match="--date-order"):
        check(samples := opened(one_day))
    assert (samples.origin, samples.seconds("09:00:01")) == (None, 1)
    with pytest.raises(InputError, match="--date-order"):
        samples.seconds("2027-02-01T09:00:01")
    assert opened(one_day, date_order="mdy").origin == datetime(2027, 1, 2, 9)
    two_days = "time,a,b\n01/02/2027 09:00,1,2\n02/02/2027 09:00,5,1\n"
    with pytest.raises(InputError, match=r"column 'time' may have the day .* --date-order"):
        gathered(opened(two_days))
    check(opened(two_days, date_order="dmy"), [0, 86_400], [[1, 2], [5, 1]])


@pytest.mark.parametrize("start", [0, 2 * 10**9])
def test_unit_that_nothing_states(opened, start):
    text = table("timestamp,a,b", lambda n: start + 20_000 * n)
    with pytest.raises(InputError, match=r"unit of column 'timestamp' .*--time-unit.*--rate"):
        opened(text)
    check(opened(text, time_unit="us"), start / 1e6 + TIMES)
    check(opened(text, rate=50), start / 1e6 + TIMES)


@pytest.mark.parametrize(
    "text",
    [
        UNTIMED,
        "Logger 7\ngain,2\n\n" + UNTIMED.replace(",", ";"),
        table("a,b\n(g),(g)", lambda n: ""),
        table(",a,b", lambda n: n),
        "gain,2\n" * 100 + UNTIMED,
        table("sample,a,b", lambda n: n + 1),
        table("frame,a,b", lambda n: n) + "Total,3,4\n",
        "# " + UNTIMED.replace(",", " "),
    ],
)
def test_no_time_column(opened, text):
    check(samples := opened(text, rate=50))
    assert samples.rate == 50
    with pytest.raises(InputError, match=r"no time column among .*a, b; .*--rate"):
        opened(text)


@pytest.mark.parametrize("name", ["time", "Time", "timestamp", "t", "elapsed"])
@pytest.mark.parametrize("step", [1, 20, 60, 16.67, 1000])
def test_times_that_may_be_milliseconds_are_a_question(opened, name, step):
    text = table(f"{name},a,b", lambda n: round(step * n, 2))
    with pytest.raises(InputError, match=r"is not stated; give --time-unit .*--time-format"):
        opened(text)
    check(opened(text, time_unit="ms"), step * np.arange(COUNT) / 1000)


@pytest.mark.parametrize("rate", [None, 1])
@pytest.mark.parametrize("hour", [0, 8, 23])
@pytest.mark.parametrize(("layout", "step"), [("%H%M%S", 1), ("%H%M%S.%f", 0.5)])
def test_times_that_may_be_hhmmss_are_a_question(opened, tmp_path, layout, step, hour, rate):
    text = table("time,a,b", dated(layout, datetime(2024, 3, 5, hour, 0, 30), step))
    with pytest.raises(InputError, match="--time-format"):
        gathered(opened(text, rate=rate))
    times = 3600 * hour + 30 + step * np.arange(COUNT)
    check(opened(text, time_format=layout), times)
    frame = pd.read_csv(tmp_path / "s.csv")  # which drops the zeros before the numbers
    check(samples_in_memory("s", [frame], Reading(time_format=layout)), times)


@pytest.mark.parametrize("start", [0, 40_000, 45_367, 86_000])
def test_fast_rows_are_seconds_wherever_they_begin(opened, start):
    samples = opened(table("time,a,b", lambda n: f"{start + n / 1e5:.5f}"))
    check(samples, start + np.arange(COUNT) / 1e5)
    assert samples.origin is None


@pytest.mark.parametrize(
    ("header", "first", "options", "question"),
    [
        ("Date", lambda n: 45367 + (n / 50 - 1) / 86400, {"time_unit": "d"}, "--time-unit"),
        ("time", dated("%Y%m%d%H%M%S%f"), {"time_format": "%Y%m%d%H%M%S%f"}, "--time-format"),
        ("time", dated("%y-%m-%d %T.%f"), {"time_format": "%y-%m-%d %H:%M:%S.%f"}, "--time-format"),
        ("Aika", dated("%d.%m.%Y %T.%f"), {"time_column": "Aika"}, "--time-column"),
        ("Tag,Um", dated("%d.%m.%Y,%T.%f"), {"time_column": "Tag,Um"}, "--time-column"),
    ],
)
def test_options_name_other_clocks(opened, header, first, options, question):
    text = table(f"{header},a,b", first)
    with pytest.raises(InputError, match=question):
        opened(text)
    check(samples := opened(text, **options))
    assert samples.origin == START


@pytest.mark.parametrize("name", ["time", "DateTime", "Timestamp"])
@pytest.mark.parametrize("step", [0.02, 1, 60, 900])
@pytest.mark.parametrize("day", [45_366, 739_326])
def test_numbers_that_may_count_days_are_a_question(opened, name, step, day):
    text = table(f"{name},a,b", lambda n: f"{day + n * step / 86400:.8f}")
    with pytest.raises(InputError, match="is not stated; give --time-unit"):
        opened(text)
    times = gathered(opened(text, time_unit="d"))[0]
    np.testing.assert_allclose(np.diff(times), step, atol=0.002)


def test_time_column_chooses_among_clocks(opened):
    text = table("time,device_time,shot,a,b", lambda n: f"{n / 50},{7 + n / 25},{n + 5}")
    check(opened(text, time_column="device_time", channels="a,b"), 7 + 2 * TIMES)
    check(opened(text, time_column="shot", rate=50), 0.1 + TIMES)
    with pytest.raises(InputError, match="named 'clock'; choose --time-column among time, dev"):
        opened(text, time_column="clock")
    with pytest.raises(InputError, match="--time-format"):
        opened(text, time_format="%Q")


@pytest.mark.parametrize("name", ["position_mm", "ticks", "N", "odometer", "time_of_flight"])
@pytest.mark.parametrize("step", [1, 4, 0.02, 20])
def test_a_signal_that_rises_is_a_channel(opened, name, step):
    text = table(f"time,{name},a,b", lambda n: f"{n / 50},{step * n}")
    assert opened(text).channels == (name.lower(), "a", "b")


def test_temperature_named_t_is_no_clock(opened):
    warmth = [20 + n // 9 / 10 for n in range(COUNT)]
    check(opened(table("T,a,b", warmth.__getitem__), rate=50))
    timed = table("T,time,a,b", lambda n: f"{warmth[n]},{n / 50}")
    assert opened(timed).channels == ("t", "a", "b")


def test_manifest_dates_have_the_order_of_the_table(opened):
    days = dated("%d/%m/%Y %H:%M", datetime(2027, 2, 1), 86_400)
    assert opened(table("time,a,b", days)).seconds("02/03/2027 00:00") == 29 * 86_400
    iso = table("time,a,b", dated("%F", datetime(2027, 2, 1), 86_400))
    with pytest.raises(InputError, match="may be second 172800 or 2505600"):
        opened(iso).seconds("02/03/2027 00:00")
    assert opened(iso, date_order="mdy").seconds("02/03/2027 00:00") == 2 * 86_400


def test_remarks_may_begin_late_in_a_stream():
    frame = FRAME.assign(time=TIMES, note=[None] * 90 + ["hello"] * 10)
    samples = samples_in_memory("s", iter([frame[:50], frame[50:]]), Reading())
    np.testing.assert_array_equal(gathered(samples, samples.columns)[1][:, :2], VALUES)


def test_dropped_frames_and_empty_rows_keep_their_time(opened):
    check(
        opened("frame,a\n1,5\n2,3\n3,4\n6,1\n", rate=1), [1, 2, 3, 6], [[5], [3], [4], [1]], ("a",)
    )
    check(
        opened("a,b\n1,2\n4,3\n,\n\n5,1\n", rate=1),
        range(4),
        [[1, 2], [4, 3], [np.nan] * 2, [5, 1]],
    )


@pytest.mark.parametrize("animal", ["", "individuals,m,m,m\n"])
def test_pose_tracks(opened, tmp_path, animal):
    header = f"scorer,net,net,net\n{animal}bodyparts,Nose,Nose,Nose\ncoords,x,y,likelihood\n"
    text = header + table("", lambda n: n).lstrip().replace("\n", ",0.9\n")
    names = tuple("m_" * bool(animal) + name for name in ("nose_x", "nose_y"))
    check(opened(text, rate=50), channels=names)
    frame = pd.read_csv(tmp_path / "s.csv", header=list(range(header.count("\n"))), index_col=0)
    check(samples_in_memory("s", [frame], Reading(rate=50)), channels=names)


@pytest.mark.parametrize("above", [[["net"]], [["net"], ["m", "f"]], [["m", "f"]], []])
def test_pose_tracks_saved_without_their_first_column(above, tmp_path):
    columns = pd.MultiIndex.from_product([*above, ["Nose", "Tail"], ["x", "y", "likelihood"]])
    frame = pd.DataFrame(np.random.default_rng(0).random((30, len(columns))), columns=columns)
    frame.to_csv(tmp_path / "s.csv", index=False)
    names = ["_".join(parts).lower().removeprefix("net_") for parts in columns]
    samples = open_samples(tmp_path / "s.csv", Reading(rate=25))
    assert list(samples.columns) == names
    np.testing.assert_array_equal(gathered(samples, names)[1], frame)


def test_actigraph_states_rate_and_start(opened):
    preamble = (
        "--- Data File Created By ActiGraph date format M/d/yyyy at 50 Hz  Filter Normal ---\n"
        "Start Time 09:00:00\nStart Date 3/5/2024\nEpoch Period (hh:mm:ss) 00:00:00\n------\n"
    )
    check(samples := opened(preamble + UNTIMED))
    assert samples.origin == datetime(2024, 3, 5, 9)
    check(opened(preamble + UNTIMED[4:]), channels=("column_1", "column_2"))


@pytest.mark.parametrize("word", ["", "NaN", "NA", "null", "-inf", "#DIV/0!", "--", " "])
def test_missing_values(opened, word):
    text = with_line(CLEAN, COUNT + 2, f"1.98,{word},1\n{word},1,1")
    check(opened(text), [*TIMES, 1.98], [*VALUES, [np.nan, 1]])


def test_which_columns_are_channels(opened):
    rows = [
        f"{n / 50},{n},{20 + n / 1000},{n // 7},{n % 5 if n > 600 else ''},,{n // 40 % 3}"
        for n in range(700)
    ]
    text = "\n".join(["time,counter,warmth,steps,late,empty,Reaction Time", *rows])
    samples = opened(text)
    assert samples.channels == ("warmth", "steps", "late", "reaction_time")
    assert gathered(samples, ("counter", "late"))[1][-1].tolist() == [699, 4]
    assert opened(text, channels=("Reaction time", "counter")).channels == (
        "reaction_time",
        "counter",
    )
    with pytest.raises(InputError, match="named c; choose among counter, warmth, steps, late"):
        opened(text, channels=("c",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A title\n\n" + with_line(CLEAN, 60, "\n1.16,oops,1"), "line 63: 'oops' in column 'a'"),
        (with_line(CLEAN, 60, "1.16,1,1e200"), "line 60: '1e.200' in column 'b'"),
        (with_line(CLEAN, 60, "soon,1,1"), "line 60: 'soon' in column 'time'"),
        (with_line(CLEAN, 60, "0.5,1,1"), "line 60: time 0.5 follows 1.14"),
        (with_line(CLEAN, 60, "1.16,1,1,1"), "line 60: 4 cells under 3 columns"),
        (with_line(CLEAN, 2, "0,1,1,1"), "line 2: 4 cells under 3 columns"),
        (with_line(CLEAN, 60, '1.16,"1,1'), "line 60: .*quote"),
        (
            table("time,Sensor,a,b", lambda n: f"{n // 2 / 50},{('acc', 'gyro')[n % 2]}"),
            "rows of acc, gyro take turns in column 'sensor'",
        ),
        (
            table("time,landmark,a,b", lambda n: f"{n // 2 / 50},{('nose', 'tail')[n % 2]}"),
            "rows of nose, tail take turns in column 'landmark'",
        ),
        (table("time,subject,a,b", lambda n: f"{n // 3 / 50},{n % 3}"), "0, 1, 2 take turns"),
        (table("timestamp,a,b", lambda n: 638_460 * 10**12 + 200_000 * n), "unit of column"),
        (table("time,T,a,b", lambda n: f"{20 * n},{n / 99}"), "unit of column 'time'"),
        (CLEAN.replace("a,b", "a,A"), "two columns are named 'a'"),
        (CLEAN.replace("a,b", ",b"), "a column has no name"),
        (CLEAN[9:], "no header row .* only the columns 0.0, 0.126, -0.132"),
        ("name,town\nAda,Bath\n", "no header row .* only the columns name, town"),
        ("time_s;hpa\n0;998\n1;1.013\n", "point in '1.013' may mark decimals or thousands"),
        ("time;a\n0,5;1.25\n1;2\n", "different decimal marks"),
        ("time,a\n", "too little data"),
        (CLEAN.encode("utf-16-le").decode(), "not UTF-8"),
        ("\1\0\0\0\0\7" * 50, "a binary file"),
    ],
    ids=lambda text: text[-30:].replace("\0", ""),
)
def test_mistake_is_named(opened, text, message):
    with pytest.raises(InputError, match=f"s.csv.*{message}"):
        gathered(opened(text))


FRAME = pd.DataFrame(VALUES, columns=["A", "b"])
STAMPS = pd.date_range(START, periods=COUNT, freq="20ms", tz="Europe/Berlin")
FRAMES = {
    "column": FRAME.assign(time=TIMES),
    "nullable": FRAME.assign(time=TIMES, note="x").convert_dtypes(),
    "named index": FRAME.set_index(pd.Index(20 * np.arange(COUNT), name="time_ms")),
    "dates": FRAME.set_index(STAMPS),
    "durations": FRAME.set_index(STAMPS - STAMPS[0]),
    "objects": FRAME.assign(date=STAMPS.date, time=STAMPS.time),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_dataframe_gives_what_its_files_give(tmp_path, frame):
    frame.to_csv(tmp_path / "s.csv")
    frame.to_parquet(tmp_path / "s.parquet")
    rows = [frame[:0], *(frame[n : n + 1] for n in range(COUNT))]
    sources = [open_samples(tmp_path / name, Reading()) for name in ("s.csv", "s.parquet")]
    sources += [samples_in_memory("s", chunks, Reading()) for chunks in ([frame], rows, iter(rows))]
    for samples in sources:
        check(samples)
    assert len({samples.origin for samples in sources}) == 1


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
def test_stream_is_pulled_no_further_than_needed(wrap):
    pulled, buffer = [], np.empty((10, 2))

    def stream():
        for start in range(0, COUNT, 10):
            pulled.append(start)
            buffer[:] = VALUES[start : start + 10]
            yield wrap(buffer, copy=False)

    samples = samples_in_memory("s", stream(), Reading(rate=50))
    assert samples.channels == ("", "")
    for number, rows in enumerate(samples.chunks()):
        assert len(pulled) <= max(number + 1, 4)
        np.testing.assert_array_equal(rows.values, VALUES[10 * number :][:10])
    assert number == 9


@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, lambda x: x.astype(">f8")])
def test_array_file_in_pieces(tmp_path, monkeypatch, stored):
    monkeypatch.setattr(source, "ROWS_AT_A_TIME", 7)
    values = np.where(VALUES > 1, np.inf, VALUES)
    np.save(tmp_path / "s.npy", stored(values))
    samples = open_samples(tmp_path / "s.npy", Reading(rate=50))
    check(samples, values=np.where(VALUES > 1, np.nan, VALUES), channels=("", ""))
    assert (samples.length, len(next(samples.chunks()).times)) == (COUNT, 7)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.random.default_rng(0).bytes(5000), "a binary file"),
        (VALUES.tobytes(), "a binary file"),
        (CLEAN.replace("a,b", "°C,b").encode("cp1252"), "not UTF-8"),
        (CLEAN.replace("a,b", "а,б").encode("utf-16"), "not UTF-8"),
    ],
    ids=range(4),
)
def test_a_binary_file_is_told_from_text_in_another_encoding(tmp_path, content, message):
    (tmp_path / "s.dat").write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_samples(tmp_path / "s.dat", Reading())


def test_a_changed_file_is_probed_again(tmp_path):
    for names in ("a,b", "c,d"):
        (tmp_path / "s.csv").write_text(CLEAN.replace("a,b", names))
        os.utime(tmp_path / "s.csv", (1e9 + ord(names[0]),) * 2)
        assert ",".join(open_samples(tmp_path / "s.csv", Reading()).channels) == names


def test_damaged_parquet(tmp_path):
    (tmp_path / "s.parquet").write_text(CLEAN)
    with pytest.raises(InputError, match=r"s.parquet: not a readable Parquet file"):
        open_samples(tmp_path / "s.parquet", Reading())


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_CHARACTERS_AT_A_TIME", 1 << 16)
    peaks = []
    for count in (20_000, 200_000):
        (tmp_path / "s.csv").write_text("time_s,a\n" + "".join(f"{n},0.5\n" for n in range(count)))
        tracemalloc.start()
        chunks = open_samples(tmp_path / "s.csv", Reading()).chunks()
        assert sum(len(rows.times) for rows in chunks) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CLEAN, True),
        (UNTIMED, True),
        (table("time,path,a,b", lambda n: f"{n},frames/{n}.jpg"), True),
        (table("path,label,time,a,b", lambda n: f"left,walk,{n}"), True),
        ("path,label\na.csv,1\nb.csv,2\n", False),
        ("path,label,date,age\na.csv,x,2024-01-01,30\nb.csv,y,2024-01-02,40\n", False),
        ("path,label,time\na.csv,x,1\na.csv,y,2\na.csv,y,3\n", False),
        ("video,label,start,end\na.csv,x,1,2\na.csv,x,3,4\n", False),
        ("name,age\nAda,30\nBob,40\n", False),
        ("Recorded at the time of\n5 March, by Ada\n", False),
    ],
)
def test_samples_are_told_from_manifests_and_notes(tmp_path, text, expected):
    (tmp_path / "s.txt").write_text(text)
    assert holds_samples(tmp_path / "s.txt") == expected


def test_pandas_and_pyarrow_are_loaded_only_when_they_are_needed(tmp_path):
    (tmp_path / "s.csv").write_text(with_line(CLEAN, COUNT + 2, "2.0,,1"))
    code = """
import pathlib, sys
from unburst.datasets.reading import Reading
from unburst.datasets.tables import open_samples
assert not {"pandas", "pyarrow"} & set(sys.modules)
assert list(open_samples(pathlib.Path(sys.argv[1]), Reading()).chunks())
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, tmp_path / "s.csv"], check=True)
