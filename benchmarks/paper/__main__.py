"""Draws the pictures of docs/paper.md, and prints its figures."""

import argparse
from pathlib import Path

from benchmarks.paper import curves, races


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--images", type=Path, default=Path("docs/images"), help="the folder for the pictures")
    options = parser.parse_args(arguments)
    options.images.mkdir(parents=True, exist_ok=True)
    races.outcomes(options.seeds)
    curves.rates(options.images)
    curves.landscapes(options.images)
    races.candidates(options.images, options.seeds)
    races.baselines(options.images, options.seeds)
    races.generalisation(options.images, options.seeds)


if __name__ == "__main__":
    main()
