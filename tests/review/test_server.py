"""The server of `unburst label`: its guards, its label file, and what it reads."""

import http.client
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode, urlsplit

import numpy as np
import psutil
import pytest
from browsing import rows_of
from recordings import write_table
from sounds import write_sound

import unburst
from unburst.datasets import read_dataset


def send(address, body=None, **headers):
    """The status and content of the response to a GET, or with a body to a POST."""
    url = urlsplit(address)
    connection = http.client.HTTPConnection(url.netloc)
    headers = {"Content-Type": "application/json"} | headers
    method, content = ("GET", None) if body is None else ("POST", json.dumps(body))
    connection.request(method, f"{url.path}?{url.query}", content, headers)
    response = connection.getresponse()
    content = response.read()
    connection.close()
    is_json = response.headers.get_content_type() == "application/json"
    return response.status, json.loads(content) if is_json else content


def get(server, name, **values):
    return send(f"{server.address}{name}?{urlencode(values)}")[1]


def mark(start, **changes):
    return {
        "path": "log.csv",
        "label": "x",
        "start": start,
        "end": start + 1,
        "verdict": "yes",
    } | changes


def change(address, *add, remove=(), **headers):
    return send(f"{address}change", {"remove": remove, "add": add}, **headers)


def test_only_its_own_page_gets_in(log, serve, folder):
    server = serve()
    url = urlsplit(server.address)
    home = f"http://{url.netloc}"
    bound = {each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"}
    assert [host for host, port in bound if port == url.port] == [url.hostname] == ["127.0.0.1"]
    for address in (f"{home}/", f"{home}/state", f"{server.address[:-2]}/", f"{home}/%C3%A9/"):
        assert send(address)[0] == 403
    for header in (
        {"Host": f"other.test:{url.port}"},
        {"Origin": "http://other.test"},
        {"Origin": "null"},
    ):
        assert send(server.address, **header)[0] == 403
        assert change(server.address, mark(1), **header)[0] == 403
    assert change(server.address, mark(1), **{"Content-Type": "text/plain"})[0] == 415
    assert not (folder / "labels.csv").exists()
    assert change(server.address, mark(1), Origin=home)[0] == 200
    assert [send(server.entrance)[0] for _ in range(2)] == [302, 403]


def test_only_the_recordings_are_served_and_marked(log, serve, folder, tmp_path):
    outside = shutil.copy(log, tmp_path / "outside.csv")
    shutil.copy(log, folder / ".hidden.csv")
    server = serve()
    assert change(server.address, mark(1))[0] == 200
    for name in ("../outside.csv", str(outside), ".hidden.csv", "labels.csv", ""):
        for view in ("file", "look", "play"):
            assert "no recording" in get(server, view, path=name, start=0, end=1, time=0)["error"]
        assert "no recording" in change(server.address, mark(1, path=name))[1]["error"]
    assert send(f"{server.address}log.csv")[0] == 404


@pytest.mark.parametrize(
    "wrong", [{"end": 0}, {"start": float("nan")}, {"label": ""}, {"verdict": "?"}, {"low": 5}]
)
def test_a_bad_mark_changes_nothing(log, serve, folder, wrong):
    assert change(serve().address, mark(5), mark(1) | wrong)[0] == 422
    assert not (folder / "labels.csv").exists()


def test_a_spreadsheets_file_keeps_its_style_and_all_its_rows(log, serve, folder):
    header = "\ufeffPath;Label;Start;End;Verdict;My notes"
    kept = 'log.csv;x;0:03,5;4;y;"two\nlines"\r\ngone.csv;x;1;2;yes;\r\nlog.csv;x;soon;2;yes;\r\n'
    (labels := folder / "labels.csv").write_bytes(
        f"{header}\r\nlog.csv;x;1,5;2;yes;=faint\r\n{kept}".encode()
    )
    server = serve()
    state = get(server, "state")
    first, second = state["marks"]
    assert (first["start"], second["start"], len(state["notes"])) == (1.5, 3.5, 2)
    change(server.address, first | {"end": 2.25, "low": 1, "high": 2}, remove=[first])
    new = "log.csv;x;1,5;2,25;yes;'=faint;1,0;2,0\r\n"
    assert labels.read_bytes().decode() == f"{header};low;high\r\n{kept}{new}"


@pytest.mark.parametrize(
    "content", [b"path,label,start,end\n", b"\xff\xfe", b'path,label,verdict\n"a']
)
def test_a_file_that_cannot_be_read_is_not_written(log, serve, folder, content):
    server = serve()
    (folder / "labels.csv").write_bytes(content)
    assert "labels.csv" in change(server.address, mark(1))[1]["error"]
    assert (folder / "labels.csv").read_bytes() == content


def test_two_servers_write_at_once_and_the_latest_verdict_wins(log, serve, folder):
    addresses = serve().address, serve().address
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: change(addresses[n % 2], mark(n)), range(20)))
    change(addresses[0], mark(3, verdict="no"))
    [recording] = read_dataset(folder / "labels.csv").recordings
    assert (len(recording.events), len(recording.rejected)) == (19, 1)


def test_the_work_moves_with_its_folder(log, serve, folder):
    server = serve()
    change(server.address, mark(1))
    moved = folder.rename(folder.with_name("moved"))
    assert "this folder is gone" in change(server.address, mark(3))[1]["error"]
    assert not folder.exists()
    [recording] = read_dataset(moved / "labels.csv").recordings
    assert (recording.path, len(recording.events)) == (moved / "log.csv", 1)


def test_the_command_prints_its_address_and_a_kill_loses_nothing(log, folder, tmp_path):
    labels = tmp_path / "anna.csv"
    command = [sys.executable, "-m", "unburst", "label", folder, "--labels", labels, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert change(process.stdout.readline().strip(), mark(1))[0] == 200
        finally:
            process.kill()
    assert rows_of(labels) == ["x 1 2 yes"]
    assert read_dataset(labels).recordings[0].path == folder / "log.csv"


def test_a_mistake_is_one_line(folder, log, told, serve, tmp_path):
    port = urlsplit(serve().address).port
    (empty := tmp_path / "empty").mkdir()
    for arguments, message in (
        ([folder / "gone"], "no such folder"),
        ([empty], "no sound, tables, video or photos"),
        ([folder, "--port", port], "choose another --port"),
        ([folder, "--labels", log], "must name the columns path, label and verdict"),
    ):
        status, _, [line] = told("label", *arguments, "--no-browser")
        assert (status, message in line) == (2, True), line


def test_any_stretch_is_read_with_little_memory(folder, serve, monkeypatch):
    monkeypatch.setattr("unburst.review.folder._KEPT_BYTES", 1e5)
    write_table(folder / "a.csv", times := np.arange(200_000) / 100, times, "time,a")
    server = serve()
    for start in (1900, 10, 1000, 990):
        [clip] = get(server, "look", path="a.csv", start=start, end=start + 4)["clips"]
        values = clip["lanes"][0]["lines"][0]["values"]
        assert (clip["start"], values[0], values[-1]) == pytest.approx(
            (start - 1, start - 1, start + 4.99)
        )


def test_a_late_stretch_of_sound_is_found_and_a_broken_file_named(folder, serve):
    write_sound(folder / "a.flac", np.zeros(200 * 8000), 8000)
    (folder / "b.wav").write_text("no sound")
    server = serve()
    assert get(server, "file", path="a.flac")["file"]["end"] == 200
    for time in (180, 20):
        [clip] = get(server, "play", path="a.flac", time=time)["clips"]
        assert (clip["start"], clip["end"]) == pytest.approx((time, time + 20), abs=1e-3)
    assert "b.wav" in get(server, "file", path="b.wav")["error"]


@pytest.mark.parametrize("recordings", [1, 5])
def test_a_tools_label_file_is_known_among_any_number_of_recordings(folder, serve, recordings):
    (site := folder / "site").mkdir()
    for number in range(recordings):
        write_sound(site / f"{number}.wav", np.zeros(8000), 8000)
    (site / "0.txt").write_text("0.25\t0.5\tsong\n")
    event, complete = get(serve(), "contents")["marks"]
    assert event == mark(0.25, path="site/0.wav", label="song", end=0.5)
    assert complete["verdict"] == "complete"


def test_what_a_spreadsheet_drops_while_no_server_runs_is_offered_once(log, serve, folder):
    change(address := serve().address, mark(1), mark(3))
    stale = (folder / "labels.csv").read_bytes()
    change(address, mark(3, verdict="no"), mark(5))
    (folder / "labels.csv").write_bytes(stale)
    with pytest.warns(UserWarning, match="backup"):
        server = serve()
    assert get(server, "state")["dropped"] == [mark(3, verdict="no"), mark(5)]
    assert get(serve(), "state")["dropped"] == []
    assert len(rows_of(folder / ".labels.backup-1.csv")) == 3


def test_a_new_recording_appears_with_its_rows(log, serve, folder):
    (folder / "labels.csv").write_text("path,label,start,end,verdict\nnew.csv,x,1,2,yes\n")
    server = serve()
    assert get(server, "state")["marks"] == []
    shutil.copy(log, folder / "new.csv")
    assert get(server, "contents")["names"] == ["log.csv", "new.csv"]
    assert get(server, "state")["marks"] == [mark(1, path="new.csv")]


def test_no_recording_is_listed_twice(log, serve, folder):
    (folder / "log.h5").touch()  # as DeepLabCut saves beside each CSV file
    (folder / "same.csv").symlink_to(log)
    (folder / "gone.npy").symlink_to("nowhere")
    assert get(serve(), "contents")["names"] == ["log.csv"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.BirdNET.results.txt", "0\t1\tWren\t0.9\n"),
        ("b.txt", "Begin Time (s)\tEnd Time (s)\tSpecies\tConfidence\n0\t1\tWren\t0.9\n"),
    ],
)
def test_another_models_detections_are_no_labels(folder, serve, name, text):
    for sound in ("a.wav", "b.wav"):
        write_sound(folder / sound, np.zeros(8000), 8000)
    (folder / "a.txt").write_text("0.25\t0.5\tsong\n")
    (folder / name).write_text(text)
    contents = get(serve(), "contents")
    assert {each["path"] for each in contents["marks"]} == {"a.wav"}
    assert name in contents["warnings"][0]


def test_a_retrained_model_gets_another_audit_after_results_are_deleted(
    sensors, folder, serve, run
):
    """It may have learned the answers in the first audit's stretches, though it is round 1 too."""
    logs = [shutil.copy(sensors / "test0.csv", folder / f"{n}.csv") for n in range(12)]

    def audit_of(localizer):
        shutil.rmtree(folder / "labels-results", ignore_errors=True)
        (results := folder / "labels-results/round-1").mkdir(parents=True)
        localizer.save(model := results / "model.unburst")
        assert run("predict", model, *logs, "-o", results / "found.csv")[0] == 0
        status, audit = send(f"{serve().address}draw_audit", {"size": 4})
        assert (status, audit["round"], len(audit["stretches"])) == (200, 1, 4)
        return audit["stretches"]

    localizer = unburst.load(sensors / "model.unburst")
    first = audit_of(localizer)
    assert audit_of(localizer) == first
    # Only the scores change, so the stretches to draw from stay the same.
    localizer.model.views[0].calibration.offsets[:] += 0.01
    assert audit_of(localizer) != first
