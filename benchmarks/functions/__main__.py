"""Measure gradswarm.minimize beside its peers. Tables and plots go to --out; benchmarks/README.md has the method."""

import argparse
import importlib
import math
import sys
from pathlib import Path

MEASURES = ["cost", "seconds", "default", "bbob", "cluster", "ablation", "overhead", "startup", "scale", "gpu"]
INTERFACES = ["numpy", "numpy-gradient", "vectorized", "jax", "torch"]
PAUSED = 3  # the exit status when --pause-after ends the run


def parse(arguments: list[str] | None) -> argparse.Namespace:
    from .solvers import PEERS

    parser = argparse.ArgumentParser(prog="python -m benchmarks.functions", description=__doc__)
    option, several = parser.add_argument, {"nargs": "+", "default": []}
    option("--measure", nargs="+", choices=MEASURES, default=MEASURES, help="default: all")
    option("--full", action="store_true", help="20 seeds and every problem; without it, a quick look")
    option(
        "--suite", choices=["design", "wider", "aside", "fresh"], default="design", help="for cost, seconds and default"
    )
    option("--problem", **several, help="parts of problem names")
    option("--solver", **several, choices=["gradswarm", "peers", *PEERS], help="'peers' alone only records them")
    option("--interface", **several, choices=INTERFACES, help="for seconds and gpu")
    option("--seeds", type=int, help="default: 3, or 20 with --full")
    option("--budget", type=int, help="the cost at which a run fails; default: 10,000, or 50,000 with --full")
    option("--device", choices=["gpu", "cpu"], default="gpu", help="'cpu' checks the gpu measure without a GPU")
    option("--out", type=Path, default=Path("out/functions"), help="default: %(default)s")
    option("--store", type=Path, help="the folder of stored runs; default: --out")
    option("--afresh", action="store_true", help="measure everything again, peers included")
    option(
        "--pause-after", type=float, default=math.inf, metavar="SECONDS", help=f"exit with {PAUSED}; rerun to resume"
    )
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> int:
    # Imported here, because the processes that measure memory import this module too.
    from threadpoolctl import threadpool_limits

    from .meter import BUDGET
    from .settings import Settings
    from .store import OutOfTime, Store

    given = parse(arguments)
    given.out.mkdir(parents=True, exist_ok=True)
    settings = Settings(
        store=Store(given.store or given.out, afresh=given.afresh, seconds=given.pause_after),
        out=given.out,
        full=given.full,
        seeds=given.seeds or (20 if given.full else 3),
        budget=given.budget or (BUDGET if given.full else BUDGET // 5),
        suite=given.suite,
        problems=given.problem,
        solvers=given.solver,
        interfaces=given.interface or INTERFACES,
        device=given.device,
    )
    for name in given.measure:
        measure = importlib.import_module(f".measures.{name}", __package__).measure
        try:
            with threadpool_limits(1, "blas"):
                for stem, text in measure(settings):
                    (given.out / f"{stem}.md").write_text(text + "\n")
                    print(text, end="\n\n", flush=True)
        except OutOfTime:
            print(f"Paused in '{name}'. The same command resumes it.", file=sys.stderr)
            return PAUSED
    return 0


if __name__ == "__main__":
    sys.exit(main())
