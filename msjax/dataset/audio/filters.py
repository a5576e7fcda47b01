"""Recursive filters. The second-order designs are those of the Audio EQ Cookbook and of SoX."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_type
from msjax.base.errors import bad_value
from msjax.dataset.audio.base import AudioTensorOperation, check_count, check_rate, check_real

_DEEMPHASIS = {44100: (5283, 0.4845, -9.477), 48000: (5356, 0.479, -9.62)}  # a shelf's frequency, slope and gain
_RIAA = {  # zeros and poles
    44100: ((-0.2014898, 0.9233820), (0.7083149, 0.9924091)),
    48000: ((-0.1766069, 0.9321590), (0.7396325, 0.9931330)),
    88200: ((-0.1168735, 0.9648312), (0.8590646, 0.9964002)),
    96000: ((-0.1141486, 0.9676817), (0.8699137, 0.9966946)),
}


class _Filter(AudioTensorOperation):
    _floats_only = True

    def __init__(self, a_coeffs: Sequence[float], b_coeffs: Sequence[float], clamp: bool = True) -> None:
        self.a_coeffs = [check_real("a_coeffs", a) for a in check_type("a_coeffs", a_coeffs, list, tuple)]
        self.b_coeffs = [check_real("b_coeffs", b) for b in check_type("b_coeffs", b_coeffs, list, tuple)]
        self.clamp = check_bool("clamp", clamp)
        if len(a_coeffs) != len(b_coeffs) or not any(a_coeffs[:1]):
            raise bad_value(
                f"a filter needs as many b as a, and a[0] other than 0, but has a={a_coeffs}, b={b_coeffs}."
            )

    def _filtered(self, x: np.ndarray, clamp: bool) -> np.ndarray:
        from scipy.signal import lfilter

        y = lfilter(self.b_coeffs, self.a_coeffs, x)
        return y.clip(-1, 1, out=y) if clamp else y

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return self._filtered(x, self.clamp)


class LFilter(_Filter):
    """Apply the filter with the denominator `a_coeffs` and the numerator `b_coeffs`. `clamp` clips to [-1, 1]."""


class Filtfilt(_Filter):
    """Apply `LFilter` forwards and then backwards, which shifts no phase."""

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return self._filtered(self._filtered(x, False)[..., ::-1], self.clamp)[..., ::-1]


class Biquad(_Filter):
    """A filter of the second order. Like each of the designs for one, it clips its result to [-1, 1]."""

    def __init__(self, b0: float, b1: float, b2: float, a0: float, a1: float, a2: float) -> None:
        super().__init__([a0, a1, a2], [b0, b1, b2])


def _tuned(sample_rate: int, frequency: float, quality: float) -> tuple[float, float]:
    """Return the cosine of the frequency's angle, and the cookbook's alpha."""
    angle = 2 * math.pi * check_real("frequency", frequency) / check_rate(sample_rate)
    return math.cos(angle), math.sin(angle) / 2 / check_real("Q", quality, 0, 1, "(]")


def _shelf(cos: float, alpha: float, gain: float, side: int) -> list[float]:
    """Return b and then a, of a shelf at the low end for a `side` of 1, or at the high end for -1."""

    def half(level: float, sign: int) -> list[float]:
        middle, edge = level + 1 - sign * side * (level - 1) * cos, 2 * math.sqrt(level) * alpha
        return [middle + edge, 2 * (sign * side * (level - 1) - (level + 1) * cos), middle - edge]

    level = 10 ** (check_real("gain", gain, -1000, 1000) / 40)
    return [level * b / half(level, -1)[0] for b in half(level, 1)] + [a / half(level, -1)[0] for a in half(level, -1)]


class AllpassBiquad(Biquad):
    """Turn the phase round `central_freq`, and keep every amplitude."""

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707) -> None:
        cos, alpha = _tuned(sample_rate, central_freq, Q)
        super().__init__(1 - alpha, -2 * cos, 1 + alpha, 1 + alpha, -2 * cos, 1 - alpha)


class BandBiquad(Biquad):
    """A resonator at `central_freq`. `noise` scales it for sound without a pitch."""

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707, noise: bool = False) -> None:
        cos, _ = _tuned(sample_rate, central_freq, Q)
        a2 = math.exp(-2 * math.pi * central_freq / Q / sample_rate)
        a1 = -4 * a2 / (1 + a2) * cos
        if check_bool("noise", noise):
            b0 = math.sqrt(((1 + a2) ** 2 - a1**2) * (1 - a2) / (1 + a2))
        else:
            b0 = math.sqrt(1 - 4 * a2 * (cos / (1 + a2)) ** 2) * (1 - a2)
        super().__init__(b0, 0, 0, 1, a1, a2)


class BandpassBiquad(Biquad):
    """Keep the band round `central_freq`, with a gain there of 1, or of `Q` with `const_skirt_gain`."""

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707, const_skirt_gain: bool = False) -> None:
        cos, alpha = _tuned(sample_rate, central_freq, Q)
        b0 = alpha * Q if check_bool("const_skirt_gain", const_skirt_gain) else alpha
        super().__init__(b0, 0, -b0, 1 + alpha, -2 * cos, 1 - alpha)


class BandrejectBiquad(Biquad):
    """Remove the band round `central_freq`."""

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707) -> None:
        cos, alpha = _tuned(sample_rate, central_freq, Q)
        super().__init__(1, -2 * cos, 1, 1 + alpha, -2 * cos, 1 - alpha)


class LowpassBiquad(Biquad):
    """Keep what is below `cutoff_freq`."""

    def __init__(self, sample_rate: int, cutoff_freq: float, Q: float = 0.707) -> None:
        cos, alpha = _tuned(sample_rate, cutoff_freq, Q)
        super().__init__((1 - cos) / 2, 1 - cos, (1 - cos) / 2, 1 + alpha, -2 * cos, 1 - alpha)


class HighpassBiquad(Biquad):
    """Keep what is above `cutoff_freq`."""

    def __init__(self, sample_rate: int, cutoff_freq: float, Q: float = 0.707) -> None:
        cos, alpha = _tuned(sample_rate, cutoff_freq, Q)
        super().__init__((1 + cos) / 2, -1 - cos, (1 + cos) / 2, 1 + alpha, -2 * cos, 1 - alpha)


class EqualizerBiquad(Biquad):
    """Add `gain` decibels round `center_freq`."""

    def __init__(self, sample_rate: int, center_freq: float, gain: float, Q: float = 0.707) -> None:
        cos, alpha = _tuned(sample_rate, center_freq, Q)
        level = 10 ** (check_real("gain", gain, -1000, 1000) / 40)
        super().__init__(1 + alpha * level, -2 * cos, 1 - alpha * level, 1 + alpha / level, -2 * cos, 1 - alpha / level)


class BassBiquad(Biquad):
    """Add `gain` decibels below `central_freq`."""

    def __init__(self, sample_rate: int, gain: float, central_freq: float = 100.0, Q: float = 0.707) -> None:
        super().__init__(*_shelf(*_tuned(sample_rate, central_freq, Q), gain, 1))


class TrebleBiquad(Biquad):
    """Add `gain` decibels above `central_freq`."""

    def __init__(self, sample_rate: int, gain: float, central_freq: float = 3000, Q: float = 0.707) -> None:
        super().__init__(*_shelf(*_tuned(sample_rate, central_freq, Q), gain, -1))


class DeemphBiquad(Biquad):
    """Undo a compact disc's pre-emphasis."""

    def __init__(self, sample_rate: int) -> None:
        frequency, slope, gain = _DEEMPHASIS[
            check_choice("sample_rate", check_count("sample_rate", sample_rate), _DEEMPHASIS)
        ]
        level = 10 ** (gain / 40)
        quality = ((level + 1 / level) * (1 / slope - 1) + 2) ** -0.5
        super().__init__(*_shelf(*_tuned(sample_rate, frequency, quality), gain, -1))


class RiaaBiquad(Biquad):
    """The RIAA curve for playing records, with no gain at 1 kHz."""

    def __init__(self, sample_rate: int) -> None:
        b, a = map(np.poly, _RIAA[check_choice("sample_rate", check_count("sample_rate", sample_rate), _RIAA)])
        turn = np.exp(2j * np.pi * 1000 / sample_rate)
        super().__init__(*b * abs(np.polyval(a, turn) / np.polyval(b, turn)), *a)
