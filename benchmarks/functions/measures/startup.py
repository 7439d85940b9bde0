"""Wall time of a new process that imports gradswarm and solves a small problem of each kind: at first, and later."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gradswarm

from ..report import table
from ..settings import Settings

START = """
import numpy as np, gradswarm
rough, box = lambda x: x @ x + np.cos(5 * x).sum(), [(-2, 3)] * 3
noise, t = np.random.default_rng(0).normal, np.linspace(0, 5, 50)
"""
KINDS = {
    "minimize": "gradswarm.minimize(rough, bounds=box, rng=0)",
    "With constraints": "gradswarm.minimize(rough, bounds=box, rng=0, constraints={'type': 'ineq', 'fun': np.sum})",
    "With noise": "gradswarm.minimize(lambda x: x @ x + noise(0, 0.01), bounds=box, rng=0, max_evals=300)",
    "fit": "gradswarm.fit(lambda t, a, b: a * np.cos(b * t), t, 2 * np.cos(3 * t) + noise(0, 0.01, 50), rng=0)",
}
SCIPY = "from scipy.optimize import dual_annealing; dual_annealing(lambda x: x @ x, [(-1, 2)] * 2, rng=0)"


def seconds(code: str, cache: str) -> float:
    environment = os.environ | {"PYTHONPATH": str(Path(gradswarm.__file__).parents[1]), "NUMBA_CACHE_DIR": cache}
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    return time.perf_counter() - began


def measure(settings: Settings):
    def later(code: str, cache: str) -> float:
        return statistics.median(seconds(code, cache) for _ in range(min(settings.seeds, 3)))

    rows = []
    for kind, code in KINDS.items():
        with tempfile.TemporaryDirectory() as cache:
            rows.append([kind, seconds(START + code, cache), later(START + code, cache)])
    rows.append(["SciPy's dual_annealing", "", later(SCIPY, "")])
    yield "startup", f"## Import and first solve\n\n{table(['Seconds', 'With an empty cache', 'Later'], rows)}"
