"""What `gradswarm fit` is asked, as the user typed it."""

from collections.abc import Sequence
from typing import NamedTuple


class Request(NamedTuple):
    formula: str
    x: Sequence[str] = ()
    y: str | None = None
    y_imag: str | None = None
    each: bool = False
    sigma: str | None = None
    x_sigma: str | None = None
    group: str | None = None
    shared: Sequence[str] = ()
    where: Sequence[str] = ()
    ranges: Sequence[str] = ()
    skip_missing: bool = False
    bound: Sequence[str] = ()
    guess: Sequence[str] = ()
    fix: Sequence[str] = ()
    derive: Sequence[str] = ()
    intervals: float | None = None  # their confidence
    xscale: str | None = None
    yscale: str | None = None
