"""Prints the tables of docs/benchmarks-networks.md and draws its pictures."""

import argparse
import math
import sys
from pathlib import Path

import torch

from benchmarks.networks import gpu, paper_figure, plots, races, step_cost
from benchmarks.networks.runs import OutOfTime, Store

PARTS = {
    "main": races.main_race,
    "stress": races.stress_race,
    "step": step_cost.tables,
    "peers": races.peer_race,
    "paper": paper_figure.tables,
    "gpu": gpu.tables,
}
PICTURES = {"main": (plots.losses, "networks-losses.png"), "paper": (plots.figure_15, "networks-figure-15.png")}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.networks", description=__doc__)
    parser.add_argument("data", type=Path, help="folder of the files that data.py names")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--out", type=Path, default=Path("out/networks"), help="folder for finished runs and pictures")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no run after this long")
    arguments = parser.parse_args()

    torch.set_num_threads(1)
    store = Store(arguments.data, arguments.out, arguments.seconds)
    try:
        for part in arguments.parts:
            for table in PARTS[part](store):
                print(table, flush=True)
            if part in PICTURES:
                draw, name = PICTURES[part]
                draw(store, arguments.out / name)
    except OutOfTime:
        sys.exit("Out of time. The same command carries on from here.")


if __name__ == "__main__":
    main()
