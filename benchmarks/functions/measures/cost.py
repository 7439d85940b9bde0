"""Cost to the optimum, against the best peer of each problem and against each single peer."""

import json

from ..interfaces import entrants, race_peers, run_stored, stand_in
from ..race import expected, geometric_mean, total
from ..report import plot_ratios, share_solved, table, times
from ..settings import OURS, Settings
from ..solvers import PEERS, swarm
from ..store import our_label


def measure(settings: Settings):
    problems, stem = settings.suite_problems(), f"cost-{settings.suite}"
    races = {p: race_peers(settings, p, "compiled", entrants(settings, p), "cost") for p in problems}
    best = {p: expected(runs[winner], "cost") for p, (winner, runs) in races.items()}
    (settings.out / f"{stem}-peers.json").write_text(json.dumps({p.name: round(best[p]) for p in problems}, indent=1))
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

    singles = []
    for peer in PEERS:
        runs = {p: races[p][1].get(stand_in(peer, p)) for p in problems}
        if all(runs.values()):
            lead = geometric_mean(expected(runs[p], "cost") / cost[p] for p in problems)
            solved = sum(total(tried, "solved") / len(tried) for tried in runs.values()) / len(runs)
            singles.append((lead, peer, solved))
    worst = min(ratios, key=ratios.get)
    solved = sum(total(runs, "solved") for runs in ours.values()) / (len(ours) * settings.seeds)
    sections = [
        heading,
        table([*header, "gradswarm solved", "gradswarm cost", "Lead"], rows),
        f"Against the best peer of each problem: **{times(geometric_mean(ratio for ratio, _ in ratios.values()))}**, "
        f"and {times(ratios[worst][0])} at worst ({worst}). gradswarm solves {solved:.0%} of runs.",
        table(
            ["Single peer", "Runs solved", "gradswarm's lead, at least"],
            [[peer, f"{share:.0%}", times(lead)] for lead, peer, share in sorted(singles)],
        ),
    ]
    yield stem, "\n\n".join(sections)
