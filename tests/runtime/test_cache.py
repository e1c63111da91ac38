import errno
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from recordings import sliding_band, write_video

import unburst
from unburst import InputError, InputWarning, Trajectories
from unburst.features.caching import stands_alone
from unburst.runtime import cache
from unburst.runtime.cache import END, pack
from unburst.runtime.errors import warn

BATCHES = [[np.full((5, 3), n, np.float32), np.array(n / 3)] for n in range(4)]
SIZE = sum(len(pack(arrays)) for arrays in BATCHES) + len(END)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("UNBURST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def extracts(tmp_path):
    """Reads a file with this content through the cache. Whether it had to be extracted."""

    def extracts(content=b"a", settings="", meanwhile=lambda: None):
        (file := tmp_path / "file").write_bytes(content)
        calls = []

        def extract(_):
            calls.append(meanwhile())
            yield from BATCHES

        assert list(map(pack, cache.cached(file, settings, extract))) == list(map(pack, BATCHES))
        return bool(calls)

    return extracts


def entries(folder):
    """Each entry's name and inode. One that is extracted again is replaced by a new file."""
    return {(file.name, file.stat().st_ino) for file in folder.glob("*.unburst-entry")}


def tracks(video, settings=None):
    sets = (settings or Trajectories()).describe(video)
    return [pack([each.positions, *each.channels.values()]) for each in sets]


def test_tracks_are_kept_by_content_settings_and_version(tmp_path, folder, monkeypatch):
    video = write_video(tmp_path / "a.mp4", sliding_band(24))
    with cache.without_cache():
        expected = tracks(video)
    assert len(expected[0]) > 10_000
    assert not folder.exists()
    assert tracks(video) == expected
    [kept] = entries(folder)
    assert tracks(shutil.copy(video, tmp_path / "copy.mp4")) == expected
    assert entries(folder) == {kept}
    assert tracks(video, replace(Trajectories(), stabilize=False)) != expected
    monkeypatch.setattr(Trajectories, "version", 0)
    assert tracks(video) == expected
    assert len(entries(folder) - {kept}) == 2
    assert {file.stat().st_mode & 0o077 for file in (folder, *folder.iterdir())} == {0}


def test_a_changed_file_is_not_served_stale(tmp_path, folder):
    file = tmp_path / "file"
    for content in (b"one", b"two"):  # of the same size and time
        file.write_bytes(content)
        os.utime(file, (0, 0))
        [[read]] = cache.cached(file, "", lambda _: iter([[np.fromfile(file, np.uint8)]]))
        assert read.tobytes() == content


def test_what_content_does_not_settle_is_not_kept(extracts, tmp_path, folder):
    extracts(meanwhile=lambda: (tmp_path / "file").write_bytes(b"changed while it was read"))
    with pytest.warns(InputWarning, match="file: odd"):
        extracts(meanwhile=lambda: warn("file: odd"))
    assert not list(folder.iterdir())


def test_a_damaged_entry_is_extracted_again_and_mended(extracts, folder):
    extracts()
    [entry] = folder.iterdir()
    whole = entry.read_bytes()
    cuts = [whole[:n] for n in (0, 3, len(pack(BATCHES[0])), SIZE // 2, SIZE - len(END), SIZE - 1)]
    flips = [whole[:n] + bytes([whole[n] ^ 128]) + whole[n + 1 :] for n in (3, 4, SIZE - 20)]
    for damaged in (*cuts, *flips, *(cut.ljust(SIZE, b"\0") for cut in cuts[:-1])):
        entry.write_bytes(damaged)
        assert extracts()
        assert entry.read_bytes() == whole
    assert not extracts()


def test_eviction_takes_the_least_recently_used_and_nothing_foreign(extracts, folder, monkeypatch):
    monkeypatch.setenv("UNBURST_CACHE_GB", str(2.5 * SIZE / 1e9))
    folder.mkdir()
    foreign = [folder / name for name in ("notes.txt", "mine.unburst-entry", "0" * 64)]
    for file in foreign:
        file.write_bytes(bytes(10 * SIZE))
        os.utime(file, (0, 0))
    for content in (b"a", b"b"):
        extracts(content)
        for file in folder.iterdir():  # time passes
            os.utime(file, (0, max(file.stat().st_mtime - 60, 0)))
    assert [extracts(content) for content in (b"a", b"c", b"a", b"c")] == [
        False,
        True,
        False,
        False,
    ]
    assert extracts(b"b")
    assert all(file.exists() for file in foreign)
    assert len(list(folder.iterdir())) == len(foreign) + 2


def test_the_folder_is_not_listed_for_every_small_entry(extracts, folder, monkeypatch):
    listed, iterdir = [], type(folder).iterdir
    monkeypatch.setattr(type(folder), "iterdir", lambda path: listed.append(path) or iterdir(path))
    assert all(extracts(bytes([n])) for n in range(5))
    assert listed == [folder]


def test_an_entry_that_cannot_fit_evicts_nothing(extracts, tmp_path, monkeypatch):
    monkeypatch.setenv("UNBURST_CACHE_GB", str(2 * SIZE / 1e9))
    extracts()
    assert len(list(cache.cached(tmp_path / "file", "large", lambda _: iter(3 * BATCHES)))) == 12
    assert not extracts()


def test_the_disk_is_not_filled(extracts, folder, monkeypatch):
    usage = shutil.disk_usage(folder.parent)._replace(free=2 * SIZE)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert extracts()
    assert not list(folder.iterdir())


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_fails_no_run(extracts, folder, monkeypatch):
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)), open("/dev/full", "wb") as file:
        file.write(b"a")
    monkeypatch.setattr(cache, "open", lambda *_, **__: open("/dev/full", "wb"), raising=False)  # noqa: SIM115
    assert extracts()
    assert not list(folder.iterdir())


def test_an_unwritable_cache_fails_no_run(extracts, folder):
    folder.write_text("a file")
    assert extracts()
    assert folder.read_text() == "a file"


def test_a_bad_cap_is_named(extracts, monkeypatch):
    monkeypatch.setenv("UNBURST_CACHE_GB", "10 GB")
    with pytest.raises(InputError, match="UNBURST_CACHE_GB is '10 GB'"):
        extracts()


def test_runs_that_evict_each_other_get_their_own_results(tmp_path, monkeypatch):
    monkeypatch.setenv("UNBURST_CACHE_GB", str(2 * SIZE / 1e9))
    (file := tmp_path / "file").write_bytes(b"a")

    def read(n):
        batches = BATCHES[n % 4 :]
        found = cache.cached(file, str(n % 4), lambda _: iter(batches))
        return list(map(pack, found)) == list(map(pack, batches))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(read, range(100)))


KILLED_IN_THE_SECOND_VIDEO = """
import os, signal, sys
from unburst.cli import main
from unburst.features.tracks import clips

def dying(video, *settings, extract=clips.placed_tracks):
    for batch in extract(video, *settings):
        yield batch
        if video.path.name == "1.mp4":
            os.kill(os.getpid(), signal.SIGKILL)

clips.placed_tracks = dying
main(sys.argv[1:])
"""


def test_a_killed_run_resumes(tmp_path, folder):
    videos = [write_video(tmp_path / f"{n}.mp4", sliding_band(24 + n)) for n in range(2)]
    with cache.without_cache():
        expected = [file.read_bytes() for file in unburst.extract(videos, tmp_path / "plain")]
    arguments = ["extract", *videos, "-o", tmp_path / "out", "--jobs", "1"]
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_THE_SECOND_VIDEO, *arguments])
    assert killed.returncode == -signal.SIGKILL
    assert sorted(file.suffix for file in folder.iterdir()) == ["", ".lock", ".unburst-entry"]
    kept = entries(folder)
    assert [file.read_bytes() for file in unburst.extract(videos, tmp_path / "out")] == expected
    assert kept < entries(folder)
    assert len(entries(folder)) == 2


def test_a_journal_gives_back_only_whole_lines(folder):
    journal = cache.Journal(folder, "settings")
    for key in "abc":
        journal.add(key, [key, 0.1, "é\n"])
    [entry] = folder.iterdir()
    entry.write_bytes(entry.read_bytes().replace(b'"b", 0.1', b'"b", 0.7')[:-3] + bytes(50))
    journal.add("d", float("inf"))
    values = map(cache.Journal(folder, "settings").get, "abcd")
    assert list(values) == [["a", 0.1, "é\n"], None, None, float("inf")]
    assert cache.Journal(folder, "other settings").get("a") is None
    assert entry.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("trouble", ["no room", "no folder"])
def test_a_journal_that_cannot_be_written_fails_no_run(folder, monkeypatch, trouble):
    if trouble == "no room":
        monkeypatch.setenv("UNBURST_CACHE_GB", "0")
    else:
        folder.write_text("a file")
    cache.Journal(folder, "").add("a", 1)
    assert cache.Journal(folder, "").get("a") is None


@pytest.mark.parametrize(
    ("name", "kind", "content", "expected"),
    [
        ("a.mp4", "video", b"\0\0\0 ftyp", True),
        ("a.mp4", "video", b"#EXTM3U\nsegment.ts", False),
        ("a.hea", "sequence", b"a 1 360", False),
    ],
)
def test_a_file_that_points_to_others_is_not_kept(tmp_path, name, kind, content, expected):
    (tmp_path / name).write_bytes(content)
    assert stands_alone(SimpleNamespace(path=tmp_path / name, kind=kind)) == expected
