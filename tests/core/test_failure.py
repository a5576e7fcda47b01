"""A bad index is an error in compiled code too."""

import jax
import numpy as np
import pytest

import msjax as ms
from msjax import Parameter, Tensor, interop, nn, ops
from msjax.core import failure, state

TABLE = [1.0, 2.0]


def in_a_branch(table, i):
    return table[i] if i.sum() > 0 else table[:1]


def in_a_loop(table, i):
    x = table[:1]
    while x < 100:
        x = x + table[i]
    return x


class InBackward(nn.Cell):
    def construct(self, table, i):
        return table

    def bprop(self, table, i, out, dout):
        return dout * table[i], i


FORMS = {
    "plain": lambda table, i: table[i],
    "branch": in_a_branch,
    "loop": in_a_loop,
    "gradient": ms.grad(lambda table, i: table[i]),
    "vmap": lambda table, i: ms.vmap(lambda j: table[j])(ops.stack([i * 0, i])),
    "recompute": ms.grad(lambda table, i: ms.recompute(lambda x: x[i], table)),
    "bprop": ms.grad(InBackward()),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_bad_index_raises_with_its_value(form):
    compiled = ms.jit(form)
    assert np.isfinite(compiled(Tensor(TABLE), Tensor([1])).asnumpy()).all()
    with pytest.raises((IndexError, RuntimeError), match=r"\[-2, 2\), but got 7"):
        compiled(Tensor(TABLE), Tensor([7]))
    assert compiled.programs.compilations == 1


def test_the_step_still_donates_and_its_writes_stand():
    table = Parameter(TABLE)
    step = ms.jit(lambda i: ops.assign_add(table, table[i]))
    step(Tensor([0]))
    before = table._value.unsafe_buffer_pointer()
    with pytest.raises(IndexError, match="writes stand"):
        step(Tensor([5]))
    assert table._value.unsafe_buffer_pointer() == before
    assert table.tolist() == [5, 6]


def test_a_handler_in_compiled_code_sees_the_error():
    @ms.jit
    def function(table, i):
        try:
            return table[i]
        except IndexError:
            return table[:1] * 0

    assert [function(Tensor(TABLE), Tensor([i])).item() for i in (1, 2)] == [2, 0]


def test_an_error_that_the_device_has_not_reached_raises_at_the_next_read(monkeypatch):
    monkeypatch.setattr(failure, "raise_pending", lambda waits: None)
    result = ms.jit(FORMS["plain"])(Tensor(TABLE), Tensor([2]))
    with pytest.raises(IndexError):
        result.asnumpy()
    assert (result.tolist(), state.current.pending) == ([2], ())


def test_a_jax_function_raises_or_where_it_cannot_gives_nan():
    params, apply = interop.to_jax(nn.Embedding(3, 2))
    with pytest.raises(IndexError):
        apply(params, np.array([0, 3]))
    assert np.isnan(jax.jit(apply)(params, np.array([0, 3]))).all()
    assert np.isfinite(jax.jit(apply)(params, np.array([0, 2]))).all()
