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

from ...runtime.errors import InputError, PathLike, brief
from ...runtime.output import write_atomically

# Hugging Face allows no "--" or "..", and needs a letter or digit at each end.
HUB_NAME = re.compile(r"(?!.*(--|\.\.|\.git$))\w([\w.-]{0,94}\w)?/\w([\w.-]{0,94}\w)?", re.ASCII)
_WHOLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
_PROCESSORS = ("preprocessor_config.json", "processor_config.json")
_FETCHED = ["config.json", *_PROCESSORS, _WHOLE, _INDEX, "model-*-of-*.safetensors"]


def public_name(given: PathLike) -> str:
    """Return the name that a model file records: a Hugging Face name, or a folder's last part."""
    return str(given) if _is_hub_name(given) else _as_folder(given).name


def find(given: PathLike) -> tuple[str, str | None, Path]:
    """Return a network's name, revision and folder, and fetch it if need be."""
    if not isinstance(given, str | os.PathLike) or not (name := os.fspath(given)):
        raise InputError(f"network must be a Hugging Face model's name or a folder, got {given!r}")
    if _is_hub_name(given):
        folder = already_fetched(name, None)
        # Another program may have fetched only some files.
        if not (folder and has_processor(folder)):
            folder = fetch(name, None)
        return name, folder.name, folder
    if not os.path.isdir(folder := _as_folder(given)):
        raise InputError(
            f"{name}: not a folder; give a network's folder, or a Hugging Face name such as "
            "facebook/dinov2-small"
        )
    return folder.name, None, folder


def has_processor(folder: Path) -> bool:
    return any((folder / name).exists() for name in _PROCESSORS)


def weight_files(folder: Path) -> list[Path]:
    """Return the weight files that transformers would load, or [] if the folder is incomplete."""
    files = [folder / _WHOLE]
    if not files[0].is_file():
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            shards = json.loads((folder / _INDEX).read_bytes())["weight_map"].values()
            files = [folder / name for name in sorted(set(shards))]
    is_safe = all(file.suffix == ".safetensors" and file.parent == folder for file in files)
    return files if is_safe and all(f.is_file() for f in (*files, folder / "config.json")) else []


def hashes(folder: Path) -> tuple[str, str]:
    """Return the SHA-256 of the weights and configuration, and that of the weights alone.

    Models from earlier releases hold the second.
    """
    if not (files := weight_files(folder)):
        raise InputError(
            f"{folder}: no network with config.json and {_WHOLE}; give a folder that "
            "transformers' save_pretrained wrote (pickled weights can run code, and are not read)"
        )
    files.append(folder / "config.json")
    return _hashes(tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files))


@functools.lru_cache
def _hashes(states: tuple[tuple[Path, int, int], ...]) -> tuple[str, str]:
    digest, after_each = hashlib.sha256(), []
    for path, *_ in states:
        try:
            with path.open("rb") as file:
                after_each.append(hashlib.file_digest(file, lambda: digest).hexdigest())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; give a network that can be read") from None
    return after_each[-1], after_each[-2]


def already_fetched(name: str, revision: str | None) -> Path | None:
    """Return the network's folder in Hugging Face's cache, or None. No request is sent."""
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
    """Record the network's folder on this computer, so that no model file has to hold the path."""
    with suppress(OSError, InputError):
        _note(sha256).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_note(sha256), os.fsencode(folder), backup=False)


def remembered(sha256: str) -> Path | None:
    with suppress(OSError):
        return Path(os.fsdecode(_note(sha256).read_bytes()))
    return None


def _as_folder(given: PathLike) -> Path:
    return Path(os.path.abspath(os.path.expanduser(given)))


def _is_hub_name(given: PathLike) -> bool:
    return isinstance(given, str) and bool(HUB_NAME.fullmatch(given)) and not os.path.exists(given)


def _note(sha256: str) -> Path:
    return platformdirs.user_state_path("unburst", False) / "networks" / sha256
