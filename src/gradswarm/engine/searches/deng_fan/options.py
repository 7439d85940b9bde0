"""The settings of `method="deng-fan"`. The paper names N, K and T but gives no value for any of them."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

LARGEST = {"N": 256, "K": 256, "T": 100_000}  # a generation costs about K N^2 / 2 gradients
CHOICES = {"variance": ("Var", "AdaVar"), "candidates": ("gaussian", "uniform")}


class Options(NamedTuple):
    N: int = 8  # candidates, and probes, for each centre
    K: int = 3  # centres
    T: int = 20  # generations in the variance stop's window, and times running that it must hold
    variance: str = "AdaVar"  # which of the two enters the learning rate
    candidates: str = "gaussian"  # eq. 21, or the uniform ones of section 4.1
    swarm: bool = True  # without it one point takes one step in each generation, as in section 5.1
    tolerance: float = 1e-6  # the variance of the best position that counts as small
    similar: float = 0.1  # duplicates are this close in position, and in loss as a share of MaxLoss


def read_options(given: Mapping[str, Any] | None) -> Options:
    """Checks the user's `options` and fills in the defaults."""
    if given is None:
        return Options()
    if not isinstance(given, Mapping):
        raise ValueError(f"options is {given!r}: it must be a dict, such as {{'N': 8, 'K': 3}}")
    options = Options(**{name: _checked(name, value) for name, value in given.items()})
    if "K" in given and options.K > options.N:
        raise ValueError(f"options['K'] is {options.K}: it must not exceed N, which is {options.N}")
    return options._replace(K=min(options.K, options.N))


def _checked(name: str, value: Any) -> Any:
    if name not in Options._fields:
        raise ValueError(f"options has {name!r}, but method='deng-fan' takes only {', '.join(Options._fields)}")
    flag = isinstance(value, bool | np.bool_)
    if name in LARGEST:
        least = 1 if name == "K" else 2
        if isinstance(value, Integral) and not flag and least <= int(value) <= LARGEST[name]:
            return int(value)
        wanted = f"a whole number from {least} to {LARGEST[name]}"
    elif name in CHOICES:
        for choice in CHOICES[name]:
            if isinstance(value, str) and value.lower() == choice.lower():
                return choice
        wanted = " or ".join(map(repr, CHOICES[name]))
    elif name == "swarm":
        if flag:
            return bool(value)
        wanted = "True or False"
    else:
        if isinstance(value, Real) and not flag and 0 <= float(value) < math.inf:
            return float(value)
        wanted = "a finite number, 0 or more"
    raise ValueError(f"options[{name!r}] is {value!r}: it must be {wanted}")
