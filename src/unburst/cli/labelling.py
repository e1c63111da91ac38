"""`unburst label`: serve the labelling window for a folder until Ctrl-C."""

import sys
import threading
import webbrowser
from argparse import Namespace

from ..review.project import Project
from ..review.server import Server
from ..runtime.errors import whole_number
from .options import given, reading


def run_label(options: Namespace) -> None:
    port = whole_number("port", options.port, 0, 65535)
    settings = given(options, "starts", "shift") | reading(options)
    project = Project(options.folder, options.labels, options.kind, options.jobs, **settings)
    server = Server(project, port)
    print(server.address, flush=True)
    print(f"Each answer is saved in {project.labels.path}. Ctrl-C stops.", file=sys.stderr)
    if not options.no_browser:  # starting a browser may not return until that is closed
        threading.Thread(target=webbrowser.open, args=[server.entrance], daemon=True).start()
    server.run()
