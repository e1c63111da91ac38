"""Where the real data is."""

import os
from pathlib import Path

_DATA = Path(os.environ.get("UNBURST_DATA", Path(__file__).parents[3] / "shared" / "data"))

# The data sets that were asked for and are not there, for the report.
missing: set[str] = set()


def real_data(name: str) -> Path | None:
    """The folder of a data set such as "hapt". On None, the caller generates its data."""
    if (_DATA / name).is_dir():
        return _DATA / name
    missing.add(name)
    return None
