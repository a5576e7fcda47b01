"""Distortion, and the effects of a delay that varies."""

from __future__ import annotations

import numpy as np

from msjax.base.checks import check_bool, check_type
from msjax.dataset.audio.base import AudioTensorOperation, check_count, check_real
from msjax.dataset.audio.enums import Interpolation, Modulation
from msjax.dataset.transforms.base import BadInput


def _sweep(steps: np.ndarray, period: int, phase: float, sinusoidal: bool) -> np.ndarray:
    """Return a wave between 0 and 1, which rises through a half at `phase` 0. The phase is in turns."""
    turns = (steps + int(phase * period + 0.5)) % period / period
    return (np.sin(2 * np.pi * turns) + 1) / 2 if sinusoidal else abs((2 * turns + 1.5) % 2 - 1)


def _fed_back(x: np.ndarray, lags: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Solve y[i] = x[i] + the sum over k of weights[k, i] * y[i - lags[k, i]], for rows of x and lags from 1."""
    from scipy.sparse import csr_array, eye_array
    from scipy.sparse.linalg import spsolve_triangular

    size = x.shape[-1]
    rows = np.broadcast_to(np.arange(size, dtype=np.int32), lags.shape)
    kept = lags <= rows
    echoes = csr_array((weights[kept], (rows[kept], (rows - lags)[kept].astype(np.int32))), (size, size))
    return spsolve_triangular(
        eye_array(size, format="csr") - echoes, x.reshape(-1, size).T, unit_diagonal=True
    ).T.reshape(x.shape)


class Overdrive(AudioTensorOperation):
    """Distort by soft clipping after `gain` decibels. `color` adds even harmonics."""

    def __init__(self, gain: float = 20.0, color: float = 20.0) -> None:
        self.gain, self.color = check_real("gain", gain, 0, 100), check_real("color", color, 0, 100)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        from scipy.signal import lfilter

        driven = (x * 10 ** (self.gain / 20) + self.color / 200).clip(-1, 1)
        return (x / 2 + 0.75 * lfilter([1, -1], [1, -0.995], driven - driven**3 / 3)).clip(-1, 1)


class Phaser(AudioTensorOperation):
    """Feed the sound back by `decay`, after a delay that sweeps up to `delay_ms`, `mod_speed` times a second."""

    def __init__(
        self,
        sample_rate: int,
        gain_in: float = 0.4,
        gain_out: float = 0.74,
        delay_ms: float = 3.0,
        decay: float = 0.4,
        mod_speed: float = 0.5,
        sinusoidal: bool = True,
    ) -> None:
        self.sample_rate, self.sinusoidal = (
            check_count("sample_rate", sample_rate),
            check_bool("sinusoidal", sinusoidal),
        )
        self.gain_in, self.gain_out = check_real("gain_in", gain_in, 0, 1), check_real("gain_out", gain_out, 0, 1e9)
        self.delay_ms, self.decay = check_real("delay_ms", delay_ms, 0, 5), check_real("decay", decay, 0, 0.99)
        self.mod_speed = check_real("mod_speed", mod_speed, 0.1, 2)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        longest, period = (
            max(int(self.delay_ms * self.sample_rate / 1000 + 0.5), 1),
            int(self.sample_rate / self.mod_speed + 0.5),
        )
        lags = longest - (_sweep(np.arange(x.shape[-1]), period, 0.25, self.sinusoidal) * (longest - 1) + 0.5).astype(
            int
        )
        return (_fed_back(x * self.gain_in, lags[None], np.full((1, len(lags)), self.decay)) * self.gain_out).clip(
            -1, 1
        )


class Flanger(AudioTensorOperation):
    """Mix in a copy whose delay sweeps from `delay` over `depth` more milliseconds, `speed` times a second.

    `regen` is the feedback, `width` the copy's share, and `phase` the sweep's shift between channels, all in percent.
    """

    _axes = ("channel", "time")

    def __init__(
        self,
        sample_rate: int,
        delay: float = 0.0,
        depth: float = 2.0,
        regen: float = 0.0,
        width: float = 71.0,
        speed: float = 0.5,
        phase: float = 25.0,
        modulation: Modulation = Modulation.SINUSOIDAL,
        interpolation: Interpolation = Interpolation.LINEAR,
    ) -> None:
        self.sample_rate = check_count("sample_rate", sample_rate)
        self.delay, self.depth = check_real("delay", delay, 0, 30), check_real("depth", depth, 0, 10)
        self.regen, self.width = check_real("regen", regen, -95, 95), check_real("width", width, 0, 100)
        self.speed, self.phase = check_real("speed", speed, 0.1, 10), check_real("phase", phase, 0, 100)
        self.modulation = check_type("modulation", modulation, Modulation)
        self.interpolation = check_type("interpolation", interpolation, Interpolation)

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return super()._apply(x).astype(x.dtype, copy=False)  # as in MindSpore, ints too

    def _delayed(self, x: np.ndarray, channel: int) -> np.ndarray:
        steps, period = np.arange(x.shape[-1]), max(int(self.sample_rate / self.speed), 1)
        low, high = (int(ms / 1000 * self.sample_rate + 0.5) for ms in (self.delay, self.delay + self.depth))
        shifted = steps + int(channel * period * self.phase / 100 + 0.5)
        part, whole = np.modf(
            low + (high - low) * _sweep(shifted, period, 0.75, self.modulation is Modulation.SINUSOIDAL)
        )
        bend = part * (part - 1) / 2 * (self.interpolation is Interpolation.QUADRATIC)
        lags, weights = whole.astype(int) + np.arange(3)[:, None], np.stack([1 - part + bend, part - 2 * bend, bend])
        if self.regen:  # each sample takes in the delayed one of the step before
            x = _fed_back(x, np.roll(lags, 1, 1) + 1, np.roll(weights, 1, 1) * (self.regen / 100))
        return (x[..., np.maximum(steps - lags, 0)] * (weights * (lags <= steps))).sum(-2)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        if x.shape[-2] > 4:
            raise BadInput(f"there may be at most 4 channels, but the input has shape {x.shape}.")
        delayed = np.stack([self._delayed(x[..., channel, :], channel) for channel in range(x.shape[-2])], -2)
        share = self.width / 100
        return ((x + delayed * (share * (1 - abs(self.regen) / 100))) / (1 + share)).clip(-1, 1)
