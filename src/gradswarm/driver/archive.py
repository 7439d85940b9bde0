"""The checkpoint file: named NumPy arrays in a zip archive, with no pickle, replaced in one atomic step."""

import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT = 1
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
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
            raise refusal(path, f"is damaged, or is not a checkpoint ({error})") from error
    if version > FORMAT:
        raise refusal(path, f"has format {version}, which needs a later release of gradswarm")
    return arrays


def refusal(path: Path, cause: str) -> ValueError:
    return ValueError(f"checkpoint {str(path)!r} {cause}. It was left untouched; give another path to start afresh")
