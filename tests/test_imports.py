"""No module imports itself through others, not even inside a function or for types alone."""

import ast
import graphlib
import importlib.util
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = {"unburst": ROOT / "src" / "unburst"} | {
    f"unburst.{name}": ROOT / name for name in ("datasets", "fast", "reference", "verify")
}


def test_no_circle_of_imports():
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
