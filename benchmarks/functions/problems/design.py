"""The problems that the default method may be tuned on."""

from . import applied, classic, matter
from .base import displaced

DESIGN = [
    displaced("rastrigin", classic.rastrigin, 12, 5.12, seed=21, rotated=False, slope=classic.rastrigin_slope),
    displaced("rastrigin", classic.rastrigin, 4, 5.12, seed=22, slope=classic.rastrigin_slope),
    displaced("ackley", classic.ackley, 8, 32.768, seed=23, slope=classic.ackley_slope),
    displaced("griewank", classic.griewank(11), 11, 600, seed=24),
    displaced("rosenbrock", classic.rosenbrock, 12, 4, seed=25),
    classic.schwefel(6),
    classic.wells(4, count=40, seed=26),
    classic.hundred_digits(),
    matter.lennard_jones(19),
    matter.morse(11, stiffness=6, optimum=-31.521880),
    matter.thomson(37, optimum=560.618887731),
    matter.torsion_chain(20),
    matter.ab_protein(),
    matter.packing(19, spacing=0.289541991994),
    applied.thin_films(),
    applied.phase_retrieval(24, measurements=52),
    applied.arm_among_obstacles(12),
    applied.pose_graph(16),
    applied.thermal_kinetics(),
    applied.spectral_lines(),
    applied.student_network(3, hidden=5),
    applied.quantum_circuit(4, layers=3),
    applied.gaussian_mixture(),
    applied.strassen(),
]
