"""The commands and their options. What they need is imported once they run, so that help appears at once."""

import csv
import io
import re
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand, TyperGroup

import gradswarm
from gradswarm.cli.report import BAD_INPUT, Report, prepare_plot

LANGUAGE = (
    "A formula has numbers, names, pi, + - * / ^ ( ) and functions such as exp, log, log10, sqrt, abs, sin, atan2, "
    "tanh, erf, min and max. A fit may also use ready models, such as gaussian(x), exponential(x), dose_response(x) "
    "and peaks(x, 3, lorentzian). Put braces around a {name with spaces}.\n\n"
    "Exit status: 0 success, 1 the search ended without it, 2 bad input, 130 interrupted."
)
ROWS = "Rows and groups"
ERRORS = "Uncertainties"
SEARCH = "Search"
READING = "Reading the table (rarely needed)"
OUTPUT = "Output"


class Method(StrEnum):
    AUTO = "auto"
    DENG_FAN = "deng-fan"


Loss = StrEnum("Loss", ["linear", "soft_l1", "huber", "cauchy", "arctan"])
Likelihood = StrEnum("Likelihood", ["gaussian", "poisson"])
Scale = StrEnum("Scale", ["linear", "log"])
Mark = StrEnum("Mark", {"POINT": ".", "COMMA": ","})
Order = StrEnum("Order", ["dmy", "mdy", "ymd", "hm", "ms"])


def _separator(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or character in '"\r\n':
        raise typer.BadParameter("give one character, or tab or space")
    return character


def _ranges(text: str) -> list[slice]:
    if not re.fullmatch(r"(\d+(-\d*)?(,|$))+", text):
        raise typer.BadParameter("give lines and ranges of them, as in 1-20 or 3,25-")
    ranges = [part.split("-") for part in text.split(",") if part]
    return [slice(int(ends[0]), int(ends[-1]) + 1 if ends[-1] else None) for ends in ranges]


def _option(metavar: str | None, text: str, panel: str | None = None, *flags: str, **more: Any) -> Any:
    return Option(*flags, metavar=metavar or " ", help=text, rich_help_panel=panel, **more)


Repeated = list[str] | None
Bound = Annotated[Repeated, _option("NAME=LOW:HIGH", "Keep within a range: x=-5:5, tau=0: or a,b=0:pi. Repeatable.")]
Guess = Annotated[Repeated, _option("NAME=VALUE", "Start from a value. None is needed. Repeatable.")]
Fix = Annotated[Repeated, _option("NAME=VALUE", "Hold a name at a value. Repeatable.")]
Seed = Annotated[int, _option("N", "The same seed gives the same result.", SEARCH, min=0)]
MaxEvals = Annotated[int | None, _option("N", "Limit the evaluations.", SEARCH, min=1)]
MaxTime = Annotated[float | None, _option("SECONDS", "Limit the time.", SEARCH)]
Json = Annotated[bool, _option(None, "Print the result as JSON.", OUTPUT, "--json")]


class FormulaCommand(TyperCommand):
    """A formula may start with a minus sign. There are no short options but -h, so nothing else can."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = [arg.partition("=")[0] for arg in args]
        for option in "--y", "--y-imag", "--sigma", "--x-sigma", "--group":
            if given.count(option) > 1:
                ctx.fail(f"{option} is given twice. Give it once" + ", with commas between columns" * (option == "--y"))
        return super().parse_args(ctx, [f" {arg}" if re.match("-(?!-|h?$)", arg) else arg for arg in args])


class Program(TyperGroup):
    """On Windows typer expands arguments as file patterns, even quoted ones, so a*x would become answers.xlsx."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        options["windows_expand_args"] = False
        return super().main(*arguments, **options)


app = typer.Typer(
    cls=Program,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gradswarm {gradswarm.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Fit a formula to a table, or find its global minimum, with no starting guess."""


@app.command(cls=FormulaCommand, epilog=LANGUAGE)
def fit(
    table: Annotated[Path, Argument(help="A text table or an .xlsx workbook, or - for standard input.")],
    formula: Annotated[str, Argument(help="Names that match columns are predictors, and the rest are parameters.")],
    y: Annotated[
        str | None, _option("COLUMN", "The column to fit, unless it is the only one left. a,b,c are replicates.")
    ] = None,
    y_imag: Annotated[str | None, _option("COLUMN", "The imaginary part of y. The formula then has j.")] = None,
    x: Annotated[Repeated, _option("NAME=COLUMN", "Tie a name to a column. COLUMN alone ties x. Repeatable.")] = None,
    ranges: Annotated[Repeated, _option("LOW:HIGH", "Fit only this range of x. Repeatable.", ROWS, "--range")] = None,
    where: Annotated[Repeated, _option("TEST", "Fit only such rows: sample=A or 'T>300'. Repeatable.", ROWS)] = None,
    group: Annotated[str | None, _option("COLUMN", "Fit each group of rows that share a label.", ROWS)] = None,
    each: Annotated[bool, _option(None, "Fit each column in --y as a group.", ROWS, "--each")] = False,
    shared: Annotated[Repeated, _option("NAME", "A parameter that all groups share. Repeatable.", ROWS)] = None,
    sigma: Annotated[
        str | None, _option("ERROR", "That of each y: a column, 0.05, 3% or a formula like sqrt(y).", ERRORS, "--sigma")
    ] = None,
    x_sigma: Annotated[str | None, _option("ERROR", "That of each x, in the same forms.", ERRORS)] = None,
    absolute_sigma: Annotated[
        bool,
        _option(None, "Take --sigma at face value; do not rescale errors by the scatter.", ERRORS, "--absolute-sigma"),
    ] = False,
    likelihood: Annotated[
        Likelihood, _option("NAME", "gaussian, or poisson for counts.", ERRORS)
    ] = Likelihood.gaussian,
    intervals: Annotated[bool, _option(None, "Add profile intervals.", ERRORS, "--intervals")] = False,
    confidence: Annotated[float | None, _option("LEVEL", "Of those intervals, if not 0.95.", ERRORS)] = None,
    derive: Annotated[Repeated, _option("NAME=FORMULA", "A function of the parameters. Repeatable.", ERRORS)] = None,
    bound: Bound = None,
    guess: Guess = None,
    fix: Fix = None,
    loss: Annotated[
        Loss, _option("NAME", "linear; or, to resist outliers, soft_l1, huber, cauchy or arctan.")
    ] = Loss.linear,
    f_scale: Annotated[float, _option("SIZE", "The residual at which such a --loss sets in.")] = 1.0,
    skip_missing: Annotated[
        bool, _option(None, "Leave out, and list, rows that lack a value.", ROWS, "--skip-missing")
    ] = False,
    plot: Annotated[Path | None, _option("FILE", "Draw the data, the curve and the residuals.", OUTPUT)] = None,
    xscale: Annotated[Scale | None, _option("SCALE", "linear or log. By default it suits the data.", OUTPUT)] = None,
    yscale: Annotated[Scale | None, _option("SCALE", "The same for y.", OUTPUT)] = None,
    json: Json = False,
    seed: Seed = 0,
    max_evals: MaxEvals = None,
    max_time: MaxTime = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook, if several hold numbers.", READING)] = None,
    lines: Annotated[Any, _option("RANGES", "Read only these, as in 1-20 or 3,25-", READING, parser=_ranges)] = None,
    header: Annotated[int | None, _option("LINE", "The line of the headings, or 0 for none.", READING, min=0)] = None,
    separator: Annotated[
        str | None, _option("CHAR", "Between cells: a character, tab or space.", READING, parser=_separator)
    ] = None,
    decimal: Annotated[Mark | None, _option("MARK", "The decimal mark: . or ,", READING)] = None,
    times: Annotated[Order | None, _option("ORDER", "dmy, mdy or ymd for dates; hm or ms for 12:30.", READING)] = None,
    encoding: Annotated[str | None, _option("NAME", "Such as cp1252, if headings look wrong.", READING)] = None,
) -> None:
    """Fit a formula to a table, with no starting guess.

    gradswarm fit data.csv "a*exp(-t/tau) + c" --y signal --plot fit.png
    """
    from gradswarm.cli.fit import fit_formula
    from gradswarm.cli.request import Request
    from gradswarm.cli.tables.rows import Hints

    path = table.expanduser()
    hints = Hints(encoding, sheet, lines or (), header, separator, decimal and decimal.value, times)
    if confidence is not None and not 0 < confidence < 1:
        raise typer.BadParameter("give a probability, such as 0.95", param_hint="--confidence")
    request = Request(
        formula,
        x=x or (),
        y=y,
        y_imag=y_imag,
        each=each,
        sigma=sigma,
        x_sigma=x_sigma,
        group=group,
        shared=shared or (),
        where=where or (),
        ranges=ranges or (),
        skip_missing=skip_missing,
        bound=bound or (),
        guess=guess or (),
        fix=fix or (),
        derive=derive or (),
        intervals=confidence or (0.95 if intervals else None),
        xscale=xscale and xscale.value,
        yscale=yscale and yscale.value,
    )
    weighting = {
        "absolute_sigma": absolute_sigma,
        "likelihood": likelihood.value,
        "loss": loss.value,
        "f_scale": f_scale,
    }
    controls = {"rng": seed, "max_evals": max_evals, "max_time": max_time, **weighting}
    _run(lambda: fit_formula(path, hints, request, **controls), json, plot)


@app.command(cls=FormulaCommand, epilog=LANGUAGE)
def minimize(
    formula: Annotated[str, Argument(help="Each name in it is a variable.")],
    bound: Bound = None,
    guess: Guess = None,
    fix: Fix = None,
    integer: Annotated[Repeated, _option("NAME", "Allow only whole values. Repeatable.")] = None,
    plot: Annotated[Path | None, _option("FILE", "Draw the best value against evaluations.", OUTPUT)] = None,
    json: Json = False,
    seed: Seed = 0,
    target: Annotated[float | None, _option("VALUE", "Search until a value this low is found.", SEARCH)] = None,
    tol: Annotated[float | None, _option("VALUE", "Differences in value below this do not matter.", SEARCH)] = None,
    max_evals: MaxEvals = None,
    max_time: MaxTime = None,
    method: Annotated[Method, _option("NAME", "auto, or deng-fan for the method as published.", SEARCH)] = Method.AUTO,
) -> None:
    """Find the global minimum of a formula.

    gradswarm minimize "x^2 + 10*sin(3*x)" --bound x=-5:5
    """
    from gradswarm.cli.minimize import minimize_formula

    controls = {"rng": seed, "max_evals": max_evals, "max_time": max_time, "method": method.value}
    controls |= {"target": target, "tol": tol}
    _run(lambda: minimize_formula(formula, bound or [], guess or [], fix or [], integer or [], **controls), json, plot)


def _run(work: Callable[[], Report], json: bool, plot: Path | None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a heading may have letters that the terminal lacks
    try:
        if plot:
            plot = plot.expanduser()
            prepare_plot(plot)
        report = work()
        typer.echo(report.json() if json else report.text)
        if plot:
            report.figure().savefig(plot, dpi=150)
    except BrokenPipeError:
        raise  # typer ends quietly when a reader such as `head` has left
    except (ValueError, OSError, csv.Error) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        typer.echo(f"gradswarm: {cause}", err=True)
        raise typer.Exit(BAD_INPUT) from None
    raise typer.Exit(report.status)
