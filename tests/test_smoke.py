"""One use of each library that gradswarm stands on. `make smoke` runs this on their oldest and newest releases."""

import json
import subprocess
import sys

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

import gradswarm

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning:gradswarm")
BOX = [(-5, 5)] * 2
T = np.linspace(0, 10, 40)


def rastrigin(x, xp=np):
    return ((x - 1) ** 2 + 10 - 10 * xp.cos(2 * np.pi * (x - 1))).sum()


def command(*words):
    return subprocess.run([sys.executable, "-m", "gradswarm", *words], capture_output=True, text=True)


def test_a_run_on_workers_resumes_from_its_checkpoint(tmp_path):
    settings = {"bounds": BOX, "rng": 0, "checkpoint": tmp_path / "run.npz", "progress": True}
    gradswarm.minimize(lambda x: np.sum((x - 1) ** 2), workers=2, max_evals=40, **settings)
    result = gradswarm.minimize(lambda x: np.sum((x - 1) ** 2), **settings)
    assert result.success
    assert_allclose(result.x, 1, atol=1e-6)


def test_constraints_through_scipy():
    line = scipy.optimize.LinearConstraint([1, 1], 2, np.inf)
    result = scipy.optimize.minimize(
        lambda x: x @ x, [3, 0], method=gradswarm.scipy_method, constraints=line, options={"rng": 0}
    )
    assert_allclose(result.x, 1, atol=1e-4)


def test_a_fit():
    popt, _ = gradswarm.curve_fit(lambda t, a, w: a * np.sin(w * t), T, 3 * np.sin(2.7 * T), rng=0)
    assert_allclose(popt, [3, 2.7])


def test_the_command(tmp_path):
    np.savetxt(tmp_path / "data.csv", np.c_[T, 5 * np.exp(-T / 2)], delimiter=",", header="t,y", comments="")
    fitted = command("fit", str(tmp_path / "data.csv"), "a*exp(-t/tau)", "--json")
    assert json.loads(fitted.stdout)["success"], fitted.stderr
    assert "Usage" in command("fit", "--help").stdout
    assert (bare := command("minimize")).returncode == 2 and "Traceback" not in bare.stderr


@pytest.mark.parametrize("name", ["jax.numpy", "torch"])
def test_a_framework_is_batched_and_differentiated(name):
    xp = pytest.importorskip(name)
    calls = []
    result = gradswarm.minimize(
        lambda p: calls.append(1) or rastrigin(p["x"], xp), {"x": xp.ones(3) * 3}, bounds=(-5, 5), rng=0
    )
    assert result.success and len(calls) < result.nfev / 4
    assert_allclose(result.x["x"], 1, atol=2e-3)
    branching = gradswarm.minimize(lambda x: ((x - 2) ** 2).sum() if x[0] > 0 else 99.0, xp.ones(2), rng=0, target=1e-8)
    assert branching.success
    line = scipy.optimize.NonlinearConstraint(lambda x: x.sum(), 2, np.inf)
    assert_allclose(
        gradswarm.minimize(lambda x: (x * x).sum(), xp.ones(2) * 3, constraints=line, rng=0).x, 1, atol=2e-3
    )


def test_jax_reuses_a_program_only_where_it_is_the_same(caplog):
    jax = pytest.importorskip("jax")

    def solve(outer, inner):
        rule = jax.custom_jvp(lambda x: ((x - np.full(2, inner)) ** 2).sum())
        rule.defjvp(lambda at, along: (rule(at[0]), 2 * (at[0] - np.full(2, inner)) @ along[0]))
        caplog.clear()
        with jax.log_compiles():
            result = gradswarm.minimize(lambda x: rule(x - np.full(2, outer)), jax.numpy.ones(2), rng=0)
        assert_allclose(result.x, outer + inner, atol=1e-3)
        return "Finished XLA compilation" in caplog.text

    assert solve(1.0, 2.0) and not solve(3.0, 2.0)
    solve(3.0, 5.0)
    with pytest.raises(ValueError, match="detached"):
        gradswarm.minimize(lambda x: jax.lax.stop_gradient(x @ x), jax.numpy.ones(2))


def test_torch_fails_at_one_point_only():
    torch = pytest.importorskip("torch")

    def fun(x):
        try:
            return -torch.distributions.Normal(x[0], x[1]).log_prob(torch.tensor([1.0, 3.0])).sum()
        except ValueError:
            return 1e3

    assert_allclose(gradswarm.minimize(fun, torch.ones(2), bounds=(-5, 5), rng=0).x, [2, 1], atol=2e-3)


def test_a_network_trains():
    torch = pytest.importorskip("torch")
    from gradswarm.torch import GradSwarm

    weights = torch.nn.Parameter(torch.ones(4, 4))
    optimizer = GradSwarm([weights])
    for _ in range(300):
        optimizer.zero_grad()
        (weights - 3).square().sum().backward()
        optimizer.step()
    optimizer.eval()
    assert_allclose(weights.detach(), 3, atol=0.3)
