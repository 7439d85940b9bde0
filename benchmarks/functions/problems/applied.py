"""Optics, robotics, kinetics, statistics and quantum circuits. Each has a planted optimum of 0."""

import numpy as np

from .base import Problem, boxed, planted, rows, squared_distances
from .classic import TINY


def reflectance(indices: list[float], wavelengths: np.ndarray):
    """A stack of thin films on glass at normal incidence, by transfer matrices. Thicknesses are in nm."""

    def model(xp):
        wavenumber = xp.asarray(2 * np.pi / wavelengths)

        def predict(thickness):
            electric, magnetic = 1.0, 1.52
            for layer, index in enumerate(indices):
                phase = index * thickness[..., layer, None] * wavenumber
                cos, sin = xp.cos(phase), 1j * xp.sin(phase)
                electric, magnetic = cos * electric + sin * magnetic / index, sin * electric * index + cos * magnetic
            amplitude = (electric - magnetic) / (electric + magnetic)
            return amplitude.real**2 + amplitude.imag**2

        return predict

    return model


def thin_films() -> Problem:
    """The thicknesses of a five-layer coating, from its reflectance spectrum."""
    model = reflectance([2.35, 1.38, 2.35, 1.38, 2.35], np.linspace(420, 780, 24))
    return planted("thin-films", model, [143, 61, 212, 178, 37], 5, 300)


def phase_retrieval(size: int, measurements: int) -> Problem:
    """A signal from the intensities of too few random projections for the landscape to be benign."""
    rng = np.random.default_rng(11)
    sensing = rng.normal(size=(size, measurements)) / np.sqrt(size)

    def model(xp):
        matrix = xp.asarray(sensing)
        return lambda x: (x @ matrix) ** 2

    signal = rng.uniform(-1.5, 1.5, size)
    intensities = model(np)(signal)

    def by_hand(x):
        field = x @ sensing
        residual = field * field - intensities
        return residual @ residual, sensing @ (4 * residual * field)

    return planted("phase-retrieval", model, signal, -2, 2, by_hand=by_hand)


def arm_among_obstacles(links: int) -> Problem:
    """A planar arm must reach a pose, with its joints and the middles of its links clear of round obstacles."""
    rng = np.random.default_rng(5)
    solution = rng.uniform(-0.9, 0.9, links)
    joints = np.cumsum(np.exp(1j * np.cumsum(solution)))
    candidates = rng.uniform(-0.7 * links, 0.7 * links, (120, 2)) @ [1, 1j]
    clearance = np.abs(candidates[:, None] - np.append(joints, 0)).min(1)
    centres = candidates[clearance > 1.4][:40]
    along = np.clip(np.arange(1, 2 * links + 1) / 2 - np.arange(links)[:, None], 0, 1)
    tip, grip = complex(joints[-1]), float(solution.sum())

    def formula(xp):
        share, east, north = xp.asarray(along), xp.asarray(centres.real.copy()), xp.asarray(centres.imag.copy())

        def fun(angles):
            heading = angles.cumsum(-1)
            x, y = xp.cos(heading) @ share, xp.sin(heading) @ share
            miss = (x[..., -1] - tip.real) ** 2 + (y[..., -1] - tip.imag) ** 2 + 1 - xp.cos(heading[..., -1] - grip)
            overlap = xp.clip(1.6 - (x[..., None] - east) ** 2 - (y[..., None] - north) ** 2, 0, None)
            return miss + 5 * (overlap**2).sum((-1, -2))

        return fun

    return boxed("robot-arm", formula, links, -2, 2, solution=solution)


def pose_graph(poses: int) -> Problem:
    """A robot's poses around a loop, from exact odometry and three loop closures. The first pose is fixed."""
    rng = np.random.default_rng(2)
    bearing = np.linspace(0, 2 * np.pi, poses, endpoint=False)
    truth = np.column_stack([3 * np.sin(bearing), 2 * np.sin(2 * bearing), 2.2 * np.sin(bearing)])
    truth += rng.normal(0, 0.2, truth.shape)
    sources = np.r_[np.arange(poses), 0, 2, poses - 3]
    ends = np.r_[np.roll(np.arange(poses), -1), poses // 2, poses // 2 - 2, poses // 2 + 3]
    nodes = np.eye(poses)[1:]

    def model(xp):
        source, change = xp.asarray(nodes[:, sources]), xp.asarray(nodes[:, ends] - nodes[:, sources])

        def predict(flat):
            pose = rows(flat, 3)
            east, north, turn = (pose[..., axis] @ change for axis in range(3))
            facing = pose[..., 2] @ source
            cos, sin = xp.cos(facing), xp.sin(facing)
            return xp.concatenate([cos * east + sin * north, cos * north - sin * east, xp.cos(turn), xp.sin(turn)], -1)

        return predict

    reach = np.tile([5, 5, np.pi], poses - 1)
    return planted("pose-graph", model, truth[1:], -reach, reach)


def thermal_kinetics() -> Problem:
    """Three first-order decompositions on a heating ramp: mass fraction, log10 rate and activation energy (J/mol)."""
    kelvin = np.linspace(450, 850, 48)

    def model(xp):
        temperature = xp.asarray(kelvin)

        def predict(x):
            mass, log_rate, energy = (rows(x, 3)[..., axis, None] for axis in range(3))
            rate = xp.exp(np.log(10) * log_rate - energy / 8.314 * (1 / temperature - 1 / 650))
            burnt = rate * 8.314 * temperature**2 / energy  # the Coats-Redfern form of the temperature integral
            return 100 * (mass * rate * xp.exp(-burnt)).sum(-2)

        return predict

    truth = [0.25, 0.3, 1.1e5, 0.55, -1.1, 1.9e5, 0.2, -2.6, 1.4e5]
    lower, upper = np.tile([0, -5, 5e4], 3), np.tile([1, 3, 3e5], 3)
    return planted("thermal-kinetics", model, truth, lower, upper, needs_box=True)


def spectral_lines() -> Problem:
    """Four Lorentzian lines: height, position and width."""

    def model(xp):
        shift = xp.asarray(np.linspace(1000, 1800, 96))

        def predict(x):
            height, position, width = (rows(x, 3)[..., axis, None] for axis in range(3))
            return (height / (1 + ((shift - position) / width) ** 2)).sum(-2)

        return predict

    truth = [42, 1160, 14, 9, 1335, 30, 75, 1580, 11, 21, 1622, 8]
    return planted("spectral-lines", model, truth, np.tile([0, 1000, 3], 4), np.tile([200, 1800, 100], 4))


def student_network(inputs: int, hidden: int) -> Problem:
    """A tanh network must copy a teacher of the same size."""
    rng = np.random.default_rng(4)
    samples = np.vstack([rng.normal(size=(inputs, 48)), np.ones(48)])
    teacher = rng.choice([-1, 1], (hidden, inputs + 2)) * rng.uniform(0.4, 2, (hidden, inputs + 2))

    def model(xp):
        data = xp.asarray(samples)

        def predict(x):
            units = rows(x, inputs + 2)
            return (units[..., -1:] * xp.tanh(units[..., :-1] @ data)).sum(-2)

        return predict

    return planted("student-network", model, teacher, -3, 3)


def quantum_circuit(qubits: int, layers: int) -> Problem:
    """The infidelity between a QAOA circuit (Ising couplings and X rotations in turn) and a state it can prepare."""
    rng = np.random.default_rng(8)
    bits = (np.arange(2**qubits) >> np.arange(qubits)[:, None]) & 1
    spins = 1.0 - 2 * bits
    ising = np.einsum("is,ij,js->s", spins, np.triu(rng.uniform(-1, 1, (qubits, qubits)), 1), spins)
    # X rotations are diagonal between two Hadamard transforms.
    generators = np.tile([ising, spins.sum(0) / 2], (layers, 1))
    hadamard = (-1.0) ** (bits.T @ bits) / 2 ** (qubits / 2) + 0j

    def circuit(xp):
        energies, transform = xp.asarray(generators), xp.asarray(hadamard)

        def prepare(angles):
            phase, state = angles[..., None] * energies, transform[0]
            turn = xp.cos(phase) - 1j * xp.sin(phase)
            for gate in range(2 * layers):
                state = (state * turn[..., gate, :]) @ transform
            return state

        return prepare

    solution = rng.uniform(-1.3, 1.3, 2 * layers)

    def formula(xp):
        prepare, wanted = circuit(xp), xp.asarray(circuit(np)(solution).conj())

        def fun(angles):
            overlap = (prepare(angles) * wanted).sum(-1)
            return 1 - overlap.real**2 - overlap.imag**2

        return fun

    return boxed("quantum-circuit", formula, solution.size, -np.pi / 2, np.pi / 2, solution=solution)


def gaussian_mixture() -> Problem:
    """The divergence of a mixture from a histogram. Each component has a log weight, a mean and a log width."""
    solution = np.array([0.9, -6, -0.3, -0.8, -3.6, -0.9, 0.6, 0.5, 0.4, -1.2, 4.1, -1, 0, 7, -0.2])

    def histogram(xp):
        bins = xp.asarray(np.linspace(-10, 10, 64))

        def predict(x):
            weight, mean, width = (rows(x, 3)[..., axis, None] for axis in range(3))
            density = xp.exp(weight - width - ((bins - mean) * xp.exp(-width)) ** 2 / 2).sum(-2) + 1e-9
            return density / density.sum(-1)[..., None]

        return predict

    def formula(xp):
        predict, observed = histogram(xp), xp.asarray(histogram(np)(solution))
        return lambda x: (observed * xp.log(observed / predict(x))).sum(-1)

    lower, upper = np.tile([-3, -10, -1.5], 5), np.tile([3, 10, 1.5], 5)
    return boxed("gaussian-mixture", formula, solution.size, lower, upper, solution=solution)


def strassen() -> Problem:
    """Multiply 2 x 2 matrices with seven products, which Strassen (1969) showed to be possible."""
    unit = np.eye(2)
    products = np.einsum("ae,bc,df->abcdef", unit, unit, unit).reshape(4, 4, 4)

    def formula(xp):
        tensor = xp.asarray(products)

        def fun(x):
            terms = rows(x, 12)
            left, right, out = terms[..., :4, None, None], terms[..., None, 4:8, None], terms[..., None, None, 8:]
            return (((left * right * out).sum(-4) - tensor) ** 2).sum((-1, -2, -3))

        return fun

    return boxed("strassen", formula, 84, -1.5, 1.5)


def distance_geometry(kind: str, positions: np.ndarray, cutoff: float, reach: float) -> Problem:
    """Positions from the distances between those that are closer than `cutoff`."""
    first, second = np.triu_indices(len(positions), 1)
    near = squared_distances(np, first, second)(positions) < cutoff**2

    def model(xp):
        distances = squared_distances(xp, first[near], second[near])
        return lambda x: xp.sqrt(distances(rows(x, positions.shape[1])) + TINY)

    return planted(kind, model, positions, -reach, reach)
