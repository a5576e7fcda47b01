"""A shape whose size overflows is an error. XLA would abort the process."""

import pytest

from msjax import Tensor, mint, ops
from msjax import numpy as mnp

N, LONG = 2**40, 2**62
ONE, INDEX, IMAGE = Tensor([1.0]), Tensor([0]), Tensor([[[[1.0]]]])
CALLS = {
    "zeros": lambda: ops.zeros((N, N)),
    "no elements": lambda: ops.ones((0, N, N)),
    "new_ones": lambda: ONE.new_ones((N, N)),
    "eye": lambda: ops.eye(N),
    "arange": lambda: ops.arange(LONG),
    "linspace": lambda: ops.linspace(0, 1, LONG),
    "tile": lambda: ops.tile(ONE, (N, N)),
    "repeat_interleave": lambda: ops.repeat_interleave(ONE, LONG),
    "pad": lambda: ops.pad(IMAGE, (N,) * 4),
    "one_hot": lambda: ops.one_hot(INDEX, LONG),
    "sequence_mask": lambda: ops.sequence_mask(INDEX, LONG),
    "diag_embed": lambda: ops.diag_embed(ONE, N),
    "tril_indices": lambda: ops.tril_indices(N, N),
    "scatter_nd": lambda: ops.scatter_nd(Tensor([[0, 0]]), ONE, (N, N)),
    "unsorted_segment_sum": lambda: ops.unsorted_segment_sum(ONE, INDEX, LONG),
    "bincount": lambda: ops.bincount(Tensor([LONG])),
    "rand": lambda: ops.rand(N, N),
    "randint": lambda: ops.randint(0, 2, (N, N)),
    "randperm": lambda: ops.randperm(LONG),
    "multinomial": lambda: ops.multinomial(ONE, LONG),
    "interpolate": lambda: ops.interpolate(IMAGE, (N, N)),
    "conv2d": lambda: ops.conv2d(IMAGE, IMAGE, pad_mode="pad", padding=N),
    "adaptive_avg_pool2d": lambda: ops.adaptive_avg_pool2d(IMAGE, N),
    "hann_window": lambda: ops.hann_window(LONG),
    "fft": lambda: ops.fft(ONE, LONG),
    "mint.randn": lambda: mint.randn(N, N),
    "numpy.full": lambda: mnp.full((N, N), [1.0]),
    "numpy.eye": lambda: mnp.eye(N),
    "numpy.indices": lambda: mnp.indices((N, N)),
    "numpy.linspace": lambda: mnp.linspace(0, 1, LONG),
    "numpy.pad": lambda: mnp.pad(IMAGE, N),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_size_that_overflows_is_refused(name):
    with pytest.raises(ValueError, match="too many elements"):
        CALLS[name]()
