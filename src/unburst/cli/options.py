"""From parsed options to keyword arguments."""

import dataclasses
from argparse import Namespace
from typing import Any

from ..datasets.reading import Reading


def given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def reading(options: Namespace) -> dict[str, Any]:
    return given(options, *(field.name for field in dataclasses.fields(Reading)))
