"""How the samples of x, and the values that a model returns for them, line up with y."""

import math
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Integers


def take_samples(x: Any, shape: tuple[int, ...], kept: Flags | Integers) -> Any:
    """The chosen samples of x, counted along `shape` when it is flattened."""
    size = math.prod(shape)
    if hasattr(x, "iloc"):
        return x.iloc[kept]
    if hasattr(x, "to_numpy"):
        return x[np.arange(size)[kept]]
    if isinstance(x, dict):
        return type(x)(
            (key, take_samples(part, shape, kept) if np.size(part) >= size else part) for key, part in x.items()
        )
    if isinstance(x, list | tuple):
        return type(x)(np.array(x, object)[kept] if len(x) == size else (take_samples(part, shape, kept) for part in x))
    found = tuple(getattr(x, "shape", ()))
    if found[-len(shape) :] == shape:
        return x.reshape(*found[: -len(shape)], size)[..., kept]
    if found[-1:] == (size,) or found[:1] == (size,):
        return x[..., kept] if found[-1] == size else x[kept]
    raise ValueError("samples cannot be picked from this x: give an array with one entry for each value of y")


class _Columns(dict[str, Any]):
    """Stands in for a table, whose columns a model may read as attributes."""

    __getattr__: Any = dict.get


@dataclass(frozen=True)
class EachX:
    """An x for each data set."""

    joined: Any  # their samples, end to end
    sets: int
    samples: int  # in each

    def of(self, number: Any) -> Any:
        """For a column of numbers, each predictor has a row for each."""
        first = np.reshape(number, (-1, 1) if np.ndim(number) else ()).astype(int) * self.samples
        return take_samples(self.joined, (self.sets * self.samples,), first + np.arange(self.samples))

    def bare(self) -> "EachX":
        """With arrays in place of a series or a table, from which rows of samples cannot be taken."""
        if hasattr(self.joined, "columns"):
            return replace(self, joined=_Columns((key, np.asarray(self.joined[key])) for key in self.joined.columns))
        return replace(self, joined=np.asarray(self.joined)) if hasattr(self.joined, "to_numpy") else self


@dataclass(frozen=True)
class Arrangement:
    """Repeats a curve for each replicate, and joins the real and imaginary parts of a complex one."""

    shape: tuple[int, ...]  # of y
    axis: int | None = None  # of y along which x runs, if y has several values for each sample
    complex: bool = False
    picked: Integers | None = None  # of all those numbers, the ones that are wanted

    def __call__(self, returned: Any, lead: tuple[int, ...]) -> Any:
        """`lead` is (count,) if the model was given columns of parameters, and otherwise ()."""
        returned = (
            np.asarray(returned) if isinstance(returned, list | tuple) or hasattr(returned, "to_numpy") else returned
        )
        library = sys.modules["torch"] if hasattr(returned, "new_tensor") else _namespace_of(returned)
        found = tuple(getattr(returned, "shape", ()))
        samples = -1 if self.axis is None else self.shape[self.axis]
        if found in ((*lead, samples), (*lead, *(1,) * len(lead), samples)):
            if self.shape[0] == self.shape[1]:
                raise ValueError(
                    f"y is square, {self.shape}, so x could run either way: flatten y, and repeat x to match"
                )
            returned = returned.reshape(*lead, *((1, samples) if self.axis else (samples, 1)))
            returned = library.broadcast_to(returned, (*lead, *self.shape))
        if self.complex and math.prod(getattr(returned, "shape", ())) == math.prod((*lead, *self.shape)):
            returned = returned.reshape((*lead, *self.shape)) + 0j
            returned = library.concatenate([returned.real, returned.imag], axis=len(lead))
        return returned if self.picked is None else returned[..., self.picked]


def _namespace_of(array: Any) -> Any:
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else np
