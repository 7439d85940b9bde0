"""Wall time of a new process that imports gradswarm and solves a small problem: the first time, and later."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gradswarm

from ..report import table
from ..settings import Settings

OURS = "from gradswarm import minimize; minimize(lambda x: x @ x, bounds=[(-1, 2)] * 2, rng=0)"
SCIPY = "from scipy.optimize import dual_annealing; dual_annealing(lambda x: x @ x, [(-1, 2)] * 2, rng=0)"


def measure(settings: Settings):
    with tempfile.TemporaryDirectory() as folder:
        # A copy of the package, with empty caches: as after a fresh install.
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(gradswarm.__file__).parent, Path(folder, "gradswarm"), ignore=ignored)
        environment = os.environ | dict.fromkeys(["PYTHONPATH", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME"], folder)

        def seconds(code: str) -> float:
            began = time.perf_counter()
            subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, check=True)
            return time.perf_counter() - began

        first = seconds(OURS)
        later = [(seconds(OURS), seconds(SCIPY)) for _ in range(min(settings.seeds, 5))]
    ours, scipy = map(statistics.median, zip(*later, strict=True))
    rows = [["gradswarm, the first time", first], ["gradswarm, later", ours], ["SciPy's dual_annealing", scipy]]
    yield "startup", f"## Import and first solve\n\n{table(['Process', 'Seconds'], rows)}"
