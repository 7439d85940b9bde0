"""Results as plain Python values."""

import math
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """In the types of JSON, which has no NaN or infinity."""
    value = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(value, dict):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(part) for part in value]
    return (float(value) if math.isfinite(value) else None) if isinstance(value, float) else value
