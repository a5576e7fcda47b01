"""The release of MindSpore that msjax follows, and the table of what differs between releases."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from msjax.base.errors import culprit, user_keywords

RELEASES = tuple(f"{major}.{minor}" for major in (1, 2) for minor in range(11))
LATEST = RELEASES[-1]


class Difference(NamedTuple):
    """Something with the meaning `old` from `since` until just before `release`, and otherwise `new`."""

    release: str
    subject: str
    old: str
    new: str
    refused: str = ""  # the functions, methods and operators that raise rather than guess; see `before`
    settling: str = ""  # their keywords that only the new form has
    since: str = RELEASES[0]


DIFFERENCES = {
    "flat_map": Difference("1.8", "`Dataset.flat_map`'s function", "gets the row", "gets each column as an argument"),
    "segment_range": Difference("1.9", "A segment number out of range", "is ignored", "is an error, except on a GPU"),
    "truncated_normal": Difference("1.9", "`TruncatedNormal(sigma)`", "cut at two deviations", "cut at -2 and 2"),
    "default_mode": Difference("2.0", "The default mode", "GRAPH_MODE", "PYNATIVE_MODE", since="1.3"),
    "max_pair": Difference(
        "2.0", "`ops.max`, `ops.min`", "(index, value) along axis 0", "(value, index) over all axes", "max min",
        "keepdims initial where",
    ),
    "argmin_axis": Difference("2.0", "`ops.argmin(x)`", "along the last axis", "flattened", "argmin", "keepdims"),
    "std": Difference("2.0", "`ops.std(x)`", "(std, mean), unbiased", "std, biased", "std", "ddof keepdims"),
    "split": Difference(
        "2.0", "`ops.split(x, a, b)`", "axis, count", "size, axis", "split", "split_size_or_sections axis"
    ),
    "norm": Difference("2.0", "`ops.norm(x, a, b)`, `x.norm(a, b)`", "axis, p", "ord, dim", "norm", "ord dim keepdim"),
    "vjp": Difference("2.0", "`vjp(fn, a, b)`", "inputs and `v`, for gradients", "two inputs, for a function", "vjp"),
    "channel_dropout": Difference(
        "2.0", "`ops.dropout2d`, `ops.dropout3d`", "(output, mask)", "the output", "dropout2d dropout3d", "training"
    ),
    "padding_pair": Difference(
        "2.0", "A padding `(a, b)` of an image", "`a` left and top", "`a` left and right", "Pad RandomCrop",
        since="1.2",
    ),
    "reciprocal": Difference("2.0", "`ops.reciprocal` of integers", "integers", "Float32"),
    "scalar_div": Difference("2.0", "`ops.scalar_div` of two ints", "truncates", "a float"),
    "argmax_dtype": Difference("2.0", "`ops.argmax`, `x.argmax`", "Int32", "Int64"),
    "arange_dtype": Difference("2.0", "`ops.arange` of ints", "Int32", "Int64"),
    "adaptive_indices": Difference("2.0", "`ops.AdaptiveMaxPool2D` gives", "values", "(values, indices)"),
    "seeded_functions": Difference(
        "2.0", "`standard_normal` and `standard_laplace` with a seed", "start afresh at each call", "draw on"
    ),
    "tie_gradient": Difference("2.0", "The gradient of `maximum` at a tie", "all to one input", "half each"),
    "dict_gradient": Difference("2.0", "The gradient of a dict or list", "a tuple", "a dict or list"),
    "graph_numbers": Difference("2.0", "A number that a graph computes at run time", "a Tensor", "a Python number"),
    "bce_reduction": Difference("2.0", "`nn.BCELoss()`", "no reduction", "the mean"),
    "adam_powers": Difference("2.0", "Adam's `beta1_power` and `beta2_power`", "shape `[1]`", "shape `[]`"),
    "load_result": Difference("2.0", "`load_param_into_net` returns", "the missing names", "(missing, unused)"),
    "numpy_strings": Difference("2.0", "A dataset's strings with `output_numpy`", "UTF-8 bytes", "str"),
    "sink_mode": Difference("2.0", "`Model`'s `dataset_sink_mode`", "True by default", "False by default"),
    "default_inits": Difference(
        "2.1", "Dense and Conv by default", "normal(0.01) weights and a zero bias", "uniform by fan-in, the bias too"
    ),
    "integer_sum": Difference("2.2", "The sum of Int32", "Int32", "Int64"),
    "gather_range": Difference("2.2", "A gather's index out of range", "reads zeros", "is an error, except on a GPU"),
    "second_seed": Difference("2.2", "A random operator with `seed2`", "`seed2` alone counts", "both seeds count"),
    "sgd_decay": Difference("2.2", "`nn.SGD`'s `weight_decay`", "decays everything", "skips `gamma` and `beta`"),
    "get_lr": Difference("2.2", "`get_lr()` with a schedule", "advances `global_step`", "only reads it", "get_lr"),
    "integer_division": Difference(
        "2.3", "`/`, `ops.div` and `Reciprocal` of integers", "integers, truncated", "Float32", "div Div"
    ),
    "index_dtype": Difference("2.3", "Indices from `ops.max`, `ArgMaxWithValue` and their like", "Int32", "Int64"),
    "item": Difference("2.3", "`x.item()`", "a Tensor", "a Python number"),
    "adagrad_da": Difference("2.3", "`ApplyAdagradDA` returns", "the weights and both accumulators", "the weights"),
    "forward_hook": Difference("2.3", "A forward hook's first argument", "the Cell's name and id", "the Cell"),
    "record_bytes": Difference("2.3", "A MindRecord's `bytes` field", "a vector of uint8", "one byte string"),
    "numpy_aliases": Difference("2.3", "`np.float`, `np.int` and their like", "exist", "as the installed NumPy has it"),
    "backward_hook": Difference(
        "2.4", "A Cell's backward hook gets", "(name, output's gradient, inputs')", "(cell, inputs', output's)",
        "register_backward_hook",
    ),
    "amp_auto": Difference("2.4", '`build_train_network(level="auto")`', "O2", "casts operator by operator"),
    "max_method": Difference("2.5", "`x.max(1)`, `x.min(1)`", "values", "(values, indices)", "max min", "dim keepdim"),
    "transpose": Difference(
        "2.5", "`x.transpose(0, 1)` of a matrix", "keeps the order", "swaps the axes", "transpose", "dim0 dim1"
    ),
    "squeeze": Difference("2.5", "Squeezing an axis longer than 1", "is an error", "leaves it"),
    "repeated_axes": Difference("2.5", "An axis given twice to a Reduce operator", "counts once", "is an error"),
    "equal_nan": Difference("2.5", "`IsClose`'s `equal_nan`", "True by default", "False by default"),
    "set_data": Difference("2.5", "`set_data` with another shape", "is an error", "is accepted"),
    "repeat": Difference("2.6", "`x.repeat(2)`", "repeats each element", "tiles", "repeat"),
    "bernoulli": Difference(
        "2.6", "`x.bernoulli()`", "draws with p=0.5", "draws with `x` as p", "bernoulli", "generator"
    ),
    "graph_in_place": Difference("2.8", "`x += y` in a graph", "makes a new Tensor", "writes into `x`"),
    "parameter_data": Difference("2.8", "`Parameter.data`", "the Parameter", "a Tensor with no gradient"),
    "string_columns": Difference("2.8", "A dataset's column of strings", "a Tensor", "a NumPy array"),
    "numpy_1": Difference("2.10", "`np.Inf`, `np.product` and their like", "exist", "as the installed NumPy has it"),
}  # fmt: skip


def span(first: str = RELEASES[0], end: str | None = None) -> frozenset[str]:
    """Return the releases from `first` until just before `end`, or until the latest."""
    return frozenset(RELEASES[RELEASES.index(first) : RELEASES.index(end) if end else None])


def _chosen(setting: str) -> tuple[str, str]:
    found = re.fullmatch(r"(\d+\.\d+)(\.\d+)?", setting.strip() or LATEST, re.ASCII)
    if found is None or found[1] not in RELEASES:
        raise ValueError(
            f"MSJAX_API={setting!r} is not a release of MindSpore that msjax follows. Set it to one from "
            f"{RELEASES[0]} to {LATEST}, such as 1.8 or 2.2.14, or unset it."
        )
    return found[1], found[2] or ".0"


OLD_IN = {name: span(row.since, row.release) for name, row in DIFFERENCES.items()}
is_chosen = bool(os.environ.get("MSJAX_API", "").strip())
version, _patch = _chosen(os.environ.get("MSJAX_API", ""))
# With no release chosen: the names that the program has imported and the latest lacks, and the releases that had each.
dropped: dict[str, frozenset[str]] = {}


def full_version() -> str:
    """Return `mindspore.__version__`."""
    return version + _patch


def before(name: str, matters: Callable[[], bool] = lambda: True) -> bool:
    """Whether a difference has its old meaning. Ask in functions and layers, never in a kernel, whose trace is cached.

    This raises if the program made the call itself, chose no release, and has imported a name from the time of the old
    meaning. So ask only once the arguments have left both meanings open, or say by `matters` whether they have.
    """
    if dropped and (row := DIFFERENCES[name]).refused:
        sign = next((path for path, releases in dropped.copy().items() if releases & OLD_IN[name]), None)
        if sign and matters() and culprit() in row.refused.split() and not user_keywords() & {*row.settling.split()}:
            raise RuntimeError(
                f"This call has two meanings. {described(name)}. The program uses {sign}, which MindSpore {LATEST} "
                "has dropped, so msjax cannot tell which is meant. Set MSJAX_API to the release that the program was "
                f"written for, such as MSJAX_API=1.8, or to {LATEST}. `msjax check` suggests one."
            )
    return version in OLD_IN[name]


def described(name: str) -> str:
    """Return a difference as one line of plain text."""
    row = DIFFERENCES[name]
    start = "" if row.since == RELEASES[0] else f"from {row.since} and "
    return f"{row.subject}, {start}before {row.release}: {row.old}; since then: {row.new}".replace("`", "")


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "") not in ("", "0")
