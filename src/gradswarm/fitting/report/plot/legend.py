"""Puts a legend where it covers nothing."""

from typing import Any

import numpy as np

PLACES = ("upper right", "upper left", "lower right", "lower left", "center right", "center left", "upper center")
MARGIN = 4.0  # points, which clears a marker


def place_legend(axes: Any, entries: list[tuple[Any, str]]) -> None:
    """In the first clear place within the axes, or else above them. The labels are shown as typed."""
    for handle, label in entries:  # for the user's own call of `legend`
        (handle[-1] if isinstance(handle, tuple) else handle).set_label(label)
    if (earlier := axes.get_legend()) is not None:
        kept = zip(earlier.legend_handles, (text.get_text() for text in earlier.get_texts()), strict=True)
        entries = [*(entry for entry in kept if entry[1] not in {label for _, label in entries}), *entries]
    if not entries:
        return
    legend = _legend(axes, entries, loc=PLACES[0])
    axes.figure.draw_without_rendering()
    for place in PLACES:
        legend.set_loc(place)
        if not _covers(axes, legend.get_window_extent().padded(MARGIN * axes.figure.dpi / 72)):
            return
    columns = max(int(axes.bbox.width / legend.get_window_extent().width), 1)
    _legend(axes, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.1, columnspacing=1.0)


def _legend(axes: Any, entries: list[tuple[Any, str]], **options: Any) -> Any:
    legend = axes.legend(
        [handle for handle, _ in entries], ["-"] * len(entries), frameon=False, fontsize="small", **options
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False)  # matplotlib would drop a label that starts with _
    return legend


def _covers(axes: Any, box: Any) -> bool:
    for line in axes.lines:
        path = line.get_transform().transform_path(line.get_path())
        dotted = line.get_linestyle() == "None"
        if box.count_contains(path.vertices) if dotted else path.intersects_bbox(box, filled=False):
            return True
    paths = (each.get_transform().transform_path(path) for each in axes.collections for path in each.get_paths())
    return any(np.isfinite(path.vertices).any() and path.intersects_bbox(box, filled=False) for path in paths)
