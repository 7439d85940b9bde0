"""The comparisons. Each yields Markdown tables."""

import math
from statistics import fmean, geometric_mean
from typing import NamedTuple

from benchmarks.networks.optimizers import CONTESTANTS
from benchmarks.networks.runs import Run, Setting
from benchmarks.networks.tasks import DESIGN, HELD_OUT, TASKS

TUNING_SEED = 0
SEEDS = (3, 4, 5)  # GradSwarm's constants were chosen on 0 to 2
MISS = 1.5  # the share that a run counts for if it never reaches AdamW's loss
UNSTABLE = 1.2  # times its loss on the tuning seed
STRESSED = ("digits", "fashion", "char", "pinn")
STRESSES = {"weights": (0.1, 10), "inputs": (0.01, 100)}


class Result(NamedTuple):
    """Means over seeds, beside AdamW's on the same seeds."""

    run: Run
    adamw: Run

    def share(self, of):
        """The share of AdamW's "steps" or "seconds" spent to reach its last loss, interpolating between validations."""
        target = self.adamw.losses[-1]
        before = None
        for cost, loss in zip(getattr(self.run, of), self.run.losses, strict=True):
            if loss <= target:
                saved = (cost - before[0]) * (target - loss) / (before[1] - loss) if before else 0
                return (cost - saved) / getattr(self.adamw, of)[-1]
            before = cost, loss
        return math.inf


def knobs_for(store, setting, name):
    task = TASKS[setting.task]
    if not CONTESTANTS[name].tuned:
        return None
    if name != "AdamW":
        return store.tuned_rate(setting, name, knobs_for(store, setting, "AdamW"), TUNING_SEED)
    if setting.stressed:
        return store.tuned_rate(setting, name, task.knobs, SEEDS[0])
    if task.searched:
        return task.knobs
    return steadied(store, setting, store.tuned_knobs(setting, name, task.knobs, TUNING_SEED))


def steadied(store, setting, knobs):
    """The rate that is best on one seed can diverge on another. Then it is halved, for as long as that helps."""

    def loss(knobs, seeds):
        return fmean(store.run(setting, "AdamW", knobs, seed).losses[-1] for seed in seeds)

    if loss(knobs, SEEDS) > UNSTABLE * loss(knobs, [TUNING_SEED]):
        while loss(lower := knobs._replace(rate=knobs.rate / 2), SEEDS) < loss(knobs, SEEDS):
            knobs = lower
    return knobs


def result(store, setting, name, seeds=SEEDS):
    entries = [(setting, each, knobs_for(store, setting, each)) for each in ("AdamW", name)]
    by_seed = [[store.run(*entry, seed) for entry in entries] for seed in seeds]  # in turns, so both meet the same load
    return Result(*(mean_of(runs) for runs in reversed(list(zip(*by_seed, strict=True)))))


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
    return f"{loss:,.0f}" if loss >= 1000 else f"{loss:#.3g}".rstrip(".")


def mean_share(results, of):
    return geometric_mean([MISS if (share := each.share(of)) == math.inf else share for each in results])


def main_race(store):
    header = ["Task", "Steps", "Seconds", "Final loss", "AdamW's", "Difference", "Time per step", "State"]
    results = {}
    for title, tasks in (("Held-out tasks", HELD_OUT), ("Design tasks", DESIGN)):
        rows = []
        for task in tasks:
            each = results[task] = result(store, Setting(task), "GradSwarm")
            ours = each.run.losses[-1]
            theirs = each.adamw.losses[-1]
            shares = [number(each.share(of)) for of in ("steps", "seconds")]
            losses = [loss_text(ours), loss_text(theirs), f"{ours / theirs - 1:+.1%}"]
            costs = [number(each.run.seconds[-1] / each.adamw.seconds[-1], 1), number(each.run.state, 1)]
            rows.append([f"`{task}`", *shares, *losses, *costs])
        yield table(title, header, rows)
    groups = {"All": TASKS, "Held out": HELD_OUT, "Design": DESIGN}
    rows = [
        [name, len(tasks), *(number(mean_share(map(results.get, tasks), of)) for of in ("steps", "seconds"))]
        for name, tasks in groups.items()
    ]
    yield table("Geometric means", ["", "Tasks", "Steps", "Seconds"], rows)
    rows = [[f"`{task}`", *knobs_for(store, Setting(task), "AdamW")] for task in TASKS]
    yield table("AdamW's settings", ["Task", "Rate", "β₂", "Decay"], rows)


def peer_race(store):
    names = [name for name in CONTESTANTS if name != "AdamW"]
    rows = []
    for task in HELD_OUT:
        results = [result(store, Setting(task), name, SEEDS[:1]) for name in names]
        rows.append([f"`{task}`", *(f"{number(e.share('steps'))} / {number(e.share('seconds'))}" for e in results)])
    yield table("Share of AdamW's steps / seconds", ["Task", *names], rows)


def stress_race(store):
    rows = []
    for what, factors in STRESSES.items():
        for factor in factors:
            cells = []
            for task in STRESSED:
                if (task, what) == ("char", "inputs"):  # text has no scale
                    cells.append("")
                    continue
                each = result(store, Setting(task, **{what: factor}), "GradSwarm", SEEDS[:1])
                cells.append(f"{loss_text(each.run.losses[-1])} / {loss_text(each.adamw.losses[-1])}")
            rows.append([f"{what} × {factor:g}", *cells])
    yield table("Final loss: GradSwarm / tuned AdamW", ["", *STRESSED], rows)
