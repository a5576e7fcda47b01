"""Putting saved values into a network: which goes where, and whether it fits."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from msjax import log
from msjax.base import dtypes, versions
from msjax.base.checks import check_bool, check_type
from msjax.base.errors import named, unsupported
from msjax.core.parameter import Parameter
from msjax.core.parts import in_parts, take_parts
from msjax.core.state import transaction
from msjax.core.tensor import Tensor, wrap
from msjax.nn.cell.cell import Cell
from msjax.runtime import devices
from msjax.runtime.processes import global_arrays
from msjax.runtime.processes.global_arrays import is_cut
from msjax.train.checkpoint.part_files import check_own, joined

__all__ = ["load_param_into_net"]

# What MindSpore's optimizers and training wrappers put before a Parameter's name, and what they name for themselves.
_STATE = re.compile(
    r"(?<![^.])(?:(?:accu_grads|accum|accum_update|adam_[mv]|ax_?|grad_accumulation|exp_inf|lamb_[mv]|mean_grad"
    r"|mean_square|moment[12s]?|momentum_buf|prev|stat|step_size|vhat)\.|(?:max_)?exp_avg|mu_|eta_"
    r"|(?:beta[12]_power|global_step|learning_rate|momentum|scale_sense)$)"
)


class Plan(NamedTuple):
    """The saved name that each Parameter takes, and the names left over on either side."""

    sources: dict[Parameter, str]
    missing: list[str]
    unused: list[str]


def stored_names(net: Cell) -> dict[Parameter, str]:
    """Return the name of each Parameter in a checkpoint: its own, or its attribute path if another has that too."""
    paths = list(net.parameters_and_names())
    uses = Counter(parameter.name for _, parameter in paths)
    return {parameter: parameter.name if uses[parameter.name] == 1 else path for path, parameter in paths}


def _prefixed(missing: dict[Parameter, str], names: Collection[str]) -> dict[Parameter, str]:
    """Match Parameters to longer names. The first match fixes a prefix, which then serves every Parameter it can.

    No prefix may mark an optimizer's state. A user's optimizer shows by saving "its_word.NAME" beside "NAME".
    """
    wanted = set(missing.values())
    copies = {word for word, _, rest in (name.partition(".") for name in names) if rest in names}
    prefixes: dict[str, list[str]] = {}
    reached: dict[str, list[str]] = {}
    for name in names:
        if name.partition(".")[0] in copies or (name.startswith("linear.") and f"moments.{name[7:]}" in names):
            continue  # the second is FTRL's, whose word is also a common name for a layer
        state = _STATE.search(name)
        for cut in range(1, state.start() + 1 if state else len(name)):
            if name[cut:] in wanted:
                prefixes.setdefault(name[cut:], []).append(name[:cut])
                reached.setdefault(name[:cut], []).append(name[cut:])
    found: dict[str, str] = {}
    for name in missing.values():
        if name not in found and name in prefixes:
            prefix = prefixes[name][0]
            log.warning("Loading Parameters from names that begin with '%s', as if they did not.", prefix)
            for short in reached[prefix]:
                found.setdefault(short, prefix + short)
    return {parameter: found[name] for parameter, name in missing.items() if name in found}


def _without_last_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return _without_last_ones(shape[:-1]) if shape[-1:] == (1,) else shape


def _check_fit(parameter: Parameter, name: str, saved: Any, strict: bool) -> None:
    """`saved` is anything with a shape and a NumPy dtype."""
    if _without_last_ones(saved.shape) != _without_last_ones(parameter.shape):
        problem = f"'{parameter.name}' has shape {parameter.shape}, but the saved '{name}' has shape {saved.shape}"
    else:
        kinds = dtypes.to_numpy(dtypes.from_numpy(saved.dtype)), parameter._value.dtype
        alike = any(all(jnp.issubdtype(k, family) for k in kinds) for family in (jnp.floating, jnp.signedinteger))
        if kinds[0] == kinds[1] or (alike and not strict):
            return
        problem = f"'{parameter.name}' is {parameter.dtype}, but the saved '{name}' is {dtypes.from_numpy(saved.dtype)}"
    raise named(RuntimeError, f"{problem}. No Parameter was changed. Leave that name out, or change the network.")


def plan(net: Cell, saved: Mapping[str, Any], strict: bool) -> Plan:
    """Decide all that loading would do, and raise if any of it cannot be done. A value that is no tensor is None."""
    tensors = {name: value for name, value in saved.items() if value is not None}
    sources, missing = {}, {}
    for parameter, name in stored_names(net).items():
        if name in tensors or parameter.name in tensors:
            sources[parameter] = name if name in tensors else parameter.name
        elif not name.startswith("accu_grads"):  # gradient accumulators, which MindSpore does not expect to find
            missing[parameter] = name
    used = set(sources.values())
    if missing and not strict:
        sources |= _prefixed(missing, tensors)
    for parameter, name in sources.items():
        _check_fit(parameter, name, tensors[name], strict)
    absent = [name for parameter, name in missing.items() if parameter not in sources]
    if absent:
        log.warning("%d Parameters of the network have no saved value, and keep their own: %s", len(absent), absent)
    return Plan(sources, absent, [name for name in saved if name not in used])


def assign(parameter: Parameter, value: Tensor) -> None:
    """Write a value that fits. It is shared as it is or converted on the host, so nothing is compiled."""
    if is_cut(array := value._value) and value.shape == parameter.shape:
        own = array.addressable_data(0)
        own = own if value.dtype == parameter.dtype else np.array(own, parameter._value.dtype)
        take_parts(parameter, global_arrays.from_part(own, array.sharding, array.shape))
        return
    if (value.shape, value.dtype) != (parameter.shape, parameter.dtype):
        array = np.array(value._concrete("loading a Parameter"), parameter._value.dtype)
        value = wrap(devices.put(array.reshape(parameter.shape)))
    parameter.assign_value(value)


def check_whole_network(remove_redundancy: Any) -> None:
    if check_bool("remove_redundancy", remove_redundancy):
        raise unsupported("remove_redundancy=True, which spreads one checkpoint over the devices")


def load_param_into_net(
    net: Cell, parameter_dict: dict[str, Any], strict_load: bool = False, remove_redundancy: bool = False
) -> Any:
    """Write values into the Parameters of those names: all of them, or on an error none.

    Returns the Parameters' names that had no value and the names that no Parameter has, or in 1.x only the first.
    Unless `strict_load`, a saved name may have a prefix, and floats or signed integers may differ in width.

    Args:
        net: A Cell. A Parameter that has no value here keeps its own, with a warning.
        parameter_dict: From names to Parameters or Tensors, as `load_checkpoint` returns. Each has the shape of the
            Parameter that it is for.

    >>> net = nn.Dense(2, 1, has_bias=False)
    >>> ms.load_param_into_net(net, {"weight": ms.Parameter(Tensor([[3.0, 4.0]]))})
    ([], [])
    >>> net.weight.tolist()
    [[3.0, 4.0]]
    """
    check_type("net", net, Cell)
    check_whole_network(remove_redundancy)
    for name, value in check_type("parameter_dict", parameter_dict, dict).items():
        check_type(check_type("name", name, str), value, Tensor, str, list)
    parts = {name: x._part for name, x in parameter_dict.items() if isinstance(x, Parameter) and x._part is not None}
    check_own(parts)
    given = parameter_dict | {name: joined(part, parameter_dict[name]._value) for name, part in parts.items()}
    saved = {name: value._value if isinstance(value, Tensor) else None for name, value in given.items()}
    decided = plan(net, saved, check_bool("strict_load", strict_load))
    values = {  # they may be the net's own
        name: in_parts(saved[name]) if is_cut(saved[name]) else given[name].value() for name in decided.sources.values()
    }
    with transaction():
        for parameter, name in decided.sources.items():
            assign(parameter, values[name])
    return decided.missing if versions.before("load_result") else (decided.missing, decided.unused)


def _update_param(param: Parameter, new_param: Tensor, strict_load: bool = False) -> None:
    """Load one Parameter. Programs import this from `train.serialization`."""
    _check_fit(param, param.name, new_param._value, strict_load)
    assign(param, new_param)
