"""Shows how a long run is going: a bar on a screen, or a line now and then in a log."""

import math
import sys
from typing import Any

from gradswarm.driver.controls import Controls
from gradswarm.engine.protocol.ledger import Ledger

QUIET_SECONDS = 1.0  # a run that ends sooner shows nothing, unless it was asked to
LINE_SECONDS = (2.0, 60.0)  # the least and most between lines of a log; within them, a quarter of the time so far


class Progress:
    """The bar fills towards the nearer limit. A run that will stop by itself has no known length, so its bar pulses."""

    def __init__(self, max_evals: int, max_time: float | None, delay: float) -> None:
        self._max_evals = max_evals
        self._max_time = max_time
        self._due = delay
        self._shown = not delay
        self._bar: Any = None
        self._cell: Any = None  # its place in a notebook's output

    def show(self, ledger: Ledger | None, evaluations: int, seconds: float) -> None:
        if seconds < self._due:
            return
        self._shown = True
        text = f"{evaluations:,} evaluations | {seconds:.0f} s"
        if ledger is not None:
            account = ledger.account[0]
            text = (
                f"best {account['best']:.9g} | {text}" if account["violation"] == 0 else f"no valid point yet | {text}"
            )
        if not _someone_is_watching():
            print(f"gradswarm: {text}", file=sys.stderr, flush=True)
            self._due = seconds + min(max(seconds / 4, LINE_SECONDS[0]), LINE_SECONDS[1])
            return
        if self._bar is None:
            self._open()
        if self._max_time is not None or (ledger is not None and ledger.account["target"][0] > -math.inf):
            share = max(evaluations / self._max_evals, seconds / (self._max_time or math.inf))
            self._bar.update(self._task, total=1.0, completed=share)
        self._draw(description=text)

    def close(self, ledger: Ledger | None, evaluations: int, seconds: float) -> None:
        if self._shown:
            self._due = 0.0
            self.show(ledger, evaluations, seconds)
        if self._bar is not None:
            self._draw(total=1.0, completed=1.0)
            self._bar.live.stop()

    def _open(self) -> None:
        from rich import console, progress

        columns = ("gradswarm", progress.BarColumn(bar_width=16), "{task.description}")
        screen = console.Console(stderr=True)
        shares_screen = sys.stdout is not None and sys.stdout.isatty()  # so the function's prints go above the bar
        self._bar = progress.Progress(*columns, console=screen, auto_refresh=False, redirect_stdout=shares_screen)
        self._task = self._bar.add_task("", total=None)
        if screen.is_jupyter:  # rich's own display there would need ipywidgets
            self._cell = sys.modules["IPython.display"].display("", display_id=True)
        else:
            self._bar.start()

    def _draw(self, **fields: Any) -> None:
        self._bar.update(self._task, refresh=self._cell is None, **fields)
        if self._cell is not None:
            self._cell.update(self._bar.make_tasks_table(self._bar.tasks))


def progress_for(controls: Controls, max_evals: int, nested: bool) -> Progress | None:
    if controls.progress or (controls.progress is None and not nested and _someone_is_watching()):
        return Progress(max_evals, controls.max_time, 0.0 if controls.progress else QUIET_SECONDS)
    return None


def _someone_is_watching() -> bool:
    """In a terminal or a notebook."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
