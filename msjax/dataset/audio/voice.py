"""Finding where speech begins, by the cepstral measure of SoX's `vad` effect."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterator, Sequence

import numpy as np

from msjax.base.errors import bad_value
from msjax.dataset.audio.base import AudioTensorOperation, check_count, check_real, check_room

_FLOOR = 21  # a measure is the logarithm of a power, and this much more, or else 0


def _window(size: int) -> np.ndarray:
    return (1 - np.cos(2 * np.pi * np.arange(size) / size)) / math.sqrt(size)


def _band(start: int, stop: int, kind: str) -> slice:
    if start >= stop:
        raise bad_value(f"nothing lies between 'hp_{kind}_freq' and 'lp_{kind}_freq' at this rate. Move them apart.")
    return slice(start, stop)


class Vad(AudioTensorOperation):
    """Cut off what comes before the first speech in any channel. Times are in seconds, and frequencies in hertz.

    Without speech, only the end that would have been searched is left: `search_time`, one `measure_duration` and
    `pre_trigger_time`.

    Args:
        trigger_level: The measure, averaged over `trigger_time`, that counts as speech.
        search_time: How far back to look for quieter speech, across pauses of up to `allowed_gap`.
        pre_trigger_time: How much to keep before that.
        boot_time: How much of the start is taken as noise. The estimate then rises and falls with `noise_up_time` and
            `noise_down_time`, and `noise_reduction_amount` times it is subtracted.
        measure_freq: Measures a second. Each spans `measure_duration`, by default two periods, and its spectrum is
            smoothed over `measure_smooth_time`.
        hp_filter_freq: With `lp_filter_freq`, the band that is listened to.
        hp_lifter_freq: With `lp_lifter_freq`, the range of pitches that count.
    """

    def __init__(
        self,
        sample_rate: int,
        trigger_level: float = 7.0,
        trigger_time: float = 0.25,
        search_time: float = 1.0,
        allowed_gap: float = 0.25,
        pre_trigger_time: float = 0.0,
        boot_time: float = 0.35,
        noise_up_time: float = 0.1,
        noise_down_time: float = 0.01,
        noise_reduction_amount: float = 1.35,
        measure_freq: float = 20.0,
        measure_duration: float | None = None,
        measure_smooth_time: float = 0.4,
        hp_filter_freq: float = 50.0,
        lp_filter_freq: float = 6000.0,
        hp_lifter_freq: float = 150.0,
        lp_lifter_freq: float = 2000.0,
    ) -> None:
        self.sample_rate = check_count("sample_rate", sample_rate)
        self.trigger_level = check_real("trigger_level", trigger_level)
        self.trigger_time = check_real("trigger_time", trigger_time, 0)
        self.search_time = check_real("search_time", search_time, 0)
        self.allowed_gap = check_real("allowed_gap", allowed_gap, 0)
        self.pre_trigger_time = check_real("pre_trigger_time", pre_trigger_time, 0)
        self.boot_time = check_real("boot_time", boot_time, 0)
        self.noise_up_time = check_real("noise_up_time", noise_up_time, 0)
        self.noise_down_time = check_real("noise_down_time", noise_down_time, 0, noise_up_time)
        self.noise_reduction_amount = check_real("noise_reduction_amount", noise_reduction_amount, 0)
        self.measure_freq = check_real("measure_freq", measure_freq, 0, sample_rate, "(]")
        duration = 2 / measure_freq if measure_duration is None else measure_duration
        self.measure_duration = check_real("measure_duration", duration, 1 / sample_rate)
        self.measure_smooth_time = check_real("measure_smooth_time", measure_smooth_time, 0)
        self.hp_filter_freq = check_real("hp_filter_freq", hp_filter_freq, 0, ends="(]")
        self.lp_filter_freq = check_real("lp_filter_freq", lp_filter_freq, 0, ends="(]")
        self.hp_lifter_freq = check_real("hp_lifter_freq", hp_lifter_freq, 0, ends="(]")
        self.lp_lifter_freq = check_real("lp_lifter_freq", lp_lifter_freq, 0, ends="(]")
        self._span, self._period = int(sample_rate * duration + 0.5), int(sample_rate / measure_freq + 0.5)
        self._size = size = max(16, 1 << (self._span - 1).bit_length())
        low, high = (int(hertz / sample_rate * size + 0.5) for hertz in (hp_filter_freq, lp_filter_freq))
        self._heard = _band(max(low, 1), min(high, size // 2), "filter")
        shortest, longest = sample_rate / 2 / lp_lifter_freq, sample_rate / 2 / hp_lifter_freq
        self._pitches = _band(math.ceil(shortest), min(int(longest), size // 4), "lifter")

    def _smoothed(self, old: np.ndarray, new: np.ndarray, seconds: float) -> np.ndarray:
        return new + (old - new) * (math.exp(-1 / (seconds * self.measure_freq)) if seconds else 0)

    def _measures(self, x: np.ndarray) -> Iterator[np.ndarray]:
        """Yield for each frame how far the channels' spectra, less their noise, repeat as a voice's harmonics do."""
        if x.shape[-1] < self._span:
            return
        check_room(len(x) * self._size)
        heard, booting = self._heard, int(self.boot_time * self.measure_freq - 0.5)
        window, lifter = _window(self._span), _window(heard.stop - heard.start)
        spectrum = noise = np.zeros(())
        for count, start in enumerate(range(0, x.shape[-1] - self._span + 1, self._period)):
            now = abs(np.fft.rfft(x[:, start : start + self._span] * window, self._size)[:, heard])
            if count <= booting:
                spectrum = spectrum + (now - spectrum) / (count + 1)
                noise = power = spectrum**2
            else:
                power = (spectrum := self._smoothed(spectrum, now, self.measure_smooth_time)) ** 2
                up, down = (self._smoothed(noise, power, time) for time in (self.noise_up_time, self.noise_down_time))
                noise = np.where(power > noise, up, down)
            clean = np.sqrt(np.maximum(power - self.noise_reduction_amount * noise, 0))
            cepstrum = np.fft.rfft(clean * lifter, self._size // 2)[:, self._pitches]
            yield _FLOOR + np.log(np.maximum((abs(cepstrum) ** 2).mean(-1), math.exp(-_FLOOR)))

    def _reach(self, earlier: Sequence[float], searched: int) -> int:
        """Return how many measures back, from the latest, lies the silence that precedes the speech."""
        loud = silent = searched
        for back, measure in enumerate(earlier):
            if measure >= self.trigger_level and back <= loud + int(self.allowed_gap * self.measure_freq + 0.5):
                loud = silent = back
            elif measure <= 0 and silent <= loud:
                silent = back
        return silent

    def _compute(self, x: np.ndarray) -> np.ndarray:
        searched = math.ceil(self.search_time * self.measure_freq)
        before = int(self.pre_trigger_time * self.sample_rate + 0.5)
        recent, level = collections.deque[np.ndarray](maxlen=max(searched, 1)), np.zeros(())
        for count, measures in enumerate(self._measures(x.reshape(-1, x.shape[-1]))):
            recent.appendleft(measures)
            level = self._smoothed(level, measures, self.trigger_time)
            if (level >= self.trigger_level).any():
                back = max(
                    self._reach(channel, searched) for channel in np.array(recent).T[level >= self.trigger_level]
                )
                return x[..., max((count - back) * self._period - before, 0) :].copy()
        return x[..., x.shape[-1] - self._span - searched * self._period - before :].copy()
