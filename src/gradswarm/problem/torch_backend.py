"""Evaluates a PyTorch function in batches, with automatic derivatives."""

import contextlib
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.problem.automatic import Answered, Automatic, TreeLayout, lanes_for
from gradswarm.problem.evaluator import Objective
from gradswarm.problem.layout import as_one_array

PER_CALL = 60.0
PER_OPERATION = 12.0  # microseconds for a batch, however small


class _Tree:
    """The dicts, lists and tuples around some tensors, with the methods of JAX's tree structures."""

    def __init__(self, tree: Any) -> None:
        self._kind = type(tree)
        self._keys = list(tree) if isinstance(tree, Mapping) else None
        self._is_leaf = not isinstance(tree, Mapping | list | tuple)
        self._branches = [] if self._is_leaf else [_Tree(branch) for branch in self._opened(tree)]
        self.num_nodes: int = 1 + sum(branch.num_nodes for branch in self._branches)

    def _opened(self, tree: Any) -> list[Any]:
        if self._keys is None and not isinstance(tree, list | tuple):
            raise ValueError(f"expected a list or tuple, as in x0, but got {tree!r:.100}")
        return list(tree) if self._keys is None else [tree[key] for key in self._keys]

    def flatten_up_to(self, tree: Any) -> list[Any]:
        if self._is_leaf:
            return [tree]
        pairs = zip(self._branches, self._opened(tree), strict=True)
        return [leaf for branch, part in pairs for leaf in branch.flatten_up_to(part)]

    def unflatten(self, leaves: list[Any] | Iterator[Any]) -> Any:
        leaves = iter(leaves)
        if self._is_leaf:
            return next(leaves)
        parts = [branch.unflatten(leaves) for branch in self._branches]
        if self._keys is not None:
            return (OrderedDict if self._kind is OrderedDict else dict)(zip(self._keys, parts, strict=True))
        return getattr(self._kind, "_make", self._kind)(parts)  # a named tuple has _make


class TorchLayout(TreeLayout):
    framework = "torch"
    xp = torch
    detachers = ".detach(), .item(), float(), torch.tensor(...), no_grad or a conversion to NumPy"

    def __init__(self, x0: Any) -> None:
        x0 = as_one_array(x0)
        structure = _Tree(x0)
        leaves = structure.flatten_up_to(x0)
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        self.device = tensors[0].device if tensors else torch.get_default_device()
        dtypes = [torch.result_type(torch.as_tensor(leaf), 1.0) for leaf in leaves]
        self.dtype = torch.float64 if torch.float64 in dtypes else torch.float32  # Apple's GPUs have no float64
        super().__init__(x0, structure, dtypes, [isinstance(leaf, Tensor) for leaf in leaves])

    def _leaf(self, values: NDArray[Any], index: int) -> Tensor:
        return torch.tensor(values, dtype=self.dtypes[index], device=self.device)

    def _round(self, values: Floats, dtype: Any) -> Floats:
        return torch.tensor(values, dtype=dtype, device="cpu").double().numpy()

    def columns(self, x: Floats) -> Tensor:
        return self._leaf(x, 0)

    def unravel(self, x: Tensor) -> Any:
        if not self.nested:
            return (x if len(self.shapes[0]) == 1 else x.reshape(self.shapes[0])).to(self.dtypes[0])
        parts = zip(x.split([part.stop - part.start for part in self.slices]), self.shapes, self.dtypes, strict=True)
        return self.structure.unflatten([part.reshape(shape).to(dtype) for part, shape, dtype in parts])

    def vector(self, returned: Any, like: Tensor) -> Tensor:
        if not isinstance(returned, Tensor):
            returned = torch.as_tensor(returned, dtype=like.dtype, device=like.device)
        return returned.reshape(-1)

    def follows(self, fun: Callable[[Any], Any]) -> bool:
        try:
            with torch.inference_mode(False), torch.enable_grad():
                x = torch.tensor(self.x0, dtype=self.dtype, device=self.device, requires_grad=True)
                returned = fun(self.unravel(x.clone()))
        except Exception:  # a fault of the function's own is raised again when it is called plainly
            return False
        parts = returned if isinstance(returned, list | tuple) else [returned]
        return all(getattr(part, "requires_grad", False) for part in parts)


class _Watch(torch.overrides.TorchFunctionMode):
    """Notes an operation that raises, or a check that fails, as a distribution's does.

    Under `vmap` one point's failure is the whole batch's, and a function that catches it answers wrongly for the rest.
    """

    failed = False

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            result = function(*args, **kwargs) if kwargs else function(*args)
        except Exception:
            self.failed = True
            raise
        if result is False and function in (Tensor.__bool__, Tensor.item):
            self.failed = True
        return result


class _Census(torch.overrides.TorchFunctionMode):
    """Counts the operations that run under it, and the elements that they compute."""

    operations = elements = 0

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, Tensor):
            self.operations += 1
            self.elements += result.numel()
        return result


class TorchEvaluator(Automatic):
    """Uses `vmap` under plain autograd, which is quicker than `torch.func.grad` and never hides a detached value."""

    def __init__(self, objective: Objective, layout: TorchLayout) -> None:
        super().__init__(objective, layout, np.float64 if layout.dtype == torch.float64 else np.float32)
        self._vmapped = torch.vmap(self._watched)
        x = torch.tensor(layout.x0[None], dtype=layout.dtype, device=layout.device)
        # A fault of the function's own is raised again, more clearly, by a plain call.
        with contextlib.suppress(Exception), torch.no_grad():
            with _Census() as census:
                first = self._vmapped(x.clone())
            # Numbers that are drawn in Python would be shared by a whole batch.
            rounding = 100 * torch.finfo(layout.dtype).eps
            self.batched = torch.allclose(first, self._vmapped(x), rounding, 0.0, equal_nan=True)
        if self.batched:
            overhead = PER_CALL + PER_OPERATION * census.operations
            self.lanes = lanes_for(overhead, census.elements, len(layout.x0), layout.device.type != "cpu")

    def _watched(self, x: Tensor) -> Tensor:
        point = self.layout.unravel(x)
        with _Watch() as watch:
            returned = self.objective.fun(point, *self.objective.args)
        if watch.failed:
            raise RuntimeError("the function caught a failure, which may be that of another point")
        return cast(Tensor, self.layout.joined(returned, x))

    def _together(self, points: NDArray[Any], derivatives: bool, lanes: int) -> Answered | None:
        try:
            return self._rows(self._vmapped, points, derivatives)
        except Exception:
            return None

    def _alone(self, point: NDArray[Any], derivatives: bool) -> Answered:
        return self._rows(lambda x: self._outputs(x[0])[None], point[None], derivatives)

    def _rows(self, apply: Callable[[Tensor], Tensor], points: NDArray[Any], derivatives: bool) -> Answered:
        with torch.inference_mode(False), torch.set_grad_enabled(derivatives):
            x = torch.from_numpy(points).to(self.layout.device).requires_grad_(derivatives)
            y = apply(x.clone())  # a clone, since the function may change it in place
            if not derivatives:
                return _fetched(y), False
            jacobians = _jacobians(y, x)
        flat = np.zeros((len(x), y.shape[1] * x.shape[1])) if jacobians is None else _fetched(jacobians)
        return np.concatenate([_fetched(y), flat], 1), jacobians is not None


def _fetched(tensor: Tensor) -> NDArray[Any]:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def _jacobians(y: Tensor, x: Tensor) -> Tensor | None:
    """(size, m * n) from y, (size, m), and x, (size, n). It takes as many passes as the smaller of m and n."""
    size, m = y.shape
    n = x.shape[1]

    def gradient(total: Tensor, variable: Tensor, again: bool = False, further: bool = False) -> Tensor | None:
        if not total.requires_grad:
            return None
        return torch.autograd.grad(total, variable, retain_graph=again, create_graph=further, allow_unused=True)[0]

    if m > n and y.requires_grad:  # the transposed product is linear in its weights, so its gradients are columns
        weights = torch.zeros_like(y, requires_grad=True)
        product = gradient((y * weights).sum(), x, again=True, further=True)
        with contextlib.suppress(RuntimeError):  # some operations have no second derivative
            columns = [] if product is None else [gradient(product[:, i].sum(), weights, again=True) for i in range(n)]
            if columns and all(column is not None for column in columns):
                return torch.stack(cast(list[Tensor], columns), 2).reshape(size, m * n)
    if m == 1:
        return gradient(y.sum(), x)
    rows = [gradient(y[:, k].sum(), x, again=True) for k in range(m)]
    return None if rows[0] is None else torch.cat(cast(list[Tensor], rows), 1)
