"""Finding, in a program's text, the calls that the table of differences between releases speaks of."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection

from msjax.base.versions import DIFFERENCES
from msjax.cli.check.calls import arguments, literal
from msjax.cli.check.guards import last_name
from msjax.compat.lifetimes import short

# Takes the names of the arguments given, and the call, and says whether both meanings fit it.
_Test = Callable[[Collection[str], ast.Call], bool]


def _without(*settling: str) -> _Test:
    return lambda given, call: not any(name in given for name in settling)


def _with(name: str) -> _Test:
    return lambda given, call: name in given


def _positional(*counts: int) -> _Test:
    return lambda given, call: len(call.args) in counts and not call.keywords


def _each(subjects: str, difference: str, applies: _Test = lambda given, call: True) -> dict[str, tuple[str, _Test]]:
    return dict.fromkeys(subjects.split(), (difference, applies))


def _names_auto(given: Collection[str], call: ast.Call) -> bool:
    return any(literal(node) == "auto" for node in [*call.args, *(keyword.value for keyword in call.keywords)])


def _counts(given: Collection[str], call: ast.Call) -> bool:
    """`self.repeat(x)` is a layer."""
    return _positional(1, 2)(given, call) and last_name(getattr(call.func, "value", call)) != "self"


def _in_order(given: Collection[str], call: ast.Call) -> bool:
    return [literal(node) for node in call.args] == [0, 1]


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


CALLS = {
    **_each("ops.max ops.min", "max_pair", _without("keep_dims")),
    **_each("ops.argmin", "argmin_axis", _without("axis")),
    **_each("ops.argmax", "argmax_dtype"),
    **_each("ops.std", "std", _without("unbiased", "keep_dims")),
    **_each("ops.split", "split", _positional(2, 3)),
    **_each("ops.norm", "norm", lambda given, call: len(call.args) > 1),
    **_each("ops.vjp", "vjp", _positional(3)),
    **_each("ops.ArgMaxWithValue ops.ArgMinWithValue", "index_dtype"),
    **_each("ops.arange", "arange_dtype", _without("dtype")),
    **_each("ops.div ops.Div ops.Reciprocal", "integer_division", _without("rounding_mode")),
    **_each("ops.reciprocal", "reciprocal"),
    **_each("ops.scalar_div", "scalar_div"),
    **_each("ops.dropout2d ops.dropout3d", "channel_dropout", _without("training")),
    **_each("ops.gather ops.Gather ops.gather_nd ops.GatherNd", "gather_range"),
    **_each("ops.UnsortedSegmentSum ops.unsorted_segment_sum", "segment_range"),
    **_each("ops.maximum ops.minimum ops.Maximum ops.Minimum", "tie_gradient"),
    **_each("ops.standard_normal ops.standard_laplace", "seeded_functions", _with("seed")),
    **_each("ops.squeeze", "squeeze", _with("axis")),
    **_each("ops.IsClose", "equal_nan", _without("equal_nan")),
    **_each("ops.AdaptiveMaxPool2D", "adaptive_indices", _without("return_indices")),
    **_each("ops.ApplyAdagradDA", "adagrad_da"),
    **_each("nn.Dense", "default_inits", _default_inits),
    **_each("nn.Conv1d nn.Conv2d nn.Conv3d", "default_inits", _default_conv_inits),
    **_each("nn.Conv1dTranspose nn.Conv2dTranspose nn.Conv3dTranspose", "default_inits", _default_conv_inits),
    **_each("nn.BCELoss", "bce_reduction", _without("reduction")),
    **_each("nn.SGD", "sgd_decay", _with("weight_decay")),
    **_each("nn.Adam", "adam_powers"),
    **_each("TruncatedNormal", "truncated_normal", _without("a", "b")),
    **_each("load_param_into_net", "load_result"),
    **_each("build_train_network", "amp_auto", _names_auto),
    **_each("dataset.Pad", "padding_pair", _two_paddings),
}
# The type of a method's object is not known, so these apply if it is a Tensor, Parameter, Cell, Model or Dataset.
METHODS = {
    **_each("item", "item"),
    **_each("argmax", "argmax_dtype"),
    **_each("max min", "max_method", _one_axis),
    **_each("repeat", "repeat", _counts),
    **_each("transpose", "transpose", _in_order),
    **_each("norm", "norm", _numbers_first),
    **_each("bernoulli", "bernoulli", _positional(0)),
    **_each("set_data", "set_data", _without("slice_shape")),
    **_each("register_forward_hook register_forward_pre_hook", "forward_hook"),
    **_each("register_backward_hook", "backward_hook"),
    **_each("flat_map", "flat_map"),
    **_each("get_lr", "get_lr", _positional(0)),
    **_each("train eval", "sink_mode", _runs_a_model),
}


def _open(found: tuple[str, _Test], given: Collection[str], call: ast.Call) -> str | None:
    difference, applies = found
    is_settled = any(keyword.arg in DIFFERENCES[difference].settling.split() for keyword in call.keywords)
    return difference if not is_settled and applies(given, call) else None


def of_call(path: str, call: ast.Call) -> str | None:
    """Return the name of the difference that a call's arguments leave open, if there is one."""
    name = short(path)
    if name.startswith("ops.") and {"seed", "seed2"} <= {keyword.arg for keyword in call.keywords}:
        return "second_seed"
    return _open(CALLS[name], arguments(path, call), call) if name in CALLS else None


def of_method(name: str, call: ast.Call) -> str | None:
    return _open(METHODS[name], [keyword.arg or "" for keyword in call.keywords], call)
