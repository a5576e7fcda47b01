"""The short-time Fourier transform, and the ways back from it."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
import scipy.fft

from msjax.base.checks import check_bool, check_number, check_type
from msjax.base.errors import bad_value
from msjax.dataset.audio.base import AudioTensorOperation, check_count, check_real, check_room, from_pairs, to_pairs
from msjax.dataset.audio.enums import BorderType, WindowType
from msjax.dataset.randomness import generator
from msjax.dataset.transforms.base import BadInput

_WINDOWS = {
    WindowType.BARTLETT: np.bartlett,
    WindowType.BLACKMAN: np.blackman,
    WindowType.HAMMING: np.hamming,
    WindowType.HANN: np.hanning,
    WindowType.KAISER: lambda size: np.kaiser(size, 12),
}


def padded(x: np.ndarray, width: int, mode: BorderType = BorderType.CONSTANT) -> np.ndarray:
    """Extend the last axis at both ends."""
    check_room(x.size // x.shape[-1] * (x.shape[-1] + 2 * width))
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(width, width)], mode.value) if width else x


def _overlapped(frames: np.ndarray, hop: int) -> np.ndarray:
    """Add up frames that begin `hop` apart."""
    *lead, count, size = frames.shape
    check_room(frames.size / count / size * (count * hop + size))
    total = np.zeros((*lead, count + (size - 1) // hop, hop), frames.dtype)
    for block, start in enumerate(range(0, size, hop)):
        total[..., block : block + count, : size - start] += frames[..., start : start + hop]
    return total.reshape(*lead, -1)[..., : (count - 1) * hop + size]


class Framing:
    """The settings of a short-time Fourier transform. Its spectra are complex, of shape (..., time, freq)."""

    def __init__(
        self,
        n_fft: int,
        win_length: int | None,
        hop_length: int | None,
        window: WindowType,
        pad: int = 0,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
    ) -> None:
        self.n_fft, self.pad = check_count("n_fft", n_fft), check_count("pad", pad, 0)
        self.win_length = n_fft if win_length is None else check_count("win_length", win_length, 0) or n_fft
        self.hop_length = max(self.win_length // 2, 1) if hop_length is None else check_count("hop_length", hop_length)
        if self.win_length > n_fft:
            raise bad_value(f"'win_length' may be at most n_fft={n_fft}, but got {win_length}.")
        self.window, self.pad_mode = (
            check_type("window", window, WindowType),
            check_type("pad_mode", pad_mode, BorderType),
        )
        self.normalized, self.center = check_bool("normalized", normalized), check_bool("center", center)
        self.onesided = check_bool("onesided", onesided)
        self.bins = n_fft // 2 + 1 if onesided else n_fft

    @cached_property
    def _taper(self) -> np.ndarray:
        taper = _WINDOWS[self.window](self.win_length + 1)[:-1] if self.win_length > 1 else np.ones(1)
        spare = self.n_fft - self.win_length
        return np.pad(taper / np.linalg.norm(taper) if self.normalized else taper, (spare // 2, spare - spare // 2))

    def forward(self, x: np.ndarray) -> np.ndarray:
        x = padded(padded(x, self.pad), self.n_fft // 2 * self.center, self.pad_mode)
        if x.shape[-1] < self.n_fft:
            raise BadInput(f"the waveform has {x.shape[-1]} samples with its padding, fewer than n_fft={self.n_fft}.")
        frames = np.lib.stride_tricks.sliding_window_view(x, self.n_fft, -1)[..., :: self.hop_length, :]
        check_room(frames.size)
        return (scipy.fft.rfft if self.onesided else scipy.fft.fft)(frames * self._taper.astype(x.dtype))

    def magnitudes(self, x: np.ndarray, power: float) -> np.ndarray:
        spectra = self.forward(x)
        return spectra.real**2 + spectra.imag**2 if power == 2 else abs(spectra) ** power

    def inverse(self, spectra: np.ndarray, length: int | None) -> np.ndarray:
        if spectra.shape[-1] != self.bins:
            raise BadInput(f"the input has {spectra.shape[-1]} frequencies, but n_fft={self.n_fft} gives {self.bins}.")
        frames = scipy.fft.irfft(spectra[..., : self.n_fft // 2 + 1], self.n_fft)
        taper, edge = self._taper.astype(frames.dtype), self.n_fft // 2 * self.center + self.pad
        weight = _overlapped(np.broadcast_to(taper**2, frames.shape[-2:]), self.hop_length)
        x = _overlapped(frames * taper, self.hop_length) / np.where(weight > 1e-11, weight, np.inf)
        if not length:
            return x[..., edge : x.shape[-1] - edge]
        return resized(x[..., edge:], length)


def resized(x: np.ndarray, length: int) -> np.ndarray:
    """Cut the last axis to `length`, or fill it with zeros."""
    check_room(math.prod(x.shape[:-1]) * length)
    return np.pad(x[..., :length], [(0, 0)] * (x.ndim - 1) + [(0, max(length - x.shape[-1], 0))])


class Spectrogram(AudioTensorOperation):
    """Turn (..., time) into magnitudes to the `power`, of shape (..., freq, time). A power of 0 gives complex pairs."""

    def __init__(
        self,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window: WindowType = WindowType.HANN,
        power: float = 2.0,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
    ) -> None:
        self._framing = Framing(n_fft, win_length, hop_length, window, pad, normalized, center, pad_mode, onesided)
        self.power = check_number("power", power, 0)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        if not self.power:
            return to_pairs(self._framing.forward(x).mT)
        return self._framing.magnitudes(x, self.power).mT


class InverseSpectrogram(AudioTensorOperation):
    """Recover the waveform from a `Spectrogram` of complex pairs."""

    _axes = ("freq", "time", "2")

    def __init__(
        self,
        length: int | None = None,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window: WindowType = WindowType.HANN,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
    ) -> None:
        self._framing = Framing(n_fft, win_length, hop_length, window, pad, normalized, center, pad_mode, onesided)
        self.length = None if length is None else check_count("length", length, 0)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return self._framing.inverse(from_pairs(x).mT, self.length)


class GriffinLim(AudioTensorOperation):
    """Estimate a waveform from a `Spectrogram` of magnitudes to the `power`, by the fast Griffin-Lim iteration."""

    _axes = ("freq", "time")

    def __init__(
        self,
        n_fft: int = 400,
        n_iter: int = 32,
        win_length: int | None = None,
        hop_length: int | None = None,
        window_type: WindowType = WindowType.HANN,
        power: float = 2.0,
        momentum: float = 0.99,
        length: int | None = None,
        rand_init: bool = True,
    ) -> None:
        self._framing = Framing(n_fft, win_length, hop_length or None, window_type)
        self.n_iter, self.rand_init = check_count("n_iter", n_iter), check_bool("rand_init", rand_init)
        self.power, self.momentum = check_real("power", power, 0, ends="(]"), check_real("momentum", momentum, 0)
        self.length = None if length is None else check_count("length", length, 0)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        framing, sizes = self._framing, x.mT ** (1 / self.power)
        phases = np.exp(2j * np.pi * generator().random(sizes.shape).astype(x.dtype)) if self.rand_init else 1
        inner, before = (sizes.shape[-2] - 1) * framing.hop_length + framing.n_fft % 2, np.zeros((), x.dtype)
        pull = self.momentum / (1 + 2 * self.momentum)  # MindSpore applies the paper's m / (1 + m) twice
        if self.length and inner <= self.length < inner + framing.hop_length:  # it has the same number of frames
            inner = self.length
        for _ in range(self.n_iter):
            rebuilt = framing.forward(framing.inverse(sizes * phases, max(inner, 1)))[..., : sizes.shape[-2], :]
            phases, before = rebuilt - pull * before, rebuilt
            phases = phases / (abs(phases) + 1e-16)
        return framing.inverse(sizes * phases, self.length)


class SpectralCentroid(AudioTensorOperation):
    """Give each frame's mean frequency in hertz, weighted by magnitude, in the shape (..., 1, time)."""

    def __init__(
        self,
        sample_rate: int,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window: WindowType = WindowType.HANN,
    ) -> None:
        self.sample_rate, self._framing = (
            check_count("sample_rate", sample_rate, 0),
            Framing(n_fft, win_length, hop_length, window, pad),
        )

    def _compute(self, x: np.ndarray) -> np.ndarray:
        sizes, hertz = self._framing.magnitudes(x, 1), np.linspace(0, self.sample_rate // 2, self._framing.bins)
        with np.errstate(invalid="ignore"):  # silence has no centroid
            return (sizes @ hertz / sizes.sum(-1))[..., None, :]
