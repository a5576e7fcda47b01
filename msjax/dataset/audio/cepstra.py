"""Banks of triangular filters, and the mel and cepstral features that they give."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_type
from msjax.base.errors import bad_value
from msjax.dataset.audio.base import AudioTensorOperation, check_count, check_real, check_room
from msjax.dataset.audio.enums import BorderType, MelType, NormMode, NormType, WindowType
from msjax.dataset.audio.levels import AmplitudeToDB
from msjax.dataset.audio.spectra import Framing, Spectrogram
from msjax.dataset.transforms.base import BadInput

_SLANEY_STEP = math.log(6.4) / 27  # above 1 kHz, which is 15 mels. Below, the scale is linear.


def _band(f_min: float, f_max: float | None, sample_rate: int) -> tuple[float, float]:
    high: float = check_count("sample_rate", sample_rate) // 2
    high = high if f_max is None else check_real("f_max", f_max, 0, ends="(]")
    # The mel scale has a value down to -700 Hz.
    return check_real("f_min", f_min, -700, high, "()"), high


def _triangles(n_freqs: int, sample_rate: int, corners: np.ndarray) -> np.ndarray:
    check_room(check_count("n_freqs", n_freqs, 0) * len(corners))
    gaps, widths = corners - np.linspace(0, sample_rate // 2, n_freqs)[:, None], np.diff(corners)
    return np.minimum(-gaps[:, :-2] / widths[:-1], gaps[:, 2:] / widths[1:]).clip(0)


def linear_fbanks(n_freqs: int, f_min: float, f_max: float, n_filter: int, sample_rate: int) -> np.ndarray:
    """Return triangular filters that are evenly spaced in hertz, in the shape (n_freqs, n_filter)."""
    corners = np.linspace(*_band(f_min, check_real("f_max", f_max), sample_rate), check_count("n_filter", n_filter) + 2)
    return _triangles(n_freqs, sample_rate, corners).astype(np.float32)


def melscale_fbanks(
    n_freqs: int,
    f_min: float,
    f_max: float,
    n_mels: int,
    sample_rate: int,
    norm: NormType = NormType.NONE,
    mel_type: MelType = MelType.HTK,
) -> np.ndarray:
    """Return triangular filters that are evenly spaced in mels, in the shape (n_freqs, n_mels)."""
    band, count = _band(f_min, check_real("f_max", f_max), sample_rate), check_count("n_mels", n_mels) + 2
    if check_type("mel_type", mel_type, MelType) is MelType.HTK:
        corners = np.geomspace(700 + band[0], 700 + band[1], count) - 700
    else:
        low, high = (f * 0.015 if f < 1000 else 15 + math.log(f / 1000) / _SLANEY_STEP for f in band)
        mels = np.linspace(low, high, count)
        corners = np.where(mels < 15, mels / 0.015, 1000 * np.exp(_SLANEY_STEP * (mels - 15)))
    scale = 2 / (corners[2:] - corners[:-2]) if check_type("norm", norm, NormType) is NormType.SLANEY else 1
    return (_triangles(n_freqs, sample_rate, corners) * scale).astype(np.float32)


def create_dct(n_mfcc: int, n_mels: int, norm: NormMode = NormMode.NONE) -> np.ndarray:
    """Return the matrix of the cosine transform of type 2, in the shape (n_mels, n_mfcc)."""
    check_room(check_count("n_mfcc", n_mfcc) * check_count("n_mels", n_mels))
    matrix = 2 * np.cos(np.pi / n_mels * np.outer(np.arange(n_mels) + 0.5, np.arange(n_mfcc)))
    if check_type("norm", norm, NormMode) is NormMode.ORTHO:
        matrix /= np.sqrt(np.where(np.arange(n_mfcc), 2, 4) * n_mels)
    return matrix.astype(np.float32)


def _through(matrix: np.ndarray, x: np.ndarray) -> np.ndarray:
    if x.shape[-2] != matrix.shape[1]:
        raise BadInput(f"the input has {x.shape[-2]} frequencies, but the settings are for {matrix.shape[1]}.")
    return matrix @ x


class MelScale(AudioTensorOperation):
    """Turn a spectrogram of `n_stft` frequencies into `n_mels` bands."""

    _axes = ("freq", "time")

    def __init__(
        self,
        n_mels: int = 128,
        sample_rate: int = 16000,
        f_min: float = 0.0,
        f_max: float | None = None,
        n_stft: int = 201,
        norm: NormType = NormType.NONE,
        mel_type: MelType = MelType.HTK,
    ) -> None:
        self._bank = melscale_fbanks(
            check_count("n_stft", n_stft), *_band(f_min, f_max, sample_rate), n_mels, sample_rate, norm, mel_type
        ).T

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return _through(self._bank, x)


class InverseMelScale(AudioTensorOperation):
    """Estimate the spectrogram, with no negative value, whose `MelScale` is nearest to the input.

    Projected gradient descent starts from the pseudo-inverse and takes the largest stable step, so `sgdargs` is unused.
    """

    _axes = ("freq", "time")

    def __init__(
        self,
        n_stft: int,
        n_mels: int = 128,
        sample_rate: int = 16000,
        f_min: float = 0.0,
        f_max: float | None = None,
        max_iter: int = 100000,
        tolerance_loss: float = 1e-5,
        tolerance_change: float = 1e-8,
        sgdargs: dict[str, float] | None = None,
        norm: NormType = NormType.NONE,
        mel_type: MelType = MelType.HTK,
    ) -> None:
        self._bank = MelScale(n_mels, sample_rate, f_min, f_max, n_stft, norm, mel_type)._bank.astype(float)
        self.max_iter, self.sgdargs = check_count("max_iter", max_iter), check_type("sgdargs", sgdargs or {}, dict)
        self.tolerance_loss = check_real("tolerance_loss", tolerance_loss, 0, ends="(]")
        self.tolerance_change = check_real("tolerance_change", tolerance_change, 0, ends="(]")

    def _compute(self, x: np.ndarray) -> np.ndarray:
        bank, before = self._bank, math.inf
        estimate, steepest = _through(np.linalg.pinv(bank, 1e-6), x).clip(0), np.linalg.norm(bank, 2) ** 2
        for _ in range(self.max_iter):
            error = bank @ estimate - x
            loss = (error**2).sum(-2).mean()
            if not (loss >= self.tolerance_loss and before - loss >= self.tolerance_change):
                break
            estimate, before = (estimate - bank.T @ error / (steepest or 1)).clip(0), loss
        return estimate


class MelSpectrogram(AudioTensorOperation):
    """`Spectrogram`, then `MelScale`."""

    def __init__(
        self,
        sample_rate: int = 16000,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        f_min: float = 0.0,
        f_max: float | None = None,
        pad: int = 0,
        n_mels: int = 128,
        window: WindowType = WindowType.HANN,
        power: float = 2.0,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
        norm: NormType = NormType.NONE,
        mel_scale: MelType = MelType.HTK,
    ) -> None:
        check_bool("onesided", onesided)  # the other side repeats this one, and no filter reaches it
        self._framing = Framing(n_fft, win_length, hop_length, window, pad, normalized, center, pad_mode)
        self.power, self.n_mels = check_real("power", power, 0, ends="(]"), n_mels
        self._bank = melscale_fbanks(
            self._framing.bins, *_band(f_min, f_max, sample_rate), n_mels, sample_rate, norm, mel_scale
        ).T

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return self._bank @ self._framing.magnitudes(x, self.power).mT


class _Cepstrum(AudioTensorOperation):
    def __init__(self, count: int, bands: int, dct_type: int, norm: NormMode, natural: bool) -> None:
        check_choice("dct_type", check_count("dct_type", dct_type), (2,))
        self._dct, self._natural = create_dct(count, bands, norm).T, natural
        if count > bands:
            raise bad_value(f"{bands} bands cannot give {count} coefficients. Ask for fewer, or use more bands.")

    def _cepstrum(self, bands: np.ndarray) -> np.ndarray:
        return self._dct @ (np.log(bands + 1e-6) if self._natural else AmplitudeToDB()(bands))


class MFCC(_Cepstrum):
    """The cosine transform of a `MelSpectrogram` with `melkwargs`, in decibels or with `log_mels` its logarithm."""

    def __init__(
        self,
        sample_rate: int = 16000,
        n_mfcc: int = 40,
        dct_type: int = 2,
        norm: NormMode = NormMode.ORTHO,
        log_mels: bool = False,
        melkwargs: dict[str, Any] | None = None,
    ) -> None:
        self._mels = MelSpectrogram(sample_rate, **check_type("melkwargs", melkwargs or {}, dict))
        super().__init__(n_mfcc, self._mels.n_mels, dct_type, norm, check_bool("log_mels", log_mels))

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return self._cepstrum(self._mels._compute(x))


class LFCC(_Cepstrum):
    """As `MFCC`, with filters that are evenly spaced in hertz over a `Spectrogram` with `speckwargs`."""

    def __init__(
        self,
        sample_rate: int = 16000,
        n_filter: int = 128,
        n_lfcc: int = 40,
        f_min: float = 0.0,
        f_max: float | None = None,
        dct_type: int = 2,
        norm: NormMode = NormMode.ORTHO,
        log_lf: bool = False,
        speckwargs: dict[str, Any] | None = None,
    ) -> None:
        settings: dict[str, Any] = {**check_type("speckwargs", speckwargs or {}, dict), "onesided": True}
        self._spectra = Spectrogram(**settings)
        check_real("power", self._spectra.power, 0, ends="(]")
        self._bank = linear_fbanks(
            self._spectra._framing.bins, *_band(f_min, f_max, sample_rate), n_filter, sample_rate
        ).T
        super().__init__(n_lfcc, n_filter, dct_type, norm, check_bool("log_lf", log_lf))

    def _compute(self, x: np.ndarray) -> np.ndarray:
        return self._cepstrum(self._bank @ self._spectra._compute(x))
