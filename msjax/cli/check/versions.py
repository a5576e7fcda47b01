"""The calls that mean one thing in MindSpore 1.8 and another in 2.10, and the signs of which a project is for."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection
from dataclasses import dataclass

from msjax.cli.check.calls import arguments, literal, short
from msjax.cli.check.guards import last_name


@dataclass(frozen=True)
class Difference:
    """`applies` takes the names of the arguments given, and the call, and says whether both meanings fit it."""

    old: str
    new: str
    applies: Callable[[Collection[str], ast.Call], bool] = lambda given, call: True


def _without(*settling: str) -> Callable[[Collection[str], ast.Call], bool]:
    return lambda given, call: not any(name in given for name in settling)


def _with(name: str) -> Callable[[Collection[str], ast.Call], bool]:
    return lambda given, call: name in given


def _positional(*counts: int) -> Callable[[Collection[str], ast.Call], bool]:
    return lambda given, call: len(call.args) in counts and not call.keywords


def _each(subjects: str, difference: Difference) -> dict[str, Difference]:
    return dict.fromkeys(subjects.split(), difference)


def _one_axis(given: Collection[str], call: ast.Call) -> bool:
    return len(call.args) == 1 and not call.keywords and not isinstance(call.args[0], (ast.Tuple, ast.List))


def _two_paddings(given: Collection[str], call: ast.Call) -> bool:
    first = [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg == "padding")]
    return any(isinstance(node, (ast.Tuple, ast.List)) and len(node.elts) == 2 for node in first)


def _default_inits(given: Collection[str], call: ast.Call) -> bool:
    return "weight_init" not in given or ("bias_init" not in given and _has_bias(call))


def _default_conv_inits(given: Collection[str], call: ast.Call) -> bool:
    return _default_inits(given, call) if "has_bias" in given else "weight_init" not in given


def _numbers_first(given: Collection[str], call: ast.Call) -> bool:
    """`self.norm(x)` is a layer, and `x.norm(1)` a method of Tensor."""
    return bool(call.args) and isinstance(call.args[0], (ast.Constant, ast.UnaryOp))


def _runs_a_model(given: Collection[str], call: ast.Call) -> bool:
    """`net.eval()` and `net.train(True)` are something else."""
    if "dataset_sink_mode" in given or (call.args and isinstance(literal(call.args[0]), bool)):
        return False
    return bool(call.args or given) and len(call.args) < (4 if last_name(call.func) == "train" else 3)


def _has_bias(call: ast.Call) -> bool:
    return not any(keyword.arg == "has_bias" and literal(keyword.value) is False for keyword in call.keywords)


_INDICES = Difference("Int32 indices", "Int64 indices")
_INITS = "normal(0.01) weights and a zero bias by default", "uniform by fan-in"
CALLS: dict[str, Difference] = {
    **_each(
        "ops.max ops.min",
        Difference("(index, value), along axis 0", "(value, index), over all axes", _without("keep_dims")),
    ),
    "ops.argmin": Difference("along the last axis", "over the flattened input", _without("axis")),
    "ops.std": Difference("(std, mean), unbiased", "std, biased", _without("unbiased", "keep_dims")),
    "ops.split": Difference("(x, axis, count)", "(x, size, axis)", _positional(2, 3)),
    "ops.norm": Difference("(x, axis, p)", "(x, ord, dim)", lambda given, call: len(call.args) > 1),
    "ops.vjp": Difference("(fn, inputs, v) gives gradients", "(fn, *inputs) gives a function", _positional(3)),
    **_each("ops.ArgMaxWithValue ops.ArgMinWithValue", _INDICES),
    "ops.arange": Difference("Int32 from ints", "Int64 from ints", _without("dtype")),
    **_each("ops.div ops.Div ops.reciprocal ops.Reciprocal", Difference("integers stay integers", "Float32")),
    **_each("ops.dropout2d ops.dropout3d", Difference("(output, mask)", "the output")),
    **_each(
        "ops.gather ops.Gather ops.gather_nd ops.GatherNd",
        Difference("an index out of range reads zeros", "it raises IndexError"),
    ),
    **_each(
        "ops.UnsortedSegmentSum ops.unsorted_segment_sum",
        Difference("a segment number out of range is ignored", "it is an error"),
    ),
    **_each(
        "ops.maximum ops.minimum ops.Maximum ops.Minimum",
        Difference("at a tie, one input gets the whole gradient", "each gets half"),
    ),
    "ops.squeeze": Difference("an axis longer than 1 is an error", "it stays", _with("axis")),
    "ops.IsClose": Difference("equal_nan=True", "equal_nan=False", _without("equal_nan")),
    "ops.AdaptiveMaxPool2D": Difference("values", "(values, indices)", _without("return_indices")),
    "ops.ApplyAdagradDA": Difference("returns the weights and both accumulators", "returns the weights"),
    "nn.Dense": Difference(*_INITS, _default_inits),
    **_each(
        "nn.Conv1d nn.Conv2d nn.Conv3d nn.Conv1dTranspose nn.Conv2dTranspose nn.Conv3dTranspose",
        Difference(*_INITS, _default_conv_inits),
    ),
    "nn.BCELoss": Difference('reduction="none"', 'reduction="mean"', _without("reduction")),
    "nn.SGD": Difference("weight_decay decays everything", "it skips gamma and beta", _with("weight_decay")),
    "nn.Adam": Difference("beta1_power and beta2_power are saved with shape [1]", "with shape []"),
    "TruncatedNormal": Difference("cut at two deviations", "cut at -2 and 2", _without("a", "b")),
    "load_param_into_net": Difference("returns the missing names", "returns (missing, unused)"),
    "build_train_network": Difference(
        'level="auto" picks O2 or O3 by device', "it casts operator by operator",
        lambda given, call: any(literal(node) == "auto" for node in [*call.args, *(k.value for k in call.keywords)]),
    ),
    "dataset.Pad": Difference("(a, b) pads left and top by a", "left and right by a", _two_paddings),
}  # fmt: skip
_SECOND_SEED = Difference("seed2 alone counts", "both seeds count")
DEFAULT_MODE = Difference("GRAPH_MODE", "PYNATIVE_MODE")

# The type of a method's object is not known, so these apply if it is a Tensor, Parameter, Cell, Model or Dataset.
METHODS: dict[str, Difference] = {
    "item": Difference("a Tensor", "a Python number"),
    "argmax": _INDICES,
    "argmin": _INDICES,
    **_each("max min", Difference("values", "(values, indices)", _one_axis)),
    "repeat": Difference("repeats elements", "tiles", lambda given, call: len(call.args) == 1 and not call.keywords),
    "norm": Difference("(axis, p)", "(ord, dim)", _numbers_first),
    "bernoulli": Difference("draws with p=0.5", "draws with the tensor as p", _positional(0)),
    "set_data": Difference("another shape is an error", "it is accepted", _without("slice_shape")),
    "register_backward_hook": Difference("the hook gets (name, output's, inputs')", "(cell, inputs', output's)"),
    "flat_map": Difference("the function gets the row", "it gets each column as an argument"),
    "get_lr": Difference("advances global_step", "does not", _positional(0)),
    **_each("train eval", Difference("dataset_sink_mode=True", "dataset_sink_mode=False", _runs_a_model)),
}  # fmt: skip

_OLD_NAMES = frozenset({
    "ms_function", "ms_class", "nn.ResizeBilinear", "nn.GlobalBatchNorm", "nn.MatMul", "ops.ResizeBilinear",
    "ops.ReLUV2", "ops.TensorAdd", "ops.GatherV2", "ops.SameTypeShape", "ops.IsInstance", "ops.BNTrainingReduce",
    "ops.Pack", "ops.Unpack", "ops.Gelu",
})  # fmt: skip
_OLD_MODULES = frozenset({"c_transforms", "py_transforms", "compression"})
_OLD_KEYWORDS = {"ops.max": "keep_dims", "ops.min": "keep_dims", "ops.split": "output_num", "ops.interpolate": "sizes"}
_NEW_NAMES = frozenset({
    "jit", "jit_class", "set_device", "value_and_grad", "get_grad", "lazy_inline", "all_finite", "StaticLossScaler",
    "DynamicLossScaler", "bfloat16", "ops.cat", "ops.clamp", "ops.randn", "ops.permute", "ops.unsqueeze", "ops.where",
    "nn.MultiheadAttention",
})  # fmt: skip
_NEW_MODULES = frozenset({"mint", "hal", "runtime", "device_context", "experimental"})
_NEW_KEYWORDS = {"nn.Dropout": "p", "ops.max": "keepdims", "ops.min": "keepdims", "ops.interpolate": "size"}


def of_call(path: str, call: ast.Call) -> Difference | None:
    name = short(path)
    if name.startswith("ops.") and {"seed", "seed2"} <= {keyword.arg for keyword in call.keywords}:
        return _SECOND_SEED
    found = CALLS.get(name)
    return found if found and found.applies(arguments(path, call), call) else None


def of_method(name: str, call: ast.Call) -> Difference | None:
    found = METHODS.get(name)
    return found if found and found.applies([keyword.arg or "" for keyword in call.keywords], call) else None


def evidence(path: str, call: ast.Call | None) -> tuple[str, str] | None:
    """Return the value of MSJAX_API that a use points to, and the part of it that does."""
    name, parts = short(path), path.split(".")
    keywords = [keyword.arg for keyword in call.keywords] if call else []
    for version, known, modules, telling in (
        ("2.10", _NEW_NAMES, _NEW_MODULES.intersection(parts[1:2]), _NEW_KEYWORDS),
        ("1.8", _OLD_NAMES, _OLD_MODULES.intersection(parts), _OLD_KEYWORDS),
    ):
        if name in known or modules:
            return version, min(modules, default=name)
        if telling.get(name, "") in keywords:
            return version, f"{name}({telling[name]}=)"
    return None
