"""The window's "Find more": `train` and `predict` in a child process that can be cancelled.

Each round leaves its model and detections in a folder of its own, round-1, round-2 and so on.
The folder gets that name only when it is complete.
"""

import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..runtime.disk import clear_abandoned, temporary_path
from ..runtime.errors import InputError

MODEL, FOUND, AUDIT = "model.unburst", "found.csv", "audit.csv"

# Both commands run in one process, to start Python only once. They update their progress bars often
# only on a terminal, so the pipe pretends to be one.
_PROGRAM = """
import json, sys
from unburst.cli import main
sys.stderr.isatty = lambda: True
for words in json.load(sys.stdin):
    if status := main(words):
        sys.exit(status)
"""
_BAR = re.compile(r"(.+): +(\d+)%\|")
_ROUND = re.compile(r"round-(\d+)")


class Rounds:
    """The rounds in a folder, and the one that is running."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._watcher: threading.Thread | None = None
        self._state: dict[str, Any] = {"status": "idle"}

    @property
    def state(self) -> dict[str, Any]:
        """The latest round's `number`, and the `status`: idle, running, done, failed or cancelled.

        A running round has a `stage` and its `percent`. One that has ended has `messages`.
        """
        return self._state | {"number": max(self.finished(), default=0)}

    def finished(self) -> dict[int, Path]:
        """Return the folders of the finished rounds, by their numbers."""
        named = ((_ROUND.fullmatch(path.name), path) for path in self.folder.glob("round-*"))
        return {int(match[1]): path for match, path in named if match}

    def start(self, commands_for: Callable[[Path], list[list[str]]]) -> None:
        """Start a round. `commands_for` gives the commands that fill a folder."""
        with self._lock:
            if self._state["status"] == "running":
                raise InputError("a search is running already; wait for it, or cancel it")
            self.folder.mkdir(exist_ok=True)
            clear_abandoned(self.folder)
            with ExitStack() as stack:
                (draft := stack.enter_context(temporary_path(self.folder))).mkdir()
                commands = json.dumps(commands_for(draft))
                cleanup = stack.pop_all()
            # With -P, no file in the current folder is taken for a module.
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-X", "utf8", "-c", _PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
            assert process.stdin
            with process.stdin:
                process.stdin.write(commands)
            self._state = {"status": "running", "stage": "Learning", "percent": None}
            self._watcher = threading.Thread(target=self._watch, args=(process, draft, cleanup))
            self._watcher.start()

    def cancel(self) -> None:
        """Stop the running round, if there is one, and discard what it has written."""
        with self._lock:
            process, self._process = self._process, None
            if process and self._watcher:
                process.kill()
                self._watcher.join()

    def _watch(self, process: "subprocess.Popen[str]", draft: Path, cleanup: ExitStack) -> None:
        assert process.stdout
        messages, last = [], ""
        # The prefix of recordings' paths in the draft's lists.
        detour = os.path.join(draft, "..", "..", "")
        with process:
            for line in filter(None, map(str.strip, process.stdout)):
                if line.startswith("unburst: "):
                    message = line.removeprefix("unburst: ").removeprefix("warning: ")
                    messages.append(message.replace(detour, ""))
                elif bar := _BAR.match(line):
                    self._state = {"status": "running", "stage": bar[1], "percent": int(bar[2])}
                elif line.startswith("Saved ") and MODEL in line:
                    self._state = {"status": "running", "stage": "Searching", "percent": None}
                last = line
        # Status 2 with detections means that only some files could not be searched.
        is_done = process.returncode in (0, 2) and (draft / FOUND).is_file()
        try:
            if is_done:
                draft.rename(self.folder / f"round-{max(self.finished(), default=0) + 1}")
        except OSError as error:
            is_done, messages = False, [f"{self.folder}: {error.strerror}"]
        cleanup.close()
        status = "done" if is_done else "failed" if self._process else "cancelled"
        if status == "failed" and process.returncode not in (0, 2):
            messages.append(f"The search stopped with status {process.returncode}: {last}")
        self._state = {"status": status, "messages": messages}
