"""The rule for Fourier transforms, whose lengths change with each piece of audio."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.runtime.host.writer import COMPILE, Fresh, Value, Writer, rule

_TRANSFORMS = {"FFT": np.fft.fftn, "IFFT": np.fft.ifftn, "RFFT": np.fft.rfftn, "IRFFT": np.fft.irfftn}


def _transformed(transform: Any, x: Any, lengths: tuple[int, ...], shape: tuple[int, ...], dtype: Any) -> Any:
    if not x.size or 0 in shape:
        return np.zeros(shape, dtype)
    return transform(x, lengths, range(-len(lengths), 0)).astype(dtype, copy=False)


@rule("fft", cost=0)
def _fft(writer: Writer, result: Value, x: Value, *, fft_type: Any, fft_lengths: Any) -> str:
    if not (x.is_constant or x.is_fixed):  # which results an infinity turns into NaN depends on the algorithm
        writer.lines.append(f"if not np.isfinite({x}).all(): return {writer.name(COMPILE)}")
    return Fresh(writer.call(_transformed, _TRANSFORMS[fft_type.name], x, fft_lengths, result.shape, result.dtype))
