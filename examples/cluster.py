"""Finds the lowest-energy cluster of 26 Lennard-Jones atoms from a random start, and draws it.

The energy has 78 variables and a vast number of local minima. Run this with `make demo`, or give it a seed:

    python examples/cluster.py 7
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from scipy.spatial.distance import pdist, squareform

import gradswarm
from gradswarm import plots

ATOMS, BEST_KNOWN = 26, -108.315616
PICTURE = Path("out/cluster.png")


@np.errstate(divide="ignore", invalid="ignore")  # two atoms may meet in a corner of the box
def energy_and_gradient(atoms):
    squares = pdist(atoms, "sqeuclidean")
    attraction = 1 / (squares * squares * squares)
    pulls = squareform(24 * (attraction - 2 * attraction**2) / squares, checks=False)
    return 4 * (attraction @ attraction - attraction.sum()), pulls.sum(1)[:, None] * atoms - pulls @ atoms


def draw(result):
    figure = pyplot.figure(figsize=(12, 4), layout="constrained")
    ax, atoms = figure.add_subplot(131, projection="3d"), result.x - result.x.mean(0)
    for pair in np.argwhere(np.triu(squareform(pdist(atoms)) < 1.3, 1)):
        ax.plot(*atoms[pair].T, color="0.6", linewidth=1)
    ax.scatter(*atoms.T, s=260, color=plots.LINE, edgecolors="white")
    ax.set_aspect("equal")
    ax.set_box_aspect(ax.get_box_aspect(), zoom=1.4)
    ax.set_axis_off()
    figure.suptitle(f"{ATOMS} Lennard-Jones atoms: energy {result.fun:.6f}")
    plots.convergence(result, figure.add_subplot(132))
    plots.minima(result, figure.add_subplot(133))
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=100)


def main(seed=None):
    rng = np.random.default_rng(seed)
    start = rng.uniform(-2, 2, (ATOMS, 3))
    result = gradswarm.minimize(energy_and_gradient, start, jac=True, bounds=(-3, 3), rng=rng, progress=True)
    print(result)
    verdict = "matches" if abs(result.fun - BEST_KNOWN) < 1e-5 else "misses"
    draw(result)
    print(f"\nThe energy {result.fun:.6f} {verdict} the best known, {BEST_KNOWN}. The picture is {PICTURE}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
