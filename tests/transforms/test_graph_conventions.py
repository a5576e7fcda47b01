"""What MindSpore 2.10's graphs print, return and share."""

import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, nn
from msjax.compat import generated


def test_print_gives_each_value_a_line(capsys):
    @ms.jit
    def show(x):
        print("x:", x, None)
        print(x.T * 2, np.ones(2))
        print("a", 1, sep="-")
        return x

    show(Tensor([[1, 2], [3, 14]]))
    lines = "x:\nTensor(shape=[2, 2], dtype=Int64, value=\n[[ 1  2]\n [ 3 14]])\nNone\n"
    assert capsys.readouterr().out == f"{lines}[[ 2  6]\n [ 4 28]] [1. 1.]\na-1\n"


def test_strict_syntax_returns_the_values_of_a_dict(graph_mode):
    class Net(nn.Cell):
        def construct(self, x):
            return {"a": x, "b": {"c": 1, "d": [x]}}

    x, net = Tensor(3), Net()
    assert net(x)["b"]["d"] == [3]
    assert ms.jit(net.construct, fullgraph=True)(x) == (3, (1, [3]))
    ms.set_context(jit_syntax_level=ms.STRICT)
    assert net(x) == (3, (1, [3]))
    net.set_jit_config(ms.JitConfig(jit_syntax_level="LAX"))
    assert net(x)["a"] == 3


@pytest.mark.parametrize("sign", [1, -1])
def test_a_write_through_a_view_operator_reaches_its_base(mode, fallback_allowed, sign):
    def function(x):
        y = x * x
        select = generated.SelectExtView()
        row = select(y, 0, 0) if x.sum() > 0 else select(y, 0, 1)
        generated.SliceExtView()(row, 0, 1, 2, 1).copy_(Tensor([7.0]))
        return y

    x, wanted = np.array([[1, 2], [3, 4]], np.float32) * sign, np.ones((2, 2))
    wanted[int(sign < 0), 1] = 0
    y, gradient = ms.value_and_grad(function)(Tensor(x))
    np.testing.assert_array_equal(y.asnumpy(), np.where(wanted, x * x, 7))
    np.testing.assert_array_equal(gradient.asnumpy(), 2 * x * wanted)
