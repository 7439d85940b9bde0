"""A progress bar for long runs."""

import sys
from typing import Any

from gradswarm.engine.protocol.ledger import Ledger

QUIET_SECONDS = 1.0  # a run that ends sooner shows nothing, unless it was asked to


def someone_is_watching() -> bool:
    """In a terminal or a notebook."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class ProgressBar:
    """Fills towards the nearer limit. A run that will stop by itself has no known length, so its bar pulses."""

    def __init__(self, ledger: Ledger, max_time: float | None, open_ended: bool, delay: float) -> None:
        self._account = ledger.account[0]
        self._max_time = max_time
        self._open_ended = open_ended
        self._delay = delay
        self._bar: Any = None
        self._cell: Any = None  # its place in a notebook's output

    def show(self, seconds: float) -> None:
        if seconds < self._delay:
            return
        if self._bar is None:
            self._open()
        best = self._account["best"]
        evaluations = self._account["evaluations"]
        share = max(evaluations / self._account["max_evals"], seconds / (self._max_time or float("inf")))
        found = f"best {best:.9g}" if self._account["violation"] == 0.0 else "no valid point yet"
        self._bar.update(
            self._task, completed=share, description=f"{found} | {evaluations:,} evaluations | {seconds:.0f} s"
        )
        self._draw()

    def close(self, seconds: float) -> None:
        if self._bar is not None or not self._delay:
            self.show(seconds)
            self._bar.update(self._task, total=1.0, completed=1.0)
            self._draw()
            self._bar.live.stop()

    def _open(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress

        columns = ("gradswarm", BarColumn(bar_width=16), "{task.description}")
        console = Console(stderr=True)
        shares_screen = sys.stdout is not None and sys.stdout.isatty()  # so the function's prints go above the bar
        self._bar = Progress(*columns, console=console, auto_refresh=False, redirect_stdout=shares_screen)
        self._task = self._bar.add_task("", total=None if self._open_ended else 1.0)
        if console.is_jupyter:  # rich's own display there would need ipywidgets
            self._cell = sys.modules["IPython.display"].display("", display_id=True)
        else:
            self._bar.start()

    def _draw(self) -> None:
        if self._cell is None:
            self._bar.refresh()
        else:
            self._cell.update(self._bar.make_tasks_table(self._bar.tasks))
