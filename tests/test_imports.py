"""What imports what: there is no circle, and prediction loads only what it needs."""

import ast
import graphlib
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest
from recordings import write_manifest
from sounds import calls, write_sound

import unburst
from unburst import Classifier, Localizer

ROOT = Path(__file__).parents[1]
FOLDERS = {"unburst": ROOT / "src" / "unburst"} | {
    f"unburst.{name}": ROOT / name for name in ("datasets", "fast", "reference", "verify")
}


def test_no_circle_of_imports():
    """Imports inside a function, or for types alone, count too."""
    files = {
        ".".join([package, *path.relative_to(folder).with_suffix("").parts]): path
        for package, folder in FOLDERS.items()
        for path in folder.rglob("*.py")
    }
    imports = {name.removesuffix(".__init__"): set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                relative = "." * node.level + (node.module or "")
                source = importlib.util.resolve_name(relative, name.rpartition(".")[0])
                named = (f"{source}.{each.name}" for each in node.names)
                imports[name.removesuffix(".__init__")] |= {
                    n if n in imports else source for n in named
                }
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("unburst.reference.fisher") < order.index("unburst.localizer")


# The last is a part of numba that only compiling needs.
SLOW = {"sklearn", "scipy.optimize", "scipy.stats", "matplotlib", "cv2", "numba.misc.gdb_hook"}
PREDICTIONS = {
    "command": "from unburst.cli import main; assert main(['predict', model, path]) == 0",
    "python": "import unburst; unburst.load(model).predict([path])",
}


def imported_by(prediction, model, path):
    code = f"import sys; _, model, path = sys.argv; {PREDICTIONS[prediction]}; print(*sys.modules)"
    return set(
        subprocess.check_output([sys.executable, "-c", code, model, path], text=True).split()
    )


@pytest.fixture(scope="module")
def sounds(tmp_path_factory):
    """A folder with 0.wav, and a model of events and one of classes, whose kernels are compiled."""
    folder, rate = tmp_path_factory.mktemp("sounds"), 8000
    made = [calls(rate, 0.05, 800, 2000, seed=n, count=8) for n in range(4)]
    paths = [write_sound(folder / f"{n}.wav", its[0], rate) for n, its in enumerate(made)]
    write_manifest(folder / "train.csv", [("0.wav", *event) for event in made[0][1]])
    events = Localizer(components=4, dimensions=6).fit(folder / "train.csv")
    classes = Classifier(components=2).fit(paths, list("abab"))
    for model in (events, classes):
        model.save(folder / model.task)
        unburst.load(folder / model.task).predict(paths[:1])
    return folder


@pytest.mark.large
@pytest.mark.parametrize("task", ["events", "classes"])
@pytest.mark.parametrize("prediction", PREDICTIONS)
def test_predicting_on_sound_imports_little(sounds, prediction, task):
    loaded = imported_by(prediction, sounds / task, sounds / "0.wav")
    assert "numba" in loaded
    assert not loaded & {*SLOW, "pandas", "pyarrow"}


@pytest.mark.large
def test_predicting_on_a_table_imports_little(sensors):
    model, path = sensors / "model.unburst", sensors / "test0.csv"
    unburst.load(model).predict([path])
    loaded = imported_by("command", model, path)
    assert not loaded & {*SLOW, "scipy.special", "scipy.linalg", "scipy.fft", "scipy.ndimage"}


def test_runtime_imports_no_reader_of_files():
    modules = ", ".join(f"unburst.runtime.{name}" for name in ("cache", "output", "workers"))
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "unburst.runtime.disk" in loaded
    assert "unburst.datasets" not in loaded
