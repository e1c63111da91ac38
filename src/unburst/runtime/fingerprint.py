"""Telling one state of unburst's code from another, which its version number may not."""

import functools
import hashlib
from importlib.resources import files
from pathlib import Path


@functools.cache
def fingerprint(*packages: str) -> str:
    """Of the source files in these packages and their subfolders."""
    digest = hashlib.sha256()
    for package in packages:
        for file in sorted(Path(str(files(package))).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()
