"""The front end: its markup, styles and scripts, joined into one HTML document."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template
from typing import Any

_SHARED = ("elements", "marks", "painting", "player", "viewer", "pointing", "editing", "checking")
_SCRIPTS = {
    "page": (*_SHARED, "page_store", "start"),
    "server": (*_SHARED, "marking", "finishing", "server_store", "start"),
}


def assemble(store: str, data: dict[str, Any]) -> bytes:
    """Return the document for the store "page" or "server", with its data.

    Its policy lets only its own script run, and lets it reach nothing but its own server.
    """

    def read(name: str) -> str:
        return (files(__name__) / name).read_text(encoding="utf-8")

    script = "\n".join(read(f"{name}.js") for name in _SCRIPTS[store])
    document = Template(read("page.html")).substitute(
        store=store,
        reach="'self'" if store == "server" else "'none'",
        style=read("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without a "<", no label can end the element that holds it.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c"),
    )
    return document.encode()
