"""Reads constraints in all of SciPy's forms."""

import functools
import operator
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, OptimizeWarning
from scipy.sparse import eye_array, issparse

from gradswarm.problem.constraints.rows import Constraint

FORMS = (Mapping, LinearConstraint, NonlinearConstraint, Bounds)


def read_constraints(given: Any, variables: int) -> list[Constraint]:
    if given is None:
        return []
    if isinstance(given, FORMS) or not isinstance(given, Iterable):
        return [_read(given, "constraints", variables)]
    return [_read(one, f"constraints[{index}]", variables) for index, one in enumerate(given)]


def _read(given: Any, name: str, variables: int) -> Constraint:
    if not isinstance(given, FORMS):
        raise TypeError(
            f"{name} is {given!r:.200}: give a LinearConstraint, a NonlinearConstraint, "
            "or a dict such as {'type': 'ineq', 'fun': g} for g(x) >= 0"
        )
    if isinstance(given, Mapping):
        return _read_dict(given, name)
    if np.any(given.keep_feasible):
        message = f"keep_feasible has no effect on {name}: only bounds are kept at every point evaluated"
        warnings.warn(message, OptimizeWarning, stacklevel=5)
    if isinstance(given, NonlinearConstraint):
        return _checked(Constraint(name, given.fun, given.jac, (), given.lb, given.ub), given.fun is None)
    matrix = eye_array(variables, format="csr") if isinstance(given, Bounds) else given.A
    matrix = matrix.tocsr().astype(float) if issparse(matrix) else np.array(matrix, float)
    if matrix.shape[1] != variables:
        raise ValueError(f"{name} has a matrix of {matrix.shape[1]} columns, but there are {variables} variables")
    if not np.isfinite(matrix.data if issparse(matrix) else matrix).all():
        raise ValueError(f"{name} has NaN or inf in its matrix")
    return Constraint(name, functools.partial(operator.matmul, matrix), None, (), given.lb, given.ub, matrix)


def _read_dict(given: Mapping[str, Any], name: str) -> Constraint:
    """As in SciPy, other keys are ignored."""
    if "fun" not in given:
        raise ValueError(f"{name} has the keys {list(given)}, but needs 'type' and 'fun'")
    kind = given.get("type")
    args = given.get("args", ())
    if not isinstance(kind, str) or kind.lower() not in ("eq", "ineq"):
        raise ValueError(f"{name} has the type {kind!r}: give 'eq' for fun(x) == 0, or 'ineq' for fun(x) >= 0")
    args = tuple(args) if isinstance(args, tuple | list) or (isinstance(args, np.ndarray) and args.ndim) else (args,)
    upper = 0.0 if kind.lower() == "eq" else np.inf
    return _checked(Constraint(name, given.get("fun"), given.get("jac"), args, 0.0, upper))


def _checked(constraint: Constraint, returned: bool = False) -> Constraint:
    name, fun, jac = constraint[:3]
    if not (callable(fun) or returned):
        raise TypeError(f"the fun of {name} must be callable, but it is {fun!r:.200}")
    if not (callable(jac) or jac is None or jac is False or isinstance(jac, str)):
        raise TypeError(f"the jac of {name} must be a function or None, but it is {jac!r:.200}")
    return constraint._replace(jac=jac if callable(jac) else None)
