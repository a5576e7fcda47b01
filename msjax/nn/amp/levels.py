"""Mixed precision: which parts of a network compute in half precision, and the training step built around them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from msjax import ops
from msjax.base import dtypes, versions
from msjax.base.checks import check_bool, check_choice, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.core.primitive import Primitive
from msjax.core.state import setting
from msjax.nn.amp.autocast import Autocast
from msjax.nn.amp.boosted_steps import BoostTrainOneStepCell, BoostTrainOneStepWithLossScaleCell
from msjax.nn.amp.loss_scale import (
    DynamicLossScaleManager,
    FixedLossScaleManager,
    LossScaleManager,
    TrainOneStepWithLossScaleCell,
)
from msjax.nn.amp.loss_scalers import DynamicLossScaler, LossScaler, StaticLossScaler, all_finite
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.convolution import Conv1d, Conv1dTranspose, Conv2d, Conv2dTranspose, Conv3d, Conv3dTranspose
from msjax.nn.layers.linear import Dense
from msjax.nn.layers.normalization import BatchNorm1d, BatchNorm2d, BatchNorm3d, LayerNorm
from msjax.nn.layers.recurrent import GRUCell, LSTMCell, RNNCell
from msjax.nn.training.boost_options import LEVELS as BOOST_LEVELS
from msjax.nn.training.micro_batches import micro_batches_in
from msjax.nn.training.wrappers import TrainOneStepCell, WithLossCell

__all__ = [
    "auto_mixed_precision", "custom_mixed_precision", "get_white_list", "get_black_list", "build_train_network",
    "LossScaleManager", "FixedLossScaleManager", "DynamicLossScaleManager", "LossScaler", "StaticLossScaler",
    "DynamicLossScaler", "all_finite",
]  # fmt: skip

AMP_WHITE_LIST: list[type] = [
    Conv1d, Conv2d, Conv3d, Conv1dTranspose, Conv2dTranspose, Conv3dTranspose, Dense, LSTMCell, RNNCell, GRUCell,
    ops.Conv2D, ops.Conv3D, ops.Conv2DTranspose, ops.Conv3DTranspose, ops.Conv2DBackpropInput, ops.MatMul,
    ops.BatchMatMul, ops.PReLU, ops.ReLU, ops.Ger,
]  # fmt: skip
AMP_BLACK_LIST: list[type] = [BatchNorm1d, BatchNorm2d, BatchNorm3d, LayerNorm]
_LEVELS = ("O0", "O1", "O2", "O3", "auto")
_HALVES = (dtypes.float16, dtypes.bfloat16)


def get_white_list() -> list[type]:
    """Return the Cells and Primitives that O1 runs in half precision."""
    return list(AMP_WHITE_LIST)


def get_black_list() -> list[type]:
    """Return the Cells that O2 keeps in float32."""
    return list(AMP_BLACK_LIST)


class _OutputTo32(Cell):
    """A network whose results are cast to float32. Its attributes can be read here too."""

    def __init__(self, backbone: Cell) -> None:
        super().__init__(auto_prefix=False)
        self._backbone = backbone

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        return ops.mixed_precision_cast(dtypes.float32, self._backbone(*args, **kwargs))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            return super().__getattr__(name) if name.startswith("_") else getattr(self._backbone, name)


class _InHalf(Primitive):
    """An operator that takes its inputs in half precision, and returns float32."""

    def __init__(self, operator: Primitive, half: dtypes.Type) -> None:
        super().__init__(operator.name)
        self.operator, self.half = operator, half

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = ops.mixed_precision_cast(self.half, (args, kwargs))
        result = setting(precision=self.half).run(self.operator, *args, **kwargs)
        return ops.mixed_precision_cast(dtypes.float32, result)


class _WithFloat32Loss(WithLossCell):
    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(*ops.mixed_precision_cast(dtypes.float32, (self._backbone(data), label)))


def _lower_listed(cell: Cell, listed: tuple[type, ...], half: dtypes.Type) -> None:
    """Run the listed parts in half precision. A Cell that has had `to_float` keeps its choice."""
    if cell._precision is not None:
        return
    if isinstance(cell, listed):
        cell.to_float(half)._result_precision = dtypes.float32
        return
    for name, value in list(vars(cell).items()):
        if isinstance(value, Primitive) and isinstance(value, listed):
            setattr(cell, name, _InHalf(value, half))
    for child in cell.cells():
        _lower_listed(child, listed, half)


def _lower_unlisted(network: Cell, listed: Iterable[type], half: dtypes.Type) -> Cell:
    """Run everything in half precision but the listed Cells, which hand their results on in it."""

    def spare(cell: Cell) -> None:
        for child in cell.cells():
            if issubclass(type(child), tuple(listed)):
                child.to_float(dtypes.float32)._result_precision = half
            else:
                spare(child)

    spare(network.to_float(half))
    return network


def auto_mixed_precision(network: Any, amp_level: str = "O0", dtype: dtypes.Type = dtypes.float16) -> Any:
    """Return `network` computing partly in `dtype`. Its Parameters keep their own dtype.

    O1 lowers the white list, O2 all but the black list, and O3 everything. At "auto" each operator chooses, and
    `network` may be a function.
    """
    if not isinstance(network, Cell) and not (amp_level == "auto" and callable(network)):
        raise bad_type(f"'network' must be a Cell, or at level 'auto' a function, but got {network!r:.80}.")
    check_choice("dtype", dtype, _HALVES)
    if check_choice("amp_level", amp_level, _LEVELS) == "O0":
        return network
    if amp_level == "O1":
        _lower_listed(network, tuple(AMP_WHITE_LIST), dtype)
    elif amp_level != "auto":
        network = _OutputTo32(_lower_unlisted(network, AMP_BLACK_LIST if amp_level == "O2" else (), dtype))
    elif isinstance(network, Cell):
        network._precision = network._precision or Autocast(dtype)
    else:
        network = Autocast(dtype).wrap(network)
    network._amp_level = amp_level
    return network


def _classes(name: str, given: Any, *bases: type) -> tuple[type, ...]:
    for item in check_type(name, given, list):
        if not (isinstance(item, type) and issubclass(item, bases)):
            kinds = " or ".join(base.__name__ for base in bases)
            raise bad_type(f"'{name}' must hold subclasses of {kinds}, but holds {item!r:.80}.")
    return tuple(given)


def custom_mixed_precision(
    network: Cell,
    *,
    white_list: list[type] | None = None,
    black_list: list[type] | None = None,
    dtype: dtypes.Type = dtypes.float16,
) -> Cell:
    """Return `network` as at O1 with this white list, or as at O2 with this black list."""
    check_type("network", network, Cell)
    check_choice("dtype", dtype, _HALVES)
    if (white_list is None) == (black_list is None):
        raise bad_value("exactly one of 'white_list' and 'black_list' must be given.")
    if white_list is None:
        return _OutputTo32(_lower_unlisted(network, _classes("black_list", black_list, Cell), dtype))
    _lower_listed(network, _classes("white_list", white_list, Cell, Primitive), dtype)
    return network


def _settings(level: str, given: dict[str, Any]) -> tuple[dtypes.Type, bool, LossScaleManager | None]:
    """Return the network's dtype, whether the black list is spared, and the manager: as given, or the level's."""
    defaults = {
        "cast_model_type": dtypes.float16 if level in ("O2", "O3") else dtypes.float32,
        "keep_batchnorm_fp32": level == "O2",
        "loss_scale_manager": DynamicLossScaleManager() if level == "O2" else None,
    }
    if unknown := sorted(set(given) - set(defaults)):
        raise bad_value(f"{unknown} are not options. The options are {list(defaults)}.")
    dtype, spares, manager = (defaults | given).values()
    return (
        check_choice("cast_model_type", dtype, (*_HALVES, dtypes.float32)),
        check_bool("keep_batchnorm_fp32", spares),
        check_type("loss_scale_manager", manager, LossScaleManager) if manager else None,  # type: ignore[return-value]
    )


def build_train_network(
    network: Cell, optimizer: Any, loss_fn: Any = None, level: str = "O0", boost_level: str = "O0", **kwargs: Any
) -> TrainOneStepCell:
    """Return a training step for `network`, which is changed to compute at a level of `auto_mixed_precision`.

    The loss stays in float32. O2 also scales it dynamically. The keywords `cast_model_type`, `keep_batchnorm_fp32`
    and `loss_scale_manager` override what the level implies. A `boost_level` above "O0" gives a step of
    `mindspore.boost`, for a network and an optimizer that `AutoBoost` has prepared.
    """
    check_type("network", network, Cell)
    if not (isinstance(optimizer, Cell) and hasattr(optimizer, "parameters")):
        raise bad_type(f"'optimizer' must be an Optimizer, but got {type(optimizer).__name__}.")
    boosts = check_choice("boost_level", boost_level, BOOST_LEVELS) != "O0"
    if check_choice("level", level, _LEVELS) == "auto" and versions.before("amp_auto"):
        level = "O2"
    dtype, spares, manager = _settings(level, kwargs)
    if dtype in _HALVES:
        _lower_unlisted(network, AMP_BLACK_LIST if spares else (), dtype)
    elif level in ("O1", "auto"):
        auto_mixed_precision(network, level)
    if loss_fn is not None:
        if not callable(loss_fn):
            raise bad_type(f"'loss_fn' must be a Cell, but got {loss_fn!r:.80}.")
        lowered = dtype in _HALVES or getattr(network, "_amp_level", "O0") == "auto"
        network = (_WithFloat32Loss if lowered else WithLossCell)(network, loss_fn)
    if manager is not None and (update_cell := manager.get_update_cell()) is not None:
        scaling = BoostTrainOneStepWithLossScaleCell if boosts else TrainOneStepWithLossScaleCell
        return scaling(network, optimizer, update_cell).set_train()
    sens = None if manager is None else manager.get_loss_scale()
    if (parts := micro_batches_in(network)) > 1:  # the step follows their mean, though it returns their sum
        sens = (sens or 1) / parts
    return (BoostTrainOneStepCell if boosts else TrainOneStepCell)(network, optimizer, sens).set_train()
