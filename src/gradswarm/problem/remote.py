"""What runs inside the worker processes that `workers=N` starts. The function is sent to each of them once."""

import os
import pickle
import signal
import threading
import time
from typing import Any

_call: Any = None


def start(pickled_call: bytes) -> None:
    global _call
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _call = pickled_call


def evaluate(job: Any) -> Any:
    global _call
    if isinstance(_call, bytes):  # unpickled here, where a failure reaches the user as an exception
        _call = pickle.loads(_call)
    return _call(job)


def _end_with_parent() -> None:
    """A parent that is killed outright cannot shut its workers down."""
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(1.0)
    os._exit(1)
