"""The two pictures of docs/benchmarks-networks.md."""

import matplotlib.pyplot as plt

from benchmarks.networks import paper_figure
from benchmarks.networks.races import result
from benchmarks.networks.runs import Setting
from benchmarks.networks.tasks import TASKS


def losses(store, path):
    figure, panels = plt.subplots(6, 9, figsize=(18, 12), layout="constrained")
    for axes in panels.flat[len(TASKS) :]:
        axes.remove()
    for task, axes in zip(TASKS, panels.flat, strict=False):
        ours = result(store, Setting(task), "GradSwarm")
        axes.plot(ours.run.steps, ours.run.losses, label="GradSwarm")
        target = ours.adamw.losses[-1]
        axes.axhline(target, color="black", linestyle="--", linewidth=1, label="tuned AdamW's final loss")
        least = min(target, *ours.run.losses)
        if target > 3 * least or ours.run.losses[0] > 100 * target:
            axes.set_yscale("log")
        else:
            span = max(ours.run.losses[0], 1.2 * target) - least
            axes.set_ylim(least - 0.05 * span, least + 1.2 * span)
        axes.set_title(task)
    figure.supxlabel("steps")
    figure.supylabel("validation loss")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=80)


def figure_15(store, path):
    figure, panels = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained", sharey=True)
    for name, runs in paper_figure.curves(store).items():
        batches, passes, accuracy = runs.mean(0).T
        panels[0].plot(batches, accuracy, label=name)
        panels[1].semilogx(passes, accuracy)
    panels[0].set(xlabel="batches", ylabel="validation accuracy (%)")
    panels[1].set(xlabel="passes through the network")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=80)
