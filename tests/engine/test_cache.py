"""The cache of compiled code."""

import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np
from gradswarm.engine.numerics import compiled, vectors
print(compiled.entry(vectors.dot)(np.ones(3), np.ones(3)))
"""


def overwrite_the_middle(data):
    return data[: len(data) // 3] + bytes(200) + data[len(data) // 3 + 200 :]


@pytest.mark.parametrize("spoil", [lambda data: data[:40], overwrite_the_middle])
def test_a_damaged_cache_is_rebuilt_and_a_sound_one_is_kept(spoil, tmp_path, source_environment):
    def run():
        environment = source_environment | {"NUMBA_CACHE_DIR": str(tmp_path)}
        assert subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True).strip() == "3.0"
        (path,) = tmp_path.rglob("*.nbc")
        return path, path.stat().st_mtime_ns

    path, _ = run()
    spoilt = spoil(path.read_bytes())
    path.write_bytes(spoilt)
    rebuilt = run()
    assert path.read_bytes() != spoilt and run() == rebuilt
