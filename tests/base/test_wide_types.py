"""64-bit types are on inside msjax's calls alone."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, interop, nn, ops

LARGE = 2**40 + 1


def test_other_jax_code_stays_in_32_bits(mode):
    seen = []

    def function(x):
        return x * x

    assert ms.grad(function)(Tensor(1 + 2**-40, ms.float64)).item() == 2 + 2**-39
    ms.grad(interop.from_jax(lambda x: seen.append(jnp.zeros(1).dtype) or x))(Tensor(1.0))
    assert {jnp.zeros(1).dtype, *seen} == {np.dtype(np.float32)}


@pytest.mark.parametrize("x64", [False, True])
def test_to_jax_follows_its_caller(x64):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.offset = Tensor([1])

        def construct(self, x):
            return ops.argmax(x, 0) + self.offset

    with jax.enable_x64(x64):
        params, apply = interop.to_jax(Net())
        for result in (apply(params, jnp.arange(3.0)), jax.jit(apply)(params, jnp.arange(3.0))):
            assert (result.tolist(), result.dtype) == ([3], np.int64 if x64 else np.int32)


def test_operators_work_inside_a_32_bit_transform():
    offset = Tensor([1])
    assert jax.jit(lambda x: ops.argmax(x, 0) + offset)(Tensor([0.0, 1.0])).tolist() == [2]


def test_from_jax_loses_nothing_in_silence(mode):
    double = interop.from_jax(lambda x: x * 2)
    assert double(Tensor(1 + 2**-40, ms.float64)).item() == 2 + 2**-39
    with pytest.raises(ValueError, match="does not fit"):
        double(Tensor([LARGE]))


def test_a_callback_gets_all_64_bits(capsys):
    ms.jit(lambda x: print(f"{x:d}"))(Tensor(LARGE))
    assert capsys.readouterr().out == f"{LARGE}\n"


@pytest.mark.parametrize(
    "formula",
    [
        lambda p: 1 - p + 1e-8,
        lambda p: p + 1e8 - 1e8,
        lambda p: p * 5 / 3,
        lambda p: p * 1e-30 / (p * 1e-30) / (p * 1e-30),
    ],
    ids=range(4),
)
def test_compiled_arithmetic_keeps_its_order(formula):
    ones = np.ones(3, np.float32)
    assert ms.jit(formula)(Tensor(ones)).tolist() == formula(ones).tolist()
