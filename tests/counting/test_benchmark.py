from benchmarks import counting


def test_the_benchmark_tells_a_good_model_from_a_useless_one(sensors, tmp_path, run, capsys):
    model, kept = sensors / "model.unburst", tmp_path / f"{sensors.name}-five.csv"
    files = (path.resolve() for path in sensors.glob("test?.csv"))
    run("predict", model, *files, "-o", kept)
    options = ["--tasks", "five", "useless", "--audits", "20", "--size", "4", "--keep"]
    counting.main([str(sensors), *options, str(tmp_path)])
    _, _, good, useless = (line.split(" | ") for line in capsys.readouterr().out.splitlines())
    ratio = counting.COLUMNS.index("Ratio")
    assert good[3:5] == useless[3:5] == ["12", "12"]
    assert float(good[ratio]) < 0.6 < float(useless[ratio])
