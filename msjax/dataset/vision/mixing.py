"""Transforms that mix the images of a batch, and their one-hot labels with them."""

from __future__ import annotations

import numpy as np

from msjax.base.checks import check_bool, check_int, check_number, check_type
from msjax.dataset import randomness
from msjax.dataset.transforms.base import BadInput, BuiltIn, Implementation
from msjax.dataset.vision.arguments import check_prob
from msjax.dataset.vision.base import chance, randint
from msjax.dataset.vision.enums import ImageBatchFormat


def _check_batch(images: np.ndarray, labels: np.ndarray) -> None:
    if images.ndim != 4 or labels.ndim not in (2, 3) or len(images) != len(labels):
        raise BadInput(
            f"the columns must be a batch of images and their one-hot labels, but have shapes {images.shape} and "
            f"{labels.shape}. Put OneHot and batch first."
        )


class MixUpBatch(BuiltIn):
    """Blend each image with another of its batch, by one weight drawn from Beta(alpha, alpha)."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = check_number("alpha", alpha, 0, None, "()")

    def _apply(self, images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _check_batch(images, labels)
        stream = randomness.generator()
        weight, others = np.float32(stream.beta(self.alpha, self.alpha)), stream.permutation(len(images))
        mixed = weight * images + (1 - weight) * images[others]
        mixed = (mixed if images.dtype.kind == "f" else np.rint(mixed)).astype(images.dtype, copy=False)
        return mixed, (weight * labels + (1 - weight) * labels[others]).astype(np.float32)


class CutMixBatch(BuiltIn):
    """With probability `prob`, paste into each image a rectangle of another, and mix their labels by area."""

    def __init__(self, image_batch_format: ImageBatchFormat, alpha: float = 1.0, prob: float = 1.0) -> None:
        self.image_batch_format = check_type("image_batch_format", image_batch_format, ImageBatchFormat)
        self.alpha, self.prob = check_number("alpha", alpha, 0, None, "()"), check_prob(prob)

    def _apply(self, images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _check_batch(images, labels)
        mixed, weights, stream = images.copy(), labels.astype(np.float32), randomness.generator()
        axis = 1 if self.image_batch_format is ImageBatchFormat.NCHW else 3
        if images.shape[axis] not in (1, 3):
            raise BadInput(
                f"a batch of shape {images.shape} is not {self.image_batch_format.name} with 1 or 3 channels."
            )
        source, target = np.moveaxis(images, axis, 3), np.moveaxis(mixed, axis, 3)
        for row, other in enumerate(stream.permutation(len(images))):
            if chance(self.prob):
                fraction = stream.beta(self.alpha, self.alpha)
                window = tuple(_span(side, fraction) for side in source.shape[1:3])
                target[row][window] = patch = source[other][window]
                share = patch.size / source[other].size
                weights[row] = (1 - share) * labels[row] + share * labels[other]
        return mixed, weights


def _span(side: int, fraction: float) -> slice:
    middle, half = randint(0, side), int(side * fraction) // 2
    start = min(max(middle - half, 0), side - 1)
    return slice(start, max(min(middle + half, side - 1), start + 1))


class MixUp(BuiltIn):
    """Blend each image with the next of its batch or, unless `is_single`, with the previous mixed batch."""

    implementation = Implementation.PY

    def __init__(self, batch_size: int, alpha: float, is_single: bool = True) -> None:
        self.batch_size = check_int("batch_size", batch_size, 1)
        self.alpha = check_number("alpha", alpha, 0, None, "()")
        # Remembering a batch is state, which threads cannot share.
        self.is_single = check_bool("is_single", is_single)
        self.releases_gil = self.releases_gil and is_single
        self._previous: tuple[np.ndarray, np.ndarray] | None = None

    def _apply(self, images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _check_batch(images, labels)
        if len(images) != self.batch_size or labels.ndim != 2:
            raise BadInput(f"the labels must have shape ({self.batch_size}, classes), but have {labels.shape}.")
        others = (np.roll(images, -1, 0), np.roll(labels, -1, 0)) if self.is_single else self._previous
        other_images, other_labels = others or (images, labels)
        weights = randomness.generator().beta(self.alpha, self.alpha, (len(images), 1))
        wide = weights[..., None, None]
        mixed = wide * images + (1 - wide) * other_images, weights * labels + (1 - weights) * other_labels
        if not self.is_single:
            self._previous = mixed[0].copy(), mixed[1].copy()
        return mixed
