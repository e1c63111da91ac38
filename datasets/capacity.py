"""The memory that one file may ask for. docs/reference/limits.md lists the main limits."""

from ..runtime.errors import InputError, PathLike

MOST_BYTES = 8 * 10**9


def check_memory(path: PathLike, what: str, needed: float, remedy: str) -> None:
    """Refuse to allocate more bytes than the limit. Call this before the allocation."""
    if needed > MOST_BYTES:
        raise InputError(
            f"{path}: {what} would take {needed / 1e9:,.1f} GB, and the limit is "
            f"{MOST_BYTES / 1e9:g}; {remedy}"
        )
