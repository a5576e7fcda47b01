"""Layers that hold settings and no Parameters. Most are those of `nn` under another name."""

from __future__ import annotations

from msjax import nn, ops
from msjax.core.tensor import Tensor
from msjax.mint.nn import functional
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator, operator, replaced
from msjax.nn.layers.padding import PadLastAxes

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool2d", "AvgPool1d", "AvgPool2d",
    "AvgPool3d", "MaxPool2d", "MaxUnpool2d", "ConstantPad1d", "ConstantPad2d", "ConstantPad3d", "ReflectionPad1d",
    "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d", "ZeroPad1d",
    "ZeroPad2d", "ZeroPad3d", "Dropout", "Dropout2d", "Identity", "PixelShuffle", "Upsample", "Flatten", "Hardshrink",
    "Hardsigmoid", "Hardswish", "LogSigmoid", "LogSoftmax", "Mish", "ReLU", "SELU", "Sigmoid", "Softshrink", "Tanh",
    "ELU", "GELU", "GLU", "Hardtanh", "ReLU6", "SiLU", "Softmax", "Threshold", "CosineEmbeddingLoss",
    "CrossEntropyLoss", "L1Loss", "MSELoss", "NLLLoss", "SoftMarginLoss", "BCEWithLogitsLoss", "SmoothL1Loss",
    "BCELoss", "KLDivLoss",
]  # fmt: skip

AdaptiveAvgPool1d = nn.AdaptiveAvgPool1d
AdaptiveAvgPool2d = nn.AdaptiveAvgPool2d
AdaptiveAvgPool3d = nn.AdaptiveAvgPool3d
AdaptiveMaxPool2d = nn.AdaptiveMaxPool2d
AvgPool1d = nn.AvgPool1dExt
AvgPool2d = nn.AvgPool2dExt
AvgPool3d = nn.AvgPool3dExt
MaxPool2d = nn.MaxPool2dExt
MaxUnpool2d = nn.MaxUnpool2d
ConstantPad1d = nn.ConstantPad1d
ConstantPad2d = nn.ConstantPad2d
ConstantPad3d = nn.ConstantPad3d
ReflectionPad1d = nn.ReflectionPad1d
ReflectionPad2d = nn.ReflectionPad2d
ReflectionPad3d = nn.ReflectionPad3d
ReplicationPad1d = nn.ReplicationPad1d
ReplicationPad2d = nn.ReplicationPad2d
ReplicationPad3d = nn.ReplicationPad3d
ZeroPad2d = nn.ZeroPad2d
Dropout = nn.DropoutExt
Dropout2d = nn.Dropout2dExt
Identity = nn.Identity
PixelShuffle = nn.PixelShuffle
Upsample = nn.Upsample
Hardshrink = nn.HShrink
Hardsigmoid = nn.HSigmoid
Hardswish = nn.HSwish
LogSigmoid = nn.LogSigmoid
LogSoftmax = nn.LogSoftmaxExt
Mish = nn.Mish
ReLU = nn.ReLU
SELU = nn.SeLU
Sigmoid = nn.Sigmoid
Softshrink = nn.SoftShrink
Tanh = nn.Tanh
CosineEmbeddingLoss = nn.CosineEmbeddingLoss
CrossEntropyLoss = nn.CrossEntropyLoss
L1Loss = nn.L1Loss
MSELoss = nn.MSELoss
NLLLoss = nn.NLLLoss
SoftMarginLoss = nn.SoftMarginLoss


class ZeroPad1d(PadLastAxes):
    """Pad the last axis with zeros."""

    _axes = 1


class ZeroPad3d(PadLastAxes):
    """Pad the last three axes with zeros."""

    _axes = 3


class Flatten(Cell):
    """Layer form of `functional.flatten`."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def construct(self, input: Tensor) -> Tensor:
        return functional.flatten(input, self.start_dim, self.end_dim)


class ELU(Cell):
    """Layer form of `functional.elu`."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.alpha, self.inplace = alpha, inplace

    def construct(self, input: Tensor) -> Tensor:
        return functional.elu(input, self.alpha, self.inplace)


class GELU(Cell):
    """Layer form of `functional.gelu`."""

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def construct(self, input: Tensor) -> Tensor:
        return functional.gelu(input, self.approximate)


class GLU(Cell):
    """Layer form of `functional.glu`."""

    def __init__(self, dim: int = -1) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, input: Tensor) -> Tensor:
        return functional.glu(input, self.dim)


class Hardtanh(Cell):
    """Layer form of `functional.hardtanh`."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.min_val, self.max_val, self.inplace = min_val, max_val, inplace

    def construct(self, input: Tensor) -> Tensor:
        return functional.hardtanh(input, self.min_val, self.max_val, self.inplace)


class ReLU6(Cell):
    """Layer form of `functional.relu6`."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return functional.relu6(input, self.inplace)


class SiLU(Cell):
    """Layer form of `functional.silu`."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return functional.silu(input, self.inplace)


class Softmax(Cell):
    """Layer form of `functional.softmax`."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, input: Tensor) -> Tensor:
        return functional.softmax(input, self.dim)


class Threshold(Cell):
    """Layer form of `functional.threshold`."""

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__()
        self.threshold, self.value, self.inplace = threshold, value, inplace

    def construct(self, input: Tensor) -> Tensor:
        return functional.threshold(input, self.threshold, self.value, self.inplace)


class BCEWithLogitsLoss(Cell):
    """Layer form of `functional.binary_cross_entropy_with_logits`."""

    bce_with_logits = held_operator(lambda self: ops.BCEWithLogitsLoss(self.reduction))

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean", pos_weight: Tensor | None = None) -> None:
        super().__init__()
        self.weight, self.reduction, self.pos_weight = weight, reduction, pos_weight

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        if replaced(self, "bce_with_logits"):
            return operator(self, "bce_with_logits")(input, target, self.weight, self.pos_weight)
        return functional.binary_cross_entropy_with_logits(input, target, self.weight, self.reduction, self.pos_weight)


class SmoothL1Loss(Cell):
    """Layer form of `functional.smooth_l1_loss`."""

    smooth_l1_loss = held_operator(lambda _: ops.smooth_l1_loss)

    def __init__(self, reduction: str = "mean", beta: float = 1.0) -> None:
        super().__init__()
        self.reduction, self.beta = reduction, beta

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        if replaced(self, "smooth_l1_loss"):
            return operator(self, "smooth_l1_loss")(input, target, self.beta, self.reduction)
        return functional.smooth_l1_loss(input, target, self.reduction, self.beta)


class BCELoss(Cell):
    """Layer form of `functional.binary_cross_entropy`."""

    bce_loss = held_operator(lambda self: nn.BCELoss(self.weight, self.reduction))

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__()
        self.weight, self.reduction = weight, reduction

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        if replaced(self, "bce_loss"):
            return operator(self, "bce_loss")(input, target)
        return functional.binary_cross_entropy(input, target, self.weight, self.reduction)


class KLDivLoss(Cell):
    """Layer form of `functional.kl_div`."""

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__()
        self.reduction, self.log_target = reduction, log_target

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return functional.kl_div(input, target, self.reduction, self.log_target)
