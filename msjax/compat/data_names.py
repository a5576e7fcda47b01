"""The base classes and enums of `mindspore.dataset` that libraries name in annotations and their own transforms."""

from msjax.dataset.base import Dataset
from msjax.dataset.transforms.base import Implementation, TensorOperation
from msjax.train.callback.waited import WaitedDSCallback

__all__ = [
    "AudioBaseDataset", "Implementation", "TextBaseDataset", "TextTensorOperation", "UnionBaseDataset",
    "VisionBaseDataset", "WaitedDSCallback",
]  # fmt: skip

AudioBaseDataset = TextBaseDataset = UnionBaseDataset = VisionBaseDataset = Dataset
TextTensorOperation = TensorOperation
INT32_MAX, INT32_MIN, UINT32_MAX = 2**31 - 1, -(2**31), 2**32 - 1
