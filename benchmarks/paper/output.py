"""Tables and pictures in one style."""

import io

import matplotlib.figure
import numpy as np
from PIL import Image

COLOURS = {
    "deng-fan": "tab:red",
    "default": "tab:blue",
    "GD": "tab:gray",
    "MSGD": "tab:gray",
    "NAG": "tab:green",
    "RMSProp": "tab:orange",
}


def panels(rows, columns):
    figure = matplotlib.figure.Figure(figsize=(4.2 * columns, 3.1 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def save(figure, folder, name):
    """With a palette, the file is a third of the size."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=95)
    small = Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    small.save(folder / f"paper-{name}.png", optimize=True)


def number(value):
    if isinstance(value, str):
        return value
    return (
        "never" if np.isinf(value) else f"{value:,.0f}" if 100 <= abs(value) < 1e6 or value % 1 == 0 else f"{value:.2g}"
    )


def table(title, headings, rows):
    """As Markdown."""
    print(f"\n{title}\n")
    for cells in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(number, cells))} |", flush=True)
