"""The memory that one file may ask for. docs/reference/limits.md lists the main limits."""

import os

from ..runtime.errors import InputError, PathLike

MOST_BYTES = 8 * 10**9


def check_memory(path: PathLike, what: str, needed: float, remedy: str) -> None:
    """Refuse to allocate more bytes than the limit. Call this before the allocation."""
    if needed > MOST_BYTES:
        raise InputError(
            f"{path}: {what} would take {needed / 1e9:,.1f} GB, and the limit is "
            f"{MOST_BYTES / 1e9:g}; {remedy}"
        )


def check_file_size(path: PathLike, most: int, remedy: str) -> None:
    """Refuse a file that is too large to be parsed whole."""
    if os.path.getsize(path) > most:
        raise InputError(f"{path}: larger than {most / 1e6:,g} MB; {remedy}")
