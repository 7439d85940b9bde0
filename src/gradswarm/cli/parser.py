"""Reads the text of a formula. It knows numbers, names, five operators and fixed lists of functions, and no more."""

import difflib
import math
import re
from typing import Any, NoReturn

from gradswarm.cli.formula import Call, Formula, Step
from gradswarm.cli.operations import FUNCTIONS, NEGATE, OPERATORS, WHOLE_POWERS, Operation
from gradswarm.cli.ready import MAKERS, settings_of

LONGEST = 100_000  # characters
DEEPEST = 100  # brackets, signs and powers within one another

TYPOGRAPHY = str.maketrans("−–×·⋅÷", "--***/")  # as pasted from a paper
TOKEN = re.compile(
    r"""(?P<number> (?:\d+\.?\d*|\.\d+) (?:[eE][-+]?\d+)? )
      | (?P<name> [^\W\d⁰¹²³⁴-⁹] [^\W⁰¹²³⁴-⁹]* | \{ [^{}]+ \} )
      | (?P<symbol> \*\* | \S )
      | (?P<end> \Z )""",
    re.VERBOSE,
)
SETTING = re.compile(r""",\s*(?:(\w+)\s*=\s*)?["']?(\w{1,30})["']?(?=\s*[,)])""")
BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 4}  # how tightly each operator holds its operands
HINTS = {
    ".": ". Write * for a product, exp for np.exp, and a heading such as Sepal.Length as Sepal_Length",
    **dict.fromkeys(
        "=~", ". Only a column's name may stand on the left: for log(y) = f, fit y = exp(f) with --sigma 1%"
    ),
}
SIGN = 3  # looser than a power, so -x^2 is -(x^2)


def parse(text: str) -> Formula:
    """Raises a ValueError that points at the fault.

    >>> float(parse("-x^2 + 2^-x").value({"x": 1.0}))
    -0.5
    """
    if len(text) > LONGEST:
        raise ValueError(f"the formula has {len(text):,} characters, and the limit is {LONGEST:,}")
    return _Parser(text.strip()).formula()


def parse_plain(text: str) -> Formula:
    """With no ready models, which only a fit can use."""
    formula = parse(text)
    for action, _ in formula.steps:
        if isinstance(action, Call):
            raise ValueError(f"{action.model} is a model to fit, so only the formula of a fit can use it")
    return formula


class _Parser:
    """Precedence climbing. Each method that reads something appends its steps, so its result is the last step."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = TOKEN.finditer(text.translate(TYPOGRAPHY))
        self.token = next(self.tokens)
        self.steps: list[Step] = []
        self.exponentials = 0  # uses of e as in e^x

    def formula(self) -> Formula:
        self.expression(0, 0)
        if self.token.lastgroup != "end":
            self.expected("an operator")
        uses = [action for action, _ in self.steps if isinstance(action, str)]
        constants: dict[str, float] = {name: math.pi for name in ("pi", "π") if name in uses}
        if 0 < self.exponentials == uses.count("e"):  # elsewhere, as in d*x + e or 1 - e^2, it is an ordinary name
            constants["e"] = math.e
        return Formula(tuple(self.steps), tuple(dict.fromkeys(uses)), constants)

    @property
    def symbol(self) -> str:
        return "^" if self.token[0] == "**" else self.token[0]

    def take(self) -> re.Match[str]:
        token = self.token
        self.token = next(self.tokens)
        return token

    def emit(self, action: float | str | Operation | Call, *operands: int) -> int:
        self.steps.append(Step(action, operands))
        return len(self.steps) - 1

    def expression(self, binding: int, depth: int) -> int:
        """Reads for as long as the operators hold tighter than `binding`."""
        if depth > DEEPEST:
            self.fail(f"the formula is nested more than {DEEPEST} deep", self.token)
        left = self.operand(depth + 1)
        while BINDING.get(symbol := self.symbol, 0) > binding:
            self.take()
            if symbol == "^":
                left = self.power(left, self.expression(SIGN, depth + 1))
            else:
                left = self.emit(OPERATORS[symbol], left, self.expression(BINDING[symbol], depth + 1))
        return left

    def power(self, base: int, exponent: int) -> int:
        action = self.steps[exponent].action
        if not isinstance(action, float):
            self.exponentials += self.steps[base].action == "e"
        elif action in WHOLE_POWERS:
            self.steps.pop()
            return self.emit(WHOLE_POWERS[action], base)
        return self.emit(OPERATORS["^"], base, exponent)

    def operand(self, depth: int) -> int:
        if self.token.lastgroup not in ("number", "name") and self.symbol not in ("+", "-", "("):
            self.expected("a number, a name or (")
        token = self.take()
        if token.lastgroup == "number":
            if math.isinf(float(token[0])):
                self.fail("this number is too large", token)
            return self.emit(float(token[0]))
        if token.lastgroup == "name":
            if self.symbol == "(":
                return self.call(token, depth)
            return self.emit(self.text[token.start() : token.end()].strip("{}").strip())
        if token[0] == "(":
            inner = self.expression(0, depth)
            self.close()
            return inner
        inner = self.expression(SIGN, depth)
        return self.emit(NEGATE, inner) if token[0] == "-" else inner

    def call(self, token: re.Match[str], depth: int) -> int:
        name = token[0].lower()
        if name not in FUNCTIONS and name not in MAKERS:
            close = difflib.get_close_matches(name, [*FUNCTIONS, *MAKERS], n=1, cutoff=0.7)
            hint = f"Did you mean {close[0]}?" if close else f"The functions are {', '.join(FUNCTIONS | MAKERS)}."
            self.fail(f"{token[0]} is not a function. For a product, write {token[0]}*(...). {hint}", token)
        settings = settings_of(name) if name in MAKERS else []
        arguments: list[int] = []
        while not arguments or (self.symbol == "," and not settings):
            self.take()
            arguments.append(self.expression(0, depth))
        chosen = self.settings(settings)
        self.close()
        if name in FUNCTIONS and len(arguments) == len(FUNCTIONS[name].partials):
            return self.emit(FUNCTIONS[name], *arguments)
        if name not in MAKERS:
            count = len(FUNCTIONS[name].partials)
            self.fail(f"{token[0]} takes {count} argument{'s' * (count > 1)}, not {len(arguments)}", token)
        try:
            model = MAKERS[name](**chosen)
        except (TypeError, ValueError) as error:
            self.fail(f"{error}. Write {name}(x, {', '.join(settings)})", token)
        if len(arguments) not in (1, 1 + len(model.names)):
            self.fail(f"write {name}(x), or give every argument: {name}(x, {', '.join(model.names)})", token)
        return self.emit(Call(model, len(arguments) > 1), *arguments)

    def settings(self, names: list[str]) -> dict[str, Any]:
        """Of a ready model: whole numbers and words, by position or by name, as in peaks(x, 3, shape=voigt)."""
        chosen: dict[str, Any] = {}
        while self.symbol == ",":
            found = SETTING.match(self.text, self.token.start())
            left = [name for name in names if name not in chosen]
            if not (found and left and (name := found[1] or left[0]) in left):
                self.fail(f"after x come {', '.join(names)}, each a whole number or a word", self.token)
            word = found[2].lower()
            chosen[name] = int(word) if word.isdecimal() else None if word == "none" else word
            while self.token.start() < found.end():
                self.take()
        return chosen

    def close(self) -> None:
        if self.symbol != ")":
            self.expected(")")
        self.take()

    def expected(self, wanted: str) -> NoReturn:
        if self.token.lastgroup == "end":
            self.fail(f"the formula ends where it needs {wanted}", self.token)
        if self.token.lastgroup in ("name", "number") or self.symbol == "(":
            hint = ". Write * for a product, and put braces around a {name with spaces}"
        else:
            hint = ". Write a power as x^2" if self.symbol.isdigit() else HINTS.get(self.symbol, "")
        self.fail(f"the formula has {self.token[0]!r} where it needs {wanted}{hint}", self.token)

    def fail(self, message: str, token: re.Match[str]) -> NoReturn:
        start = max(token.start() - 50, 0)
        excerpt = re.sub(r"\s", " ", self.text[start : token.start() + 25])
        raise ValueError(f"{message}\n  {excerpt}\n  {' ' * (token.start() - start)}^")
