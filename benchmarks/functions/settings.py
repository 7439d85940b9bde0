"""What one invocation measures."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .meter import BUDGET
from .problems.base import Problem
from .store import Store

OURS = "gradswarm"


@dataclass(frozen=True)
class Settings:
    store: Store
    out: Path
    full: bool = False
    seeds: int = 3
    budget: int = BUDGET
    suite: str = "design"
    problems: Sequence[str] = ()  # parts of names; none means the measure's own choice
    solvers: Sequence[str] = ()  # none means all
    interfaces: Sequence[str] = ()  # none means all
    device: str = "gpu"

    def wants(self, solver: str) -> bool:
        return not self.solvers or solver in self.solvers or (solver != OURS and "peers" in self.solvers)

    def choose(self, problems: Sequence[Problem], usual: Sequence[Problem]) -> Sequence[Problem]:
        """Those of `problems` that were asked for by name, or else the `usual` ones."""
        chosen = [problem for problem in problems if any(part in problem.name for part in self.problems)]
        if self.problems and not chosen:
            raise SystemExit(f"--problem matches none of {', '.join(problem.name for problem in problems)}")
        return chosen or usual

    def suite_problems(self) -> Sequence[Problem]:
        problems = getattr(importlib.import_module(f".problems.{self.suite}", __package__), self.suite.upper())
        return self.choose(problems, problems if self.full else problems[1::4])
