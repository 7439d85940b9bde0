"""Clusters, molecules and packings."""

import numpy as np

from .base import Problem, boxed, rows, squared_distances

# Wales and Doye, J. Phys. Chem. A 101, 5111 (1997).
LENNARD_JONES = {7: -16.505384, 13: -44.326801, 19: -72.659782, 38: -173.928427, 55: -279.248470, 75: -397.492331}


def all_pairs(xp, count: int):
    return squared_distances(xp, *np.triu_indices(count, 1))


def cluster(kind: str, atoms: int, potential, optimum: float) -> Problem:
    """Atoms in space, with `potential(xp, squared distance)` between each pair."""

    def formula(xp):
        distances = all_pairs(xp, atoms)
        return lambda x: potential(xp, distances(rows(x, 3)) + 1e-12).sum(-1)

    reach = 0.75 * atoms ** (1 / 3)
    return boxed(f"{kind}{atoms}", formula, 3 * atoms, -reach, reach, optimum=optimum)


def lennard_jones(atoms: int) -> Problem:
    def potential(xp, squared):
        attraction = 1 / (squared * squared * squared)
        return 4 * attraction * (attraction - 1)

    return cluster("lj", atoms, potential, LENNARD_JONES[atoms])


def morse(atoms: int, stiffness: float, optimum: float) -> Problem:
    """Optima from Doye and Wales, J. Chem. Soc. Faraday Trans. 93, 4233 (1997)."""

    def potential(xp, squared):
        decay = xp.exp(stiffness * (1 - xp.sqrt(squared)))
        return decay * (decay - 2)

    return cluster("morse", atoms, potential, optimum)


def thomson(charges: int, optimum: float) -> Problem:
    """Equal charges on a sphere, by two angles each. Optima from Erber and Hockney, J. Phys. A 24, L1369 (1991)."""

    def formula(xp):
        distances = all_pairs(xp, charges)

        def fun(x):
            polar, azimuth = x[..., 0::2], x[..., 1::2]
            ring = xp.sin(polar)
            positions = xp.stack([ring * xp.cos(azimuth), ring * xp.sin(azimuth), xp.cos(polar)], -1)
            return (1 / xp.sqrt(distances(positions) + 1e-12)).sum(-1)

        return fun

    lower, upper = np.tile([-0.5, -4], charges), np.tile([np.pi + 0.5, 4], charges)
    return boxed(f"thomson{charges}", formula, 2 * charges, lower, upper, optimum=optimum)


def torsion_chain(angles: int) -> Problem:
    """A united-atom chain, from Lavor and Maculan, Numer. Algorithms 35, 287 (2004). `angles` is even."""

    def formula(xp):
        charge = xp.asarray((-1.0) ** np.arange(1, angles + 1))
        return lambda x: (1 + xp.cos(3 * x) + charge / xp.sqrt(10.60099896 - 4.141720682 * xp.cos(x))).sum(-1)

    solution = np.tile([1.039195303, np.pi], angles // 2)
    return boxed("torsion-chain", formula, angles, 0, 5, optimum=-0.0411183034 * angles, solution=solution)


def ab_protein() -> Problem:
    """Ten residues of Stillinger and Head-Gordon's planar off-lattice protein (Phys. Rev. E 48, 1469, 1993).

    No optimum is published for this chain. This is the lowest that long runs of the peers have found.
    """
    sequence = np.array([1.0 if residue == "A" else -1.0 for residue in "ABBABBABAB"])
    first, second = np.triu_indices(sequence.size, 2)
    affinity = (1 + sequence[first] + sequence[second] + 5 * sequence[first] * sequence[second]) / 8
    bonds = np.arange(sequence.size - 1)[:, None]

    def formula(xp):
        between, pull = xp.asarray(1.0 * ((first <= bonds) & (bonds < second))), xp.asarray(affinity)
        bends_before = xp.asarray(1.0 * (bonds[:-1] < bonds.T))

        def fun(x):
            heading = x @ bends_before
            squared = (xp.cos(heading) @ between) ** 2 + (xp.sin(heading) @ between) ** 2 + 1e-12
            attraction = 1 / (squared * squared * squared)
            return (1 - xp.cos(x)).sum(-1) / 4 + 4 * (attraction * (attraction - pull)).sum(-1)

        return fun

    return boxed("ab-protein", formula, sequence.size - 2, -np.pi, np.pi, optimum=-2.366911636)


def packing(points: int, spacing: float) -> Problem:
    """Points in the unit square, no two closer than the best known `spacing` (from Specht's Packomania)."""

    def formula(xp):
        distances = all_pairs(xp, points)
        return lambda x: (xp.clip(1 - distances(rows(x, 2)) / spacing**2, 0, None) ** 2).sum(-1)

    return boxed(f"packing{points}", formula, 2 * points, 0, 1, needs_box=True)
