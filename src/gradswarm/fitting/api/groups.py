"""`fit` with groups."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from gradswarm.driver.controls import Controls
from gradswarm.driver.verdict import cause_of
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import enter, new_ledger
from gradswarm.engine.protocol.status import Status
from gradswarm.fitting.api.arguments import Options, opened, reader, require_points
from gradswarm.fitting.api.parameters import Parameters
from gradswarm.fitting.api.reading import Errors, read_groups
from gradswarm.fitting.pipeline import Wishes
from gradswarm.fitting.refine.checks import CONSTANT, r_square_of
from gradswarm.fitting.report.estimates import Estimates
from gradswarm.fitting.report.grouped import GroupedResult, flattened
from gradswarm.fitting.report.result import FitResult, Rival
from gradswarm.fitting.report.summary import mishaps_in
from gradswarm.fitting.report.text import listed
from gradswarm.fitting.sets.fits import UNFINISHED, Fits, solver_for
from gradswarm.fitting.sets.sharing import SharedSearch, Verdict
from gradswarm.fitting.stacks import Stack, sizes_in
from gradswarm.fitting.stages import GRACE_SECONDS, Problem
from gradswarm.problem.models.calls import Curve


def fit_groups(
    model: Callable[..., Any],
    x: Any,
    y: Any,
    errors: Errors,
    groups: Any,
    shared: Any,
    absolute: bool,
    parameters: Parameters,
    options: Options,
    controls: Controls,
    wishes: Wishes,
) -> GroupedResult:
    whole, stacks, labels, places = read_groups(x, y, errors, groups, reader(model, parameters))
    count = len(labels)
    sizes = sizes_in(stacks, count)
    example = stacks[0]
    options = replace(options, sets=count)
    with opened(
        example.curve(model), parameters, example.data(), example.outputs, (x,), options, controls, stacks
    ) as first:
        run = first.run
        flags = first.named(shared, "shared") & first.free
        own = first.free & ~flags
        require_points(sizes.min(), int(own.sum()), f" in group {labels[sizes.argmin()]!r}")
        require_points(sizes.sum(), int(own.sum() * count + flags.sum()))
        ledger = new_ledger(flattened(np.tile(first.trials[0], (count, 1)), own), 0, outputs=count, residuals=True)
        run.watch(ledger)

        def tell(fits: Fits) -> None:
            enter(ledger, flattened(fits.best.points, own), np.sqrt(2.0 * fits.costs))
            with run.optional():
                run.spend(0)

        with (
            solver_for(first, stacks, count, wishes, options.workers, controls.checkpoint, flags) as solver,
            run.keeping(min(count, run.left // 2)),  # for the residuals
        ):
            flags = np.append(flags, False)  # for the entry that numbers the groups
            if flags.any():
                found = SharedSearch(solver, flags, sizes, tell).verdict()
            else:
                found = _apart(solver.fits(np.arange(count)))
                tell(found.fits)
        stop = run.cause or (None if found.ended else Status.MAX_EVALS)
        residuals = _residuals(found.fits, first)
    problem = solver.batches.problems[0]
    estimates = Estimates.of(problem, found.fits, sizes, absolute, flags, [each.best for each in found.rivals])
    common: dict[str, Any] = {
        "model": cast(Curve, first.model.function).fun,
        "likelihood": errors.likelihood,
        "absolute_sigma": absolute,
        "nfev": run.evaluations,
        "_model": first.where(workers=1).model,
        "_estimates": estimates,
    }
    total = found.fits.costs.sum(keepdims=True)
    r_square = float(r_square_of(total, whole.data(), first.loss)[0])
    flaw = cause_of(stop, run.evaluations) if stop else found.flaw or CONSTANT * bool(flags.any() and r_square < -0.1)
    members = _members(stacks, found, residuals, first, flaw * bool(flags.any()), common)
    flat = np.full(whole.y.size, np.nan, whole.y.dtype)
    for row, each in enumerate(places):
        flat[each] = members[row].residuals
    result = GroupedResult(
        data=whole.observations(0),
        residuals=flat,
        chi_square=2.0 * float(total[0]),
        r_square=r_square,
        rivals=[],
        success=not flaw and not found.fits.messages.any(),
        message=_message(found, flaw, labels, bool(flags.any())) + mishaps_in(first.model.log),
        starts=found.starts,
        agreed=found.agreed,
        _groups=dict(zip(labels, members, strict=True)),
        **common,
    )
    result.rivals.extend(
        Rival(result._named(each.best.points), 2.0 * float(each.costs.sum()), False) for each in found.rivals
    )
    return result


def _apart(fits: Fits) -> Verdict:
    """The evidence is that of the group which has least."""
    weakest = fits.agreed.argmin()
    return Verdict(fits, UNFINISHED not in fits.messages, int(fits.starts[weakest]), int(fits.agreed[weakest]))


def _residuals(fits: Fits, first: Problem) -> dict[int, Floats]:
    """Of each group that has a fit."""
    found: dict[int, Floats] = {}
    first.run.extend(1.0, GRACE_SECONDS)
    sets = np.flatnonzero(np.isfinite(fits.costs))
    with first.run.optional():
        for places, problem in fits.batches.parts(sets):
            curves = problem.evaluate(fits.best.points[sets[places]])
            found.update(zip(sets[places].tolist(), problem.data.residuals(curves), strict=True))
    return found


def _members(
    stacks: list[Stack], found: Verdict, residuals: dict[int, Floats], first: Problem, flaw: str, common: dict[str, Any]
) -> list[FitResult]:
    fits = found.fits
    members = {}
    for stack in stacks:
        r_squares = r_square_of(fits.costs[stack.sets], stack.data(), first.loss)
        unknown = np.full(np.prod(stack.outputs), np.nan)
        for row, number in enumerate(stack.sets.tolist()):
            others = np.flatnonzero(fits.others.owners == number)
            fault = flaw or fits.messages[number]
            members[number] = FitResult(
                data=stack.observations(row),
                residuals=stack.as_given(row, residuals.get(number, unknown)),
                chi_square=2.0 * float(fits.costs[number]),
                r_square=float(r_squares[row]),
                rivals=[
                    Rival(
                        dict(zip(first.names, fits.others.seeds.points[i].tolist(), strict=False)),
                        2.0 * float(fits.others.costs[i]),
                        False,
                    )
                    for i in others
                ],
                success=not fault,
                message=f"{fault[0].upper()}{fault[1:]}." if fault else f"{cause_of(Status.CONVERGED)}.",
                starts=int(fits.starts[number]),
                agreed=int(fits.agreed[number]),
                _row=number,
                **common,
            )
    return [members[number] for number in range(len(members))]


def _message(found: Verdict, flaw: str, labels: list[Any], sharing: bool) -> str:
    messages = found.fits.messages
    sentences = [flaw] if flaw else []
    for cause in dict.fromkeys(messages[messages != ""]):
        failed = [repr(labels[row]) for row in np.flatnonzero(messages == cause)]
        sentences.append(f"In group{'s' * (len(failed) > 1)} {listed(failed)}: {cause[0].lower()}{cause[1:]}")
    if not sentences:
        sentences = [f"Fitted {len(labels):,} group{'s' * (len(labels) > 1)}"]
        sentences += [f"{found.agreed} of {found.starts} independent starts reached these shared values"] * sharing
    return ". ".join(sentences) + "."
