"""What a command has to say, as text or JSON, and the exit status that goes with it."""

import importlib.util
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

# Exit statuses.
UNFINISHED = 1
BAD_INPUT = 2
INTERRUPTED = 130  # as a shell reports Ctrl-C


class Report(NamedTuple):
    text: str
    facts: dict[str, Any]
    status: int
    figure: Callable[[], Any]

    def json(self) -> str:
        from gradswarm.fitting.report.plain import plain

        return json.dumps(plain(self.facts), indent=2, allow_nan=False)


def exit_status(success: bool, message: str) -> int:
    return 0 if success else INTERRUPTED if message.startswith("Interrupted") else UNFINISHED


def prepare_plot(path: Path) -> None:
    """Fails before the search, and not after it, if the picture could not be saved."""
    if importlib.util.find_spec("matplotlib") is None:
        raise ValueError("--plot needs matplotlib: pip install 'gradswarm[plot]'")
    import matplotlib
    from matplotlib.backend_bases import FigureCanvasBase

    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"--plot {path}: end the name with a picture's type, such as .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise ValueError(f"--plot {path}: there is no folder {path.parent}")
    matplotlib.use("agg")
