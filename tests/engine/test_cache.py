"""The cache of compiled code."""

import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np
from gradswarm.engine.numerics import compiled, vectors
dot = compiled.entry(vectors.dot)
print(dot(np.ones(3), np.ones(3)), len(dot.stats.cache_hits))
"""


def overwrite_the_middle(data):
    return data[: len(data) // 3] + bytes(200) + data[len(data) // 3 + 200 :]


@pytest.mark.parametrize("suffix, spoil", [("nbi", lambda data: data[:40]), ("nbc", overwrite_the_middle)])
def test_a_damaged_cache_is_rebuilt(suffix, spoil, tmp_path, source_environment):
    def run():
        environment = source_environment | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True).strip()

    assert run() == "3.0 0"
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(spoil(path.read_bytes()))
    assert [run(), run()] == ["3.0 0", "3.0 1"]
