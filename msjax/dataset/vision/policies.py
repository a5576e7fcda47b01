"""Augmentations that choose among other transforms."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from msjax.base.checks import check_int, check_type
from msjax.base.errors import bad_value
from msjax.dataset import randomness
from msjax.dataset.transforms.compound import CompoundOperation, Transform
from msjax.dataset.vision import color, filters, tone, warps
from msjax.dataset.vision.arguments import Fill, check_fill, check_inter, check_prob
from msjax.dataset.vision.base import ImageTensorOperation, chance, check_channels, check_dtype, randint
from msjax.dataset.vision.enums import AutoAugmentPolicy, Inter
from msjax.dataset.vision.learnt import POLICIES

_ENHANCERS = {
    "Brightness": color.adjust_brightness,
    "Color": color.adjust_saturation,
    "Contrast": color.adjust_contrast,
    "Sharpness": filters.adjust_sharpness,
}
_OPERATIONS = (
    *("Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate"),
    *("Posterize", "Solarize", "AutoContrast", "Equalize", *_ENHANCERS),
)


class _Augment(ImageTensorOperation):
    """Runs the steps from `_steps`: each an operation, and a strength from 0 to 1."""

    # What full strength means.
    _shear, _degrees, _enhancement, _bits = 0.3, 30, 0.9, 4

    def __init__(self, interpolation: Inter, fill_value: Fill) -> None:
        self.interpolation, self.fill_value = check_inter(interpolation), check_fill(fill_value)

    def _steps(self) -> Iterable[tuple[str, float]]:
        raise NotImplementedError

    def _reach(self, side: int) -> float:
        return 150 / 331 * side

    def _apply(self, image: np.ndarray) -> np.ndarray:
        check_channels(image, 3)
        check_dtype(image, np.uint8)
        for operation, strength in self._steps():
            image = self._step(image, operation, strength)
        return image

    def _step(self, image: np.ndarray, operation: str, strength: float) -> np.ndarray:
        signed, style = strength if chance(0.5) else -strength, (self.interpolation, self.fill_value)
        match operation:
            case "ShearX" | "ShearY":
                lean = math.degrees(signed * self._shear)
                return warps.affine(image, 0, (0, 0), 1, (lean, 0) if operation == "ShearX" else (0, lean), *style)
            case "TranslateX":
                return warps.affine(image, 0, (int(signed * self._reach(image.shape[1])), 0), 1, (0, 0), *style)
            case "TranslateY":
                return warps.affine(image, 0, (0, int(signed * self._reach(image.shape[0]))), 1, (0, 0), *style)
            case "Rotate":
                return warps.rotate(image, signed * self._degrees, *style)
            case "Posterize":
                return tone.posterize(image, round(8 - strength * self._bits))
            case "Solarize":
                return tone.solarize(image, 255 * (1 - strength), 255)
            case "AutoContrast":
                return tone.auto_contrast(image)
            case "Equalize":
                return tone.equalize(image)
            case "Invert":
                return tone.invert(image)
            case "Identity":
                return image
        return _ENHANCERS[operation](image, 1 + signed * self._enhancement)


class AutoAugment(_Augment):
    """Run one of the 25 pairs of operations in a learnt policy."""

    def __init__(
        self,
        policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Fill = 0,
    ) -> None:
        super().__init__(interpolation, fill_value)
        self.policy = check_type("policy", policy, AutoAugmentPolicy)

    def _steps(self) -> Iterable[tuple[str, float]]:
        pairs = POLICIES[self.policy]
        return [(name, level / 9) for name, prob, level in pairs[randint(0, len(pairs) - 1)] if chance(prob)]


class RandAugment(_Augment):
    """Run `num_ops` random operations at one magnitude."""

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Fill = 0,
    ) -> None:
        super().__init__(interpolation, fill_value)
        self.num_ops = check_int("num_ops", num_ops, 0)
        self.num_magnitude_bins = check_int("num_magnitude_bins", num_magnitude_bins, 2)
        self.magnitude = check_int("magnitude", magnitude, 0, num_magnitude_bins - 1)

    def _steps(self) -> Iterable[tuple[str, float]]:
        strength = self.magnitude / (self.num_magnitude_bins - 1)
        return [(_OPERATIONS[randint(0, len(_OPERATIONS) - 1)], strength) for _ in range(self.num_ops)]


class TrivialAugmentWide(_Augment):
    """Run one random operation at a random magnitude, from wide ranges."""

    _shear, _degrees, _enhancement, _bits = 0.99, 135, 0.99, 6

    def __init__(
        self, num_magnitude_bins: int = 31, interpolation: Inter = Inter.NEAREST, fill_value: Fill = 0
    ) -> None:
        super().__init__(interpolation, fill_value)
        self.num_magnitude_bins = check_int("num_magnitude_bins", num_magnitude_bins, 2)

    def _reach(self, side: int) -> float:
        return 32

    def _steps(self) -> Iterable[tuple[str, float]]:
        last = self.num_magnitude_bins - 1
        return [(_OPERATIONS[randint(0, len(_OPERATIONS) - 1)], randint(0, last) / last)]


class UniformAugment(CompoundOperation):
    """Pick `num_ops` of the transforms, and run each with probability one half."""

    def __init__(self, transforms: Sequence[Transform], num_ops: int = 2) -> None:
        super().__init__(transforms)
        self.num_ops = check_int("num_ops", num_ops, 1, len(transforms))

    def _choose(self) -> Iterable[Transform]:
        picked = randomness.generator().permutation(len(self.transforms))[: self.num_ops]
        return [self.transforms[i] for i in sorted(picked) if chance(0.5)]


class RandomSelectSubpolicy(CompoundOperation):
    """Pick one list of (transform, probability), and run each of its transforms with its probability."""

    def __init__(self, policy: Sequence[Sequence[tuple[Transform, float]]]) -> None:
        if not all(check_type("policy", steps, list, tuple) for steps in check_type("policy", policy, list, tuple)):
            raise bad_value("'policy' holds an empty list. Give each at least one (transform, probability).")
        self.policy = [[(transform, check_prob(prob)) for transform, prob in steps] for steps in policy]
        super().__init__([transform for steps in self.policy for transform, _ in steps])

    def _choose(self) -> Iterable[Transform]:
        return [transform for transform, prob in self.policy[randint(0, len(self.policy) - 1)] if chance(prob)]
