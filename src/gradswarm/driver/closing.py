"""Turns the last of `max_time` into evaluations, so that a random function's run can end with its fresh estimate."""

LEAST = 0.06  # of the time is kept for that,
MOST = 0.2
EVALUATIONS = 14  # and between those, enough for this many
PACE = 0.8  # of the pace so far, at which they are taken to go


def closing_evaluations(spent: float, left: float, evaluations: int) -> int | None:
    """How many more fit in the seconds `left`, or None if it is too soon to close."""
    each = spent / max(evaluations, 1)
    span = spent + left
    kept = min(max(EVALUATIONS * each, LEAST * span), MOST * span)
    return int(PACE * left / each) if 0.0 < left <= kept else None
