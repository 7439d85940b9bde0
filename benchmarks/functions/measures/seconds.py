"""CPU seconds to the optimum, against the fastest peer of each problem, through each interface."""

from functools import cache, partial

import gradswarm

from ..interfaces import entrants, peer_named, race_peers, run_once
from ..meter import Run
from ..native import compile_natively, native_search
from ..problems.base import Problem
from ..problems.design import DESIGN
from ..race import expected, geometric_mean
from ..report import plot_ratios, share_solved, table, times
from ..settings import OURS, Settings
from ..solvers import BATCHED_PEER, swarm, swarm_joint, swarm_vectorized
from ..store import label_of, our_label

# One problem of each kind, chosen before gradswarm had run on any.
TIMED = ("rastrigin-sep", "wells", "thin-films", "robot-arm", "ackley", "morse", "phase-retrieval", "thermal-kinetics")
# What the peers call, when a user has written the objective for each interface.
PEERS_CALL = {"vectorized": "numpy", "jax": "compiled"}
SWARMS = {"numpy": swarm, "numpy-gradient": swarm_joint, "vectorized": swarm_vectorized}
CLOSE = 2  # under a slower gradient, only peers within this factor of the best, in cost or seconds, race again


def fastest_peer(settings: Settings, problem: Problem, interface: str) -> tuple[str, list[Run]]:
    peers = entrants(settings, problem) + [BATCHED_PEER] * (interface == "vectorized")
    if interface in ("numpy-gradient", "torch"):
        close = set()
        for quantity in ("cost", "seconds"):
            winner, runs = race_peers(settings, problem, "compiled", peers, quantity)
            limit = CLOSE * expected(runs[winner], quantity)
            close |= {peer for peer in peers if expected(runs[peer], quantity) <= limit}
        peers = sorted(close)
    winner, runs = race_peers(settings, problem, PEERS_CALL.get(interface, interface), peers, "seconds")
    return winner, runs[winner]


def run_ours(settings: Settings, problem: Problem, interface: str, seed: int) -> Run:
    if interface in SWARMS:
        return run_once(settings, problem, interface, SWARMS[interface], seed)
    return native_search(problem, interface, "cpu")(seed, target=problem.target, max_evals=settings.budget)


def side_by_side(settings: Settings, problem: Problem, interface: str, peer: str, recorded: list[Run]):
    """Our runs, and the peer's timed again in turn with them. Also our seconds of compilation."""
    ours = partial(run_ours, settings, problem, interface)
    theirs = partial(run_once, settings, problem, PEERS_CALL.get(interface, interface), peer_named(peer))
    key = f"seconds/{interface}/{label_of(problem)}/{settings.budget}/{our_label()}/{peer}"

    @cache
    def warm_up() -> float:
        return 0.0 if interface in SWARMS else compile_natively(problem, interface, "cpu")

    def pair(seed: int):
        warm_up()
        return ours(seed), theirs(seed) if seed < len(recorded) else None

    compiling = settings.store.get(f"{key}/first", warm_up)
    pairs = [settings.store.get(f"{key}/{seed}", partial(pair, seed)) for seed in range(settings.seeds)]
    return [Run(*run) for run, _ in pairs], [Run(*run) for _, run in pairs if run], compiling


def measure(settings: Settings):
    timed = [problem for problem in DESIGN if problem.name.startswith(TIMED if settings.full else TIMED[:3])]
    problems = settings.suite_problems() if settings.problems or settings.suite != "design" else timed
    if settings.wants(OURS):
        gradswarm.minimize(lambda x: x @ x, [1.0], progress=False)  # loading the engine is the start-up measure
    for interface in settings.interfaces:
        rows, ratios, stem = [], {}, f"seconds-{settings.suite}-{interface}"
        header = ["Problem", "Fastest peer", "Solved", "ms"]
        for problem in problems:
            peer, theirs = fastest_peer(settings, problem, interface)
            cells = []
            if settings.wants(OURS):
                ours, theirs, compiling = side_by_side(settings, problem, interface, peer, theirs)
                seconds = expected(ours, "seconds")
                ratios[problem.name] = expected(theirs, "seconds") / seconds, peer
                cells = [share_solved(ours), 1e3 * seconds, times(ratios[problem.name][0])]
                cells += [1e3 * compiling] * (interface not in SWARMS)
            rows.append([problem.name, peer, share_solved(theirs), 1e3 * expected(theirs, "seconds"), *cells])
        header += ["gradswarm solved", "gradswarm ms", "Lead", "Compilation ms"][: len(rows[0]) - len(header)]
        text = f"## Seconds to the optimum: {interface} ({settings.seeds} seeds)\n\n{table(header, rows)}"
        if not ratios:
            yield f"{stem}-peers", text
            continue
        axis = "fastest peer's seconds ÷ gradswarm's (right is better)"
        plot_ratios(settings.out / f"{stem}.png", ratios, f"Seconds to the global minimum: {interface}", axis)
        lead = geometric_mean(ratio for ratio, _ in ratios.values())
        yield stem, f"{text}\n\nAgainst the fastest peer of each problem: **{times(lead)}**."
