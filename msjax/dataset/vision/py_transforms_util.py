"""The two names that users' own Pillow transforms import from `vision.py_transforms_util`."""

from msjax.dataset.transforms.base import is_pil

__all__ = ["augment_error_message", "is_pil"]

augment_error_message = "The input must be a PIL image, but got {}. Put ToPIL() or Decode(to_pil=True) first."
