"""Telling one state of unburst's code from another, which its version number may not."""

import functools
import hashlib
from importlib.resources import files


@functools.cache
def fingerprint(*packages: str) -> str:
    """Of the source files directly in these packages."""
    digest = hashlib.sha256()
    for package in packages:
        for file in sorted(files(package).iterdir(), key=lambda file: file.name):
            if file.name.endswith(".py"):
                digest.update(file.read_bytes())
    return digest.hexdigest()
