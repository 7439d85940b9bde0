"""Evaluations per second with more workers, on a 10-D objective that takes 20 ms.

python -m benchmarks.workers
"""

import argparse
import time

import numpy as np

import gradswarm

SECONDS = 0.02
BOUNDS = [(-5, 5)] * 10


def rastrigin(x):
    z = x - 1
    return np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z)), 2 * z + 20 * np.pi * np.sin(2 * np.pi * z)


def compute():
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        pass


def sleep():
    time.sleep(SECONDS)


def rates(wait, workers, jac, duration):
    """Over the whole call, and from the first answer on, which leaves out starting the processes."""

    def fun(x):
        wait()
        return rastrigin(x) if jac else rastrigin(x)[0]

    def note(intermediate_result):
        marks.append((time.perf_counter(), intermediate_result.nfev))

    marks, began = [], time.perf_counter()
    result = gradswarm.minimize(
        fun, jac=jac, bounds=BOUNDS, rng=0, target=-1, max_time=duration, workers=workers, callback=note, progress=False
    )
    ended, (first, already) = time.perf_counter(), marks[0]
    return np.array([result.nfev / (ended - began), (result.nfev - already) / (ended - first)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=20, help="of each run with workers")
    duration = parser.parse_args().seconds
    gradswarm.minimize(lambda x: x @ x, [1.0])  # loads the engine
    print("| Objective | Gradient | Workers | Evaluations/s | Speed-up | Once started |\n" + "|---" * 6 + "|")
    for wait, workers in [(compute, 2), (sleep, 2), (sleep, 16)]:
        for jac in (True, False):
            many = rates(wait, workers, jac, duration)
            whole, steady = many / rates(wait, 1, jac, duration / 10)
            gradient = "given" if jac else "differences"
            print(
                f"| {wait.__name__}s | {gradient} | {workers} | {many[0]:.0f} | {whole:.2f}x | {steady:.2f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
