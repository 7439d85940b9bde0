"""The checkpoint of a call that is many searches. It keeps what each finished piece of work found, under a key."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradswarm.driver.archive import Arrays, read_archive, refusal, write_archive
from gradswarm.driver.checkpoint import Saving


class Journal(Saving):
    """`problem` has the arrays that say what is being solved. `plan` is the first call's, so that keys come again."""

    def __init__(self, path: str | os.PathLike[str], problem: Iterable[Any], plan: list[int]) -> None:
        super().__init__(path)
        self._arrays: Arrays = {"problem/digest": np.array(_digest(problem)), "plan": np.array(plan)}
        self._changed = not self.path.exists()
        if self._changed:
            self.save()
        elif str((saved := read_archive(self.path)).get("problem/digest")) == self._arrays["problem/digest"]:
            self._arrays = saved
        else:
            raise refusal(self.path, "belongs to another problem: it differs in its data, parameters or bounds")
        self.plan: list[int] = self._arrays["plan"].tolist()

    def entries(self, *key: Any) -> Iterator[list[NDArray[Any]]]:
        """In the order in which they were noted."""
        name = f"work/{_digest(key)}"
        for entry, size in enumerate(self._arrays.get(name, ())):
            yield [self._arrays[f"{name}/{entry}/{i}"] for i in range(size)]

    def note(self, arrays: list[NDArray[Any]], *key: Any) -> None:
        name = f"work/{_digest(key)}"
        sizes = self._arrays.get(name, np.zeros(0, int))
        self._arrays |= {f"{name}/{len(sizes)}/{i}": array.copy() for i, array in enumerate(arrays)}
        self._arrays[name] = np.append(sizes, len(arrays))
        self._changed = True
        self.save_if_due()

    def save(self) -> None:
        if self._changed:
            write_archive(self.path, self._arrays)
            self._changed = False


def _digest(arrays: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(b"|" if array is None else np.asarray(array).tobytes())
    return digest.hexdigest()[:24]
