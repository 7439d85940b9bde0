"""Dates and clock times, as days or seconds from an origin that the report states."""

import contextlib
import re
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from gradswarm.cli.tables.cells import MISSING, Refusal

DATE = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9} \d\d?,? \d{4}"
    r"|\d{4}[-/][01]\d|(?:[01]?\d/|[a-z]{3,9}[- ])\d{4}"
)
CLOCK = r"(\d{1,6}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)? ?(?:([ap])m|Z|UTC|GMT|([-+])(\d\d):?(\d\d)?)?"
TIME = re.compile(rf"(?=.)(?:({DATE})(?:T|,? +|$)|(\d{{1,5}}) days?,? )?(?:{CLOCK})?", re.IGNORECASE)
FORMATS = {
    "ymd": ["%Y %m %d", "%y %m %d", "%Y.%m.%d", "%Y %m"],
    "dmy": ["%d %m %Y", "%d %m %y", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d %b %y", "%d %B %Y"],
    "mdy": ["%m %d %Y", "%m %d %y", "%b %d %Y", "%B %d %Y", "%m %Y", "%b %Y", "%B %Y"],
}
PACKED = re.compile(  # from 202403 to 20240308093000, which are dates only if the heading says so
    r"((?:19|20)\d\d)(0[1-9]|1[0-2])(?:([0-3]\d)(?:([0-2]\d)([0-5]\d)?([0-5]\d)?)?)?"
)
DATED = re.compile("dat[eu]|stamp|time|month|ymd|yymm", re.IGNORECASE)
HOUR = 3600
DAY = 24 * HOUR
SERIALS = (25569, 73051)  # 1970 to 2100, as spreadsheets count days


def to_times(cells: Sequence[str], order: str | None, predictor: bool, refusal: Refusal) -> tuple[np.ndarray, str]:
    """The values, and their unit and origin in words. `order` is a key of FORMATS, or hm or ms, if the user gave it."""
    seconds = np.full(len(cells), np.nan)
    dates = {}
    for index, cell in enumerate(cells):
        if time := TIME.fullmatch(cell):
            dates[index], day, hour, minute, second, fraction, half, sign, zone, zone_minute = time.groups("")
            if not (dates[index] or second or half or order == "hm"):
                if not fraction and order != "ms":
                    raise refusal(index, "could be hours:minutes or minutes:seconds. Give --times hm or --times ms.")
                hour, minute, second = "0", hour, minute
            hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour or 0) + 24 * int(day or 0)
            offset = 60 * int(sign + zone) + int(sign + (zone_minute or "0")) if sign else 0
            seconds[index] = HOUR * hours + 60 * (int(minute or 0) - offset) + float(f"{second or 0}.{fraction[1:]}")
        elif not MISSING.fullmatch(cell):
            raise refusal(index, "is not a date or a time")
    clock = seconds[list(dates)]
    if any(dates.values()):
        days = _days(dates, order, refusal)
        seconds[list(dates)] = moments = clock + DAY * (days - days.min())
        origin = datetime.fromordinal(days.min()) + timedelta(seconds=moments.min())
        if clock.any():
            return seconds - moments.min(), f"seconds since {origin}"
        return seconds / DAY, f"days since {origin.date()}"
    onward = clock + DAY * np.cumsum(np.diff(clock, prepend=0) < -DAY / 2)  # past midnight
    if predictor and clock.max() < DAY and (np.diff(onward) >= 0).all():
        seconds[list(dates)] = onward
    if predictor and (start := np.nanmin(seconds)) >= HOUR:  # a stopwatch keeps its own zero
        return seconds - start, f"seconds since {timedelta(seconds=start)}"
    return seconds, "seconds"


def as_elapsed(text: str, unit: str) -> str:
    """A number or a date that the user typed, as a number in the `unit` that `to_times` gave a column of dates."""
    if not (since := re.fullmatch(r"(days|seconds) since (\d{4}-.*)", unit)) or not TIME.fullmatch(text.strip()):
        return text
    try:
        elapsed = datetime.strptime(text.strip(), "%Y-%m-%d") - datetime.fromisoformat(since[2])
    except ValueError:
        raise ValueError(f"write {text.strip()} as year-month-day, as in 2024-03-08") from None
    return repr(elapsed / timedelta(**{since[1]: 1}))


def unpacked(cells: list[str]) -> list[str]:
    """With their separators, if all that are not missing are packed dates."""
    parts = [PACKED.fullmatch(cell) for cell in cells]
    if not all(part or MISSING.fullmatch(cell) for part, cell in zip(parts, cells, strict=True)):
        return cells
    return [
        "{}-{}-{} {}:{}:{}".format(part[1], part[2], part[3] or "01", *part.groups("00")[3:]) if part else ""
        for part in parts
    ]


def unit_of_serials(heading: str, values: np.ndarray) -> str:
    """A date that has lost its format is a plain number, which only its heading and its size give away."""
    if not (DATED.search(heading) and SERIALS[0] < values.min() <= values.max() < SERIALS[1]):
        return ""
    first = datetime(1899, 12, 30) + timedelta(seconds=round(values.min() * DAY))
    return f"plain numbers. If they are a spreadsheet's dates they count days, and {values.min():.10g} is {first}"


def _days(dates: dict[int, str], order: str | None, refusal: Refusal) -> np.ndarray:
    """One order of day, month and year must suit every date, and no other may."""
    orders: dict[str, dict[str, int]] = {each: {} for each in FORMATS if each == order or order not in FORMATS}
    for date, index in dict(zip(dates.values(), dates, strict=True)).items():
        for each, days in orders.items():
            for form in FORMATS[each]:
                with contextlib.suppress(ValueError):
                    days[date] = datetime.strptime(re.sub("[-/, ]+", " ", date), form).toordinal()
                    break
        if not (orders := {each: days for each, days in orders.items() if date in days}):
            raise refusal(index, "is not a date like the others")
    if len(orders) > 1:
        raise refusal(min(dates), f"could be more than one date. Give --times {' or --times '.join(orders)}.")
    return np.array([*map(orders.popitem()[1].get, dates.values())])
