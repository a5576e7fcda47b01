"""Transforms of images, on arrays with OpenCV and on PIL images with Pillow.

Give one, or a list of them, to a dataset's `map`, or call it on an image. An array has the shape `(H, W, C)` until
`HWC2CHW` or `ToTensor`.

>>> from mindspore.dataset import vision
>>> vision.HWC2CHW()(vision.Resize((8, 6))(np.zeros((32, 32, 3), np.uint8))).shape
(3, 8, 6)
"""

from msjax.base.public_names import publish as _publish
from msjax.dataset.transforms.base import PyTensorOperation, TensorOperation, is_pil, not_random
from msjax.dataset.vision.base import ImageTensorOperation
from msjax.dataset.vision.boxes import (
    BoundingBoxAugment,
    RandomCropWithBBox,
    RandomHorizontalFlipWithBBox,
    RandomResizedCropWithBBox,
    RandomResizeWithBBox,
    RandomVerticalFlipWithBBox,
    ResizeWithBBox,
)
from msjax.dataset.vision.codecs import (
    Decode,
    decode_image,
    encode_jpeg,
    encode_png,
    read_file,
    read_image,
    write_file,
    write_jpeg,
    write_png,
)
from msjax.dataset.vision.color import (
    AdjustBrightness,
    AdjustContrast,
    AdjustHue,
    AdjustSaturation,
    ConvertColor,
    Grayscale,
    HsvToRgb,
    RandomColor,
    RandomColorAdjust,
    RandomGrayscale,
    RandomLighting,
    RgbToHsv,
)
from msjax.dataset.vision.conversion import (
    HWC2CHW,
    LinearTransformation,
    Normalize,
    NormalizePad,
    Rescale,
    ToNumpy,
    ToPIL,
    ToTensor,
    ToType,
    get_image_num_channels,
    get_image_size,
)
from msjax.dataset.vision.cropping import (
    CenterCrop,
    Crop,
    FiveCrop,
    RandomCrop,
    RandomCropDecodeResize,
    RandomResizedCrop,
    ResizedCrop,
    SlicePatches,
    TenCrop,
)
from msjax.dataset.vision.enums import (
    AutoAugmentPolicy,
    Border,
    ConvertMode,
    ImageBatchFormat,
    ImageReadMode,
    Inter,
    SliceMode,
)
from msjax.dataset.vision.erasing import CutOut, Erase, RandomErasing
from msjax.dataset.vision.filters import AdjustSharpness, GaussianBlur, RandomAdjustSharpness, RandomSharpness
from msjax.dataset.vision.flips import HorizontalFlip, RandomHorizontalFlip, RandomVerticalFlip, VerticalFlip
from msjax.dataset.vision.mixing import CutMixBatch, MixUp, MixUpBatch
from msjax.dataset.vision.padding import Pad, PadToSize, parse_padding
from msjax.dataset.vision.policies import (
    AutoAugment,
    RandAugment,
    RandomSelectSubpolicy,
    TrivialAugmentWide,
    UniformAugment,
)
from msjax.dataset.vision.resizing import RandomResize, Resize
from msjax.dataset.vision.tone import (
    AdjustGamma,
    AutoContrast,
    Equalize,
    Invert,
    Posterize,
    RandomAutoContrast,
    RandomEqualize,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
    Solarize,
)
from msjax.dataset.vision.warps import Affine, Perspective, RandomAffine, RandomPerspective, RandomRotation, Rotate

__all__ = [
    "AdjustBrightness", "AdjustContrast", "AdjustGamma", "AdjustHue", "AdjustSaturation", "AdjustSharpness", "Affine",
    "AutoAugment", "AutoAugmentPolicy", "AutoContrast", "Border", "BoundingBoxAugment", "CenterCrop", "ConvertColor",
    "ConvertMode", "Crop", "CutMixBatch", "CutOut", "Decode", "Equalize", "Erase", "FiveCrop", "GaussianBlur",
    "Grayscale", "HWC2CHW", "HorizontalFlip", "HsvToRgb", "ImageBatchFormat", "ImageReadMode", "ImageTensorOperation",
    "Inter", "Invert", "LinearTransformation", "MixUp", "MixUpBatch", "Normalize", "NormalizePad", "Pad", "PadToSize",
    "Perspective", "Posterize", "PyTensorOperation", "RandAugment", "RandomAdjustSharpness", "RandomAffine",
    "RandomAutoContrast", "RandomColor", "RandomColorAdjust", "RandomCrop", "RandomCropDecodeResize",
    "RandomCropWithBBox", "RandomEqualize", "RandomErasing", "RandomGrayscale", "RandomHorizontalFlip",
    "RandomHorizontalFlipWithBBox", "RandomInvert", "RandomLighting", "RandomPerspective", "RandomPosterize",
    "RandomResize", "RandomResizeWithBBox", "RandomResizedCrop", "RandomResizedCropWithBBox", "RandomRotation",
    "RandomSelectSubpolicy", "RandomSharpness", "RandomSolarize", "RandomVerticalFlip", "RandomVerticalFlipWithBBox",
    "Rescale", "Resize", "ResizeWithBBox", "ResizedCrop", "RgbToHsv", "Rotate", "SliceMode", "SlicePatches", "Solarize",
    "TenCrop", "TensorOperation", "ToNumpy", "ToPIL", "ToTensor", "ToType", "TrivialAugmentWide", "UniformAugment",
    "VerticalFlip", "decode_image", "encode_jpeg", "encode_png", "get_image_num_channels", "get_image_size", "is_pil",
    "not_random", "parse_padding", "read_file", "read_image", "write_file", "write_jpeg", "write_png",
]  # fmt: skip

_publish(__name__)
