"""Reads and checks the data of a call: one data set, its groups, or many sets."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.fitting.samples import as_read, axis_along, check_finite, floats, numbers, predictors_in, read_x
from gradswarm.fitting.stacks import Stack

REMEDY = "; pass nan_policy='omit' to leave out the samples that are NaN, NaT or masked"


class Errors(NamedTuple):
    """What the user says of the errors in the data."""

    sigma: Any = None
    x_sigma: Any = None
    likelihood: str = "gaussian"
    nan_policy: str | None = "raise"

    def check(self) -> None:
        if self.nan_policy not in (None, "raise", "omit"):
            raise ValueError(f"nan_policy is {self.nan_policy!r}: give 'raise' or 'omit'")
        if self.likelihood not in ("gaussian", "poisson"):
            raise ValueError(f"likelihood is {self.likelihood!r}: give 'gaussian' or 'poisson'")
        if self.likelihood == "poisson" and self.sigma is not None:
            raise ValueError("leave out sigma: with likelihood='poisson', the errors follow from the counts")
        if self.x_sigma is not None and self.sigma is None and self.likelihood != "poisson":
            raise ValueError("x_sigma needs sigma too, since the fit depends on the ratio of the errors in x and y")


def read_whole(x: Any, y: Any, errors: Errors, names: tuple[str, str], reads: Callable[[Any], bool]) -> Stack:
    """One data set, with all that is missing still in it. `reads` tells whether the model needs what a table lacks."""
    errors.check()
    x = read_x(x, names[0])
    y = np.atleast_1d(numbers(y, names[1]))
    if not y.size:
        raise ValueError(f"{names[1]} is empty")
    counts = errors.likelihood == "poisson"
    if counts and np.iscomplexobj(y):
        raise ValueError(f"likelihood='poisson' needs counts, but {names[1]} is complex")
    axis = axis_along(x, y.shape)
    shape = y.shape if axis is None else (y.shape[axis],)
    stack = Stack(
        np.arange(1), x, y[None], predictors_in(as_read(x, shape, reads), shape)[None], axis=axis, counts=counts
    )
    if errors.x_sigma is not None:
        stack = replace(stack, x_sigma=_read_x_sigma(errors.x_sigma, x, shape))
    if errors.sigma is None:
        return stack
    sigma = (numbers if np.iscomplexobj(y) else floats)(errors.sigma, "sigma")
    if sigma.size == 1 or sigma.shape in (y.shape, (y.size,)):
        return replace(stack, sigma=np.resize(sigma, y.shape)[None])
    if sigma.shape == shape:  # the same for each replicate
        return replace(stack, sigma=sigma[stack.samples].reshape(stack.y.shape))
    if sigma.shape != (math.prod(stack.outputs),) * 2:
        raise ValueError(f"sigma has shape {sigma.shape}: give one number, shape {y.shape}, or a covariance matrix")
    if errors.x_sigma is not None:
        raise ValueError("x_sigma needs an error for each value in sigma, and not a covariance matrix")
    return replace(stack, covariance=sigma.real)


def _read_x_sigma(given: Any, x: Any, shape: tuple[int, ...]) -> Floats:
    found = tuple(getattr(x, "shape", ()))
    if len(shape) > 1 or len(found) > 2 or found[-1:] != shape or len(predictors_in(x, shape)) != math.prod(found[:-1]):
        raise ValueError("x_sigma needs x as an array of numbers, of shape (m,) or (k, m), and y with m samples")
    if getattr(getattr(x, "dtype", None), "kind", "f") not in "fiu":
        raise ValueError(f"x_sigma needs x as numbers, but it holds {x.dtype}")
    sigma = np.abs(floats(given, "x_sigma"))
    try:
        return np.broadcast_to(sigma, found).reshape(1, -1, *shape)
    except ValueError:
        raise ValueError(f"x_sigma has shape {sigma.shape}: give one number, or the shape of x, {found}") from None


def missing_in(stack: Stack) -> tuple[Flags, Flags]:
    """For each value of a single data set: whether its x is missing, and whether it or its error is."""
    x = np.isnan(stack.predictors[0]).any(axis=0)
    if stack.x_sigma is not None:
        x |= np.isnan(stack.x_sigma[0]).any(axis=0)
    y = np.isnan(stack.y) if stack.sigma is None else np.isnan(stack.y) | np.isnan(stack.sigma)
    return x[stack.samples], y.ravel()


def checked(whole: Stack, omit: bool, names: tuple[str, str]) -> tuple[Stack, Flags]:
    """Refuses bad values, and says which samples to leave out. One of a sample's several values is made NaN."""
    no_x, no_y = (each & omit for each in missing_in(whole))
    dropped = no_x | no_y
    if dropped.all():
        raise ValueError(f"every sample of {names[1]} or {names[0]} is NaN")
    remedy = "" if omit else REMEDY
    there = ~dropped.reshape(whole.shape)
    check_finite(np.where(there, whole.y[0], 0.0), names[1], remedy)
    used = np.bincount(whole.samples, ~dropped) > 0
    for array, name in ((whole.predictors, names[0]), (whole.x_sigma, "x_sigma")):
        if array is not None:
            check_finite(np.where(used, array[0, 0] if array.shape[1] == 1 else array[0], 0.0), name, remedy)
    if whole.sigma is not None:
        _refuse(whole.sigma[0], there & ~is_error(whole.sigma[0]), "sigma", "an error must be a number other than zero")
    if whole.covariance is not None:
        kept = np.resize(~dropped, len(whole.covariance))
        check_finite(np.where(np.outer(kept, kept), whole.covariance, 0.0), "sigma")
    if whole.counts:
        _refuse(whole.y[0], there & (whole.y[0] < 0), names[1], "a count cannot be negative")
    if whole.axis is None or whole.covariance is not None:
        return whole, dropped
    return replace(whole, y=np.where(there, whole.y, np.nan)), ~used[whole.samples]


def is_error(sigma: Any) -> Flags:
    return np.asarray(
        (np.abs(sigma.real) > 0) & (np.abs(sigma.imag) > 0) if np.iscomplexobj(sigma) else np.abs(sigma) > 0
    )


def _refuse(array: Any, bad: Flags, name: str, reason: str) -> None:
    for where in np.argwhere(bad)[:1]:
        raise ValueError(f"{name}[{', '.join(map(str, where))}] is {array[tuple(where)]}: {reason}")


def read_single(x: Any, y: Any, errors: Errors, names: tuple[str, str], reads: Callable[[Any], bool]) -> Stack:
    whole, dropped = checked(read_whole(x, y, errors, names, reads), errors.nan_policy == "omit", names)
    return next(whole.split(-dropped.astype(int))) if dropped.any() else whole


def read_groups(
    x: Any, y: Any, errors: Errors, groups: Any, reads: Callable[[Any], bool]
) -> tuple[Stack, list[Stack], list[Any], list[Integers]]:
    """All the data as one set; the groups; their labels, as they first appear; and their places in that set."""
    omit = errors.nan_policy == "omit"
    whole, dropped = checked(read_whole(x, y, errors, ("x", "y"), reads), omit, ("x", "y"))
    labels = _read_labels(groups, whole)
    unlabelled = np.array([_is_missing(label) for label in labels])
    if not omit:
        _refuse(np.array(labels, object), unlabelled, "groups", f"each sample needs a label{REMEDY}")
    dropped = dropped | unlabelled
    present = ~dropped & ~np.isnan(whole.y.ravel())
    if not present.any():
        raise ValueError("no sample has both a value and a label in groups")
    places = {label: None for label, there in zip(labels, present, strict=True) if there}
    numbered = {label: number for number, label in enumerate(places)}
    owners = np.array([-1 if gone else numbered.get(label, -1) for label, gone in zip(labels, dropped, strict=True)])
    if whole.covariance is not None:
        each = np.resize(owners, len(whole.covariance))
        across = (each[:, None] != each) & (np.minimum.outer(each, each) >= 0) & (whole.covariance != 0)
        _refuse(whole.covariance, across, "sigma", "errors may be correlated within a group, but not between groups")
    kept = owners[owners >= 0]
    values = np.split(np.argsort(kept, kind="stable"), np.cumsum(np.bincount(kept))[:-1])
    stacks = list(whole.split(owners))
    return (
        whole if len(kept) == len(owners) else next(whole.split(np.minimum(owners, 0))),
        stacks,
        list(numbered),
        values,
    )


def _read_labels(groups: Any, whole: Stack) -> list[Any]:
    """One for each value of y, as plain Python objects."""
    listed = isinstance(groups, list | tuple) and all(isinstance(label, tuple) for label in groups)
    given = groups if listed or not hasattr(groups, "to_list") else groups.to_list()
    if isinstance(given, np.ndarray) and given.dtype.kind in "mM":  # as objects, nanoseconds would turn into integers
        given = given.astype(f"{given.dtype.kind}8[us]") if "ns" in given.dtype.name else given
    labels = np.fromiter(given, object) if listed else np.ma.filled(np.ma.array(given, object), np.nan)
    if labels.size != whole.y.size:
        axes = [axis for axis, size in enumerate(whole.shape) if labels.shape == (size,)]
        if len(axes) != 1:
            rest = ", or one for each of its rows or columns" * (len(whole.shape) == 2 and not axes)
            raise ValueError(f"groups has shape {labels.shape}: give a label for each value of y, {whole.shape}{rest}")
        labels = labels[np.indices(whole.shape)[axes[0]]]
    return [label.item() if isinstance(label, np.generic) else label for label in labels.ravel()]


def _is_missing(label: Any) -> bool:
    return label is None or (label == label) is not True  # pandas' NA equals nothing, and is not false either
