"""`unburst review`, and the record of a search that `unburst predict` saves for it."""

import shlex
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..counting.record import write_record
from ..datasets.annotations import Found, Search
from ..datasets.reading import Reading
from ..review import write_page
from ..review.ordering import near_misses
from .options import given, reading

if TYPE_CHECKING:
    from ..learning.results import Results
    from ..localizer import Localizer


def run_review(options: Namespace) -> None:
    settings = given(options, "threshold", "limit") | reading(options)
    review = write_page(options.found, options.output, options.known, **settings, progress=True)
    misses = review.near_misses
    found = len(review.detections) - misses
    print(
        f"Saved {options.output}, with {found} detection{'s' * (found != 1)} and {misses} near "
        f"miss{'es' * (misses != 1)}; open it in a browser"
    )
    if review.left_out:
        print(review.left_out)


def prepare_review(
    localizer: "Localizer",
    candidates: "Results[Found]",
    found: list[Found],
    failed: list[str],
    options: Namespace,
) -> None:
    """Save the record of the search. `failed` names the files that could not be searched."""
    if options.output:
        output, reported = Path(options.output), set(found)
        threshold = localizer.threshold if options.threshold is None else options.threshold
        below = [each for each in candidates if each.score < threshold and each not in reported]
        misses = near_misses(below, threshold)
        is_saved = write_record(
            Search(candidates.searched, localizer.axes, localizer.labels, [], output),
            failed,
            misses,
            threshold,
            localizer.model.extractor.kind,
            localizer.model.extractor.reading(Reading(**reading(options))),
        )
        if is_saved and misses and not found:
            name = shlex.quote(options.output)
            print(f"To see what came closest, run: unburst review {name} -o page.html")
