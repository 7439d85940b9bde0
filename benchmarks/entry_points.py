"""Times the default call of every entry point, through every back end, beside the peer that a user would pick.

python -m benchmarks.entry_points [minimize | fit]
"""

import argparse
import contextlib
import functools
import json
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import cma
import jax
import jax.numpy as jnp
import lmfit
import numpy as np
import torch
from scipy import optimize

import gradswarm

PATIENCE = 2.0  # seconds, after which a minimiser is cut off with the best that it has
SEEDS, ENOUGH = 5, 0.5  # a cell takes this many seeds, or as many of its quickest as fill this many seconds
ARRAYS = {"NumPy": (np, np.asarray), "JAX": (jnp, jnp.asarray), "torch": (torch, torch.as_tensor)}


def clock():
    """Processor time, with that of commands that have ended."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def cell(call, is_right, compiles=False):
    """The median time of `call(seed)`, and how often it was right. A first call that `compiles` is shown apart."""
    times, right = [], []
    while len(times) < SEEDS + compiles and (len(times) <= compiles or min(times) * len(times[compiles:]) < ENOUGH):
        started = clock()
        answer = call(len(times))
        times.append(clock() - started)
        right.append(is_right(answer))
    first = f"; first {1e3 * times[0]:,.0f}" if compiles else ""
    median, right = 1e3 * np.median(times[compiles:]), np.ravel(right[compiles:])
    share = f"{right.sum()}/{right.size}" if right.size <= SEEDS else f"{right.mean():.1%}"
    return f"{median:,.{int(median < 10)}f} ({share}{first})"


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_head(title, *names):
    print(f"\n{title}\n")
    print_row(*names)
    print("|---" * len(names) + "|")


def run_python(*arguments):
    return json.loads(subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=False).stdout)


class Chain:
    """Beads on springs, each on a washboard of its own pitch. The least energy is 0, with every bead at its place."""

    def __init__(self, size):
        rng = np.random.default_rng(size)
        self.places, self.pitch = rng.uniform(-4, 4, size).round(3), rng.uniform(2, 4, size).round(3)
        self.bounds, self.size = [(-6, 6)] * size, size

    def energy(self, library="NumPy"):
        xp, array = ARRAYS[library]
        places, pitch = array(self.places), array(self.pitch)

        def fun(x):
            z = x - places
            return (0.05 * z**2 + 1 - xp.cos(pitch * z)).sum(-1) + 0.2 * ((z[..., 1:] - z[..., :-1]) ** 2).sum(-1)

        return fun

    def gradient(self, x):
        z = x - self.places
        stretch = np.concatenate([[0], z[1:] - z[:-1], [0]])
        return 0.1 * z + self.pitch * np.sin(self.pitch * z) + 0.4 * (stretch[:-1] - stretch[1:])

    def formula(self):
        z = [f"(x{i} - ({place}))" for i, place in enumerate(self.places)]
        wells = [f"0.05*{z[i]}**2 + 1 - cos({self.pitch[i]}*{z[i]})" for i in range(self.size)]
        return " + ".join(wells + [f"0.2*({z[i]} - {z[i - 1]})**2" for i in range(1, self.size)])

    def start(self, seed):
        return np.random.default_rng(seed).uniform(-6, 6, self.size)


def cut_off(solve, fun):
    """The least value that `solve(fun)` sees within the time allowed."""
    best, deadline = np.inf, time.monotonic() + PATIENCE

    def watched(x):
        nonlocal best
        value = fun(x)
        best = min(best, value.min() if isinstance(value, np.ndarray) else value)
        if time.monotonic() > deadline:
            raise TimeoutError
        return value

    with contextlib.suppress(TimeoutError):
        solve(watched)
    return best


def minimisers(chain):
    """Yields the entry point, its call, the peer's name and its call. Each call returns the least value found."""
    fun, box, on_jax, on_torch = chain.energy(), chain.bounds, chain.energy("JAX"), chain.energy("torch")
    compiled, compiled_gradient = jax.jit(on_jax), jax.jit(jax.grad(on_jax))

    def ours(fun, array=np.asarray, **more):
        settings = {"bounds": box, "max_time": PATIENCE, "progress": False, **more}
        return lambda seed: gradswarm.minimize(fun, array(chain.start(seed)), rng=seed, **settings).fun

    def annealing(fun, jac=None):
        local = jac and {"method": "L-BFGS-B", "jac": jac, "bounds": box}
        return lambda seed: cut_off(lambda f: optimize.dual_annealing(f, box, rng=seed, minimizer_kwargs=local), fun)

    def evolution(seed):
        settings = {"rng": seed, "vectorized": True, "updating": "deferred"}
        return cut_off(lambda f: optimize.differential_evolution(f, box, **settings), lambda x: fun(x.T))

    def torch_gradient(x):
        x = torch.tensor(x, requires_grad=True)
        return torch.autograd.grad(on_torch(x), x)[0].numpy()

    def swarm(f, seed):
        search = gradswarm.Swarm(chain.start(seed), bounds=box, rng=seed)
        while not search.done:
            search.tell([f(x) for x in search.ask()])

    def strategy(f, seed):
        search = cma.CMAEvolutionStrategy(chain.start(seed), 3, {"bounds": [-6, 6], "seed": seed + 1, "verbose": -9})
        while not search.stop():
            search.tell(points := search.ask(), [f(x) for x in points])

    def through_scipy(f, seed):
        optimize.minimize(f, chain.start(seed), method=gradswarm.scipy_method, options={"rng": seed})

    def hopping(f, seed):
        optimize.basinhopping(f, chain.start(seed), rng=seed)

    def watched(solve):
        return lambda seed: cut_off(functools.partial(solve, seed=seed), fun)

    names = ",".join(f"x{i}" for i in range(chain.size))
    command = "-m", "gradswarm", "minimize", chain.formula(), "--bound", f"{names}=-6:6", "--max-time", PATIENCE
    script = f"""from math import cos; from scipy.optimize import dual_annealing; import sys, time
def energy({names}): return {chain.formula()}
end, best = time.monotonic() + {PATIENCE}, [1e9]
def fun(x):
    best[0] = min(best[0], value := energy(*x.tolist()))
    return value if time.monotonic() < end else sys.exit(print(best[0]))
print(dual_annealing(fun, {box}, rng=int(sys.argv[1])).fun)"""

    yield "`minimize`, NumPy", ours(fun), "`dual_annealing`", annealing(fun)
    yield "`minimize`, with `jac`", ours(fun, jac=chain.gradient), "`dual_annealing`", annealing(fun, chain.gradient)
    yield "`minimize`, vectorized", ours(lambda x: fun(x.T), vectorized=True), "`differential_evolution`", evolution
    peer = annealing(lambda x: float(compiled(x)), lambda x: np.asarray(compiled_gradient(x)))
    yield "`minimize`, JAX", ours(on_jax, jnp.asarray), "`dual_annealing`", peer
    peer = annealing(lambda x: on_torch(torch.from_numpy(x)).item(), torch_gradient)
    yield "`minimize`, torch", ours(on_torch, torch.as_tensor), "`dual_annealing`", peer
    yield "`Swarm`", watched(swarm), "pycma's ask and tell", watched(strategy)
    yield "`scipy_method`, no bounds", watched(through_scipy), "`basinhopping`", watched(hopping)
    yield (
        "`gradswarm minimize`",
        lambda seed: run_python(*command, "--seed", seed, "--json")["fun"],
        "A `dual_annealing` script",
        lambda seed: run_python("-c", script, seed),
    )


def time_minimisers():
    print_head("Minimising", "Entry point", "Variables", "gradswarm", "Peer", "Its time")
    gradswarm.minimize(lambda x: x @ x, [1.0])  # loads the engine
    for pair in zip(*(minimisers(Chain(size)) for size in (4, 60)), strict=True):
        for size, (name, ours, peer_name, peer) in zip((4, 60), pair, strict=True):
            mine, theirs = (
                cell(call, lambda value: value < 1e-6, "JAX" in name or "torch" in name) for call in (ours, peer)
            )
            print_row(name, str(size), mine, peer_name, theirs)


FORMULA = "a*exp(-((t - centre)/width)**2)*cos(w*t) + b"
TRUTH = np.array([2.5e-3, 31.0, 7.5, 1.9, 4e-4])
NOISE = 1e-4


def packet(xp):
    return lambda t, a, centre, width, w, b: a * xp.exp(-(((t - centre) / width) ** 2)) * xp.cos(w * t) + b


class Packets:
    """Noisy wave packets on an offset. A fit is right if it is at least as close to its data as the truth is."""

    def __init__(self, points, sets=()):
        rng, self.t, self.model = np.random.default_rng(points), np.linspace(0, 50, points), packet(np)
        self.truth = TRUTH * rng.uniform(0.8, 1.2, (*sets, len(TRUTH)))
        self.y = self.curves(self.truth) + rng.normal(0, NOISE, (*sets, points))
        self.starts = np.ones_like(self.truth), self.truth * rng.uniform(0.99, 1.01, self.truth.shape)

    def curves(self, parameters):
        return self.model(self.t, *np.asarray(parameters).T[..., None])

    def is_right(self, parameters):
        found, true = (((self.curves(each) - self.y) ** 2).sum(-1) for each in (parameters, self.truth))
        return found <= true


def scipy_fit(data, y, start):
    try:
        return optimize.curve_fit(data.model, data.t, y, start)[0]
    except RuntimeError:
        return start


def fitters(data, library):
    """Yields the entry point, its call of a seed, and the peer's call of a start. Both return the parameters."""
    xp, array = ARRAYS[library]
    model, t, y, quiet = packet(xp), array(data.t), array(data.y), {"progress": False}
    if data.y.ndim > 1:
        yield (
            "`fit_many`",
            lambda seed: gradswarm.fit_many(model, t, y, rng=seed, **quiet).popt,
            lambda starts: [scipy_fit(data, *pair) for pair in zip(data.y, starts, strict=True)],
        )
        return

    def residuals(p, t, y):
        return model(t, *p) - y

    def with_lmfit(start):
        named = lmfit.Model(model)
        return list(named.fit(y, t=t, **dict(zip(named.param_names, start, strict=True))).best_values.values())

    yield (
        "`curve_fit`",
        lambda seed: gradswarm.curve_fit(model, t, y, rng=seed, **quiet)[0],
        functools.partial(scipy_fit, data, y),
    )
    yield (
        "`least_squares`",
        lambda seed: gradswarm.least_squares(residuals, array(data.starts[0]), args=(t, y), rng=seed, **quiet).x,
        lambda start: optimize.least_squares(residuals, start, args=(t, y), x_scale="jac", max_nfev=100).x,
    )
    yield "`fit`", lambda seed: gradswarm.fit(model, t, y, rng=seed, **quiet).popt, with_lmfit


def commands(data, folder):
    path = Path(folder) / "packet.csv"
    np.savetxt(path, np.column_stack([data.t, data.y]), "%.10g", ",", header="t,y", comments="")
    script = f"""import sys, pandas; from numpy import cos, exp; from scipy.optimize import curve_fit
table, start = pandas.read_csv(sys.argv[1]), [float(word) for word in sys.argv[2:]]
print(curve_fit(lambda t, a, centre, width, w, b: {FORMULA}, table.t.values, table.y.values, start)[0].tolist())"""
    command = "-m", "gradswarm", "fit", path, FORMULA, "--json", "--seed"
    return lambda seed: list(run_python(*command, seed)["params"].values()), lambda p: run_python(
        "-c", script, path, *p
    )


def time_fitters():
    print_head("Fitting", "Entry point", "Points", "NumPy", "JAX", "torch", "Peer, from ones", "Peer, from within 1%")
    gradswarm.curve_fit(lambda t, a: a * t, [1, 2], [1, 2.1])  # loads the engine

    def peers(peer, data):
        return [cell(lambda seed, start=start: peer(start), data.is_right) for start in data.starts]

    for data in Packets(200), Packets(200_000), Packets(120, (20,)), Packets(120, (1000,)):
        size = " x ".join(f"{count:,}" for count in data.y.shape)
        for each in zip(*(fitters(data, library) for library in ARRAYS), strict=True):
            ours = [cell(call, data.is_right, name != "NumPy") for name, (_, call, _) in zip(ARRAYS, each, strict=True)]
            print_row(each[0][0], size, *ours, *peers(each[0][2], data))
        if data.y.ndim == 1:
            with tempfile.TemporaryDirectory() as folder:
                call, peer = commands(data, folder)
                print_row("`gradswarm fit`", size, cell(call, data.is_right), "", "", *peers(peer, data))


def main():
    parts = {"minimize": time_minimisers, "fit": time_fitters}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", nargs="?", choices=list(parts), help="the default is both")
    chosen = parser.parse_args().part
    jax.config.update("jax_enable_x64", True)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    for part in [chosen] if chosen else parts:
        parts[part]()


if __name__ == "__main__":
    main()
