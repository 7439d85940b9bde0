"""`gradswarm.Swarm`: the same search, for a loop that the user runs."""

import functools
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from gradswarm.driver.archive import Arrays, read_archive, refusal
from gradswarm.driver.checkpoint import Checkpoint
from gradswarm.driver.controls import checking_keywords, read_max_evals, read_target
from gradswarm.driver.outcome import outcome_of
from gradswarm.engine.numerics.compiled import Flags, Floats
from gradswarm.engine.protocol.ledger import enter
from gradswarm.engine.protocol.requests import NEVER, Gradients
from gradswarm.engine.protocol.status import Status
from gradswarm.minimizing.methods import build_engine
from gradswarm.minimizing.result import MinimizeResult, report
from gradswarm.minimizing.told import Told
from gradswarm.problem.bounds import read_variables
from gradswarm.problem.calls import shaped
from gradswarm.problem.evaluator import batch_of


class Swarm:
    """Asks for points and is told their values. The arguments mean what they mean to `minimize`.

    `x0` is a flat array. With `jac=True` the swarm is told gradients too; otherwise it asks for finite differences.
    It calls the functions of any `constraints` itself, and is told the values of `NonlinearConstraint(None, lb, ub)`.

    Examples:
        >>> import numpy as np, gradswarm
        >>> swarm = gradswarm.Swarm(bounds=[(-2, 2)] * 2, rng=0)
        >>> while not swarm.done:
        ...     points = swarm.ask()
        ...     swarm.tell(np.sum((points - 0.7) ** 2, axis=1))
        >>> swarm.result().x.round(4)
        array([0.7, 0.7])
    """

    @checking_keywords
    def __init__(
        self,
        x0: ArrayLike | None = None,
        *,
        bounds: Any = None,
        jac: bool = False,
        constraints: Any = (),
        integrality: Any = None,
        method: str = "auto",
        rng: Any = None,
        target: float | None = None,
        tol: float | None = None,
        max_evals: int | None = None,
        lanes: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if jac not in (True, False, None):
            raise ValueError(f"jac is {jac!r:.200}: a Swarm calls nothing, so say True if you will tell it gradients")
        generator = np.random.default_rng(rng)
        layout, space = read_variables(x0, bounds, integrality, None, generator)
        if not layout.flat:
            raise ValueError("x0 must be a one-dimensional NumPy array or a list: a Swarm works on flat points")
        self._told = told = Told(constraints, layout, space, bool(jac))
        gradients = Gradients.JOINT if told.evaluator.gradients == Gradients.SEPARATE else told.evaluator.gradients
        limit = read_max_evals(max_evals, len(space.free), gradients)
        settings: dict[str, Any] = {
            "method": method,
            "tol": tol,
            "options": options and dict(options),
            "lanes": 1 if lanes is None else lanes,
        }
        self._engine = build_engine(
            space, gradients, generator, rows=told.rows, target=target, max_evals=limit, drawn=x0 is None, **settings
        )
        self._settings = {**settings, "jac": bool(jac), "max_evals": limit, "target": target and read_target(target)}
        self._checkpoint = Checkpoint("", self._engine)
        self._x0 = np.zeros(0) if x0 is None else layout.x0
        self._batch = self._engine.batch  # or points that an earlier search asked for, and that are still to be told
        self._asked = False

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Swarm cannot be pickled or copied: use save(path) and Swarm.load(path)")

    @functools.cached_property
    def _rows(self) -> int:
        """The points that are out. The search begins only when this is first read, so that a file can be loaded."""
        return self._engine.step()

    @property
    def done(self) -> bool:
        return not self._rows

    def ask(self) -> Floats:
        """The points to evaluate next, one in each row. It returns the same points until they are told."""
        if self.done:
            raise RuntimeError(f"the search is over, so there is nothing to ask. {self.result().message}")
        self._asked = True
        return self._batch.points[: self._rows].copy()

    @property
    def wants_gradient(self) -> Flags:
        """For each point asked, whether its gradient will be read."""
        wanted = np.zeros(self._rows, bool)
        batch = self._batch
        leading = batch.tally["leading"][0]
        wanted[:leading] = batch.gradient_below[:leading] > NEVER
        return wanted

    def tell(self, values: ArrayLike, gradients: ArrayLike | None = None, constraints: ArrayLike | None = None) -> None:
        """Takes a value for each point asked, in order, and NaN for one that failed.

        With `jac=True`, `gradients` has a row for each point too. Rows outside `wants_gradient` may hold anything.
        `constraints` has a row for each point, with the values of the constraints that have no function, in order.
        """
        batch = self._batch
        leading = batch.tally["leading"][0]
        if not self._asked:
            raise RuntimeError("there are no points to tell about: call ask() before each tell()")
        if gradients is not None and not self._settings["jac"]:
            raise ValueError("tell() takes the values alone, as in tell(values); for gradients, use Swarm(jac=True)")
        if gradients is None and leading:
            raise ValueError("this Swarm has jac=True, so tell() needs gradients as well as values")
        slopes = shaped(gradients, (self._rows, batch.points.shape[1]), "gradients must be") if leading else None
        self._told.enter(batch, shaped(values, (self._rows,), "values must be"), slopes, constraints)
        if batch is not self._engine.batch:
            for x, outputs in zip(batch.points, batch.outputs, strict=True):
                enter(self._engine.ledger, x, outputs)
            self._checkpoint.start_from_best()
            self._batch = self._engine.batch
        self._rows = self._engine.step()
        self._asked = False

    def result(self) -> MinimizeResult:
        """The best found so far. It may be called at any time."""
        return report(
            outcome_of(self._engine, self._checkpoint.earlier), np.copy, self._settings["method"], self._told.rows
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a checkpoint, atomically. Points that have been asked may be told after loading it."""
        self._checkpoint.path = Path(path).expanduser()
        settings = json.dumps(self._settings, default=lambda value: np.asarray(value).tolist())
        points = self._batch.points[: self._rows]
        extra = {"settings": settings, "points": points, "asked": self._asked, "x0": self._x0}
        extra["limits"] = self._told.limits
        self._checkpoint.save({f"swarm/{name}": value for name, value in extra.items()})

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, constraints: Any = (), **limits: Any) -> Self:
        """Continues from `save`. `limits` may give a new `max_evals` or `target`.

        A file holds no functions, so give the same `constraints` again.
        """
        saved = read_archive(path := Path(path).expanduser())
        if "swarm/settings" not in saved:
            raise refusal(path, "was not saved by a Swarm: resume it by repeating the call that wrote it")
        if unknown := set(limits) - {"max_evals", "target"}:
            raise TypeError(f"only max_evals and target may change on loading, not {', '.join(sorted(unknown))}")
        settings = json.loads(str(saved["swarm/settings"])) | limits | {"constraints": constraints}
        if saved["problem/outputs"][0] > 1 and not constraints:
            raise refusal(path, "was saved with constraints: give them again, as in load(path, constraints=...)")
        x0 = saved["swarm/x0"] if len(saved["swarm/x0"]) else None
        settings["rng"] = int(saved["found/nfev"])  # if a new search takes over, it is the same one at every loading
        swarm = cls(x0, bounds=saved["problem/bounds"].T, integrality=saved["problem/integrality"], **settings)
        swarm._resume(path, saved)
        return swarm

    def _resume(self, path: Path, saved: Arrays) -> None:
        engine = self._engine
        self._checkpoint.path = path
        self._checkpoint.check(saved, lambda points: self._told.untold(points, saved["found/outputs"], engine.batch))
        if not np.array_equal(saved.get("swarm/limits", self._told.limits), self._told.limits):
            raise refusal(path, "belongs to another problem: it differs in the limits of its constraints")
        self._checkpoint.load(saved)
        self._rows = len(saved["swarm/points"])
        self._asked = bool(saved["swarm/asked"])
        if self._rows and not engine.batch.tally["count"][0]:
            self._batch = batch_of(saved["swarm/points"], engine.batch)
        elif not self._rows and engine.status == Status.RUNNING:
            self._rows = engine.step()
