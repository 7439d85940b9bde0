"""Reads the data sets of `fit_many`. One that is bad fails alone."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradswarm.fitting.api.reading import Errors, checked, is_error, missing_in, read_whole
from gradswarm.fitting.samples import MOST_PREDICTORS, floats, numbers, read_x, shapes_in
from gradswarm.fitting.stacks import Stack

NAMES = ("x", "ys")
NOT_FINITE = "the data hold NaN or inf; nan_policy='omit' leaves out NaN"
TOO_FEW = "fewer points than parameters"


class Many(NamedTuple):
    shape: tuple[int, ...]  # of each result
    stacks: list[Stack]
    messages: NDArray[np.object_]  # why a set cannot be fitted; empty if it can


def read_many(
    x: Any, ys: Any, errors: Errors, free: int, reads: Callable[[Any], bool], size_at: Callable[[Any], int | None]
) -> Many:
    """`size_at` tells how many values the model returns for an x."""
    errors.check()
    if isinstance(ys, list | tuple) and len({np.size(y) for y in ys}) > 1:
        many = _read_ragged(x, ys, errors, reads)
    else:
        ys = numbers(ys, "ys")
        if ys.ndim < 2 or not ys.size:
            raise ValueError(f"ys has shape {ys.shape}: give one data set to a row, or use fit for a single one")
        x = read_x(x)
        shapes = shapes_in(x) | {tuple(getattr(x, "shape", ()))}
        own = any(shape[-ys.ndim :] == ys.shape for shape in shapes) and math.prod(ys.shape[:-1]) > 1
        if own and getattr(x, "ndim", 0) == 2 and min(x.shape) <= MOST_PREDICTORS:  # its rows may be predictors
            own = size_at(x) != ys.shape[1]
        if not own and shapes == {ys.shape[:1]} != {ys.shape[-1:]}:
            raise ValueError(f"ys has shape {ys.shape}, but its last axis must run along x: transpose it")
        errors = errors._replace(sigma=_spread(errors.sigma, ys.shape, "sigma"))
        many = _read_own(x, ys, errors, reads) if own else _read_shared(x, ys, errors, reads)
    for stack in many.stacks:
        _name_faults(stack, many.messages, free, errors.nan_policy == "omit")
    return many


def _spread(given: Any, shape: tuple[int, ...], name: str) -> Any:
    if given is None:
        return None
    array = numbers(given, name)
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(f"{name} has shape {array.shape}, which does not broadcast to {shape}") from None


def _read_shared(x: Any, ys: Any, errors: Errors, reads: Callable[[Any], bool]) -> Many:
    (count, size) = shape = (math.prod(ys.shape[:-1]), ys.shape[-1])
    if errors.x_sigma is not None and np.ndim(errors.x_sigma) > np.ndim(x) == 1:  # they differ from set to set
        return _read_own(np.broadcast_to(floats(x, "x"), ys.shape), ys, errors, reads)
    blank = read_whole(
        x, np.ones(size, ys.dtype), errors._replace(sigma=None if errors.sigma is None else 1), NAMES, reads
    )
    blank, dropped = checked(blank, errors.nan_policy == "omit", NAMES)
    blank = next(blank.split(-dropped.astype(int))) if dropped.any() else blank
    y, sigma = (None if each is None else each.reshape(shape)[:, ~dropped] for each in (ys, errors.sigma))
    return Many(ys.shape[:-1], [replace(blank, sets=np.arange(count), y=y, sigma=sigma)], np.full(count, "", object))


def _read_own(x: Any, ys: Any, errors: Errors, reads: Callable[[Any], bool]) -> Many:
    def joined(part: Any) -> Any:
        part = np.asarray(part)
        if part.ndim == 0:
            return part
        shape = np.broadcast_shapes(part.shape, ys.shape)
        return np.broadcast_to(part, shape).reshape(*shape[: -ys.ndim], -1)

    if errors.x_sigma is not None:
        errors = errors._replace(x_sigma=joined(_spread(errors.x_sigma, np.shape(x), "x_sigma")))
    errors = errors._replace(sigma=None if errors.sigma is None else errors.sigma.ravel())
    if isinstance(x, Mapping):
        x = {key: joined(part) for key, part in x.items()}
    else:
        x = type(x)(map(joined, x)) if isinstance(x, list | tuple) else joined(x)
    sizes = np.full(math.prod(ys.shape[:-1]), ys.shape[-1])
    return _split(read_whole(x, ys.ravel(), errors, NAMES, reads), sizes, errors)._replace(shape=ys.shape[:-1])


def _read_ragged(x: Any, ys: Any, errors: Errors, reads: Callable[[Any], bool]) -> Many:
    sizes = [np.size(y) for y in ys]

    def joined(parts: Any, name: str) -> Any:
        if not isinstance(parts, list | tuple) or [np.shape(part)[-1:] for part in parts] != [
            (size,) for size in sizes
        ]:
            raise ValueError(f"the data sets differ in length, so {name} must be a list with an array as long as each")
        return np.concatenate([read_x(part, name) if name == "x" else numbers(part, name) for part in parts], axis=-1)

    sigma, x_sigma = (
        given if given is None or np.isscalar(given) else joined(given, name)
        for given, name in ((errors.sigma, "sigma"), (errors.x_sigma, "x_sigma"))
    )
    errors = errors._replace(sigma=sigma, x_sigma=x_sigma)
    return _split(read_whole(joined(x, "x"), joined(ys, "ys"), errors, NAMES, reads), sizes, errors)


def _split(whole: Stack, sizes: Any, errors: Errors) -> Many:
    owners = np.repeat(np.arange(len(sizes)), sizes)
    messages = np.full(len(sizes), TOO_FEW, object)
    dropped = missing_in(whole)[0] & (errors.nan_policy == "omit")
    messages[owners[~dropped]] = ""
    for array in (whole.predictors, whole.x_sigma):
        if array is not None:
            messages[owners[~np.isfinite(array[0]).all(axis=0) & ~dropped]] = NOT_FINITE
    return Many((len(sizes),), list(whole.split(np.where(dropped | (messages[owners] != ""), -1, owners))), messages)


def _name_faults(stack: Stack, messages: NDArray[np.object_], free: int, omit: bool) -> None:
    """It makes NaN the values whose errors are missing."""
    if stack.sigma is not None:
        stack.y[np.isnan(stack.sigma) & omit] = np.nan
    omitted = np.isnan(stack.y) & omit
    if stack.sigma is not None:
        messages[stack.sets[~(is_error(stack.sigma) | omitted).all(axis=1)]] = "sigma holds zero or NaN"
    if stack.counts:
        messages[stack.sets[(stack.y < 0).any(axis=1)]] = "a count is negative"
    messages[stack.sets[~(np.isfinite(stack.y) | omitted).all(axis=1)]] = NOT_FINITE
    messages[stack.sets[omitted.any(axis=1) & (stack.sizes < free) | (math.prod(stack.outputs) < free)]] = TOO_FEW
