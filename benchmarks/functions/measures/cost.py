"""Cost to the optimum, against the best peer of each problem and against each single peer."""

import json
from statistics import fmean

from ..interfaces import asked_for, entrants, race_peers, run_stored, stand_in
from ..race import expected, geometric_mean, total
from ..report import plot_ratios, share_solved, table, times
from ..settings import OURS, Settings
from ..solvers import PEERS, swarm
from ..store import our_label

SINGLE_PEER_SEEDS = 5  # the best single peer runs at least this many on every problem


def typical_cost(runs_by_problem: dict) -> float:
    return geometric_mean(expected(runs, "cost") for runs in runs_by_problem.values())


def single_peers(settings: Settings, races: dict) -> list[tuple[str, dict]]:
    """Each peer's runs on every problem, best peer first. The race alone leaves too few runs to judge the best by."""
    by_peer = {peer: {p: runs[stand_in(peer, p)] for p, (_, runs) in races.items()} for peer in asked_for(settings)}
    seeds = min(settings.seeds, SINGLE_PEER_SEEDS)
    while True:
        ranked = sorted(by_peer.items(), key=lambda item: typical_cost(item[1]))
        leader, runs = ranked[0]
        problem = min(runs, key=lambda p: len(runs[p]))
        if (seed := len(runs[problem])) >= seeds:
            return ranked
        peer = stand_in(leader, problem)
        runs[problem] = [*runs[problem], run_stored(settings, problem, "compiled", peer, PEERS[peer], seed)]


def measure(settings: Settings):
    problems, stem = settings.suite_problems(), f"cost-{settings.suite}"
    races = {p: race_peers(settings, p, "compiled", entrants(settings, p), "cost") for p in problems}
    best = {p: expected(runs[winner], "cost") for p, (winner, runs) in races.items()}
    (settings.out / f"{stem}-peers.json").write_text(json.dumps({p.name: round(best[p]) for p in problems}, indent=1))
    by_peer = single_peers(settings, races)
    header = ["Problem", "Best peer", "Solved", "Cost"]
    rows = [[p.name, winner, share_solved(runs[winner]), best[p]] for p, (winner, runs) in races.items()]
    heading = f"## Cost to the optimum ({settings.suite}, {settings.seeds} seeds, budget {settings.budget:,})"
    if not settings.wants(OURS):
        yield f"{stem}-peers", f"{heading}\n\n{table(header, rows)}"
        return

    seeds = range(settings.seeds)
    ours = {p: [run_stored(settings, p, "compiled", our_label(), swarm, seed) for seed in seeds] for p in problems}
    cost = {p: expected(ours[p], "cost") for p in problems}
    ratios = {p.name: (best[p] / cost[p], races[p][0]) for p in problems}
    for row, p in zip(rows, problems, strict=True):
        row += [share_solved(ours[p]), cost[p], times(ratios[p.name][0])]
    axis = "best peer's evaluations ÷ gradswarm's (right is better)"
    plot_ratios(
        settings.out / f"{stem}.png", ratios, "Cost to the global minimum, against each problem's best peer", axis
    )

    singles = [
        (
            peer,
            f"{fmean(total(tried, 'solved') / len(tried) for tried in runs.values()):.0%}",
            min(map(len, runs.values())),
            times(typical_cost(runs) / typical_cost(ours)),
        )
        for peer, runs in by_peer
    ]
    worst = min(ratios, key=ratios.get)
    solved = sum(total(runs, "solved") for runs in ours.values()) / (len(ours) * settings.seeds)
    sections = [
        heading,
        table([*header, "gradswarm solved", "gradswarm cost", "Lead"], rows),
        f"Against the best peer of each problem: **{times(geometric_mean(ratio for ratio, _ in ratios.values()))}**, "
        f"and {times(ratios[worst][0])} at worst ({worst}). gradswarm solves {solved:.0%} of runs.",
        table(["Single peer", "Runs solved", "Fewest seeds", "gradswarm's lead"], singles),
    ]
    yield stem, "\n\n".join(sections)
