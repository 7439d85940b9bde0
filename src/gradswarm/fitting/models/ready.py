"""A ready model: terms, the arithmetic that joins them, and a name for each of their parameters."""

import collections
import functools
import inspect
import itertools
import numbers
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gradswarm.fitting.models.shapes import Numbers
from gradswarm.fitting.models.terms import Parameter, Peaks, Term
from gradswarm.problem.models.calls import Curve
from gradswarm.problem.models.model import Model

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
SETTINGS = (bool, str, tuple, list, dict)  # an argument with such a default is no parameter


class Piece(NamedTuple):
    """A term, or one of several peaks."""

    term: Term
    part: int  # which of the model's parts it belongs to
    places: slice  # of its parameters


@dataclass(frozen=True)
class Joined:
    """Gives the first `split` parts to one side of an operator, and the rest to the other."""

    symbol: str
    left: Callable[[Sequence[Numbers]], Numbers]
    right: Callable[[Sequence[Numbers]], Numbers]
    split: int

    def __call__(self, curves: Sequence[Numbers]) -> Numbers:
        return OPERATORS[self.symbol](self.left(curves[: self.split]), self.right(curves[self.split :]))


def _number(value: float, curves: Sequence[Numbers]) -> float:
    return value


@dataclass(frozen=True, repr=False, eq=False)
class ReadyModel:
    """A function of x and the parameters in `names`. It can be joined to a model, function or number by + - * /."""

    parts: tuple[Term | Peaks, ...]
    text: str
    join: Callable[[Sequence[Numbers]], Numbers] = operator.itemgetter(0)  # from the curve of each part

    @functools.cached_property
    def pieces(self) -> tuple[Piece, ...]:
        pieces: list[Piece] = []
        for index, part in enumerate(self.parts):
            for term in part.terms if isinstance(part, Peaks) else [part]:
                first = pieces[-1].places.stop if pieces else 0
                pieces.append(Piece(term, index, slice(first, first + len(term.parameters))))
        return tuple(pieces)

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self._numbered([[each.name for each in piece.term.parameters] for piece in self.pieces]))

    @property
    def ranges(self) -> list[tuple[float, float]]:
        """The values that each parameter can have, whatever the data."""
        return [(each.lower, each.upper) for piece in self.pieces for each in piece.term.parameters]

    @property
    def peaks(self) -> Peaks | None:
        """The part that the search for peaks is about, if there is just one."""
        found = [part for part in self.parts if isinstance(part, Peaks)]
        return found[0] if len(found) == 1 else None

    @property
    def among_peaks(self) -> Any:
        """For each parameter, whether it belongs to a peak of `peaks`."""
        inside = [self.parts[piece.part] is self.peaks for piece in self.pieces]
        return np.repeat(np.array(inside, bool), [len(piece.term.parameters) for piece in self.pieces])

    def meant_by(self, name: str) -> list[str]:
        """A name without its number, such as fwhm, stands for all that have it."""
        plain = [each.name for piece in self.pieces for each in piece.term.parameters]
        return [own for own, each in zip(self.names, plain, strict=True) if name in (own, each)]

    def spelled_out(self, given: Any) -> Any:
        """A dict by name, with an entry for each name that its keys stand for. One that is given in full wins."""
        if not isinstance(given, Mapping):
            return given
        meant = {name: value for key, value in given.items() for name in self.meant_by(key) or [key]}
        return meant | {key: value for key, value in given.items() if key in self.names}

    def with_count(self, count: int) -> "ReadyModel":
        parts = (replace(part, count=count) if isinstance(part, Peaks) else part for part in self.parts)
        return replace(self, parts=tuple(parts))

    @property
    def __signature__(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature([inspect.Parameter(name, kind) for name in ("x", *self.names)])

    def __call__(self, x: Any, /, *values: Numbers, **named: Numbers) -> Numbers:
        with np.errstate(all="ignore"):
            return self._joined(self._curves(x, self._ordered(values, named)))

    def around(self, x: Any, peaks: Numbers, values: Sequence[Numbers]) -> Numbers:
        """The curve of a model whose count is 0, were its peaks to add up to `peaks`."""
        return self._joined(self._curves(x, values), peaks)

    def derived(self, *values: Numbers, **named: Numbers) -> dict[str, Numbers]:
        """What follows from the parameters of each term, such as a peak's area."""
        values = tuple(np.asarray(value, float)[()] for value in self._ordered(values, named))
        with np.errstate(all="ignore"):
            found = [piece.term.derived(*values[piece.places]) for piece in self.pieces]
        names = self._numbered([list(each) for each in found])
        pairs = zip(names, itertools.chain.from_iterable(each.values() for each in found), strict=True)
        return {name: value for name, value in pairs if name not in self.names}

    def components(self, x: Any, /, *values: Numbers, **named: Numbers) -> dict[str, Numbers]:
        """What each term adds to the curve: the curve, less what it would be if that term were zero."""
        with np.errstate(all="ignore"):
            curves = self._curves(x, self._ordered(values, named))
            whole = self._joined(curves)
            labels = self._numbered([[piece.term.label] for piece in self.pieces])
            return {
                label: whole - self._joined([*curves[:i], np.float64(0.0), *curves[i + 1 :]])
                for i, label in enumerate(labels)
                if self.pieces[i].term.label
            }

    def standard(self, points: Any) -> Any:
        """Rows of parameters that draw the same curves as `points`, in the form that people quote."""
        columns = (piece.term.standard(*points.T[piece.places]) for piece in self.pieces)
        return np.array(list(itertools.chain.from_iterable(columns))).T

    def _ordered(self, values: tuple[Numbers, ...], named: dict[str, Numbers]) -> tuple[Numbers, ...]:
        if len(values) + len(named) != len(self.names) or (named and set(named) != set(self.names[len(values) :])):
            raise TypeError(f"{self.text} takes x and then {', '.join(self.names) or 'nothing'}")
        return (*values, *(named[name] for name in self.names[len(values) :]))

    def _curves(self, x: Any, values: Sequence[Numbers]) -> list[Numbers]:
        x = np.asarray(x, float) if isinstance(x, list | range | numbers.Real) else x
        return [piece.term.curve(x, *values[piece.places]) for piece in self.pieces]

    def _joined(self, curves: Sequence[Numbers], peaks: Numbers = 0.0) -> Numbers:
        """From the curve of each piece."""
        totals = [peaks] * len(self.parts)
        for piece, curve in zip(self.pieces, curves, strict=True):
            totals[piece.part] = totals[piece.part] + curve if isinstance(self.parts[piece.part], Peaks) else curve
        return self.join(totals)

    def _numbered(self, names: list[list[str]]) -> list[str]:
        """Given for each piece. A name that recurs is numbered in order, and so is any name of a peak among peaks."""
        uses = collections.Counter(itertools.chain.from_iterable(names))
        seen: collections.Counter[str] = collections.Counter()
        numbered = []
        for piece, own in zip(self.pieces, names, strict=True):
            part = self.parts[piece.part]
            for name in own:
                label = name
                while (uses[name] > 1 or (isinstance(part, Peaks) and part.count)) and label in uses:
                    seen[name] += 1
                    label = f"{name}{'_' * name[-1:].isdigit()}{seen[name]}"
                numbered.append(label)
        return numbered

    def _with(self, symbol: str, other: Any, reflected: bool = False) -> "ReadyModel":
        if not (callable(other) or isinstance(other, numbers.Real)):
            return NotImplemented
        left, right = (_as_model(other), self) if reflected else (self, _as_model(other))
        parts = (*left.parts, *right.parts)
        counts = [part.count for part in parts if isinstance(part, Peaks)]
        if len(counts) > 1 and None in counts:
            raise ValueError("a model that has peaks() more than once needs a count for each")
        texts = [left._operand("+-" * (symbol in "*/")), right._operand({"+": "", "/": "+-*/"}.get(symbol, "+-"))]
        return ReadyModel(parts, f" {symbol} ".join(texts), Joined(symbol, left.join, right.join, len(left.parts)))

    def _operand(self, looser: str) -> str:
        loose = isinstance(self.join, Joined) and self.join.symbol in looser and " " in self.text.replace(", ", "")
        return f"({self.text})" if loose else self.text

    __add__ = functools.partialmethod(_with, "+")
    __sub__ = functools.partialmethod(_with, "-")
    __mul__ = functools.partialmethod(_with, "*")
    __truediv__ = functools.partialmethod(_with, "/")
    __radd__ = functools.partialmethod(_with, "+", reflected=True)
    __rsub__ = functools.partialmethod(_with, "-", reflected=True)
    __rmul__ = functools.partialmethod(_with, "*", reflected=True)
    __rtruediv__ = functools.partialmethod(_with, "/", reflected=True)

    def __neg__(self) -> "ReadyModel":
        return -1 * self

    def __repr__(self) -> str:
        return self.text


def _as_model(given: Any) -> ReadyModel:
    if isinstance(given, ReadyModel):
        return given
    if not callable(given):
        return ReadyModel((), f"{given:g}", functools.partial(_number, float(given)))
    label = getattr(given, "__name__", "function").strip("<>")
    names = parameter_names(given)
    if names is None:
        raise ValueError(f"the signature of {label} does not name its parameters: write it as {label}(x, a, b)")
    return ReadyModel((Term(label, given, tuple(map(Parameter, names))),), label)


def parameter_names(model: Callable[..., Any]) -> list[str] | None:
    """The positional parameters after the first, but for settings at the end. None if the signature does not tell."""
    if isinstance(model, ReadyModel):
        return list(model.names)
    if not callable(model):
        raise TypeError(f"the model must be callable, but it is {model!r:.200}")
    if getattr(model, "__module__", None) == "gradswarm.models":
        raise TypeError(f"{model.__name__} makes a model: call it, as in models.{model.__name__}()")
    try:
        parameters = inspect.signature(model).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(each.kind == each.VAR_POSITIONAL for each in parameters):
        return None
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    while positional and isinstance(positional[-1].default, SETTINGS):
        positional.pop()
    return [each.name for each in positional[1:]]


def ready_in(model: Model) -> ReadyModel | None:
    function = model.function
    return function.fun if isinstance(function, Curve) and isinstance(function.fun, ReadyModel) else None
