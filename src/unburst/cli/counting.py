"""`unburst count` and `unburst audit`."""

import shlex
from argparse import Namespace
from pathlib import Path

from ..counting import audit, count
from ..datasets.outputs import choose_format
from ..runtime.errors import InputError
from ..runtime.extras import require
from .options import given, reading


def run_count(options: Namespace) -> None:
    outputs = list(given(options, "output", "events", "plot").values())
    if len({Path(path).resolve() for path in outputs}) < len(outputs):
        raise InputError(f"{', '.join(outputs)}: two options write one file; give each its own")
    if options.format and not options.events:
        raise InputError("--format is that of --events; give both, or neither")
    settings = given(options, "by", "audit", "starts", "shift") | reading(options)
    counts = count(options.found, options.verdicts, **settings)
    choose_format(Path(options.output), "csv", None)
    counts.check_output(options.output)
    if options.plot:
        require("plot")
        from .. import plot

        plot.picture_format(options.plot)
        counts.check_output(options.plot)
    if options.events:
        counts.save_events(options.events, options.format)
    counts.save(options.output)
    if options.plot:
        plot.save_figure(counts.plot(), options.plot)
    print(f"Saved {', '.join(outputs)}\n{counts}")


def run_audit(options: Namespace) -> None:
    if Path(options.output).resolve() == Path(options.found).resolve():
        raise InputError(f"{options.output}: this file is also an input; choose another name")
    sample = audit(options.found, **given(options, "size", "seconds", "seed"), **reading(options))
    sample.save(options.output)
    found, output = shlex.quote(options.found), shlex.quote(options.output)
    size = f"{sample.length:g} {'pixels' if sample.axes == 'xy' else 's'}"
    print(
        f"Saved {options.output}, with {len(sample.stretches)} {sample.noun} of about {size}\n"
        "For every event whose middle lies in one of them, add a row with the verdict yes.\n"
        f"Give the {sample.noun}' own rows the verdict complete.\n"
        f"Then run: unburst count {found} --audit {output} -o counts.csv"
    )
