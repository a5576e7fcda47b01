import traceback

import numpy as np
import pytest

from msjax import Tensor, nn, ops

MATRIX = Tensor(np.ones((2, 3), np.float32))


class Apply(nn.Cell):
    def construct(self, action):
        return action()


@pytest.mark.parametrize(
    ("action", "kind", "message"),
    [
        (lambda: ops.Add()(MATRIX, MATRIX[:, :2]), ValueError, r"For 'Add'.*Float32\[2, 3\], Float32\[2, 2\]"),
        (lambda: ops.ger(MATRIX, MATRIX), ValueError, r"For 'ger', 'input' must have rank 1.*\(2, 3\)"),
        (lambda: ops.LogSoftmax(2)(MATRIX), ValueError, r"For 'LogSoftmax', 'axis' must be in \[-2, 2\).*got 2"),
        (lambda: nn.LogSoftmax(2)(MATRIX), ValueError, "For 'LogSoftmax'"),
        (lambda: ops.LogSoftmax(1.0), TypeError, r"For 'LogSoftmax', 'axis' must be int, but got 1\.0"),
        (lambda: ops.GeLU()(Tensor([1])), TypeError, "For 'GeLU'.*Int64"),
        (lambda: ops.gelu(MATRIX, "fast"), ValueError, "For 'gelu'.*'fast'"),
        (lambda: ops.PReLU()(MATRIX, MATRIX[:, 0]), ValueError, "For 'PReLU'.*1 or 3 slopes.*has 2"),
        (lambda: ops.tanh("a"), TypeError, "For 'tanh'.*'a'"),
        (lambda: ops.tanh(None), TypeError, "For 'tanh'.*None"),
        (lambda: ops.Ger()(MATRIX), TypeError, "Ger"),
    ],
)
def test_errors_name_the_operator_and_show_no_frame_of_jax(action, kind, message, mode):
    with pytest.raises(kind, match=message) as caught:
        Apply()(action)
    text = "".join(traceback.format_exception(caught.value))
    assert "/jax/" not in text
    assert "<lambda>" in text
