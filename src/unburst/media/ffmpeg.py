"""Opening a file with FFmpeg's libraries, for video and sound alike."""

from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

# PyAV 19, which needs Python 3.12, reads tags that are not UTF-8 without being asked.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:3] == "18." else {}


def open_container(path: Path, **options: str) -> InputContainer:
    """An absolute path cannot be mistaken for a URL, and a playlist may not reach the network."""
    options["protocol_whitelist"] = "file"
    container: InputContainer = av.open(str(path.absolute()), "r", options=options, **_LENIENT_TAGS)
    return container
