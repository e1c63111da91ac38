"""How a helper process begins. It imports little, so that this happens at once."""

import os
import signal
import threading
import time


def begin(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is for the parent to stop its helpers
    if os.name == "posix":
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot stop them."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
