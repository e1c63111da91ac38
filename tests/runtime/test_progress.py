from unburst.runtime.progress import Progress


def test_quick_work_draws_no_bar(capsys):
    with Progress(True).bar("Working", 1):
        pass
    assert capsys.readouterr().err == ""


def test_a_bar_that_a_note_has_drawn_ends_its_line(capsys):
    progress = Progress(True)
    with progress.bar("Working", 1):
        progress.note("a note")
    last = capsys.readouterr().err.rpartition("\r")[2]
    assert (last[:13], last[-1]) == ("Working: 100%", "\n")
