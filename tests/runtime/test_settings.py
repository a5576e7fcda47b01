import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
from scipy import stats

import msjax as ms
from msjax import ops
from msjax.core import initializer as init


def run(code, **variables):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True)


def test_a_wrong_option_changes_nothing():
    with pytest.raises(ValueError, match="'colour' is not an option"):
        ms.set_context(mode=ms.GRAPH_MODE, colour=1)
    assert ms.get_context("mode") == ms.PYNATIVE_MODE


def test_options_without_effect_are_stored_and_others_refused():
    ms.set_context(enable_graph_kernel=True)
    assert ms.get_context("enable_graph_kernel") is True
    with pytest.raises(NotImplementedError, match="precompile_only"):
        ms.set_context(precompile_only=True)


def test_an_absent_device_warns_once():
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        for _ in range(2):
            ms.set_context(device_target="Ascend")
            assert (ms.Tensor(1) + 1).item() == 2
    assert [str(warning.message).split(" is ")[0] for warning in seen] == ["device_target='Ascend'"]
    assert ms.get_context("device_target") == "Ascend"


def test_an_absent_device_is_an_error_when_strict(monkeypatch):
    monkeypatch.setenv("MSJAX_STRICT_DEVICE", "1")
    with pytest.raises(RuntimeError, match="Ascend"):
        ms.set_context(device_target="Ascend")


def test_v1_starts_in_graph_mode_and_no_backend_starts_before_the_first_tensor():
    code = (
        "import jax, mindspore as ms; ms.set_seed(1); ms.set_context(device_target='GPU');"
        "jax.config.update('jax_num_cpu_devices', 2);"  # which JAX refuses once a backend has started
        "print(ms.get_context('mode'), ms.__version__)"
    )
    assert run(code, MSJAX_API="1.8").stdout == "0 1.8.0\n"


def test_an_unknown_version_is_refused():
    assert "Set it to one from 1.0 to 2.10" in run("import msjax", MSJAX_API="3").stderr


def test_32_bit_jax_is_honoured():
    code = "import msjax as ms; x = ms.Tensor([1, 2])[1:] + 1; print(ms.get_context('mode'), x.dtype, x.sum())"
    assert run(code, JAX_ENABLE_X64="0", MSJAX_API="").stdout == "1 Int32 3\n"


def test_a_seed_repeats_operators_and_initializers():
    def draw():
        ms.set_seed(3)
        return [ops.randn(4).tolist(), ops.randn(4).tolist(), init.initializer("normal", 4).tolist()]

    first = draw()
    assert first == draw()
    assert first[0] != first[1]


def test_a_generator_resumes_from_its_state():
    generator = ms.Generator().manual_seed(5)
    state = generator.get_state()
    key = generator.next_key().tolist()
    generator.set_state(state)
    assert generator.next_key().tolist() == key


def follows(initializer, distribution):
    draws = init.initializer(initializer, (100, 50)).asnumpy().ravel()
    return stats.kstest(draws, distribution.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("initializer", "distribution"),
    [
        ("normal", stats.norm(0, 0.01)),
        ("uniform", stats.uniform(-0.07, 0.14)),
        ("he_normal", stats.norm(0, (2 / 50) ** 0.5)),
        (init.HeUniform(mode="fan_out"), stats.uniform(-(0.06**0.5), 2 * 0.06**0.5)),
        ("XavierNormal", stats.norm(0, (2 / 150) ** 0.5)),
        ("xavier_uniform", stats.uniform(-0.2, 0.4)),
        (init.TruncatedNormal(2), stats.truncnorm(-1, 1, 0, 2)),
        (init.TruncatedNormal(1, 0, -9, -6), stats.truncnorm(-9, -6)),
        (init.TruncatedNormal(1, 0, 0.1, 0.2), stats.truncnorm(0.1, 0.2)),
        (init.VarianceScaling(2.0), stats.truncnorm(-2, 2, 0, 0.2 / stats.truncnorm(-2, 2).std())),
    ],
)
def test_initializers_have_their_distribution(initializer, distribution):
    assert follows(initializer, distribution)


def test_truncated_normal_is_cut_at_two_deviations_in_v1(v1):
    assert follows(init.TruncatedNormal(0.1), stats.truncnorm(-2, 2, 0, 0.1))


def test_structured_initializers():
    wide = init.initializer(init.Orthogonal(2), (3, 2, 4)).asnumpy().reshape(3, 8)
    np.testing.assert_allclose(wide @ wide.T, 4 * np.eye(3), atol=1e-5)
    assert (init.initializer(init.Sparse(0.3), (10, 4)).asnumpy() == 0).sum(0).tolist() == [3] * 4
    assert (
        init.initializer("dirac", (2, 2, 3)).asnumpy()[:, :, 1].tolist()
        == init.initializer("identity", (2, 2)).tolist()
    )
