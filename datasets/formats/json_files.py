"""Reading a JSON file of annotations."""

import json
from pathlib import Path
from typing import Any

from ..capacity import check_file_size
from ..errors import InputError
from ..table import open_text

MOST_BYTES = 100 * 10**6


def load_json(path: Path) -> Any:
    with open_text(path, "a JSON file", MOST_BYTES) as lines:
        check_file_size(path, MOST_BYTES, "split it, or give a manifest")
        text = "".join(lines)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error}); save or copy it again") from None
