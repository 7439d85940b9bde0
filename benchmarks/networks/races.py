"""The comparisons. Each yields Markdown tables."""

import math
from statistics import fmean, geometric_mean
from typing import NamedTuple

from benchmarks.networks.optimizers import CONTESTANTS
from benchmarks.networks.runs import Run, Setting
from benchmarks.networks.tasks import DESIGN, TASKS

SEEDS = (3, 4, 5)  # GradSwarm's constants were chosen on 0 to 2
COSTLY_TASK = "minilm"  # it gets one seed, and no Muon or SOAP
STRESSES = {"weights": (0.1, 10), "inputs": (0.01, 100), "loss": (1e-6, 1e6)}


class Result(NamedTuple):
    """Means over seeds, beside AdamW's on the same seeds."""

    run: Run
    adamw: Run
    rate: float | None

    def share(self, of):
        """The share of AdamW's "steps" or "seconds" spent to reach its last loss, interpolating between validations."""
        target, before = self.adamw.losses[-1], None
        for cost, loss in zip(getattr(self.run, of), self.run.losses, strict=True):
            if loss <= target:
                saved = (cost - before[0]) * (target - loss) / (before[1] - loss) if before else 0
                return (cost - saved) / getattr(self.adamw, of)[-1]
            before = cost, loss
        return math.inf


def rate_for(store, setting, name):
    if not CONTESTANTS[name].tuned:
        return None
    start = TASKS[setting.task].rate if name == "AdamW" else rate_for(store, setting, "AdamW")
    if name == "AdamW" and setting == Setting(setting.task) and setting.task in DESIGN:
        return start
    return store.tuned_rate(setting, name, start, SEEDS[0])


def result(store, setting, name, seeds=SEEDS):
    if setting.task == COSTLY_TASK or name not in ("AdamW", "GradSwarm"):
        seeds = seeds[:1]
    reference = setting._replace(loss=1)  # a tiny loss would only handicap AdamW, through its epsilon
    entries = [
        (reference, "AdamW", rate_for(store, reference, "AdamW")),
        (setting, name, rate_for(store, setting, name)),
    ]
    by_seed = [[store.run(*entry, seed) for entry in entries] for seed in seeds]  # in turns, so both meet the same load
    adamw, run = (mean_of(runs) for runs in zip(*by_seed, strict=True))
    return Result(run, adamw, entries[1][2])


def mean_of(runs):
    losses, seconds = (
        [*map(fmean, zip(*(getattr(run, of) for run in runs), strict=True))] for of in ("losses", "seconds")
    )
    return runs[0]._replace(losses=losses, seconds=seconds)


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return f"{title}\n\n" + "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)


def number(value, digits=2):
    return "–" if value == math.inf else f"{value:.{digits}f}"


def loss_text(loss):
    return f"{loss:,.0f}" if loss >= 100 else f"{loss:.3f}"


def contestants_on(task):
    return [name for name in CONTESTANTS if task != COSTLY_TASK or name not in ("Muon", "SOAP")]


def main_race(store):
    results = {name: {} for name in CONTESTANTS}
    for task in TASKS:
        for name in contestants_on(task):
            results[name][task] = result(store, Setting(task), name)

    def by_task(title, cell, names=tuple(CONTESTANTS)):
        rows = [
            [name, *(cell(results[name][task]) if task in results[name] else "" for task in TASKS)] for name in names
        ]
        return table(title, ["", *TASKS], rows)

    challengers = [name for name in CONTESTANTS if name != "AdamW"]
    for of in ("steps", "seconds"):
        yield by_task(f"Share of AdamW's {of}", lambda each, of=of: number(each.share(of)), challengers)
        reached = [share for each in results["GradSwarm"].values() if (share := each.share(of)) < math.inf]
        yield f"GradSwarm's geometric mean, where it gets there: {geometric_mean(reached):.2f}\n"
    yield by_task("Final validation loss", lambda each: loss_text(each.run.losses[-1]))
    yield by_task(
        "Time per step over AdamW's", lambda e: number(e.run.seconds[-1] / e.adamw.seconds[-1], 1), challengers
    )
    yield by_task("State over the weights", lambda each: number(each.run.state, 1))
    yield by_task("Learning rate", lambda each: each.rate, [name for name, each in CONTESTANTS.items() if each.tuned])


def stress_race(store):
    rows = []
    for what, factors in STRESSES.items():
        for factor in factors:
            cells = []
            for task in DESIGN:
                # Text has no scale, and rescaled weights are no longer pretrained.
                if (task, what) in {("char", "inputs"), ("finetune", "inputs"), ("finetune", "weights")}:
                    cells.append("")
                    continue
                each = result(store, Setting(task, **{what: factor}), "GradSwarm", SEEDS[:1])
                cells.append(f"{loss_text(each.run.losses[-1])} / {loss_text(each.adamw.losses[-1])}")
            rows.append([f"{what} × {factor:g}", *cells])
    yield table("Final loss: GradSwarm / tuned AdamW", ["", *DESIGN], rows)


def long_race(store):
    tasks = [task for task in DESIGN if task != "finetune"]  # five times its length is eight epochs of a small set
    results = [result(store, Setting(task, length=5), "GradSwarm", SEEDS[:1]) for task in tasks]
    rows = [
        ["Share of AdamW's steps", *(number(each.share("steps")) for each in results)],
        ["GradSwarm's final loss", *(f"{each.run.losses[-1]:#.3g}" for each in results)],
        ["AdamW's final loss", *(f"{each.adamw.losses[-1]:#.3g}" for each in results)],
    ]
    yield table("Five times as long", ["", *tasks], rows)
