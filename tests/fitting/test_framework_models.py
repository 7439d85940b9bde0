"""Models written in JAX or torch."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from gradswarm import curve_fit, fit, fit_many, least_squares

jax = pytest.importorskip("jax")
torch = pytest.importorskip("torch")

X = np.linspace(0.1, 10, 80)


def peak(x, area, centre, width, library=np, root=np.sqrt):
    return area / root(2 * math.pi * width**2) * library.exp(-(((x - centre) / width) ** 2) / 2)


Y = peak(X, 6, 4, 0.8) + np.random.default_rng(0).normal(0, 0.02, len(X))
POPT, PCOV = optimize.curve_fit(peak, X, Y, [6, 4, 0.8])


def assert_as_scipy(model, x):
    result = fit(model, x, Y, rng=0)
    assert result.success
    assert_allclose(np.abs(result.popt), POPT, rtol=1e-4)
    assert_allclose(result.pcov.diagonal(), PCOV.diagonal(), rtol=1e-2)
    return result


@pytest.mark.parametrize("framework", ["jax", "torch"])
def test_jax_and_torch_models(framework):
    library = jax.numpy if framework == "jax" else torch

    def model(x, a, w, c):
        return a * library.sin(w * x) + c

    x, y = library.asarray(X), 2 * np.sin(7.3 * X) + 5
    result = fit(model, x, y, rng=0)
    assert_allclose(result.popt, [2, 7.3, 5], rtol=1e-5)
    assert_allclose(result(X), y, atol=1e-4)
    assert_allclose(fit_many(model, x, [y, 3 * y], rng=0).popt, [[2, 7.3, 5], [6, 7.3, 15]], rtol=1e-5)
    assert_allclose(curve_fit(model, X, y, jac=framework, rng=0)[0], [2, 7.3, 5], rtol=1e-5)
    target = library.asarray(4 * np.exp(-0.3 * X))
    found = least_squares(lambda p: p[0] * library.exp(-p[1] * x) - target, library.ones(2), rng=0).x
    assert type(found) is type(x)
    assert_allclose(np.asarray(found), [4, 0.3], rtol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("root", [math.sqrt, np.sqrt, lambda square: square.detach().sqrt()])
def test_a_parameter_that_is_hidden_from_torch_gets_its_right_error(dtype, root):
    assert_as_scipy(lambda x, a, c, w: peak(x, a, c, w, torch, root), torch.tensor(X, dtype=dtype))


def test_a_parameter_that_is_hidden_from_jax_gets_its_right_error():
    def model(x, area, centre, width):
        return peak(x, area, jax.lax.stop_gradient(centre), width, jax.numpy, jax.numpy.sqrt)

    assert_as_scipy(model, jax.numpy.asarray(X))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_distribution_that_refuses_its_parameters_costs_one_trial(dtype):
    def model(x, area, centre, width):
        return area * torch.distributions.Normal(centre, width).log_prob(x).exp()

    assert "raised an exception" in assert_as_scipy(model, torch.tensor(X, dtype=dtype)).message


def test_a_torch_model_may_change_its_x_in_place():
    def model(x, area, centre, width):
        x -= centre
        return peak(x, area, 0, width, torch, torch.sqrt)

    x = torch.tensor(X)
    assert_as_scipy(model, x)
    assert_allclose(x, X, rtol=0)


@pytest.mark.parametrize("broadcast", [True, False])
def test_a_torch_model_is_called_with_columns_unless_that_is_refused(broadcast):
    axes = set()

    def model(x, area, centre, width):
        axes.add(centre.ndim)
        return peak(x, area, centre, width, torch, torch.sqrt)

    assert_allclose(np.abs(fit(model, torch.tensor(X), Y, broadcast=broadcast, rng=0).popt), POPT, rtol=1e-6)
    assert axes == ({0, 2} if broadcast else {0})


def test_a_torch_model_that_mixes_up_columns_is_not_trusted_with_them():
    def model(x, area, centre, width):
        shape = torch.exp(-(((x - centre) / width) ** 2) / 2)
        return area * shape / (shape.sum() * (X[1] - X[0]))

    assert_as_scipy(model, torch.tensor(X))


def test_torch_data_sets_with_an_x_each():
    xs = [torch.tensor(X + shift) for shift in (0, 0.03, 0.07)]
    ys = [peak(x.numpy(), area, 4, 0.8) for x, area in zip(xs, (2, 3, 5), strict=True)]
    found = fit_many(lambda x, a, c, w: peak(x, a, c, w, torch, torch.sqrt), xs, ys, rng=0)
    assert_allclose(np.abs(found.popt), [[2, 4, 0.8], [3, 4, 0.8], [5, 4, 0.8]], rtol=1e-6)


def test_a_jax_model_runs_compiled_and_sees_a_closure_that_changed_between_fits():
    calls = []
    factor = 1.0

    def model(x, area, centre, width):
        calls.append(None)
        return factor * peak(x, area, centre, width, jax.numpy, jax.numpy.sqrt)

    result = assert_as_scipy(model, jax.numpy.asarray(X))
    assert len(calls) < 0.2 * result.nfev
    factor = 2.0
    assert abs(fit(model, jax.numpy.asarray(X), Y, rng=0).params["area"]) == pytest.approx(POPT[0] / 2, rel=1e-4)


def jax_peak(x, area, centre, width):
    return peak(x, area, centre, width, jax.numpy, jax.numpy.sqrt)


def test_the_result_of_a_jax_fit_gives_the_same_intervals_once_pickled():
    result = assert_as_scipy(jax_peak, jax.numpy.asarray(X))
    restored = pickle.loads(pickle.dumps(result))
    assert_allclose(restored.intervals()["centre"], result.intervals()["centre"], rtol=1e-5)
