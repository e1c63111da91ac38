"""`train` and `evaluate` as whole commands, in CPU time, for one or several installations.

    python -m benchmarks.commands TRAIN [TEST] [--commands unburst ../old/.venv/bin/unburst]

Each runs on one thread, with a descriptor cache of its own that starts empty. Kernels are compiled
on first use, so give a little data of the same kind as `--warm-up`. Linux and macOS only.
"""

import argparse
import shlex
import tempfile
from pathlib import Path

from .usage import Usage, run_alone


def train_and_evaluate(
    command: list[str], train: Path, test: Path | None, settings: list[str], cache: Path | None
) -> dict[str, Usage]:
    with tempfile.TemporaryDirectory() as folder:
        model, cache = Path(folder, "model.unburst"), cache or Path(folder, "cache")
        used = {"train": run_alone([*command, "train", train, "-o", model, *settings], cache)}
        if test:
            used["evaluate"] = run_alone([*command, "evaluate", model, test], cache)
    return used


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.commands")
    add = parser.add_argument
    add("train", type=Path)
    add("test", type=Path, nargs="?")
    add("--commands", nargs="+", default=["unburst"], help="each is compared with the first")
    add("--settings", type=shlex.split, default=[], help='for train, as in --settings="--rate 25"')
    add("--warm-up", type=Path, metavar="DATA", help="trained on and evaluated first, untimed")
    add("--cache", type=Path, metavar="FOLDER", help="in place of the empty ones")
    options = parser.parse_args()
    trainings, small, settings = [], options.warm_up, options.settings
    for command in options.commands:
        words = shlex.split(command)
        if small:
            train_and_evaluate(words, small, options.test and small, settings, None)
        used = train_and_evaluate(words, options.train, options.test, settings, options.cache)
        for name, usage in used.items():
            print(f"$ {command} {name}\n{usage.output}{usage}\n", flush=True)
        trainings.append(used["train"].seconds)
    for command, seconds in zip(options.commands[1:], trainings[1:], strict=True):
        print(f"{command} takes {seconds / trainings[0]:.2f} times as long to train")


if __name__ == "__main__":
    main()
