"""Normalisation layers."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_float, check_int, check_ints, check_number, check_rank, check_type
from msjax.base.errors import bad_value, is_library
from msjax.core.aliases import Init, Ints
from msjax.core.initializer import initializer
from msjax.core.parameter import Parameter
from msjax.core.state import setting
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator, operator, replaced
from msjax.nn.training.distributed import own_group
from msjax.ops.nn.batch_normalization import channel_axis, normalize_batch
from msjax.ops.nn.normalization import normalized_layer
from msjax.ops.nn.sync_batch_norm import normalize_together

__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "SyncBatchNorm", "InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d",
    "LayerNorm", "LayerNormExt", "GroupNorm", "LRN",
]  # fmt: skip


_OPERATORS = "bn_train", "bn_infer", "layer_norm"  # which a user may replace with others


class _Widening(Cell):
    """A layer whose kernel computes in float32 and rounds once, so that casts to float32 and back would only copy."""

    def _run_in_precision(self, forward: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_own = is_library(type(self).__module__) and "construct" not in vars(self)
        returns = len(args) == 1 and getattr(args[0], "dtype", None) is self._result_precision is not None
        if is_own and returns and self._precision is dtypes.float32 and not replaced(self, *_OPERATORS):
            return setting(precision=dtypes.float32).run(forward, *args, **kwargs)
        return super()._run_in_precision(forward, *args, **kwargs)


class _RunningNorm(Cell):
    _ranks: tuple[int, ...]

    def __init__(self, num_features: int, eps: float, affine: bool, inits: tuple[Any, ...], dtype: dtypes.Type) -> None:
        super().__init__()
        self.num_features = check_int("num_features", num_features, 1)
        self.eps = check_number("eps", eps, 0)
        self.affine = check_bool("affine", affine)
        mean, variance, gamma, beta = (initializer(init, num_features, dtype) for init in inits)
        self.moving_mean = Parameter(mean, "mean", requires_grad=False)
        self.moving_variance = Parameter(variance, "variance", requires_grad=False)
        self.gamma = Parameter(gamma, "gamma", requires_grad=affine)
        self.beta = Parameter(beta, "beta", requires_grad=affine)

    def _normalize(self, x: Tensor, training: bool, momentum: float, **options: Any) -> Tensor:
        check_rank("x", check_type("x", x, Tensor), *self._ranks)
        weights = self.gamma, self.beta, self.moving_mean, self.moving_variance
        return normalize_batch(x, *weights, training, self.eps, momentum, **options)[0]

    def _by_operator(self, name: str, x: Tensor) -> Tensor:
        check_rank("x", check_type("x", x, Tensor), *self._ranks)
        return operator(self, name)(x, self.gamma, self.beta, self.moving_mean, self.moving_variance)[0]

    def _describe(self, momentum: float) -> str:
        return (
            f"num_features={self.num_features}, eps={self.eps}, momentum={momentum}, gamma={self.gamma}, "
            f"beta={self.beta}, moving_mean={self.moving_mean}, moving_variance={self.moving_variance}"
        )


class _BatchNorm(_RunningNorm):
    """The argument `momentum` weights the old statistic. As in MindSpore, the attribute holds its complement."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        moving_mean_init: Init = "zeros",
        moving_var_init: Init = "ones",
        use_batch_statistics: bool | None = None,
        data_format: str = "NCHW",
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        super().__init__(num_features, eps, affine, (moving_mean_init, moving_var_init, gamma_init, beta_init), dtype)
        if use_batch_statistics is not None and not isinstance(use_batch_statistics, bool):
            raise bad_value(f"'use_batch_statistics' must be True, False or None, but got {use_batch_statistics!r}.")
        self.momentum = 1.0 - check_number("momentum", momentum, 0, 1)
        self.use_batch_statistics = use_batch_statistics
        channel_axis(data_format)
        self.format = data_format

    def construct(self, x: Tensor) -> Tensor:
        training = self.training if self.use_batch_statistics is None else self.use_batch_statistics
        if replaced(self, name := "bn_train" if training else "bn_infer"):
            return self._by_operator(name, x)
        return self._normalize(x, training, self.momentum, axis=channel_axis(self.format))

    @held_operator
    def bn_train(self) -> ops.BatchNorm:
        return ops.BatchNorm(True, float(self.eps), self.momentum, self.format)

    @held_operator
    def bn_infer(self) -> ops.BatchNorm:
        return ops.BatchNorm(False, float(self.eps), data_format=self.format)

    def extend_repr(self) -> str:
        return self._describe(1.0 - self.momentum)


class BatchNorm1d(_BatchNorm, _Widening):
    """`BatchNorm2d`, with the same arguments, for the shapes `(N, num_features)` and `(N, num_features, L)`.

    `momentum` is the weight of the old statistic.

    >>> nn.BatchNorm1d(1).set_train()(Tensor([[1.0], [5.0]])).round().tolist()
    [[-1.0], [1.0]]
    """

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm, _Widening):
    """Layer form of `ops.batch_norm` for images: normalize each channel, then scale it by `gamma` and add `beta`.

    The input and output have the shape `(N, num_features, H, W)`. After `set_train()` it uses the mean and variance of
    the batch, and moves `moving_mean` and `moving_variance` towards them. Otherwise it uses those two.

    Args:
        num_features: The number of channels, which is the length of all four Parameters.
        eps: Added to the variance, under the root.
        momentum: The weight of the *old* statistic, from 0 to 1. PyTorch's 0.1 is 0.9 here.
        affine: Whether `gamma` and `beta` are trained.
        gamma_init: Anything that `initializer` takes, as are `beta_init`, `moving_mean_init` and `moving_var_init`.
        use_batch_statistics: True always acts as in training, False never does, and None follows `set_train`.
        data_format: "NCHW", or "NHWC" for channels that come last.
        dtype: The dtype of the Parameters.

    >>> norm = nn.BatchNorm2d(1, momentum=0.75).set_train()
    >>> norm(ops.full((2, 1, 3, 3), 8.0)).shape
    (2, 1, 3, 3)
    >>> norm.moving_mean.tolist()
    [2.0]
    """

    _ranks = (4,)


class BatchNorm3d(Cell):
    """`BatchNorm2d` for volumes. As in MindSpore, its Parameters belong to the child `bn2d`."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        moving_mean_init: Init = "zeros",
        moving_var_init: Init = "ones",
        use_batch_statistics: bool | None = None,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        super().__init__()
        inits = gamma_init, beta_init, moving_mean_init, moving_var_init
        self.bn2d = BatchNorm2d(num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype)

    def construct(self, x: Tensor) -> Tensor:
        check_rank("x", x, 5)
        batch, channels, depth, height, width = x.shape
        return self.bn2d(x.reshape(batch, channels, depth * height, width)).reshape(x.shape)


class SyncBatchNorm(_BatchNorm):
    """Batch normalisation by the statistics of all processes, or of this one's list among `process_groups`."""

    _ranks = (2, 3, 4)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        moving_mean_init: Init = "zeros",
        moving_var_init: Init = "ones",
        use_batch_statistics: bool | None = None,
        process_groups: Any = None,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        inits = gamma_init, beta_init, moving_mean_init, moving_var_init
        super().__init__(num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype)
        self.process_groups, self._peers = process_groups, own_group(process_groups)
        self.is_global = len(self._peers) > 1

    def _normalize(self, x: Tensor, training: bool, momentum: float, **options: Any) -> Tensor:
        if not (training and self.is_global):
            return super()._normalize(x, training, momentum, **options)
        check_rank("x", check_type("x", x, Tensor), *self._ranks)
        weights = self.gamma, self.beta, self.moving_mean, self.moving_variance
        return normalize_together(x, *weights, self.eps, momentum, self._peers)


class _InstanceNorm(_RunningNorm):
    instance_bn = held_operator(lambda self: ops.InstanceNorm(self.eps, self.momentum))

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        super().__init__(num_features, check_float("eps", eps), affine, ("zeros", "ones", gamma_init, beta_init), dtype)
        self.momentum = check_float("momentum", momentum, 0, 1)

    def construct(self, x: Tensor) -> Tensor:
        if replaced(self, "instance_bn"):
            return self._by_operator("instance_bn", x)
        return self._normalize(x, True, self.momentum, per_sample=True)

    def extend_repr(self) -> str:
        return self._describe(self.momentum)


class InstanceNorm1d(_InstanceNorm):
    """Normalize each channel of each NCW sample by its own statistics, in inference too."""

    _ranks = (3,)


class InstanceNorm2d(_InstanceNorm):
    """Normalize each channel of each NCHW sample by its own statistics, in inference too."""

    _ranks = (4,)


class InstanceNorm3d(_InstanceNorm):
    """Normalize each channel of each NCDHW sample by its own statistics, in inference too."""

    _ranks = (5,)


class LayerNorm(_Widening):
    """Layer form of `ops.LayerNorm`: normalize each sample over its last axes, then scale by `gamma` and add `beta`.

    The output has the input's shape, and training makes no difference.

    Args:
        normalized_shape: The shape of `gamma` and `beta`, as a tuple or list: `x.shape[begin_params_axis:]`.
        begin_norm_axis: The mean and variance are over this axis and all after it.
        begin_params_axis: The first axis along which `gamma` and `beta` vary.
        gamma_init: Anything that `initializer` takes, as is `beta_init`.
        epsilon: Added to the variance, under the root. PyTorch's default is 1e-5.
        dtype: The dtype of the Parameters.

    >>> nn.LayerNorm((2,))(Tensor([[1.0, 3.0], [30.0, 10.0]])).round().tolist()
    [[-1.0, 1.0], [1.0, -1.0]]
    """

    def __init__(
        self,
        normalized_shape: tuple[int, ...] | list[int],
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        epsilon: float = 1e-7,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        super().__init__()
        if not check_type("normalized_shape", normalized_shape, tuple, list):
            raise bad_value("'normalized_shape' is empty. Give the sizes of the input's last axes.")
        self.normalized_shape = normalized_shape
        self.begin_norm_axis = check_int("begin_norm_axis", begin_norm_axis)
        self.begin_params_axis = check_int("begin_params_axis", begin_params_axis)
        self.epsilon = check_number("epsilon", epsilon)
        self.gamma = Parameter(initializer(gamma_init, normalized_shape, dtype), "gamma")
        self.beta = Parameter(initializer(beta_init, normalized_shape, dtype), "beta")

    def construct(self, input_x: Tensor) -> Tensor:
        if replaced(self, "layer_norm"):
            gamma, beta = self.gamma.astype(input_x.dtype), self.beta.astype(input_x.dtype)
            return operator(self, "layer_norm")(input_x, gamma, beta)[0]
        return normalized_layer(
            input_x, self.gamma, self.beta, self.epsilon, self.begin_norm_axis, self.begin_params_axis
        )

    @held_operator
    def layer_norm(self) -> ops.LayerNorm:
        return ops.LayerNorm(self.begin_norm_axis, self.begin_params_axis, float(self.epsilon))

    def extend_repr(self) -> str:
        return (
            f"normalized_shape={self.normalized_shape}, begin_norm_axis={self.begin_norm_axis}, "
            f"begin_params_axis={self.begin_params_axis}, gamma={self.gamma}, beta={self.beta}"
        )


class LayerNormExt(Cell):
    """Layer form of `ops.layer_norm`."""

    def __init__(
        self,
        normalized_shape: Ints,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        dtype: dtypes.Type | None = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = shape = check_ints("normalized_shape", normalized_shape, low=0)
        self.eps, self.elementwise_affine = eps, elementwise_affine
        dtype = dtype or dtypes.float32
        self.weight = Parameter(initializer("ones", shape, dtype), "weight") if elementwise_affine else None
        self.bias = Parameter(initializer("zeros", shape, dtype), "bias") if elementwise_affine and bias else None

    def construct(self, input: Tensor) -> Tensor:
        return ops.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extend_repr(self) -> str:
        return f"normalized_shape={self.normalized_shape}, eps={self.eps}, elementwise_affine={self.elementwise_affine}"


class GroupNorm(Cell):
    """Layer form of `ops.group_norm`."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        super().__init__()
        self.num_groups = check_int("num_groups", num_groups, 1)
        self.num_channels = check_int("num_channels", num_channels, 1)
        if num_channels % num_groups:
            raise bad_value(
                f"{num_channels} channels do not split into {num_groups} groups. Set 'num_groups' to a divisor."
            )
        self.eps, self.affine = check_float("eps", eps), check_bool("affine", affine)
        self.gamma = Parameter(initializer(gamma_init, num_channels, dtype), "gamma", requires_grad=affine)
        self.beta = Parameter(initializer(beta_init, num_channels, dtype), "beta", requires_grad=affine)

    def construct(self, x: Tensor) -> Tensor:
        return ops.group_norm(x, self.num_groups, self.gamma, self.beta, self.eps)

    def extend_repr(self) -> str:
        return f"num_groups={self.num_groups}, num_channels={self.num_channels}"


class LRN(Cell):
    """Layer form of `ops.lrn`."""

    def __init__(
        self,
        depth_radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        norm_region: str = "ACROSS_CHANNELS",
    ) -> None:
        super().__init__()
        self.lrn_op = ops.LRN(depth_radius, bias, alpha, beta, norm_region)

    def construct(self, input_x: Tensor) -> Tensor:
        return self.lrn_op(input_x)
