import jax
import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, nn, ops
from msjax.core.dispatch import Operation


@pytest.mark.parametrize(
    ("make", "costly"),
    [
        (lambda: ops.exp, "exp"),
        (lambda: ops.tanh, "tanh"),
        (lambda: ops.softmax, "reduce_max"),
        (lambda: lambda x: ops.sort(x)[0], "sort"),
        (lambda: nn.LayerNorm((5,)), "square"),
        (lambda: nn.BatchNorm1d(5).set_train(), "square"),
    ],
)
def test_an_eager_backward_step_does_not_repeat_its_forward_work(monkeypatch, rng, make, costly):
    function, texts, execute = make(), [], Operation._execute

    def watched(self, values, attributes):
        if self._body.__name__ == "_vjp":
            with jax.enable_x64():
                texts.append(str(jax.make_jaxpr(lambda: self._body(*values, **attributes))()))
        return execute(self, values, attributes)

    x, weights = (Tensor(rng.random((4, 5), np.float32)) for _ in range(2))
    gradient = ms.grad(lambda x: function(x) * weights)
    compiled = ms.jit(gradient)(x)
    monkeypatch.setattr(Operation, "_execute", watched)
    np.testing.assert_allclose(gradient(x).asnumpy(), compiled.asnumpy(), atol=1e-5)
    assert texts
    assert not any(f"= {costly}" in text for text in texts)


def test_a_write_to_a_kept_result_does_not_change_the_gradient():
    def function(x):
        y = ops.exp(x)
        total = y.sum()
        ops.stop_gradient(y)[0] = 0
        y[1] = 0
        return total

    np.testing.assert_allclose(ms.grad(function)(Tensor([1.0, 2.0])).asnumpy(), np.exp([1, 2]), rtol=1e-6)
