"""The operators behind `mint` and the methods of tensors since MindSpore 2.3, which have no Primitive here.

Each function takes a node's inputs in their order. A parameter's name tells when an integer stands for a choice.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from msjax import mint, ops
from msjax.core.tensor import Tensor
from msjax.exporting.mindir.schema import PAD_MODES
from msjax.mint.nn import functional

_Function = Callable[..., Any]


def _with_keywords(function: _Function, *keywords: str) -> _Function:
    """Pass the last inputs by keyword."""
    count = len(keywords)
    return lambda *inputs: function(*inputs[:-count], **dict(zip(keywords, inputs[-count:], strict=True)))


def _in_place(function: _Function) -> _Function:
    @functools.wraps(function)  # for the names of its parameters
    def update(x: Tensor, *inputs: Any) -> Tensor:
        return x.copy_(function(x, *inputs))

    return update


def _reduction(function: _Function) -> _Function:
    return lambda x, dim, keepdim, dtype: function(x, dim, keepdim, dtype=dtype)


def _spread(function: _Function) -> _Function:
    return _with_keywords(function, "correction", "keepdim")


def _padding(mode: str) -> _Function:
    return lambda x, padding: functional.pad(x, padding, mode)


def _upsampling(mode: str) -> _Function:
    return lambda x, size, scales, corners=None: functional.interpolate(x, size, scales, mode, corners)


def _padded_convolution(function: _Function) -> _Function:
    return lambda x, weight, bias, stride, pad_mode, *rest: function(x, weight, bias, stride, pad_mode, *rest)


def _convolution(x: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, dilation: Any, *rest: Any) -> Tensor:
    transposed, output_padding, groups = rest
    if transposed:
        return functional.conv_transpose2d(x, weight, bias, stride, padding, output_padding, groups, dilation)
    function = (functional.conv1d, functional.conv2d, functional.conv3d)[weight.ndim - 3]
    return function(x, weight, bias, stride, PAD_MODES.get(padding, padding), dilation, groups)


def _slice(x: Tensor, dim: int, start: Any, end: Any, step: Any) -> Tensor:
    return x[(*[slice(None)] * range(x.ndim)[dim], slice(start, end, step))]


def _index(indices: Any) -> tuple[Any, ...]:
    """An empty tensor of nine axes stands for a colon."""
    return tuple(slice(None) if index.ndim == 9 and not index.size else index for index in indices)


def _index_put(x: Tensor, indices: Any, values: Tensor, accumulate: bool) -> Tensor:
    if accumulate:
        return x.index_put_(indices, values, True)
    x[_index(indices)] = values
    return x


def _scatter(x: Tensor, dim: int, index: Tensor, source: Any, reduce: str = "none") -> Tensor:
    if reduce == "none":
        return mint.scatter(x, dim, index, source)
    if not isinstance(source, Tensor):
        source = mint.full(index.shape, source, dtype=x.dtype)
    updates = source[tuple(map(slice, index.shape))]
    return ops.tensor_scatter_elements(x, index, updates, dim, "add" if reduce == "add" else "mul")


def _normalized(result: Tensor, rows: Tensor, eps: float, shape: tuple[int, ...]) -> tuple[Tensor, ...]:
    """A norm also gives the mean and the reciprocal deviation of each row."""
    variance, mean = mint.var_mean(rows, -1, correction=0)
    return result, mean.reshape(shape), mint.rsqrt(variance + eps).reshape(shape)


def _layer_norm(x: Tensor, shape: Any, weight: Any, bias: Any, eps: float) -> tuple[Tensor, ...]:
    outer = x.shape[: x.ndim - len(shape)]
    result = functional.layer_norm(x, shape, weight, bias, eps)
    return _normalized(result, x.reshape(*outer, -1), eps, (*outer, *[1] * len(shape)))


def _layer_norm_from(x: Tensor, weight: Tensor, bias: Tensor, *settings: Any) -> tuple[Tensor, ...]:
    result, mean, variance = ops.LayerNorm(*settings)(x, weight, bias)
    return result, mean, mint.rsqrt(variance + settings[2])


def _nll_loss(x: Tensor, target: Tensor, weight: Tensor, reduction: str, ignored: int) -> tuple[Tensor, ...]:
    loss, total = ops.NLLLoss(reduction, ignored)(x.movedim(1, -1).reshape(-1, x.shape[1]), target.reshape(-1), weight)
    return loss.reshape(target.shape) if reduction == "none" else loss, total


def _group_norm(x: Tensor, groups: int, weight: Any, bias: Any, eps: float) -> tuple[Tensor, ...]:
    shape = (x.shape[0], groups)
    return _normalized(functional.group_norm(x, groups, weight, bias, eps), x.reshape(*shape, -1), eps, shape)


def _batch_norm(x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, *rest: Any) -> tuple[Tensor, ...]:
    result = functional.batch_norm(x, mean, variance, weight, bias, *rest)
    return _normalized(result, x.swapaxes(0, 1).reshape(x.shape[1], -1), rest[2], x.shape[1:2])


def _max_pool(x: Tensor, size: Any, strides: Any, pads: Any, dilation: Any, ceil_mode: bool, dtype: Any) -> Any:
    return functional.max_pool2d(x, size, strides, pads, dilation, ceil_mode, True)


def _dropout(x: Tensor, p: float, training: bool = True, *unused: Any) -> Tensor:
    return functional.dropout(x, p, training)


def _unique(x: Tensor, is_sorted: bool, inverse: bool, dim: Any = None) -> Any:
    return mint.unique(x, is_sorted, True, True, dim)


def _div(x: Any, y: Any, rounding_mode: Any) -> Tensor:
    return mint.div(x, y, rounding_mode=rounding_mode)


def _fill(x: Tensor, value: Any) -> Tensor:
    return ops.broadcast_to(value, x.shape) if isinstance(value, Tensor) else mint.full_like(x, value)


def _masked_fill(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    return x.masked_fill(mask, value)


_add, _sub = _with_keywords(mint.add, "alpha"), _with_keywords(mint.sub, "alpha")
_addmm, _index_add = _with_keywords(mint.addmm, "beta", "alpha"), _with_keywords(mint.index_add, "alpha")

_PURE: dict[str, _Function] = {
    "AcosExt": mint.acos, "AcoshExt": mint.acosh, "AsinExt": mint.asin, "AsinhExt": mint.asinh, "AtanExt": mint.atan,
    "Atan2Ext": mint.atan2, "Exp2": mint.exp2, "Frac": mint.frac, "Log2": mint.log2, "Log10": mint.log10,
    "LogAddExp": mint.logaddexp, "LogAddExp2": mint.logaddexp2, "IsNegInf": mint.isneginf, "Muls": mint.mul,
    "EqScalar": mint.eq, "LessScalar": mint.less, "GreaterEqualScalar": mint.greater_equal, "PowScalarTensor": mint.pow,
    "PowTensorScalar": mint.pow, "FloorDivScalar": mint.floor_divide, "FmodScalar": mint.fmod, "FmodTensor": mint.fmod,
    "XLogYScalarOther": mint.xlogy, "XLogYScalarSelf": mint.xlogy, "RemainderScalarTensor": mint.remainder,
    "RemainderTensorScalar": mint.remainder, "RemainderTensorTensor": mint.remainder, "BitwiseNot": mint.bitwise_not,
    "BitwiseAndScalar": mint.bitwise_and, "BitwiseAndTensor": mint.bitwise_and, "BitwiseOrScalar": mint.bitwise_or,
    "BitwiseOrTensor": mint.bitwise_or, "BitwiseXorScalar": mint.bitwise_xor, "BitwiseXorTensor": mint.bitwise_xor,
    "ClampScalar": mint.clamp, "ClampTensor": mint.clamp, "SelectV2": mint.where, "AddcdivExt": mint.addcdiv,
    "AddcmulExt": mint.addcmul, "Clone": mint.clone, "Copy": mint.clone, "RealView": mint.real, "ImagView": mint.imag,
    "MatMulExt": mint.matmul, "BatchMatMulExt": mint.bmm, "Mm": mint.mm, "Mv": mint.mv, "Dot": mint.dot,
    "Vdot": mint.vdot, "Outer": mint.outer, "Baddbmm": mint.baddbmm, "MatrixInverseExt": mint.inverse,
    "TraceExt": mint.trace, "TriangularSolve": mint.triangular_solve, "ConvTbc": mint.conv_tbc, "Any": mint.any,
    "AnyExt": mint.any, "Max": mint.max, "MaxDim": mint.max, "Min": mint.min, "MinDim": mint.min,
    "ArgMaxExt": mint.argmax, "ArgMinExt": mint.argmin, "LogSumExp": mint.logsumexp, "MedianExt": mint.median,
    "MedianDim": mint.median, "Kthvalue": mint.kthvalue, "TopkExt": mint.topk, "ArgSort": mint.argsort,
    "CumsumExt": mint.cumsum, "CumminExt": mint.cummin, "HistcExt": mint.histc, "BincountExt": mint.bincount,
    "View": mint.reshape, "FlattenExt": mint.flatten, "ExpandDimsView": mint.unsqueeze,
    "BroadcastToView": mint.broadcast_to, "TExt": mint.t, "Chunk": mint.chunk, "ChunkView": mint.chunk,
    "SplitTensor": mint.split, "SplitTensorView": mint.split, "SplitWithSize": mint.split,
    "SplitWithSizeView": mint.split, "Narrow": mint.narrow, "NarrowView": mint.narrow, "SelectExt": mint.select,
    "SelectExtView": mint.select, "UnstackExt": mint.unbind, "UnstackExtView": mint.unbind, "StackExt": mint.stack,
    "TransposeExt": mint.transpose, "IndexSelect": mint.index_select, "Take": mint.take, "DiagExt": mint.diag,
    "TrilExt": mint.tril, "ScatterAddExt": mint.scatter_add,
    "Conv1DExt": functional.conv1d, "Conv2DExt": functional.conv2d, "Conv3DExt": functional.conv3d,
    "ConvTranspose2D": functional.conv_transpose2d, "AvgPool1D": functional.avg_pool1d,
    "AvgPool2D": functional.avg_pool2d, "AvgPool3DExt": functional.avg_pool3d, "FuncMaxPool2D": functional.max_pool2d,
    "AdaptiveAvgPool1D": functional.adaptive_avg_pool1d, "AdaptiveAvgPool2DExt": functional.adaptive_avg_pool2d,
    "AdaptiveAvgPool3DExt": functional.adaptive_avg_pool3d, "MaxUnpool2DExt": functional.max_unpool2d,
    "Col2ImExt": functional.fold, "Im2ColExt": functional.unfold, "PixelShuffle": functional.pixel_shuffle,
    "Embedding": functional.embedding, "GeluExt": functional.gelu, "Hardtanh": functional.hardtanh,
    "LeakyReLUExt": functional.leaky_relu, "MishExt": functional.mish, "SeLUExt": functional.selu,
    "SoftplusExt": functional.softplus, "Threshold": functional.threshold, "EluExt": functional.elu,
    "L1LossExt": functional.l1_loss, "MSELossExt": functional.mse_loss, "KLDiv": functional.kl_div,
    "CosineEmbeddingLoss": functional.cosine_embedding_loss,
    "ExpandAs": Tensor.expand_as, "ViewAs": Tensor.view_as, "Contiguous": Tensor.contiguous,
    "IndexFillScalar": Tensor.index_fill, "IndexFillTensor": Tensor.index_fill, "Diagonal": Tensor.diagonal,
    "DiagonalView": Tensor.diagonal,
    "FFT": ops.fft, "FFT2": ops.fft2, "FFTN": ops.fftn, "IFFT": ops.ifft, "IFFT2": ops.ifft2, "IFFTN": ops.ifftn,
    "RFFT": ops.rfft, "RFFT2": ops.rfft2, "RFFTN": ops.rfftn, "IRFFT": ops.irfft, "IRFFT2": ops.irfft2,
    "IRFFTN": ops.irfftn, "HFFT": ops.hfft, "HFFT2": ops.hfft2, "HFFTN": ops.hfftn, "IHFFT": ops.ihfft,
    "IHFFT2": ops.ihfft2, "IHFFTN": ops.ihfftn, "FFTShift": ops.fftshift, "IFFTShift": ops.ifftshift,
    "FFTFreq": ops.fftfreq, "RFFTFreq": ops.rfftfreq, "GatherNdExt": ops.gather_nd, "Swiglu": ops.swiglu,
    "AddExt": _add, "AddScalar": _add, "SubExt": _sub, "SubScalar": _sub, "Addmm": _addmm, "IndexAddExt": _index_add,
    "Addbmm": _with_keywords(mint.addbmm, "beta", "alpha"), "Addmv": _with_keywords(mint.addmv, "beta", "alpha"),
    "Divs": operator.truediv, "DivMod": _div, "DivMods": _div,
    "EqualExt": lambda x, y: ops.full((1,), False) if x.shape != y.shape else (x == y).all().reshape(1),
    "SumExt": _reduction(mint.sum), "MeanExt": _reduction(mint.mean), "ProdExt": _reduction(mint.prod),
    "Nansum": _reduction(mint.nansum), "Std": _spread(mint.std), "StdMean": _spread(mint.std_mean),
    "Var": _spread(mint.var), "VarMean": _spread(mint.var_mean),
    "Norm": lambda x, p, dim, keepdim, dtype: mint.norm(x, p, dim, keepdim, dtype=dtype),
    "LinalgVectorNorm": lambda x, p, dim, keepdim, dtype: mint.linalg.vector_norm(x, p, dim, keepdim, dtype=dtype),
    "LpNormV2": lambda x, p, dim, keepdim, epsilon: mint.linalg.vector_norm(x, p, dim, keepdim),
    "LinalgQr": lambda x, mode: mint.linalg.qr(x, ("reduced", "complete", "r")[mode]),
    "TraceV2": lambda x, offset, first, second, dtype: mint.sum(x.diagonal(offset, first, second), -1, dtype=dtype),
    "EinsumExt": lambda equation, operands: mint.einsum(equation, *operands),
    "SortExt": _with_keywords(mint.sort, "dim", "descending", "stable"),
    "Unique2": lambda x, is_sorted, inverse, counts: _unique(x, is_sorted, inverse), "UniqueDim": _unique,
    "NonZeroExt": lambda x: mint.nonzero(x, as_tuple=True), "InnerNonZero": lambda x: mint.nonzero(x).T,
    "Arange": lambda start, end, step, dtype: mint.arange(start, end, step, dtype=dtype),
    "LinSpaceExt": lambda start, end, steps, dtype: mint.linspace(start, end, steps, dtype=dtype),
    "FillScalar": lambda size, value, dtype: mint.full(size, value, dtype=dtype),
    "FillTensor": lambda size, value, dtype: mint.full(size, value, dtype=dtype),
    "FullLike": lambda x, value, dtype: mint.full_like(x, value, dtype=dtype),
    "OnesLikeExt": lambda x, dtype: mint.ones_like(x, dtype=dtype),
    "ZerosLikeExt": lambda x, dtype: mint.zeros_like(x, dtype=dtype),
    "EmptyLike": lambda x, dtype, *place: mint.zeros_like(x, dtype=dtype),
    "Empty": lambda size, dtype, *place: mint.zeros(size, dtype),
    "NewEmpty": lambda x, size, dtype, *place: mint.zeros(size, dtype or x.dtype),
    "NewZeros": lambda x, size, dtype: mint.zeros(size, dtype or x.dtype),
    "NewOnes": lambda x, size, dtype: mint.ones(size, dtype=dtype or x.dtype),
    "NewFull": lambda x, size, value, dtype: mint.full(size, value, dtype=dtype or x.dtype),
    "ToDtype": lambda x, dtype, *flags: x.astype(dtype or x.dtype), "ToOther": lambda x, y, *flags: x.astype(y.dtype),
    "TypeAs": lambda x, y: x.astype(y.dtype), "ViewDtype": lambda x, dtype: x.view(dtype),
    "Repeat": lambda x, repeats: mint.tile(x, tuple(repeats)),
    "RepeatInterleaveInt": _with_keywords(mint.repeat_interleave, "output_size"),
    "RepeatInterleaveTensor": _with_keywords(mint.repeat_interleave, "output_size"),
    "SliceExt": _slice, "SliceExtView": _slice, "Scatter": _scatter, "ScatterValue": _scatter,
    "Index": lambda x, indices: x[_index(indices)], "InnerIndex": lambda x, indices: x[_index(indices)],
    "MaskedFillScalar": _masked_fill,
    "OneHotExt": lambda x, depth, *rest: ops.one_hot(x, int(x.max()) + 1 if depth < 0 else depth, *rest),
    "ConstantPadND": lambda x, padding, value: functional.pad(x, padding, "constant", value),
    **{f"ReflectionPad{rank}D": _padding("reflect") for rank in (1, 2, 3)},
    **{f"ReplicationPad{rank}D": _padding("replicate") for rank in (1, 2, 3)},
    "UpsampleNearest1D": _upsampling("nearest"), "UpsampleNearest2D": _upsampling("nearest"),
    "UpsampleLinear1D": _upsampling("linear"), "UpsampleBilinear2D": _upsampling("bilinear"),
    "UpsampleBicubic2D": _upsampling("bicubic"),
    "Conv1DPadding": _padded_convolution(functional.conv1d), "Conv2DPadding": _padded_convolution(functional.conv2d),
    "Conv3DPadding": _padded_convolution(functional.conv3d),
    "Convolution": _convolution, "ConvolutionStr": _convolution,
    "MaxPoolWithIndices": _max_pool, "MaxPoolWithMask": _max_pool,
    "AdaptiveMaxPool1D": lambda x, size: functional.adaptive_max_pool1d(x, size, True),
    "LayerNormExt": _layer_norm, "GroupNorm": _group_norm, "BatchNormExt": _batch_norm,
    "LogSigmoid": lambda x: (functional.logsigmoid(x), mint.zeros_like(x)),
    "FuncDropoutExt": _dropout, "Dropout2dExt": lambda x, p, training, *unused: functional.dropout2d(x, p, training),
    "DropoutExt": lambda x, p, *seeds: ops.Dropout(1 - p)(x), "NpuGelu": mint.npu_gelu,
    "BatchNormStats": mint.batch_norm_stats, "BatchNormElemt": mint.batch_norm_elemt,
    "LayerNormV3": _layer_norm_from, "AddRmsNorm": lambda x, y, gain, eps: (*ops.rms_norm(x + y, gain, eps), x + y),
    "NeScalar": mint.ne, "NLLLoss2d": _nll_loss, "ClampMin": lambda x, low: mint.clamp(x, low),
}  # fmt: skip

_UPDATES: dict[str, _Function] = {
    "Mul": mint.mul, "Muls": mint.mul, "Div": mint.div, "Divs": mint.div, "FloorDivide": mint.floor_divide,
    "FloorDivides": mint.floor_divide, "ClampScalar": mint.clamp, "ClampTensor": mint.clamp, "Exp": mint.exp,
    "Log": mint.log, "RemainderTensorScalar": mint.remainder, "RemainderTensorTensor": mint.remainder,
    "Floor": mint.floor, "Erfinv": mint.erfinv, "Sigmoid": mint.sigmoid, "Sign": mint.sign, "Tanh": mint.tanh,
    "Zero": mint.zeros_like, "ScatterAdd": mint.scatter_add,
    "ReLU": functional.relu, "SiLU": functional.silu, "Elu": functional.elu, "Hardtanh": functional.hardtanh,
    "Threshold": functional.threshold,
    "IndexFillScalar": Tensor.index_fill, "IndexFillTensor": Tensor.index_fill, "MaskedScatter": Tensor.masked_scatter,
    "FillDiagonal": Tensor.fill_diagonal,
    "AddExt": _add, "AddsExt": _add, "SubExt": _sub, "SubScalar": _sub, "Addmm": _addmm, "IndexAddExt": _index_add,
    "Copy": lambda x, source, *flags: source, "FillScalar": _fill, "FillTensor": _fill,
    "MaskedFillScalar": _masked_fill, "MaskedFillTensor": _masked_fill,
    "ScatterSrc": _scatter, "ScatterValue": _scatter, "ScatterSrcReduce": _scatter, "ScatterValueReduce": _scatter,
    "DivMod": _div, "DivMods": _div,
}  # fmt: skip

FUNCTIONS: dict[str, _Function] = {
    **_PURE,
    **{f"Inplace{name}": _in_place(function) for name, function in _UPDATES.items()},
    "InplaceIndexCopy": lambda x, dim, index, source: x.index_copy_(dim, index, source),
    "InplacePut": lambda x, index, source, accumulate: x.put_(index, source, accumulate),
    "InplaceIndexPut": _index_put,
    "InnerInplaceIndexPut": _index_put,
}
