"""What msjax asks of a GPU. These run on any device."""

import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params

import msjax as ms
from msjax import Tensor, nn, ops
from msjax.core import state
from msjax.runtime import devices


def products(function, array):
    def walk(jaxpr):
        for equation in jaxpr.eqns:
            yield equation
            for inner in jaxprs_in_params(equation.params):
                yield from walk(inner)

    traced = jax.make_jaxpr(lambda x: jax.tree.leaves(function(Tensor(x))))(array)
    found = [e for e in walk(traced.jaxpr) if e.primitive.name in ("dot_general", "conv_general_dilated")]
    assert found
    return found


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.GRU(8, 8).to_float(ms.float16),
        lambda: nn.LSTM(8, 8, bidirectional=True).to_float(ms.float16),
        lambda: nn.Conv1d(3, 2, 2).to_float(ms.float16),
        lambda: nn.TransformerEncoderLayer(8, 2, 4).to_float(ms.float16),
        lambda: lambda x: ops.flash_attention_score(x, x, x, 2, pre_tokens=1, sparse_mode=4),
    ],
    ids=["gru", "lstm", "conv", "transformer", "attention"],
)
def test_half_precision_stays_half_backward_too(make):
    net = make()
    gradient = ms.grad(net, 0, net.trainable_params() if isinstance(net, nn.Cell) else None)
    found = products(gradient, np.ones((2, 3, 8), np.float16))
    assert {x.aval.dtype.name for equation in found for x in equation.invars} == {"float16"}


@pytest.mark.parametrize(("switch", "use"), [("matmul_allow_tf32", ops.matmul), ("conv_allow_tf32", ops.conv2d)])
def test_a_switch_of_tf32_reaches_what_is_already_compiled(switch, use):
    function, before = ms.jit(lambda x: use(x, x)), ms.get_context("gpu_config").get(switch, False)
    for allowed in (before, not before, before):
        ms.set_context(gpu_config={switch: allowed})
        (equation,) = products(function, np.ones((2, 2, 3, 3), np.float32))
        assert (equation.params["precision"] != (jax.lax.Precision.HIGHEST,) * 2) is allowed


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x, i: ops.gather(x, i, 0), IndexError, "but got 7"),
        (lambda x, i: ops.cross_entropy(x, i), ValueError, "but holds 7"),
        (lambda x, i: ops.gather_nd(x, i[:, None]), IndexError, "but got 7"),
    ],
)
def test_an_eager_check_on_a_gpu_reads_nothing_back(monkeypatch, call, kind, message):
    monkeypatch.setattr(devices, "defers_checks", lambda: True)
    x, good, bad = ops.ones((2, 3)), Tensor(jax.numpy.array([1, 0])), Tensor(jax.numpy.array([1, 7]))
    with monkeypatch.context() as patch:
        patch.setattr(Tensor, "_concrete", None)
        result = call(x, good)
    assert np.isfinite(result.asnumpy()).all()
    with pytest.raises(kind, match=f"{message}.*pynative_synchronize"):
        call(x, bad).asnumpy()
    assert not state.current.pending


def test_a_deterministic_run_repeats(monkeypatch, rng):
    monkeypatch.setattr(devices, "uses_host", False)
    monkeypatch.setattr(devices, "is_cpu", False)
    monkeypatch.setattr(devices, "settle", lambda: None)
    ms.set_context(deterministic="ON")
    values, ids = rng.standard_normal((20_011, 3), np.float32), rng.integers(0, 4, 20_011)
    for function in (ops.unsorted_segment_sum, ms.jit(ops.unsorted_segment_sum)):
        first, *others = (function(Tensor(values), Tensor(ids), 4).asnumpy() for _ in range(4))
        np.testing.assert_allclose(first, (np.arange(4)[:, None] == ids) @ values.astype(float), atol=2e-3)
        assert all(np.array_equal(first, other) for other in others)
