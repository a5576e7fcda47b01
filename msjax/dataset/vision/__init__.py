"""Transforms of images, on arrays with OpenCV and on PIL images with Pillow."""

from msjax.dataset.transforms.base import PyTensorOperation, TensorOperation, is_pil, not_random
from msjax.dataset.vision.base import ImageTensorOperation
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
from msjax.dataset.vision.flips import HorizontalFlip, RandomHorizontalFlip, RandomVerticalFlip, VerticalFlip
from msjax.dataset.vision.padding import Pad, PadToSize, parse_padding
from msjax.dataset.vision.resizing import RandomResize, Resize

__all__ = [
    "AdjustBrightness", "AdjustContrast", "AdjustHue", "AdjustSaturation", "AutoAugmentPolicy", "Border", "CenterCrop",
    "ConvertColor", "ConvertMode", "Crop", "Decode", "FiveCrop", "Grayscale", "HWC2CHW", "HorizontalFlip", "HsvToRgb",
    "ImageBatchFormat", "ImageReadMode", "ImageTensorOperation", "Inter", "LinearTransformation", "Normalize",
    "NormalizePad", "Pad", "PadToSize", "PyTensorOperation", "RandomColor", "RandomColorAdjust", "RandomCrop",
    "RandomCropDecodeResize", "RandomGrayscale", "RandomHorizontalFlip", "RandomLighting", "RandomResize",
    "RandomResizedCrop", "RandomVerticalFlip", "Rescale", "Resize", "ResizedCrop", "RgbToHsv", "SliceMode",
    "SlicePatches", "TenCrop", "TensorOperation", "ToNumpy", "ToPIL", "ToTensor", "ToType", "VerticalFlip",
    "decode_image", "encode_jpeg", "encode_png", "get_image_num_channels", "get_image_size", "is_pil", "not_random",
    "parse_padding", "read_file", "read_image", "write_file", "write_jpeg", "write_png",
]  # fmt: skip
