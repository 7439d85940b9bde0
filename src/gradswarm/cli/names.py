"""How a name in a formula or an option is matched to a column's heading."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

UNIT = re.compile(r"\s*[(\[（［/,].*", re.DOTALL)  # as in "t (s)", "t [s]", "t / s" and "t, s"
CASELESS = 3  # shorter names are symbols, where T and t are different things


def _plain(name: str) -> str:
    name = re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name)).strip("_")
    return name.casefold() if len(name) >= CASELESS else name


def matches(name: str, headings: Sequence[str]) -> list[int]:
    """The columns that `name` could mean: exactly, or else but for punctuation and case, or else but for the unit."""
    exact = [index for index, heading in enumerate(headings) if heading == name]
    if exact or not (plain := _plain(name)):
        return exact
    loose = [index for index, heading in enumerate(headings) if _plain(heading) == plain]
    return loose or [index for index, heading in enumerate(headings) if _plain(UNIT.sub("", heading)) == plain]


def nearest(name: str, headings: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The heading that `name` may be a slip for."""
    spellings = {_plain(form).casefold(): heading for heading in headings for form in (heading, UNIT.sub("", heading))}
    close = difflib.get_close_matches(_plain(name).casefold(), spellings, n=1, cutoff=cutoff)
    return spellings[close[0]] if close else None
