import numpy as np
from scipy import fft

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, randn

WIDE = (ms.float32, ms.float64)


def complex_of(dtype):
    return ms.complex128 if dtype is ms.float64 else ms.complex64


def transform(function):
    name = function.__name__
    restores = name.startswith(("irfft", "hfft"))
    arguments = {"2": [(3, 4), (2, 0), "ortho"], "n": [(2, 5), None, "forward"], "t": [5, -2]}[name[-1]]
    x = randn(2, 3, 4) + 1j * randn(2, 3, 4, seed=1) if restores and name != "irfft" else randn(2, 3, 4)
    samples = [Sample(x, *arguments)] + [Sample(x)] * (name[-1] == "n")
    if np.iscomplexobj(x):
        return OpInfo(function, getattr(fft, name), samples, (ms.complex64,), result=ms.float32)
    result = None if restores else complex_of
    return OpInfo(function, getattr(fft, name), samples, WIDE, result=result, differentiable=restores)


def with_size(x, inverse):
    return ops.FFTWithSize(2, inverse, True, signal_sizes=(3, 5))(x).abs()


RECORDS = [
    *map(transform, [ops.fft, ops.fft2, ops.fftn, ops.ifft, ops.ifft2, ops.ifftn]),
    *map(transform, [ops.rfft, ops.rfft2, ops.rfftn, ops.irfft, ops.irfft2, ops.irfftn]),
    *map(transform, [ops.hfft, ops.hfft2, ops.hfftn, ops.ihfft, ops.ihfft2, ops.ihfftn]),
    OpInfo(
        Spelling(ops.FFTWithSize, with_size),
        lambda x, inverse: abs(fft.irfft2(x, (3, 5)) if inverse else fft.rfft2(x)),
        [Sample(randn(3, 3), False), Sample(randn(3, 3), True)],
        WIDE,
    ),
    OpInfo(ops.fftfreq, fft.fftfreq, [Sample(5, 0.5), Sample(4)], (ms.float32,)),
    OpInfo(ops.rfftfreq, fft.rfftfreq, [Sample(5, 0.5), Sample(4)], (ms.float32,)),
    OpInfo(ops.fftshift, fft.fftshift, [Sample(randn(3, 4)), Sample(randn(3, 5), -1)]),
    OpInfo(ops.ifftshift, fft.ifftshift, [Sample(randn(3, 4))]),
]
