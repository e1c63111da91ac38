"""How a helper process begins. It imports little, so that this happens at once."""

import math
import os
import signal
import threading
import time

from joblib.externals.loky import process_executor


def begin(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is for the parent to stop its helpers
    # loky has no option for this. It would take our imports for a leak, warn, and start again.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    if os.name == "posix":
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot stop them."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
