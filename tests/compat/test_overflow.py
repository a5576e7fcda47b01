import gc

import pytest

import msjax as ms
from msjax import Parameter, Tensor, nn, ops
from msjax.compat import overflow


class Step(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = Parameter(Tensor(1.0, ms.float16))
        self.alloc, self.clear = overflow.NPUAllocFloatStatus(), overflow.NPUClearFloatStatus()
        self.get = overflow.NPUGetFloatStatus()

    def construct(self, x):
        status = self.alloc()
        self.clear(status)
        gradient = ms.grad(lambda: self.w * x * x, None, self.w)()
        self.get(ops.depend(status, gradient))
        return status.sum() >= 1


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
def test_the_status_shows_an_overflow_in_that_step_alone(mode):
    ms.set_context(mode=mode)
    step = Step()
    assert [bool(step(Tensor(x, ms.float16))) for x in (2.0, 300.0, 2.0)] == [False, True, False]


def test_gradients_are_checked_only_while_a_register_is_held():
    gc.collect()
    w, status = Parameter(Tensor(0.0)), overflow.NPUAllocFloatStatus()()
    ms.grad(lambda: w.sqrt(), None, w)()
    assert overflow.NPUGetFloatStatusV2()(status).tolist() == [1] * 8
    del status
    assert w._gradient_hooks == ()
