"""Markdown tables and the ratio plot."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from .meter import Run
from .race import geometric_mean, total


def number(value: float) -> str:
    """Whole from 100 up, and three significant digits below."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def times(ratio: float) -> str:
    return f"{number(ratio)}x"


def share_solved(runs: Sequence[Run]) -> str:
    return f"{total(runs, 'solved')}/{len(runs)}"


def table(header: Sequence[str], rows: Iterable[Sequence]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = [[cell if isinstance(cell, str) else number(cell) for cell in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def plot_ratios(path: Path, ratios: dict[str, tuple[float, str]], title: str, axis: str) -> None:
    """One bar per problem, from 1x to its ratio, with the peer's name beside it."""
    names = sorted(ratios, key=ratios.get)
    logs = np.log2([ratios[name][0] for name in names])
    figure = Figure(figsize=(8, 1.5 + 0.21 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.barh(names, logs, color=np.where(logs >= 0, "#2a7ab0", "#d1622b").tolist(), zorder=2)
    mean = geometric_mean(ratio for ratio, _ in ratios.values())
    axes.axvline(0, color="black", linewidth=0.8, zorder=3)
    axes.axvline(np.log2(mean), color="black", linestyle=":", zorder=3)
    powers = np.arange(min(-1, np.floor(logs.min())), max(1, np.ceil(logs.max())) + 1)
    axes.set_xticks(powers, [f"{2**power:.0f}x" if power >= 0 else f"1/{2**-power:.0f}" for power in powers])
    axes.secondary_yaxis("right").set_yticks(range(len(names)), [ratios[name][1] for name in names], color="0.4")
    axes.set(title=title, xlabel=f"{axis}\ndotted: the geometric mean, {times(mean)}", ylim=(-0.7, len(names) - 0.3))
    axes.grid(axis="x", color="0.9")
    figure.savefig(path, dpi=100)
