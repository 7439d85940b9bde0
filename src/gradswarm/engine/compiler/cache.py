"""Keeps machine code on disk, for as long as the source that it came from is unchanged."""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
from pathlib import Path
from typing import Any

from gradswarm.engine.compiler import internals
from gradswarm.engine.compiler.arguments import TupleKind
from gradswarm.engine.compiler.internals import Code

_ENGINE = Path(__file__).parents[1]


@functools.cache
def _read(folder: Path) -> tuple[bytes, set[Path]]:
    """A digest of the source in one folder of the engine, and the folders that it imports from."""
    source = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    modules = {
        _ENGINE.joinpath(*name.decode().split(".")) for name in re.findall(rb"gradswarm\.engine\.([\w.]+)", source)
    }
    return hashlib.sha256(source).digest(), {module if module.is_dir() else module.parent for module in modules}


def _with_imports(folders: set[Path]) -> set[Path]:
    """These folders and all that they import, directly or not."""
    while more := set().union(*(_read(folder)[1] for folder in folders)) - folders:
        folders = folders | more
    return folders


def _digest(folders: set[Path]) -> str:
    return hashlib.sha256(b"".join(_read(folder)[0] for folder in sorted(folders))).hexdigest()


DIGEST = _digest({path.parent for path in _ENGINE.rglob("__init__.py")})


class Slot:
    """The file for one function and kind of arguments. New source overwrites it, so stale files do not pile up."""

    def __init__(self, function: Any, kind: TupleKind) -> None:
        purpose = function.__module__, function.__qualname__, kind, sys.implementation.cache_tag, internals.machine()
        self.symbol = f"{function.__name__}_{hashlib.sha256(repr(purpose).encode()).hexdigest()[:16]}"
        self._folders = _with_imports({Path(function.__code__.co_filename).parent})
        self._source = _digest(self._folders).encode()
        # Without its source, as in a zip file or a frozen program, nothing would tell one release from the next.
        folder = internals.cache_folder(function) if Path(function.__code__.co_filename).is_file() else None
        self.path = None if folder is None else folder / f"{self.symbol}.nbc"

    def _checksum(self, content: bytes) -> bytes:
        """Damaged machine code would crash the process, or give wrong values."""
        return hashlib.sha256(self._source + self.symbol.encode() + content).hexdigest().encode()

    def read(self) -> Code | None:
        if self.path is not None:
            with contextlib.suppress(OSError):
                checksum, _, content = self.path.read_bytes().partition(b"\n")
                if checksum == self._checksum(content):
                    return pickle.loads(content)
        return None

    def write(self, code: Code) -> None:
        """If it fails, as on a full disk, the next process compiles again.

        Nothing is kept if the source has changed under this process, which may have imported some of each version.
        """
        if self.path is not None and all(_read(folder) == _read.__wrapped__(folder) for folder in self._folders):
            content = pickle.dumps(code)
            draft = self.path.with_suffix(f".{os.getpid()}")
            with contextlib.suppress(OSError):
                draft.write_bytes(self._checksum(content) + b"\n" + content)
                draft.replace(self.path)
