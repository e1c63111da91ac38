"""The local server of `unburst label`. Needs the `label` extra.

It listens on 127.0.0.1 only. Each address starts with a secret token, so that other users of this
computer cannot get in, and a request must name this server as its Host and Origin, so that a web
site cannot. Recordings are looked up by name in the folder's list, and no other file is served.
"""

import functools
import io
import logging
import math
import secrets
from collections.abc import Callable
from typing import Any, TypeAlias

import flask
from flask import request
from waitress.server import create_server

from ..datasets.csv_rows import write_rows
from ..runtime.disk import workspace
from ..runtime.errors import InputError, held_warnings
from ..runtime.extras import MissingExtraError
from .clips import Clip, Detail
from .encoding import data_url
from .folder import Reader, Readers
from .front_end import assemble
from .project import Project

Answer: TypeAlias = dict[str, Any]

_HOST = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_THREADS = 8  # a browser asks six things at once, and an answer must not wait for them


class Server:
    """The HTTP server. It listens once it is created, and answers during `run`.

    `address` is the window's URL, with the token. A browser is started with `entrance` instead,
    which works only once, because other users can read a program's command line.
    """

    def __init__(self, project: Project, port: int) -> None:
        self._project, self._readers = project, Readers()
        self._token, self._tickets = secrets.token_urlsafe(24), [secrets.token_urlsafe(24)]
        app = flask.Flask(__name__, static_folder=None)
        app.before_request(self._guard)
        app.after_request(_with_headers)
        app.add_url_rule(f"/{self._token}/", view_func=self._page)
        reads = self._state, self._contents, self._file, self._look, self._play, self._questions
        changes = self._change, self._configure, self._find_more, self._cancel, self._draw_audit
        for method, views in (("GET", (*reads, self._audit, self._counts)), ("POST", changes)):
            for view in views:
                rule = f"/{self._token}/{view.__name__.lstrip('_')}"
                app.add_url_rule(rule, view_func=_answering(view), methods=[method])
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a queue of requests is normal
        try:
            self._server: Any = create_server(app, host=_HOST, port=port, threads=_THREADS)
        except OSError as error:
            raise InputError(f"port {port}: {error.strerror}; choose another --port") from None
        port = self._server.effective_port
        self._hosts = f"{_HOST}:{port}", f"localhost:{port}"
        self.address = f"http://{self._hosts[0]}/{self._token}/"
        self.entrance = f"http://{self._hosts[0]}/{self._tickets[0]}/"

    def run(self) -> None:
        """Answer requests until Ctrl-C."""
        try:
            self._server.run()
        finally:
            self._project.rounds.cancel()

    def _guard(self) -> Any:
        host, given = request.headers.get("Host"), request.path.split("/")[1].encode()
        if host in self._hosts and request.headers.get("Origin") in (None, f"http://{host}"):
            if secrets.compare_digest(given, self._token.encode()):
                return None
            if any(secrets.compare_digest(given, ticket.encode()) for ticket in self._tickets):
                self._tickets.clear()
                return flask.redirect(f"/{self._token}/")
        refusal = "Open the address that `unburst label` has printed."
        return flask.Response(refusal, 403, mimetype="text/plain")

    def _page(self) -> bytes:
        return assemble("server", self._project.outline())

    def _state(self) -> Answer:
        """Return the search's state, and all marks unless the page has their `version`."""
        labels, project = self._project.labels, self._project
        with labels.lock:
            labels.refresh()
            answer: Answer = {
                "version": labels.version,
                "axes": project.axes,
                "round": project.rounds.state,
            }
            if request.args.get("version") != labels.version:
                answer |= {"marks": labels.marks, "dropped": labels.dropped, "notes": labels.notes}
                labels.dropped = []
        return answer

    def _change(self) -> Answer:
        """Remove and add marks, and give the file's version `before` that and its new `version`."""
        labels, edit = self._project.labels, request.get_json()
        with labels.lock:
            before = labels.change(edit["remove"], edit["add"], self._project.axes)
            return {"before": before, "version": labels.version}

    def _contents(self) -> Answer:
        """List the folder again. Give its recordings, and the marks of its other label files."""
        self._project.rescan()
        return {"names": list(self._project.folder.files), "marks": self._project.known()}

    def _configure(self) -> Answer:
        self._project.configure(dict(request.get_json()))
        return {}

    def _file(self) -> Answer:
        return {"file": self._read(Reader.describe)}

    def _look(self) -> Answer:
        def look(reader: Reader) -> list[Clip]:
            if reader.media.kind == "image":
                (left, right), (top, bottom) = _range("xmin", "xmax"), _range("ymin", "ymax")
                return reader.look_at_photo((left, top, right, bottom))
            band = _range("low", "high") if "low" in request.args else None
            start, end = _range("start", "end")
            margin = (end - start) / 4  # so that a little panning shows no blank
            span = max(start - margin, reader.media.start), end + margin
            return reader.look(span, end - start, Detail(band=band))

        return {"clips": self._read(look)}

    def _play(self) -> Answer:
        return {"clips": self._read(lambda reader: reader.play(_number("time")))}

    def _find_more(self) -> Answer:
        self._project.find_more()
        return {}

    def _cancel(self) -> Answer:
        self._project.rounds.cancel()
        return {}

    def _questions(self) -> Answer:
        return self._project.questions()

    def _draw_audit(self) -> Answer:
        self._project.draw_audit(request.get_json()["size"])
        return self._project.audit()

    def _audit(self) -> Answer:
        return self._project.audit()

    def _counts(self) -> Answer:
        """Give the tables to show, and the `files` to export, by their names."""
        if not self._project.axes:
            classes, totals = self._project.classes()
            files = {"counts.csv": _csv_url(totals), "classes.csv": _csv_url(classes)}
            return {"totals": totals, "groups": [], "remarks": [], "files": files}
        from ..plot import save_figure

        counts = self._project.count(by := request.args.get("by", ""))
        with workspace(0) as folder:
            counts.save(table := folder / "counts.csv")
            save_figure(counts.plot(), plot := folder / "counts.png")
            files = {
                table.name: data_url("text/csv", table.read_bytes()),
                "events.csv": data_url("text/csv", self._project.events_of(counts)),
                plot.name: data_url("image/png", plot.read_bytes()),
            }
        groups = _rows(counts.table) if by else []
        totals = _rows(counts.totals)
        return {"totals": totals, "groups": groups, "remarks": counts.notes, "files": files}

    def _read(self, read: Callable[[Reader], Any]) -> Any:
        folder = self._project.folder
        reader = self._readers.get(
            folder.file(request.args["path"]), folder.kind, self._project.reading
        )
        try:
            with reader.lock:
                return read(reader)
        except InputError:
            self._readers.forget()
            raise


def _answering(view: Callable[[], Answer]) -> Callable[[], tuple[Answer, int]]:
    """Add the view's warnings to its answer, and turn a user's mistake into an `error`."""

    @functools.wraps(view)
    def answer() -> tuple[Answer, int]:
        try:
            with held_warnings() as warnings:
                return view() | {"warnings": list(dict.fromkeys(warnings))}, 200
        except (InputError, MissingExtraError) as error:
            return {"error": str(error)}, 422
        except OSError as error:
            return {"error": f"{error.filename}: {error.strerror}"}, 507

    return answer


def _with_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response


def _number(name: str) -> float:
    if not math.isfinite(value := request.args.get(name, math.nan, float)):
        raise InputError(f"{name} must be a number")
    return value


def _range(low: str, high: str) -> tuple[float, float]:
    if not _number(low) < _number(high):
        raise InputError(f"{low} must be below {high}")
    return _number(low), _number(high)


def _rows(table: Any) -> list[list[Any]]:
    """Return a DataFrame's header and rows, with None for what is unknown."""
    known = table.dropna(axis="columns", how="all")
    return [list(known.columns), *known.astype(object).where(known.notna(), None).values.tolist()]


def _csv_url(rows: list[list[Any]]) -> str:
    write_rows(rows[0], rows[1:], text := io.StringIO())
    return data_url("text/csv", text.getvalue().encode())
