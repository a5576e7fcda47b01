"""Changes of sample rate, tempo and pitch, and finding the pitch."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from msjax.base.checks import check_type
from msjax.base.errors import bad_value
from msjax.dataset.audio.base import (
    LARGEST,
    AudioTensorOperation,
    check_count,
    check_real,
    check_room,
    from_pairs,
    to_pairs,
)
from msjax.dataset.audio.enums import ResampleMethod, WindowType
from msjax.dataset.audio.spectra import Framing, padded, resized
from msjax.dataset.transforms.base import BadInput

_KAISER_BETA = 14.769656459379492
_BLOCK = 1 << 20  # products that a resampler holds at once, for each channel


class Resample(AudioTensorOperation):
    """Change the sample rate with a windowed sinc of `lowpass_filter_width` zeros on each side."""

    def __init__(
        self,
        orig_freq: float = 16000,
        new_freq: float = 16000,
        resample_method: ResampleMethod = ResampleMethod.SINC_INTERPOLATION,
        lowpass_filter_width: int = 6,
        rolloff: float = 0.99,
        beta: float | None = None,
    ) -> None:
        self.orig_freq, self.new_freq = check_real("orig_freq", orig_freq, 1), check_real("new_freq", new_freq, 1)
        self.resample_method = check_type("resample_method", resample_method, ResampleMethod)
        self.lowpass_filter_width = check_count("lowpass_filter_width", lowpass_filter_width)
        self.rolloff, self.beta = (
            check_real("rolloff", rolloff, 0, 1, "(]"),
            _KAISER_BETA if beta is None else check_real("beta", beta),
        )
        common = math.gcd(int(orig_freq), int(new_freq))
        self._down, self._up = int(orig_freq) // common, int(new_freq) // common

    @cached_property
    def _taps(self) -> np.ndarray:
        """The weights of the neighbouring samples, for each place at which a new one can fall between two old ones."""
        zeros, cutoff = self.lowpass_filter_width, min(self._up / self._down, 1) * self.rolloff
        reach = math.ceil(zeros / cutoff)
        check_room(self._up * (2 * reach + 1))
        t = ((np.arange(-reach, reach + 1) - np.arange(self._up)[:, None] / self._up) * cutoff).clip(-zeros, zeros)
        if self.resample_method is ResampleMethod.KAISER_WINDOW:
            return cutoff * np.sinc(t) * np.i0(self.beta * np.sqrt(1 - (t / zeros) ** 2)) / np.i0(self.beta)
        return cutoff * np.sinc(t) * np.cos(t * np.pi / zeros / 2) ** 2

    def _compute(self, x: np.ndarray) -> np.ndarray:
        if self._up == self._down:
            return x.copy()
        check_room(x.size * self._up / self._down)
        taps, length = self._taps.astype(x.dtype), -(-x.shape[-1] * self._up // self._down)
        windows, parts = sliding_window_view(padded(x, taps.shape[1] // 2), taps.shape[1], -1), []
        for start in range(0, length, step := max(_BLOCK // taps.shape[1], 1)):
            places, phases = np.divmod(np.arange(start, min(start + step, length)) * self._down, self._up)
            parts.append(np.einsum("...ij,ij->...i", windows[..., places, :], taps[phases]))
        return np.concatenate(parts, -1)


def _stretched(spectra: np.ndarray, rate: float) -> np.ndarray:
    """Run a phase vocoder over (..., freq, time)."""
    if rate == 1:
        return spectra
    check_room(spectra.size / rate)
    part, whole = np.modf(np.arange(0, spectra.shape[-1], rate))
    spectra, places = resized(spectra, spectra.shape[-1] + 2), whole.astype(int)
    sizes, angles = abs(spectra), np.angle(spectra).astype(float)
    # The frames stay as far apart as they were, so unwrapping round an expected advance would only add whole turns.
    turns = np.diff(angles)[..., places[:-1]]
    phases = np.concatenate([angles[..., :1], turns], -1).cumsum(-1)
    return ((1 - part) * sizes[..., places] + part * sizes[..., places + 1]) * np.exp(1j * phases)


class PhaseVocoder(AudioTensorOperation):
    """Speed a spectrogram of complex pairs up by `rate`, at the same pitch. `phase_advance` has shape (freq, 1)."""

    _axes = ("freq", "time", "2")

    def __init__(self, rate: float, phase_advance: np.ndarray) -> None:
        self.rate, self.phase_advance = (
            check_real("rate", rate, 0, ends="(]"),
            check_type("phase_advance", phase_advance, np.ndarray),
        )
        if phase_advance.shape[1:] != (1,):
            raise self._failure(f"'phase_advance' must have shape (freq, 1), but has {phase_advance.shape}.")

    def _compute(self, x: np.ndarray) -> np.ndarray:
        if len(self.phase_advance) != x.shape[-3]:
            raise BadInput(
                f"the input has {x.shape[-3]} frequencies, but 'phase_advance' has {len(self.phase_advance)}."
            )
        return to_pairs(_stretched(from_pairs(x), self.rate))


class TimeStretch(AudioTensorOperation):
    """Speed a spectrogram of complex pairs up by `fixed_rate`, at the same pitch."""

    _axes = ("freq", "time", "2")

    def __init__(self, hop_length: int | None = None, n_freq: int = 201, fixed_rate: float | None = None) -> None:
        self.n_freq = check_count("n_freq", n_freq)
        self.hop_length = n_freq - 1 if hop_length is None else check_count("hop_length", hop_length)
        self.fixed_rate = 1 if fixed_rate is None else check_real("fixed_rate", fixed_rate, 0, ends="(]")

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return to_pairs(_stretched(from_pairs(x), self.fixed_rate))


class PitchShift(AudioTensorOperation):
    """Raise the pitch by `n_steps`, of which `bins_per_octave` make an octave, at the same length."""

    def __init__(
        self,
        sample_rate: int,
        n_steps: int,
        bins_per_octave: int = 12,
        n_fft: int = 512,
        win_length: int | None = None,
        hop_length: int | None = None,
        window: WindowType = WindowType.HANN,
    ) -> None:
        hop = max((win_length or check_count("n_fft", n_fft)) // 4, 1) if hop_length is None else hop_length
        self._framing = Framing(n_fft, win_length, hop, window)
        if not check_count("bins_per_octave", bins_per_octave, -LARGEST):
            raise bad_value("'bins_per_octave' must not be 0.")
        self._rate = 2 ** -check_real(
            "n_steps / bins_per_octave", check_count("n_steps", n_steps, -LARGEST) / bins_per_octave, -10, 10
        )
        self._resample = Resample(max(int(check_count("sample_rate", sample_rate) / self._rate), 1), sample_rate)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        spectra = _stretched(self._framing.forward(x).mT, self._rate)
        slowed = self._framing.inverse(spectra.mT, max(round(x.shape[-1] / self._rate), 1))
        return resized(self._resample._compute(slowed), x.shape[-1])


class DetectPitchFrequency(AudioTensorOperation):
    """Give the pitch in hertz for frames of `frame_time` seconds, as the median over `win_length` of them."""

    def __init__(
        self,
        sample_rate: int,
        frame_time: float = 0.01,
        win_length: int = 30,
        freq_low: int = 85,
        freq_high: int = 3400,
    ) -> None:
        self.sample_rate, self.frame_time = (
            check_count("sample_rate", sample_rate),
            check_real("frame_time", frame_time, 0, ends="(]"),
        )
        self.win_length = check_count("win_length", win_length)
        self.freq_low, self.freq_high = (
            check_real("freq_low", freq_low, 0, ends="(]"),
            check_real("freq_high", freq_high, 0, ends="(]"),
        )

    def _periods(self, x: np.ndarray) -> np.ndarray:
        """Return the lag at which each frame is most like what follows it."""
        size = math.ceil(np.float32(self.sample_rate) * np.float32(self.frame_time))
        longest, shortest = (math.ceil(self.sample_rate / freq) for freq in (self.freq_low, self.freq_high))
        if shortest >= longest:
            raise BadInput(f"no period lies between freq_low={self.freq_low} and freq_high={self.freq_high}.")
        count = -(-x.shape[-1] // size)
        check_room(x.size / size * longest)
        spans = sliding_window_view(resized(x, count * size + longest), size + longest, -1)[..., ::size, :]
        shifted = sliding_window_view(spans, size, -1)
        energies = np.einsum("...i,...i->...", shifted, shifted)
        products = np.einsum("...ki,...i->...k", shifted, spans[..., :size])
        scale = energies * energies[..., :1]
        scores = (products / np.where(scale > 0, scale, np.inf))[..., shortest + 1 :]
        early = scores[..., : max(longest // 2 - shortest, 1)]  # a multiple of the period scores as well as it does
        return shortest + 1 + np.where(early.max(-1) > 0.99 * scores.max(-1), early.argmax(-1), scores.argmax(-1))

    def _compute(self, x: np.ndarray) -> np.ndarray:
        periods, lead = self._periods(x), (self.win_length - 1) // 2
        if periods.shape[-1] + lead < self.win_length:
            raise BadInput(f"the waveform has {periods.shape[-1]} frames, too few for win_length={self.win_length}.")
        extended = np.pad(periods, [(0, 0)] * (x.ndim - 1) + [(lead, 0)], "edge")
        return self.sample_rate / np.sort(sliding_window_view(extended, self.win_length, -1))[..., lead]
