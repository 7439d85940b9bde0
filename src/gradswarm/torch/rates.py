"""Reads each group's `lr` as a multiplier on the chosen step, also where it was meant for AdamW."""

import warnings
from typing import Any

LEAST_MULTIPLIER = 0.05  # a run whose rates stay below this was given AdamW's
STEEPEST_CUT = 0.01  # no schedule leaves less than this share of a multiplier from one step to the next


def multipliers(groups: list[dict[str, Any]]) -> list[float]:
    """The rates for a step. While none has been high enough for a multiplier, as shares of the highest so far."""
    run = groups[0]
    rates = [float(group["lr"]) for group in groups]
    if run["steps"] == 1 and 0 < max(rates) < LEAST_MULTIPLIER * min(run["highest_lr"], 1) and not _relative(run):
        run["highest_lr"] = 0.0  # the loop sets its rate after each step, so the first had the default
    were_relative = _relative(run)
    run["highest_lr"] = max(run["highest_lr"], *rates)
    for index, (group, rate) in enumerate(zip(groups, rates, strict=True)):
        last = 1.0 if were_relative else group["last_lr"]
        if 0 < rate < STEEPEST_CUT * last and last >= LEAST_MULTIPLIER and not _relative(run):
            warnings.warn(
                f"group {index} has lr={rate:g}, so it will train almost nothing: this run has used "
                f"lr={run['highest_lr']:g}, so every lr is a multiplier on GradSwarm's own step. "
                "Give multipliers near 1, or AdamW's rates to every group from the start",
                stacklevel=6,
            )
        group["last_lr"] = rate or last
    return [rate / run["highest_lr"] for rate in rates] if _relative(run) else rates


def for_newcomers(groups: list[dict[str, Any]], default: float) -> float:
    """The rate of a group that joins without one. Beside AdamW's rates, the default of 1 would dwarf them all."""
    return groups[0]["highest_lr"] if _relative(groups[0]) and default >= LEAST_MULTIPLIER else default


def _relative(run: dict[str, Any]) -> bool:
    return 0 < run["highest_lr"] < LEAST_MULTIPLIER
