"""Bayesian layers, which draw their weights at each call from a distribution that they learn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_ints, check_number, check_type
from msjax.base.errors import bad_type
from msjax.core import initializer as init
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.convolution import _Conv
from msjax.nn.layers.linear import as_activation
from msjax.nn.probability.distribution import Distribution, Normal
from msjax.nn.training.wrappers import WithLossCell
from msjax.ops.nn.convolution import convolve
from msjax.ops.nn.windows import make_window

__all__ = ["ConvReparam", "DenseLocalReparam", "DenseReparam", "NormalPosterior", "NormalPrior", "WithBNNLossCell"]


class NormalPrior(Cell):
    """A fixed Gaussian, called with the name of a distribution's method and its arguments."""

    def __init__(self, dtype: dtypes.Type = dtypes.float32, mean: Any = 0, std: Any = 0.1) -> None:
        super().__init__()
        self.normal = Normal(mean, std, dtype=dtype)

    def construct(self, *inputs: Any) -> Any:
        return self.normal(*inputs)


class NormalPosterior(Cell):
    """A learned Gaussian for each element of `shape`, called like `NormalPrior`.

    Its standard deviation is `softplus(untransformed_std) + 1e-6`. The last four arguments say how the first values
    of `mean` and `untransformed_std` are drawn.
    """

    def __init__(
        self, name: str, shape: Sequence[int], dtype: dtypes.Type = dtypes.float32, loc_mean: float = 0,
        loc_std: float = 0.1, untransformed_scale_mean: float = -5, untransformed_scale_std: float = 0.1,
    ) -> None:  # fmt: skip
        super().__init__()
        check_type("name", name, str)
        shape = check_ints("shape", check_type("shape", shape, tuple, list), low=1)
        loc = init.Normal(check_number("loc_std", loc_std, 0), check_number("loc_mean", loc_mean))
        scale = init.Normal(
            check_number("untransformed_scale_std", untransformed_scale_std, 0),
            check_number("untransformed_scale_mean", untransformed_scale_mean),
        )
        self.mean = Parameter(init.initializer(loc, shape, dtype), f"{name}_mean")
        self.untransformed_std = Parameter(init.initializer(scale, shape, dtype), f"{name}_untransformed_std")
        self.normal = Normal(dtype=dtype)

    def construct(self, name: str, *inputs: Any) -> Any:
        if name == "get_dist_type":
            return self.normal(name)
        return self.normal(name, *inputs, mean=self.mean, sd=ops.softplus(self.untransformed_std) + 1e-6)


def normal_post_fn(name: str, shape: Sequence[int]) -> NormalPosterior:
    """The default of the layers' `*_posterior_fn`."""
    return NormalPosterior(name, shape)


def _belief(argument: str, cell: Any) -> Cell:
    if not isinstance(cell, Cell) or not any(isinstance(c, Distribution) for _, c in cell.cells_and_names()):
        raise bad_type(f"'{argument}' must give a Cell that holds a distribution, but gave {cell!r:.80}.")
    return cell


class _Variational(Cell):
    """Holds a prior and a posterior for the weight, and for the bias if there is one."""

    has_bias: bool
    weight_prior: Cell
    weight_posterior: Cell
    bias_prior: Cell
    bias_posterior: Cell

    def _believe(self, role: str, shape: Sequence[int], prior: Any, posterior: Callable[..., Cell]) -> None:
        setattr(self, f"{role}_prior", _belief(f"{role}_prior_fn", prior if isinstance(prior, Cell) else prior()))
        learned = posterior(shape=list(shape), name=f"bnn_{role}")
        setattr(self, f"{role}_posterior", _belief(f"{role}_posterior_fn", learned))

    def _drawn_bias(self) -> Tensor | None:
        return self.bias_posterior("sample") if self.has_bias else None

    def compute_kl_loss(self) -> Tensor:
        """Return the sum over all weights of KL(prior || posterior), which is MindSpore's direction."""
        loss = _divergence(self.weight_prior, self.weight_posterior)
        return loss + _divergence(self.bias_prior, self.bias_posterior) if self.has_bias else loss


def _divergence(prior: Cell, posterior: Cell) -> Tensor:
    return prior("kl_loss", posterior("get_dist_type"), *posterior("get_dist_args")).sum()


class _DenseVariational(_Variational):
    _affine: Callable[..., Tensor]

    def __init__(
        self, in_channels: int, out_channels: int, activation: Any = None, has_bias: bool = True,
        weight_prior_fn: Any = NormalPrior, weight_posterior_fn: Callable[..., Cell] = normal_post_fn,
        bias_prior_fn: Any = NormalPrior, bias_posterior_fn: Callable[..., Cell] = normal_post_fn,
    ) -> None:  # fmt: skip
        super().__init__()
        self.in_channels = check_int("in_channels", in_channels, 1)
        self.out_channels = check_int("out_channels", out_channels, 1)
        self.has_bias = check_bool("has_bias", has_bias)
        self._believe("weight", (out_channels, in_channels), weight_prior_fn, weight_posterior_fn)
        if has_bias:
            self._believe("bias", (out_channels,), bias_prior_fn, bias_posterior_fn)
        self.activation = as_activation(activation)
        self.activation_flag = self.activation is not None

    def construct(self, x: Tensor) -> Tensor:
        y = self._affine(x)
        return self.activation(y) if self.activation_flag else y


class DenseReparam(_DenseVariational):
    """`Dense` with one draw of the weights for the whole batch.

    Each `*_prior_fn` is a Cell or makes one, and each `*_posterior_fn` makes one from `name` and `shape`.
    """

    def _affine(self, x: Tensor) -> Tensor:
        return ops.dense(x, self.weight_posterior("sample"), self._drawn_bias())


class DenseLocalReparam(_DenseVariational):
    """`DenseReparam` that draws each output instead, so that every sample has noise of its own."""

    def _affine(self, x: Tensor) -> Tensor:
        mean = ops.dense(x, self.weight_posterior("mean"), self._drawn_bias())
        variance = ops.dense(x * x, self.weight_posterior("sd") ** 2)
        varies = variance > 0  # the root has no slope at 0, which a row of zeros reaches
        return mean + ops.sqrt(ops.where(varies, variance, 1.0)) * varies * ops.randn_like(mean)


class ConvReparam(_Conv, _Variational):
    """`Conv2d` with drawn weights, as in `DenseReparam`. As in MindSpore, it also holds a frozen, unused `weight`."""

    _rank = 2

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Any, stride: Any = 1, pad_mode: str = "same",
        padding: Any = 0, dilation: Any = 1, group: int = 1, has_bias: bool = False, weight_prior_fn: Any = NormalPrior,
        weight_posterior_fn: Callable[..., Cell] = normal_post_fn, bias_prior_fn: Any = NormalPrior,
        bias_posterior_fn: Callable[..., Cell] = normal_post_fn,
    ) -> None:  # fmt: skip
        window = make_window(2, kernel_size, stride, padding, dilation, pad_mode=pad_mode, data_format="NCHW")
        bias_init = "zeros" if has_bias else None
        super().__init__(
            in_channels, out_channels, window, pad_mode, padding, group, has_bias, "normal", bias_init, "NCHW",
            dtypes.float32,
        )  # fmt: skip
        for parameter in self.get_parameters():
            parameter.requires_grad = False
        self._believe("weight", self.weight.shape, weight_prior_fn, weight_posterior_fn)
        if has_bias:
            self._believe("bias", (out_channels,), bias_prior_fn, bias_posterior_fn)

    def construct(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight_posterior("sample"), self._drawn_bias(), window=self._window, groups=self.group)


class WithBNNLossCell(WithLossCell):
    """Returns `dnn_factor` times the loss, plus `bnn_factor` times the `compute_kl_loss` of every Bayesian layer."""

    def __init__(self, backbone: Cell, loss_fn: Any, dnn_factor: float = 1, bnn_factor: float = 1) -> None:
        super().__init__(backbone, loss_fn)
        self.dnn_factor = check_number("dnn_factor", dnn_factor, 0)
        self.bnn_factor = check_number("bnn_factor", bnn_factor, 0)
        layers = dict.fromkeys(cell for _, cell in backbone.cells_and_names() if isinstance(cell, _Variational))
        self.kl_loss = [layer.compute_kl_loss for layer in layers]

    def construct(self, data: Any, label: Any) -> Tensor:
        loss = super().construct(data, label)
        return loss * self.dnn_factor + sum(divergence() for divergence in self.kl_loss) * self.bnn_factor
