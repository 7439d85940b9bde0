"""The checkpoint file: named NumPy arrays in a zip archive, with no pickle, replaced in one atomic step."""

import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT = 2
MARK = "gradswarm_checkpoint"  # the array that holds the format's number
Arrays = dict[str, NDArray[Any]]


def write_archive(path: Path, arrays: Mapping[str, Any]) -> None:
    """Whatever fails, and whenever, `path` holds either its old contents or the new."""
    path = path.resolve()
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **{MARK: FORMAT, **arrays})
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_archive(path: Path) -> Arrays:
    """Verifies every checksum before it reads anything."""
    with path.open("rb") as file:
        try:
            if zipfile.ZipFile(file).testzip() is not None:
                raise ValueError("a checksum is wrong")
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            version = int(arrays[MARK])
            if version == 1:
                _upgrade(arrays)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
            raise refusal(path, f"is damaged, or is not a checkpoint ({error})") from error
    if version > FORMAT:
        raise refusal(path, f"has format {version}, which needs a later release of gradswarm")
    return arrays


def _upgrade(arrays: Arrays) -> None:
    """From format 1, in which an infeasible point's value is 1e200 times its violation, and at least 1e150."""
    count, residuals, _ = arrays["problem/outputs"]
    infeasible = 1e150 if count > 1 and not residuals else np.inf
    value = arrays["found/value"]
    arrays["found/violation"] = np.where(value < infeasible, 0.0, value / 1e200)
    arrays["found/value"] = np.where(value < infeasible, value, np.inf)
    for name, column in ("found/history", 1), ("found/minima", 0), ("found/earlier", 0):
        arrays[name] = arrays[name][arrays[name][:, column] < infeasible]
    arrays["found/witnesses"] = np.zeros((0, arrays["problem/variables"] + count))
    if "swarm/settings" in arrays:
        tally = arrays["engine/batch/tally"][0]
        arrays["swarm/points"] = arrays["engine/batch/points"][: tally["count"]]


def refusal(path: Path, cause: str) -> ValueError:
    return ValueError(f"checkpoint {str(path)!r} {cause}. It was left untouched; give another path to start afresh")
