"""tests/test_docs.py trains on each kind, as the guide does."""

import pytest

from unburst.datasets import InputError, generate, read_dataset


def test_generating_again_restores_what_is_missing_and_keeps_what_was_changed(tmp_path):
    generate("sensors", tmp_path)
    before = (log := tmp_path / "new" / "wrist7.csv").read_bytes()
    log.unlink()
    generate("sensors", tmp_path)
    assert log.read_bytes() == before

    (tmp_path / "train.csv").write_text("edited")
    with pytest.raises(InputError, match=r"train\.csv: this would be overwritten"):
        generate("sensors", tmp_path)
    assert (tmp_path / "train.csv").read_text() == "edited"


def test_generated_files_do_not_mix_with_real_ones(tmp_path):
    (tmp_path / "mine.wav").touch()
    with pytest.raises(InputError, match="holds other files"):
        generate("sound", tmp_path)
    with pytest.raises(InputError, match="choose among sound"):
        generate("layout", tmp_path / "new")
    assert [file.name for file in tmp_path.iterdir()] == ["mine.wav"]


def test_five_of_each_call_are_marked(tmp_path):
    generate("sound", tmp_path)
    five, every = (
        {
            (its.name, *event[:3])
            for its in read_dataset(tmp_path / name).recordings
            for event in its.events
        }
        for name in ("five.csv", "answers.csv")
    )
    assert five < every
    assert sorted(row[1] for row in five) == ["trill"] * 5 + ["whistle"] * 5


def test_unlabelled_logs_are_not_taken_for_a_manifest(tmp_path):
    generate("sensors", tmp_path)
    with pytest.raises(InputError, match="found no labels") as error:
        read_dataset(tmp_path / "new")
    assert "wrist" not in str(error.value)
