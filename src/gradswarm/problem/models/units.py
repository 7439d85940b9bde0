"""Refuses quantities. NumPy would strip their units without a word, and parameters have none to match them."""

from collections.abc import Mapping
from typing import Any

QUANTITIES = {"Quantity", "PlainQuantity", "unyt_array"}  # Astropy's and Pint's, and unyt's


def refuse_units(given: Any, name: str) -> None:
    if isinstance(given, Mapping | list | tuple):
        for part in list(given.values() if isinstance(given, Mapping) else given)[:100]:
            refuse_units(part, name)
    elif QUANTITIES & {each.__name__ for each in type(given).__mro__}:
        unit = str(given.unit if hasattr(given, "unit") else given.units)
        if unit not in ("", "dimensionless"):
            raise ValueError(
                f"{name} has units ({unit}): give plain numbers, in the unit that the model is written for"
            )
