"""Transforms of single samples or bins: gains, decibels, companding and complex numbers."""

from __future__ import annotations

import math

import numpy as np

from msjax.base.checks import check_bool, check_type
from msjax.dataset.audio.base import AudioTensorOperation, check_count, check_real
from msjax.dataset.audio.enums import DensityFunction, FadeShape, GainType, ScaleType
from msjax.dataset.randomness import generator
from msjax.dataset.transforms.base import BadInput

_FADES = {
    FadeShape.LINEAR: lambda t: t,
    FadeShape.EXPONENTIAL: lambda t: t * 2 ** (t - 1),
    FadeShape.LOGARITHMIC: lambda t: np.log10(t + 0.1) + 1,
    FadeShape.QUARTER_SINE: lambda t: np.sin(t * np.pi / 2),
    FadeShape.HALF_SINE: lambda t: (1 - np.cos(t * np.pi)) / 2,
}


class Gain(AudioTensorOperation):
    """Amplify by `gain_db` decibels."""

    def __init__(self, gain_db: float = 1.0) -> None:
        self.gain_db = check_real("gain_db", gain_db)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return x * float(np.power(10.0, self.gain_db / 20))


class Vol(AudioTensorOperation):
    """Amplify by a ratio of amplitudes or of powers, or by decibels, and clip to [-1, 1]."""

    def __init__(self, gain: float, gain_type: GainType = GainType.AMPLITUDE) -> None:
        self.gain_type = check_type("gain_type", gain_type, GainType)
        low, ends = -(2**24) if gain_type is GainType.DB else 0, "(]" if gain_type is GainType.POWER else "[]"
        self.gain = check_real("gain", gain, low, ends=ends)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        if self.gain_type is GainType.DB:
            return (x * float(np.power(10.0, self.gain / 20))).clip(-1, 1)
        return (x * (math.sqrt(self.gain) if self.gain_type is GainType.POWER else self.gain)).clip(-1, 1)


class Contrast(AudioTensorOperation):
    """Compress the waveform, so that it sounds louder."""

    def __init__(self, enhancement_amount: float = 75.0) -> None:
        self.enhancement_amount = check_real("enhancement_amount", enhancement_amount, 0, 100)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return np.sin(x * (np.pi / 2) + self.enhancement_amount / 750 * np.sin(x * (2 * np.pi)))


class DCShift(AudioTensorOperation):
    """Add `shift`, and clip to [-1, 1]. With `limiter_gain`, the peaks that would be clipped are limited instead."""

    def __init__(self, shift: float, limiter_gain: float | None = None) -> None:
        self.shift = check_real("shift", shift, -2, 2)
        self.limiter_gain = shift if limiter_gain is None else check_real("limiter_gain", limiter_gain)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        shift, gain, moved = self.shift, self.limiter_gain, (x + self.shift).clip(-1, 1)
        limit, side = 1 - (abs(shift) - gain), math.copysign(1, shift)
        if shift in (0, gain) or limit == 1:
            return moved
        peaks = (x - side * limit) * gain / (1 - limit) + limit + shift
        return np.where(side * x > limit, side * np.minimum(side * peaks, limit), moved)


class Fade(AudioTensorOperation):
    """Fade in over the first `fade_in_len` samples, and out over the last `fade_out_len`."""

    def __init__(self, fade_in_len: int = 0, fade_out_len: int = 0, fade_shape: FadeShape = FadeShape.LINEAR) -> None:
        self.fade_in_len, self.fade_out_len = (
            check_count("fade_in_len", fade_in_len, 0),
            check_count("fade_out_len", fade_out_len, 0),
        )
        self.fade_shape = check_type("fade_shape", fade_shape, FadeShape)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        if (longest := max(self.fade_in_len, self.fade_out_len)) > x.shape[-1]:
            raise BadInput(f"a fade of {longest} samples is longer than the waveform, which has {x.shape[-1]}.")
        curve, faded = _FADES[self.fade_shape], x.copy()
        faded[..., : self.fade_in_len] *= curve(np.linspace(0, 1, self.fade_in_len))
        faded[..., x.shape[-1] - self.fade_out_len :] *= curve(np.linspace(1, 0, self.fade_out_len))
        return faded


class Dither(AudioTensorOperation):
    """Round to 16 bits after adding an offset of about one step. `noise_shaping` adds each error to the next sample.

    As in MindSpore, the offset is a triangle over the whole waveform, one random sample, or the sum of seven.
    """

    def __init__(self, density_function: DensityFunction = DensityFunction.TPDF, noise_shaping: bool = False) -> None:
        self.density_function = check_type("density_function", density_function, DensityFunction)
        self.noise_shaping = check_bool("noise_shaping", noise_shaping)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        if self.density_function is DensityFunction.TPDF:
            offset = np.bartlett(x.shape[-1] + 1)[:-1].astype(x.dtype)
        else:
            offset = generator().choice(x.ravel(), 1 if self.density_function is DensityFunction.RPDF else 7).sum()
        rounded = np.round(x * (2**15 - 2) + offset) / 2**15
        if self.noise_shaping:
            rounded[..., 1:] += (rounded - x)[..., :-1]
        return rounded


class MuLawEncoding(AudioTensorOperation):
    """Compand samples in [-1, 1] to int32 levels from 0."""

    def __init__(self, quantization_channels: int = 256) -> None:
        self.quantization_channels = check_count("quantization_channels", quantization_channels)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        mu = self.quantization_channels - 1
        companded = np.sign(x) * np.log1p(mu * abs(x)) / (math.log1p(mu) or 1)
        return ((companded + 1) / 2 * mu + 0.5).astype(np.int32)


class MuLawDecoding(MuLawEncoding):
    """Expand the levels of `MuLawEncoding` to samples."""

    def _compute(self, x: np.ndarray) -> np.ndarray:
        if not (mu := self.quantization_channels - 1):
            raise BadInput("one level cannot be expanded. Give 'quantization_channels' of 2 or more.")
        companded = x / mu * 2 - 1
        return np.sign(companded) * np.expm1(abs(companded) * math.log1p(mu)) / mu


class AmplitudeToDB(AudioTensorOperation):
    """Give decibels over `ref_value`, no lower than `top_db` under the peak of the last three axes."""

    _axes = ("freq", "time")

    def __init__(
        self, stype: ScaleType = ScaleType.POWER, ref_value: float = 1.0, amin: float = 1e-10, top_db: float = 80.0
    ) -> None:
        self.stype, self.top_db = check_type("stype", stype, ScaleType), check_real("top_db", top_db, 0)
        self.ref_value, self.amin = (
            check_real("ref_value", ref_value, 0, ends="(]"),
            check_real("amin", amin, 0, ends="(]"),
        )

    def _compute(self, x: np.ndarray) -> np.ndarray:
        levels = np.log10(np.maximum(x, self.amin)) - math.log10(max(self.amin, self.ref_value))
        levels *= 10 if self.stype is ScaleType.POWER else 20
        return np.maximum(levels, levels.max(tuple(range(x.ndim))[-3:], keepdims=True) - self.top_db)


class DBToAmplitude(AudioTensorOperation):
    """Turn decibels over `ref` into power, or with a `power` of 0.5 into amplitude."""

    def __init__(self, ref: float, power: float) -> None:
        self.ref, self.power = check_real("ref", ref), check_real("power", power)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return self.ref * 10 ** (x * (self.power / 10))


class Angle(AudioTensorOperation):
    """Give the angle of each pair of a real and an imaginary part."""

    _axes = ("2",)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return np.arctan2(x[..., 1], x[..., 0])


class ComplexNorm(AudioTensorOperation):
    """Give the magnitude of each pair of a real and an imaginary part, raised to `power`."""

    _axes = ("2",)

    def __init__(self, power: float = 1.0) -> None:
        self.power = check_real("power", power, 0)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return np.square(x, dtype=float).sum(-1) ** (self.power / 2)


class Magphase(AudioTensorOperation):
    """Give two columns: `ComplexNorm` and `Angle`."""

    _axes = ("2",)

    def __init__(self, power: float = 1.0) -> None:
        self._norm, self.power = ComplexNorm(power), power

    def _compute(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._norm(x), Angle()(x)
