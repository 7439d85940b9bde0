"""Evaluates a PyTorch function in batches, with automatic derivatives."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils import _pytree as pytree

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.problem.automatic import Automatic, Kernel, TreeLayout, check_count, detached, lanes_for
from gradswarm.problem.calls import FUN, real_array
from gradswarm.problem.evaluator import Objective
from gradswarm.problem.layout import as_one_array

PER_CALL = 60.0
PER_OPERATION = 12.0  # microseconds for a batch, however small
# A kernel is traced once the overhead that tracing removes has cost about as much as tracing does.
CALLS_BEFORE_TRACING = 200
SECONDS_BEFORE_IMPORTING = 0.5  # the tracer, which the first trace in a process must also pay for
TRACER = "torch.fx.experimental.proxy_tensor"
SLOWEST_TRACED = 0.02  # seconds; a call that takes longer has no overhead worth removing
DETACHERS = ".detach(), .item(), float(), torch.tensor(...), no_grad or a conversion to NumPy"

Program = Callable[[Tensor], Tensor]


class TorchLayout(TreeLayout):
    framework = "torch"

    def __init__(self, x0: Any) -> None:
        x0 = as_one_array(x0)
        leaves, structure = pytree.tree_flatten(x0)
        native = [isinstance(leaf, Tensor) for leaf in leaves]
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        self.device = tensors[0].device if tensors else torch.get_default_device()
        dtypes = [torch.result_type(torch.as_tensor(leaf), 1.0) for leaf in leaves]
        super().__init__(x0, structure, dtypes, native, isinstance(x0, Mapping))

    def _leaf(self, values: NDArray[Any], index: int) -> Tensor:
        return torch.tensor(values, dtype=self.dtypes[index], device=self.device)

    def _round(self, values: Floats, dtype: Any) -> Floats:
        return torch.tensor(values, dtype=dtype, device="cpu").double().numpy()

    def unravel(self, x: Tensor) -> Any:
        if not self.nested:
            return (x if len(self.shapes[0]) == 1 else x.reshape(self.shapes[0])).to(self.dtypes[0])
        parts = zip(x.split([part.stop - part.start for part in self.slices]), self.shapes, self.dtypes, strict=True)
        return self.structure.unflatten([part.reshape(shape).to(dtype) for part, shape, dtype in parts])


class _Census(torch.overrides.TorchFunctionMode):
    """Counts the operations that run under it, and the elements that they compute."""

    operations = elements = 0

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, Tensor):
            self.operations = self.operations + 1
            self.elements = self.elements + result.numel()
        return result


class TorchEvaluator(Automatic):
    """Uses `vmap` under plain autograd, which is twice as quick as `torch.func.grad` and never hides a detached value.

    A function that `vmap` refuses, as when it branches on x, is differentiated one point at a time.
    """

    def __init__(self, objective: Objective, layout: TorchLayout) -> None:
        self.objective = objective
        self.layout = layout
        self.dtype = np.float64 if torch.float64 in layout.dtypes else np.float32
        x = torch.tensor(layout.x0[None].astype(self.dtype), device=layout.device)
        try:
            with torch.no_grad(), _Census() as census:
                torch.vmap(self._outputs)(x)
        except Exception:  # a fault of the function's own is raised again, more clearly, without vmap
            self.batched = False
            return
        overhead = PER_CALL + PER_OPERATION * census.operations
        self.lanes = lanes_for(overhead, census.elements, len(layout.x0), layout.device.type != "cpu")

    def _outputs(self, x: Tensor) -> Tensor:
        returned = self.objective.fun(self.layout.unravel(x), *self.objective.args)
        if isinstance(returned, list | tuple) and returned and all(isinstance(part, Tensor) for part in returned):
            return torch.stack(list(returned))
        if isinstance(returned, Tensor):
            if returned.is_complex():
                raise TypeError("fun must return real numbers, but it returned a complex tensor")
            return returned
        if np.isfinite(constant := real_array(returned, FUN)).all():
            raise detached("torch", DETACHERS)
        return torch.tensor(constant, device=x.device)  # a plain NaN or inf marks a point to avoid

    def _sizes(self, most: int, lanes: int) -> list[int]:
        """A new size costs nothing until it is traced, so there are enough to keep the padding under half."""
        return sorted({min(most, max(1, (lanes << power) // 4)) for power in range(6)}) if self.batched else [1]

    def _kernel(self, points: NDArray[Any], outputs: int, derivatives: bool) -> Kernel:
        apply = torch.vmap(self._outputs) if self.batched else lambda x: self._outputs(x[0])

        def program(x: Tensor) -> Tensor:
            with torch.inference_mode(False), torch.set_grad_enabled(derivatives):
                x = x.detach().requires_grad_(derivatives)
                y = apply(x.clone()).reshape(len(points), -1)  # a clone, since the function may change it in place
                check_count(y.shape[1], outputs)
                return torch.cat([y.detach(), _jacobians(y, x)], 1) if derivatives else y.detach()

        with torch.inference_mode(False):
            return _TracingKernel(program, torch.from_numpy(points), self.layout.device, self.batched).__call__


def _jacobians(y: Tensor, x: Tensor) -> Tensor:
    """(size, m * n) from y, (size, m), and x, (size, n). It takes as many passes as the smaller of m and n."""
    (size, m) = y.shape
    n = x.shape[1]

    def gradient(total: Tensor, variable: Tensor, again: bool = False, further: bool = False) -> Tensor | None:
        if not total.requires_grad:
            return None
        return torch.autograd.grad(total, variable, retain_graph=again, create_graph=further, allow_unused=True)[0]

    if m > n:  # the transposed product is linear in its weights, so differentiating it again gives columns
        weights = torch.zeros_like(y, requires_grad=True)
        product = gradient((y * weights).sum(), x, again=True, further=True)
        with contextlib.suppress(RuntimeError):  # some operations have no second derivative
            columns = [] if product is None else [gradient(product[:, i].sum(), weights, again=True) for i in range(n)]
            if columns and all(column is not None for column in columns):
                return torch.stack(cast(list[Tensor], columns), 2).reshape(size, m * n)
    rows = [gradient(y.sum(), x)] if m == 1 else [gradient(y[:, k].sum(), x, again=True) for k in range(m)]
    if rows[0] is not None:
        return rows[0] if m == 1 else torch.cat(cast(list[Tensor], rows), 1)
    if y.isfinite().all():
        raise detached("torch", DETACHERS)
    return x.new_zeros(size, m * n)


class _TracingKernel:
    """Runs a program on fixed points. Once that has proved worth it, it replays the program's operations instead.

    The replay skips Python, vmap and autograd, which are most of the cost of a small function. It is safe because vmap
    has accepted the function, which therefore does the same at every point. It is used only if it agrees to the bit.
    """

    def __init__(self, program: Program, points: Tensor, device: torch.device, traceable: bool) -> None:
        self._program = program
        self._points = points
        self._device = device
        self._calls = 0
        self._seconds = 0.0
        self._traceable = traceable

    def __call__(self) -> NDArray[Any]:
        started = perf_counter()
        x = self._points.to(self._device)
        rows = self._program(x)
        if self._traceable:
            self._calls = self._calls + 1
            self._seconds = self._seconds + perf_counter() - started
            if self._calls >= CALLS_BEFORE_TRACING and (
                TRACER in sys.modules or self._seconds > SECONDS_BEFORE_IMPORTING
            ):
                self._traceable = False
                if self._seconds < SLOWEST_TRACED * self._calls:
                    self._program = _traced(self._program, x, rows)
        return (rows if rows.dtype in (torch.float64, torch.float32) else rows.double()).cpu().numpy()


def _traced(program: Program, x: Tensor, expected: Tensor) -> Program:
    from torch.fx.experimental.proxy_tensor import make_fx

    def replay(x: Tensor) -> Tensor:
        with torch.jit.optimized_execution(False):  # fusing operations would change their rounding
            return script(x)

    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"), torch.no_grad():
        graph = make_fx(program)(x)
        graph.graph.eliminate_dead_code()
        graph.recompile()
        script = torch.jit.trace(graph, x, check_trace=False)
        if torch.allclose(replay(x), expected, rtol=0, atol=0, equal_nan=True):
            return replay
    return program
