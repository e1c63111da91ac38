"""`train` and `evaluate` as whole commands, in CPU time, for one or several installations.

    python -m benchmarks.commands TRAIN TEST [--commands unburst ../old/.venv/bin/unburst]

Each runs on one thread, with a descriptor cache of its own that starts empty. Kernels are compiled
on first use, so give a little data of the same kind as `--warm-up`. Linux and macOS only.
"""

import argparse
import shlex
import tempfile
from pathlib import Path

from .usage import Usage, run_alone


def train_and_evaluate(
    command: list[str], train: Path, test: Path, settings: list[str], cache: Path | None
) -> tuple[Usage, Usage]:
    with tempfile.TemporaryDirectory() as folder:
        model, cache = Path(folder, "model.unburst"), cache or Path(folder, "cache")
        training = run_alone([*command, "train", train, "-o", model, *settings], cache)
        return training, run_alone([*command, "evaluate", model, test], cache)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.commands")
    add = parser.add_argument
    add("train", type=Path)
    add("test", type=Path)
    add("--commands", nargs="+", default=["unburst"], help="each is compared with the first")
    add("--settings", type=shlex.split, default=[], help='for train, as in --settings="--rate 25"')
    add("--warm-up", type=Path, metavar="DATA", help="trained on and evaluated first, untimed")
    add("--cache", type=Path, metavar="FOLDER", help="in place of the empty ones")
    options = parser.parse_args()
    trainings = []
    for command in options.commands:
        words, small = shlex.split(command), options.warm_up
        if small:
            train_and_evaluate(words, small, small, options.settings, None)
        both = train_and_evaluate(
            words, options.train, options.test, options.settings, options.cache
        )
        for name, usage in zip(("train", "evaluate"), both, strict=True):
            print(f"$ {command} {name}\n{usage.output}{usage}\n", flush=True)
        trainings.append(both[0].seconds)
    for command, seconds in zip(options.commands[1:], trainings[1:], strict=True):
        print(f"{command} takes {seconds / trainings[0]:.2f} times as long to train")


if __name__ == "__main__":
    main()
