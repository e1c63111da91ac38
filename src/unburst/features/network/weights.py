"""Where a network's files lie: in a folder of the user's, or in Hugging Face's cache."""

import functools
import hashlib
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from ...datasets.errors import InputError, brief
from ...runtime.output import write_atomically

# As Hugging Face allows them: no "--" or "..", and a letter or digit at each end.
HUB_NAME = re.compile(r"(?!.*(--|\.\.|\.git$))\w([\w.-]{0,94}\w)?/\w([\w.-]{0,94}\w)?", re.ASCII)
_WHOLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
COLORS = "preprocessor_config.json"
_FETCHED = ["config.json", COLORS, _WHOLE, _INDEX, "model-*-of-*.safetensors"]


def weight_files(folder: Path) -> list[Path]:
    """Those that transformers would load, or none unless all are there, with the configuration."""
    files = [folder / _WHOLE]
    if not files[0].is_file():
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            shards = json.loads((folder / _INDEX).read_bytes())["weight_map"].values()
            files = [folder / name for name in sorted(set(shards))]
    is_safe = all(file.suffix == ".safetensors" and file.parent == folder for file in files)
    return files if is_safe and all(f.is_file() for f in (*files, folder / "config.json")) else []


def weights_hash(folder: Path) -> str:
    """The SHA-256 of its weight files, one after another."""
    if not (files := weight_files(folder)):
        raise InputError(
            f"{folder}: no network with config.json and {_WHOLE}; give a folder that "
            "transformers' save_pretrained wrote (pickled weights can run code, and are not read)"
        )
    return _hash(tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files))


@functools.lru_cache
def _hash(states: tuple[tuple[Path, int, int], ...]) -> str:
    digest = hashlib.sha256()
    for path, *_ in states:
        try:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; give a network that can be read") from None
    return digest.hexdigest()


def already_fetched(name: str, revision: str | None) -> Path | None:
    """Makes no request. The folder is named after its revision."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, "config.json", revision=revision)
    return (
        Path(found).parent if isinstance(found, str) and weight_files(Path(found).parent) else None
    )


def fetch(name: str, revision: str | None) -> Path:
    from huggingface_hub import constants, snapshot_download

    print(
        f"Fetching the weights and settings of {name} from {constants.ENDPOINT} into "
        f"{constants.HF_HUB_CACHE}. Later runs work offline.",
        file=sys.stderr,
    )
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FETCHED))
    except Exception as error:  # its HTTP client's errors share no other base
        raise InputError(
            f"{name}: no such folder, and it could not be fetched ({brief(error)}); check the name "
            "and the connection, or give a folder that holds the network"
        ) from None


def remember(sha256: str, folder: Path) -> None:
    """On this computer, so that a model file need not give away where the folder lies."""
    with suppress(OSError, InputError):
        _note(sha256).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_note(sha256), os.fsencode(folder), backup=False)


def remembered(sha256: str) -> Path | None:
    with suppress(OSError):
        return Path(os.fsdecode(_note(sha256).read_bytes()))
    return None


def _note(sha256: str) -> Path:
    return platformdirs.user_state_path("unburst", False) / "networks" / sha256
