import numpy as np
from scipy import signal

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, randn
from tests.ops.records.spectral.fourier import WIDE


def window(function, shape, cls=None, dtype=ms.float32):
    spellings = [Spelling(cls, lambda n, periodic: cls(periodic)(ms.Tensor(n)))] if cls else []
    samples = [Sample(6, True), Sample(5, False), Sample(1, True)]
    return OpInfo(function, lambda n, periodic: signal.get_window(shape, n, periodic), samples, (dtype,), spellings)


def stft(x, n_fft, hop, width, window, center):
    x = np.pad(x, n_fft // 2, "reflect") if center else x
    padded = np.zeros(n_fft)
    padded[(n_fft - width) // 2 :][:width] = window
    spectra = np.stack([np.fft.rfft(x[i : i + n_fft] * padded) for i in range(0, len(x) - n_fft + 1, hop)], 1)
    return np.stack([spectra.real, spectra.imag], -1)


def stft_primitive(x, n_fft, hop, width, window, center):
    return ops.STFT(n_fft, hop, width, False, True, False)(x, window)


RECORDS = [
    window(ops.bartlett_window, "bartlett", ops.BartlettWindow),
    window(ops.blackman_window, "blackman", ops.BlackmanWindow),
    window(ops.hamming_window, "hamming", ops.HammingWindow),
    window(ops.hann_window, "hann", dtype=ms.float64),
    window(ops.kaiser_window, ("kaiser", 12.0), dtype=ms.float64),
    OpInfo(
        ops.stft,
        stft,
        [Sample(randn(20), 8, 3, 5, randn(5), True), Sample(randn(20), 8, 3, 8, randn(8), False)],
        WIDE,
        [Spelling(ops.STFT, stft_primitive, lambda *args: not args[-1])],
    ),
]
