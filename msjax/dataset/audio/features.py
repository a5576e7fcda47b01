"""Transforms of a table of features over time: masks, deltas and normalization."""

from __future__ import annotations

import numpy as np

from msjax.base.checks import check_bool, check_int, check_type
from msjax.dataset.audio.base import AudioTensorOperation, check_count, check_real
from msjax.dataset.audio.enums import BorderType
from msjax.dataset.audio.spectra import padded
from msjax.dataset.randomness import generator
from msjax.dataset.transforms.base import BadInput


class _Mask(AudioTensorOperation):
    _axes = ("freq", "time")

    def __init__(self, start: int, width: int, value: float, axis: int, random: bool) -> None:
        self.mask_start, self.mask_width = check_count("mask_start", start, 0), check_count("mask_width", width, 0)
        self.mask_value, self.axis = check_real("mask_value", value), check_int("axis", axis, 1, 2)
        self.iid_masks = check_bool("iid_masks", random)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        start, width, size = 0 if self.iid_masks else self.mask_start, self.mask_width, x.shape[self.axis - 3]
        if start + width > size:
            raise BadInput(
                f"a mask of {width} from {start} does not fit the {self._axes[self.axis - 1]} axis of {size}."
            )
        if self.iid_masks:
            width = int(generator().integers(width + 1))
            start = int(generator().integers(size - width + 1))
        masked = x.copy()
        (masked.mT if self.axis == 1 else masked)[..., start : start + width] = self.mask_value
        return masked


class MaskAlongAxis(_Mask):
    """Set a run of frequencies, for `axis` 1, or of frames, for 2, to `mask_value`."""

    def __init__(self, mask_start: int, mask_width: int, mask_value: float, axis: int) -> None:
        super().__init__(mask_start, check_count("mask_width", mask_width), mask_value, axis, False)


class MaskAlongAxisIID(_Mask):
    """As `MaskAlongAxis`, at a random place and with a random width of up to `mask_param`."""

    def __init__(self, mask_param: int, mask_value: float, axis: int) -> None:
        super().__init__(0, mask_param, mask_value, axis, True)


class FrequencyMasking(_Mask):
    """Mask `freq_mask_param` frequencies from `mask_start`, or with `iid_masks` up to so many at a random place."""

    def __init__(
        self, iid_masks: bool = False, freq_mask_param: int = 0, mask_start: int = 0, mask_value: float = 0.0
    ) -> None:
        super().__init__(mask_start, freq_mask_param, mask_value, 1, iid_masks)


class TimeMasking(_Mask):
    """Mask `time_mask_param` frames from `mask_start`, or with `iid_masks` up to so many at a random place."""

    def __init__(
        self, iid_masks: bool = False, time_mask_param: int = 0, mask_start: int = 0, mask_value: float = 0.0
    ) -> None:
        super().__init__(mask_start, time_mask_param, mask_value, 2, iid_masks)


class ComputeDeltas(AudioTensorOperation):
    """Give each feature's slope over time, as the line that best fits `win_length` frames."""

    _axes = ("freq", "time")

    def __init__(self, win_length: int = 5, pad_mode: BorderType = BorderType.EDGE) -> None:
        self.win_length, self.pad_mode = (
            check_count("win_length", win_length, 3),
            check_type("pad_mode", pad_mode, BorderType),
        )

    def _compute(self, x: np.ndarray) -> np.ndarray:
        reach = (self.win_length - 1) // 2
        windows = np.lib.stride_tricks.sliding_window_view(padded(x, reach, self.pad_mode), 2 * reach + 1, -1)
        steps = np.arange(-reach, reach + 1, dtype=x.dtype)
        return np.einsum("...i,i->...", windows, steps / (steps @ steps))


class SlidingWindowCmn(AudioTensorOperation):
    """Take from each frame the mean of the `cmn_window` before or round it, and with `norm_vars` scale by their spread.

    Without `center`, the first frames use `min_cmn_window`.
    """

    _axes = ("time", "freq")

    def __init__(
        self, cmn_window: int = 600, min_cmn_window: int = 100, center: bool = False, norm_vars: bool = False
    ) -> None:
        self.cmn_window, self.min_cmn_window = (
            check_count("cmn_window", cmn_window, 0),
            check_count("min_cmn_window", min_cmn_window, 0),
        )
        self.center, self.norm_vars = check_bool("center", center), check_bool("norm_vars", norm_vars)

    def _compute(self, x: np.ndarray) -> np.ndarray:
        frames = np.arange(count := x.shape[-2])
        starts = (frames - (self.cmn_window // 2 if self.center else self.cmn_window)).clip(0)
        stops = starts + max(self.cmn_window, 1) if self.center else np.maximum(frames + 1, self.min_cmn_window)
        starts, stops = (starts - (stops - count).clip(0)).clip(0), stops.clip(None, count)

        def mean(values: np.ndarray) -> np.ndarray:
            sums = np.insert(values.cumsum(-2), 0, 0, -2)
            return (sums[..., stops, :] - sums[..., starts, :]) / (stops - starts)[:, None]

        x = x - x.mean(-2, float, keepdims=True)  # so that the running sums lose no digits
        means = mean(x)
        if not self.norm_vars:
            return x - means
        variances = mean(x**2) - means**2
        return (x - means) / np.sqrt(np.where((variances > 0) & (stops - starts > 1)[:, None], variances, np.inf))
