"""Files as a stranger might send them."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np

MODELS = Path(__file__).parent / "models"


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def lying_npy(shape, descr="<f8", content=b""):
    """Any text may stand for the shape."""
    header = f"{{'descr': {descr!r}, 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + content


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(path, entries, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path


def tampered(source, target, changes):
    """Each key names an entry of the model, or is the path to a value in its header."""
    entries = entries_of(source)
    header = json.loads(entries["model.json"])
    for key, value in changes.items():
        if isinstance(key, tuple):
            node = header
            for step in key[:-1]:
                node = node[step]
            node[key[-1]] = value
            entries["model.json"] = json.dumps(header)
        else:
            entries[key] = value if isinstance(value, bytes) else npy(value)
    return write_zip(target, entries)
