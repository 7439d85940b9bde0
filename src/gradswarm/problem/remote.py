"""What runs inside the worker processes that `workers=N` starts."""

import contextlib
import functools
import pickle
import signal
import threading
import traceback
from typing import Any

import cloudpickle
import psutil


def serve(pipe: Any, lifeline: Any) -> None:
    """Receives the function once. Then it answers each job with a result and an exception, of which one is None."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the parent's to handle
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()
    with contextlib.suppress(EOFError, OSError):
        load = functools.cache(functools.partial(pickle.loads, pipe.recv_bytes()))
        with contextlib.suppress(Exception):  # it is raised again for the first job, and then reaches the user
            load()
        pipe.send_bytes(b"")
        while True:
            job = pipe.recv()
            try:
                reply = pickle.dumps((load()(job), None))
            except BaseException as error:
                reply = _pickled(error)
            pipe.send_bytes(reply)


def kill_tree(pid: int | None = None) -> None:
    """Ends a process, or this one, and any programs that the function has started in it."""
    with contextlib.suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        children = root.children(recursive=True)
        # A root that outlived its children would report their deaths, or start more.
        for process in [*children, root] if pid is None else [root, *children]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def _pickled(error: BaseException) -> bytes:
    story = f"In a worker process:\n{traceback.format_exc()}"
    error.add_note(story)
    try:
        pickle.loads(reply := cloudpickle.dumps((None, error)))
    except Exception:  # an exception that does not survive the journey
        return pickle.dumps((None, RuntimeError(story)))
    return reply


def _end_with_parent(lifeline: Any) -> None:
    """A parent that is killed outright cannot stop its workers, but every system closes its end of a pipe."""
    with contextlib.suppress(EOFError, OSError):
        lifeline.recv_bytes()
    kill_tree()
