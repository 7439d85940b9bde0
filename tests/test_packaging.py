"""The package as users install it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOLVE = """
import sys, gradswarm
print(gradswarm.__file__)
assert abs(gradswarm.minimize(lambda x: (x[0] - 3) ** 2, [0.0], rng=0).x[0] - 3) < 1e-6
assert not {"jax", "torch", "pandas", "matplotlib", "rich", "loky"} & set(sys.modules)
"""


def run(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(source, folder):
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-compile",
        "--target",
        folder,
        source,
        cwd=folder.parent,
    )
    return folder


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "src", tmp_path / "checkout/src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "checkout")
    return tmp_path / "checkout"


def test_a_wheel_runs_from_a_folder_where_nothing_can_be_written(checkout, tmp_path):
    """Permissions do not bind root, so a file stands wherever a cache folder would go. The engine compiles afresh."""
    run(sys.executable, "-m", "build", "--wheel", cwd=checkout)
    (wheel,) = (checkout / "dist").glob("*.whl")
    assert "gradswarm/py.typed" in zipfile.ZipFile(wheel).namelist()
    site, home = install(wheel, tmp_path / "site"), tmp_path / "home"
    for blocked in [home, *(package.with_name("__pycache__") for package in site.rglob("__init__.py"))]:
        blocked.touch()
    before = set(tmp_path.rglob("*"))
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(home))
    assert run(sys.executable, "-c", SOLVE, cwd=tmp_path, PYTHONPATH=str(site), **homes).startswith(str(site))
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_an_install_from_a_git_url_runs(checkout, tmp_path):
    """Without compilation, which also shows that the engine runs as plain Python for debugging."""
    for command in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All"]):
        run("git", *command, cwd=checkout)
    site = install(f"git+{checkout.as_uri()}", tmp_path / "site")
    assert run(sys.executable, "-c", SOLVE, cwd=tmp_path, PYTHONPATH=str(site), NUMBA_DISABLE_JIT="1").startswith(
        str(site)
    )


def test_editing_a_function_that_a_cached_one_calls_leaves_no_stale_code(checkout):
    engine = checkout / "src/gradswarm/engine"
    callee = "from gradswarm.engine.numerics.compiled import compiled\n@compiled\ndef inner():\n    return {}\n"
    caller = (
        "from .numerics.compiled import entry\nfrom .callee import inner\n@entry\ndef outer():\n    return inner()\n"
    )
    script = "from gradswarm.engine.caller import outer; print(outer())"
    (engine / "caller.py").write_text(caller)
    for value in ("1", "22"):
        (engine / "callee.py").write_text(callee.format(value))
        assert run(sys.executable, "-c", script, cwd=checkout, PYTHONPATH=str(checkout / "src")).strip() == value


def test_importing_the_package_loads_nothing_heavy(source_environment):
    script = "import sys, gradswarm; assert not {'numba', 'scipy', 'torch'} & set(sys.modules); from gradswarm import *"
    subprocess.run([sys.executable, "-c", script], env=source_environment, check=True)
