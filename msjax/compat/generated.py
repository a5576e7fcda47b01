"""The Primitives of `ops.auto_generate`: `mint`'s functions as operators, which take every argument by position."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from msjax import mint, ops
from msjax.base import dtypes
from msjax.base.checks import check_axis, check_choice, check_int
from msjax.base.errors import bad_type, unsupported
from msjax.compat import seeded
from msjax.core.indexing import getitem
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.core.views import always_view
from msjax.mint.nn import functional
from msjax.mint.optim import adam
from msjax.ops.linalg import grouped
from msjax.ops.optim.adam_updates import adamw_rule


def _operator(name: str, function: Callable[..., Any]) -> type[Primitive]:
    """Return a class of Primitives that call `function`. Arguments past its positional ones go to its keywords."""

    @functools.cache
    def layout() -> tuple[int, list[str]]:
        parameters = inspect.signature(function).parameters.values()
        keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        return len(parameters) - len(keywords), keywords

    def __call__(self: Primitive, *args: Any, **kwargs: Any) -> Any:
        count, keywords = layout()
        if len(args) > count + len(keywords):
            raise bad_type(f"there are at most {count + len(keywords)} inputs, but got {len(args)}.")
        return function(*args[:count], **dict(zip(keywords, args[count:], strict=False)), **kwargs)

    return type(name, (Primitive,), {"__call__": __call__, "__doc__": f"Operator form of `{function.__name__}`."})


AcosExt = _operator("AcosExt", mint.acos)
AcoshExt = _operator("AcoshExt", mint.acosh)
AddExt = _operator("AddExt", mint.add)
AddScalar = _operator("AddScalar", mint.add)
Addbmm = _operator("Addbmm", mint.addbmm)
AddcdivExt = _operator("AddcdivExt", mint.addcdiv)
AddcmulExt = _operator("AddcmulExt", mint.addcmul)
Addmm = _operator("Addmm", mint.addmm)
Addmv = _operator("Addmv", mint.addmv)
Arange = _operator("Arange", mint.arange)
ArgMaxExt = _operator("ArgMaxExt", mint.argmax)
ArgMinExt = _operator("ArgMinExt", mint.argmin)
ArgSort = _operator("ArgSort", mint.argsort)
AsinExt = _operator("AsinExt", mint.asin)
AsinhExt = _operator("AsinhExt", mint.asinh)
Atan2Ext = _operator("Atan2Ext", mint.atan2)
AtanExt = _operator("AtanExt", mint.atan)
AnyExt = _operator("AnyExt", mint.any)
Baddbmm = _operator("Baddbmm", mint.baddbmm)
BatchMatMulExt = _operator("BatchMatMulExt", mint.bmm)
BincountExt = _operator("BincountExt", mint.bincount)
BitwiseAndScalar = _operator("BitwiseAndScalar", mint.bitwise_and)
BitwiseAndTensor = _operator("BitwiseAndTensor", mint.bitwise_and)
BitwiseNot = _operator("BitwiseNot", mint.bitwise_not)
BitwiseOrScalar = _operator("BitwiseOrScalar", mint.bitwise_or)
BitwiseOrTensor = _operator("BitwiseOrTensor", mint.bitwise_or)
BitwiseXorScalar = _operator("BitwiseXorScalar", mint.bitwise_xor)
BitwiseXorTensor = _operator("BitwiseXorTensor", mint.bitwise_xor)
BroadcastToView = _operator("BroadcastToView", always_view(mint.broadcast_to))
Chunk = _operator("Chunk", mint.chunk)
ChunkView = _operator("ChunkView", always_view(mint.chunk))
ClampScalar = _operator("ClampScalar", mint.clamp)
ClampTensor = _operator("ClampTensor", mint.clamp)
Clone = _operator("Clone", mint.clone)
CumminExt = _operator("CumminExt", mint.cummin)
CumsumExt = _operator("CumsumExt", mint.cumsum)
DiagExt = _operator("DiagExt", mint.diag)
DivMod = _operator("DivMod", mint.div)
DivMods = _operator("DivMods", mint.div)
Divs = _operator("Divs", mint.div)
Dot = _operator("Dot", mint.dot)
EqScalar = _operator("EqScalar", mint.eq)
EqualExt = _operator("EqualExt", mint.equal)
Exp2 = _operator("Exp2", mint.exp2)
ExpandDimsView = _operator("ExpandDimsView", always_view(mint.unsqueeze))
FillScalar = _operator("FillScalar", mint.full)
FillTensor = _operator("FillTensor", mint.full)
FlattenExt = _operator("FlattenExt", mint.flatten)
FloorDivScalar = _operator("FloorDivScalar", mint.floor_divide)
FmodScalar = _operator("FmodScalar", mint.fmod)
FmodTensor = _operator("FmodTensor", mint.fmod)
Frac = _operator("Frac", mint.frac)
FullLike = _operator("FullLike", mint.full_like)
GreaterEqualScalar = _operator("GreaterEqualScalar", mint.ge)
HistcExt = _operator("HistcExt", mint.histc)
IndexAddExt = _operator("IndexAddExt", mint.index_add)
IndexSelect = _operator("IndexSelect", mint.index_select)
IsNegInf = _operator("IsNegInf", mint.isneginf)
Kthvalue = _operator("Kthvalue", mint.kthvalue)
LessScalar = _operator("LessScalar", mint.lt)
LinSpaceExt = _operator("LinSpaceExt", mint.linspace)
Log10 = _operator("Log10", mint.log10)
Log2 = _operator("Log2", mint.log2)
LogAddExp = _operator("LogAddExp", mint.logaddexp)
LogAddExp2 = _operator("LogAddExp2", mint.logaddexp2)
LogSumExp = _operator("LogSumExp", mint.logsumexp)
MatMulExt = _operator("MatMulExt", mint.matmul)
MatrixInverseExt = _operator("MatrixInverseExt", mint.inverse)
Max = _operator("Max", mint.max)
MaxDim = _operator("MaxDim", mint.max)
MeanExt = _operator("MeanExt", mint.mean)
MedianExt = _operator("MedianExt", mint.median)
Min = _operator("Min", mint.min)
MinDim = _operator("MinDim", mint.min)
Mm = _operator("Mm", mint.mm)
Muls = _operator("Muls", mint.mul)
Mv = _operator("Mv", mint.mv)
Nansum = _operator("Nansum", mint.nansum)
Narrow = _operator("Narrow", mint.narrow)
NarrowView = _operator("NarrowView", always_view(mint.narrow))
Norm = _operator("Norm", mint.norm)
OnesLikeExt = _operator("OnesLikeExt", mint.ones_like)
Outer = _operator("Outer", mint.outer)
PowScalarTensor = _operator("PowScalarTensor", mint.pow)
PowTensorScalar = _operator("PowTensorScalar", mint.pow)
ProdExt = _operator("ProdExt", mint.prod)
RemainderScalarTensor = _operator("RemainderScalarTensor", mint.remainder)
RemainderTensorScalar = _operator("RemainderTensorScalar", mint.remainder)
RemainderTensorTensor = _operator("RemainderTensorTensor", mint.remainder)
RepeatInterleaveInt = _operator("RepeatInterleaveInt", mint.repeat_interleave)
RepeatInterleaveTensor = _operator("RepeatInterleaveTensor", mint.repeat_interleave)
ScatterAddExt = _operator("ScatterAddExt", mint.scatter_add)
SelectExtView = _operator("SelectExtView", always_view(mint.select))
SelectV2 = _operator("SelectV2", mint.where)
SortExt = _operator("SortExt", mint.sort)
SplitTensor = _operator("SplitTensor", mint.split)
SplitTensorView = _operator("SplitTensorView", always_view(mint.split))
SplitWithSize = _operator("SplitWithSize", mint.split)
SplitWithSizeView = _operator("SplitWithSizeView", always_view(mint.split))
Std = _operator("Std", mint.std)
StdMean = _operator("StdMean", mint.std_mean)
SubExt = _operator("SubExt", mint.sub)
SubScalar = _operator("SubScalar", mint.sub)
SumExt = _operator("SumExt", mint.sum)
TExt = _operator("TExt", mint.t)
Take = _operator("Take", mint.take)
TopkExt = _operator("TopkExt", mint.topk)
TraceExt = _operator("TraceExt", mint.trace)
TriangularSolve = _operator("TriangularSolve", mint.triangular_solve)
TrilExt = _operator("TrilExt", mint.tril)
UnstackExtView = _operator("UnstackExtView", always_view(mint.unbind))
Var = _operator("Var", mint.var)
VarMean = _operator("VarMean", mint.var_mean)
XLogYScalarOther = _operator("XLogYScalarOther", mint.xlogy)
XLogYScalarSelf = _operator("XLogYScalarSelf", mint.xlogy)
ZerosLikeExt = _operator("ZerosLikeExt", mint.zeros_like)

AdaptiveAvgPool1D = _operator("AdaptiveAvgPool1D", functional.adaptive_avg_pool1d)
AdaptiveAvgPool2DExt = _operator("AdaptiveAvgPool2DExt", functional.adaptive_avg_pool2d)
AdaptiveAvgPool3DExt = _operator("AdaptiveAvgPool3DExt", functional.adaptive_avg_pool3d)
AvgPool1D = _operator("AvgPool1D", functional.avg_pool1d)
AvgPool2D = _operator("AvgPool2D", functional.avg_pool2d)
AvgPool3DExt = _operator("AvgPool3DExt", functional.avg_pool3d)
Col2ImExt = _operator("Col2ImExt", functional.fold)
Conv1DExt = _operator("Conv1DExt", functional.conv1d)
Conv1DPadding = _operator("Conv1DPadding", functional.conv1d)
Conv2DExt = _operator("Conv2DExt", functional.conv2d)
Conv2DPadding = _operator("Conv2DPadding", functional.conv2d)
Conv3DExt = _operator("Conv3DExt", functional.conv3d)
Conv3DPadding = _operator("Conv3DPadding", functional.conv3d)
ConvTranspose2D = _operator("ConvTranspose2D", functional.conv_transpose2d)
Embedding = _operator("Embedding", functional.embedding)
GeluExt = _operator("GeluExt", functional.gelu)
GroupNorm = _operator("GroupNorm", functional.group_norm)
Hardtanh = _operator("Hardtanh", functional.hardtanh)
Im2ColExt = _operator("Im2ColExt", functional.unfold)
KLDiv = _operator("KLDiv", functional.kl_div)
L1LossExt = _operator("L1LossExt", functional.l1_loss)
LeakyReLUExt = _operator("LeakyReLUExt", functional.leaky_relu)
MSELossExt = _operator("MSELossExt", functional.mse_loss)
MaxUnpool2DExt = _operator("MaxUnpool2DExt", functional.max_unpool2d)
MishExt = _operator("MishExt", functional.mish)
PixelShuffle = _operator("PixelShuffle", functional.pixel_shuffle)
SeLUExt = _operator("SeLUExt", functional.selu)
SoftplusExt = _operator("SoftplusExt", functional.softplus)
Threshold = _operator("Threshold", functional.threshold)

Copy = _operator("Copy", Tensor.clone)
Contiguous = _operator("Contiguous", Tensor.contiguous)
ExpandAs = _operator("ExpandAs", Tensor.expand_as)
IndexFillScalar = _operator("IndexFillScalar", Tensor.index_fill)
IndexFillTensor = _operator("IndexFillTensor", Tensor.index_fill)
InplaceAddExt = _operator("InplaceAddExt", Tensor.add_)
InplaceAddsExt = _operator("InplaceAddsExt", Tensor.add_)
InplaceClampScalar = _operator("InplaceClampScalar", Tensor.clamp_)
InplaceClampTensor = _operator("InplaceClampTensor", Tensor.clamp_)
InplaceCopy = _operator("InplaceCopy", Tensor.copy_)
InplaceDiv = _operator("InplaceDiv", Tensor.div_)
InplaceDivs = _operator("InplaceDivs", Tensor.div_)
InplaceExp = _operator("InplaceExp", Tensor.exp_)
InplaceFillScalar = _operator("InplaceFillScalar", Tensor.fill_)
InplaceFillTensor = _operator("InplaceFillTensor", Tensor.fill_)
InplaceIndexAddExt = _operator("InplaceIndexAddExt", Tensor.index_add_)
InplaceIndexPut = _operator("InplaceIndexPut", Tensor.index_put_)
InplaceMaskedFillScalar = _operator("InplaceMaskedFillScalar", Tensor.masked_fill_)
InplaceMaskedFillTensor = _operator("InplaceMaskedFillTensor", Tensor.masked_fill_)
InplaceMul = _operator("InplaceMul", Tensor.mul_)
InplaceMuls = _operator("InplaceMuls", Tensor.mul_)
InplaceReLU = _operator("InplaceReLU", Tensor.relu_)
InplaceScatterAdd = _operator("InplaceScatterAdd", Tensor.scatter_add_)
InplaceScatterSrc = _operator("InplaceScatterSrc", Tensor.scatter_)
InplaceScatterValue = _operator("InplaceScatterValue", Tensor.scatter_)
InplaceSubExt = _operator("InplaceSubExt", Tensor.sub_)
InplaceSubScalar = _operator("InplaceSubScalar", Tensor.sub_)
InplaceTanh = _operator("InplaceTanh", Tensor.tanh_)
InplaceZero = _operator("InplaceZero", Tensor.zero_)
MaskedFillScalar = _operator("MaskedFillScalar", Tensor.masked_fill)
NewOnes = _operator("NewOnes", Tensor.new_ones)
NewZeros = _operator("NewZeros", Tensor.new_zeros)
ViewAs = _operator("ViewAs", Tensor.view_as)

RotaryPositionEmbedding = _operator("RotaryPositionEmbedding", ops.rotary_position_embedding)
Swiglu = _operator("Swiglu", ops.swiglu)


class EluExt(Primitive):
    """Operator form of `mint.nn.functional.elu`."""

    @prim_attr_register
    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def __call__(self, input: Tensor) -> Tensor:
        return functional.elu(input, self.alpha)


class StackExt(Primitive):
    """Operator form of `mint.stack`."""

    @prim_attr_register
    def __init__(self, dim: int = 0) -> None:
        self.dim = dim

    def __call__(self, tensors: Sequence[Tensor]) -> Tensor:
        return mint.stack(tensors, self.dim)


class OneHotExt(Primitive):
    """Operator form of `ops.one_hot`."""

    @prim_attr_register
    def __init__(self, axis: int = -1) -> None:
        self.axis = axis

    def __call__(self, tensor: Tensor, num_classes: int, on_value: Tensor, off_value: Tensor) -> Tensor:
        return ops.one_hot(
            tensor, int(tensor.max()) + 1 if num_classes == -1 else num_classes, on_value, off_value, self.axis
        )


class Scatter(Primitive):
    """Operator form of `mint.scatter`, or with `reduce="add"` of `mint.scatter_add`."""

    def __call__(self, input: Tensor, dim: int, index: Tensor, src: Any, reduce: str | int = "none") -> Tensor:
        adds = check_choice("reduce", reduce, ("none", "add", 0, 1)) in ("add", 1)
        return (mint.scatter_add if adds else mint.scatter)(input, dim, index, src)


class ScatterValue(Scatter):
    """`Scatter` of one number."""


class SliceExtView(Primitive):
    """The view `start:end:step` along one axis."""

    def __call__(self, input: Tensor, dim: int, start: int, end: int, step: int) -> Tensor:
        before = (slice(None),) * check_axis(dim, input.ndim, "dim")
        return always_view(getitem)(input, (*before, slice(start, end, check_int("step", step, 1))))


class SliceExt(SliceExtView):
    """`SliceExtView`, as a copy."""

    def __call__(self, input: Tensor, dim: int, start: int, end: int, step: int) -> Tensor:
        return super().__call__(input, dim, start, end, step).clone()


class Index(Primitive):
    """Index the leading axes with a tensor each."""

    def __call__(self, input: Tensor, indices: Sequence[Tensor]) -> Tensor:
        return input[tuple(indices)]


class MedianDim(Primitive):
    """Operator form of `mint.median` along one axis."""

    def __call__(self, input: Tensor, dim: int = -1, keepdim: bool = False) -> Any:
        return mint.median(input, dim, keepdim)


class ConstantPadND(Primitive):
    """Operator form of `mint.nn.functional.pad` with a constant."""

    def __call__(self, input: Tensor, padding: Sequence[int], value: float = 0.0) -> Tensor:
        return functional.pad(input, padding, "constant", value)


class GroupedMatmul(Primitive):
    """Multiplies each group of rows by its own matrix, as the experts of a mixture do. It returns a list.

    With `split_item=0` and `group_type=-1`, the groups are the items of `x`. With 3 and 0, `x` holds one matrix and
    `weight` one stack of them, and `group_list` has the row at which each group ends.
    """

    @prim_attr_register
    def __init__(
        self, split_item: int = 0, group_type: int = -1, transpose_a: bool = False, transpose_b: bool = False
    ) -> None:
        self.split_item, self.group_type = split_item, group_type
        self.transpose_a, self.transpose_b = transpose_a, transpose_b

    def __call__(
        self, x: Sequence[Tensor], weight: Sequence[Tensor], bias: Sequence[Tensor] | None = None, scale: None = None,
        offset: None = None, antiquant_scale: None = None, antiquant_offset: None = None,
        group_list: Tensor | None = None,
    ) -> list[Tensor]:  # fmt: skip
        if any(given is not None for given in (scale, offset, antiquant_scale, antiquant_offset)):
            raise unsupported("a quantised GroupedMatmul")
        x = [rows.mT if self.transpose_a else rows for rows in x]
        weight = [matrices.mT if self.transpose_b else matrices for matrices in weight]
        if (self.split_item, self.group_type) == (3, 0):
            return [grouped.grouped_matmul(*x, *weight, bias[0] if bias else None, group_list)]
        if (self.split_item, self.group_type) != (0, -1):
            raise unsupported(f"GroupedMatmul with split_item={self.split_item} and group_type={self.group_type}")
        products = [ops.matmul(*pair) for pair in zip(x, weight, strict=True)]
        return [product + added for product, added in zip(products, bias, strict=True)] if bias else products


def grouped_matmul(
    x: Sequence[Tensor], weight: Sequence[Tensor], bias: Sequence[Tensor] | None = None, scale: None = None,
    offset: None = None, antiquant_scale: None = None, antiquant_offset: None = None, group_list: Tensor | None = None,
    split_item: int = 0, group_type: int = -1, transpose_a: bool = False, transpose_b: bool = False,
) -> list[Tensor]:  # fmt: skip
    """Function form of `GroupedMatmul`."""
    operator = GroupedMatmul(split_item, group_type, transpose_a, transpose_b)
    return operator(x, weight, bias, scale, offset, antiquant_scale, antiquant_offset, group_list)


class AdamW(Primitive):
    """One step of `mint.optim.AdamW`, in place. `step` counts the steps before this one."""

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, max_v: Tensor, gradient: Tensor, step: Tensor, lr: float, beta1: float,
        beta2: float, decay: float, eps: float, amsgrad: bool = False, maximize: bool = False,
    ) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
        given = (Tensor(x, dtypes.float32) for x in (lr, beta1, beta2, eps, decay))
        rate, epsilon, shrink = adam._corrected(step + 1, *given, corrects_eps=True)
        settings = -gradient if maximize else gradient, rate, beta1, beta2, epsilon, shrink
        if amsgrad:
            adam._decayed_amsgrad_rule(var, m, v, max_v, *settings)
        else:
            adamw_rule(var, m, v, *settings)
        return var, m, v


# The functions of `auto_generate` whose arguments are an operator's, and not those of a function in `ops` or `mint`.
add_ext = AddExt()
add_scalar = AddScalar()
clamp_scalar = ClampScalar()
clamp_tensor = ClampTensor()
contiguous = Contiguous()
copy = Copy()
divs = Divs()
expand_dims_view = ExpandDimsView()
index = Index()
index_fill_scalar = IndexFillScalar()
index_fill_tensor = IndexFillTensor()
inplace_add_ext = InplaceAddExt()
inplace_copy = InplaceCopy()
kthvalue = Kthvalue()
matmul_ext = MatMulExt()
matrix_inverse_ext = MatrixInverseExt()
muls = Muls()
prod_ext = ProdExt()
select_v2 = SelectV2()
sub_ext = SubExt()
sub_scalar = SubScalar()
sum_ext = SumExt()
t_ext = TExt()


def __getattr__(name: str) -> Primitive:
    """Return the ready instance of an operator that has no attributes, such as `sum_ext_op`."""
    wanted = name.removesuffix("_op").replace("_", "")
    for namespace in (globals(), vars(seeded), vars(ops)) if name.endswith("_op") else ():
        for title, kind in namespace.items():
            is_operator = isinstance(kind, type) and issubclass(kind, Primitive)
            if title.lower() == wanted and is_operator and kind.__init__ is Primitive.__init__:
                return kind()
    raise AttributeError(name)
