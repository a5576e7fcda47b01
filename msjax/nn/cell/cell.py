"""Cell: the base of every layer and network."""

from __future__ import annotations

import functools
import textwrap
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from msjax.base import dtypes
from msjax.base.boxes import is_traced
from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import Unstageable, bad_type, hide_own_frames, missing
from msjax.core.guards import Watched, same
from msjax.core.parameter import UNNAMED, Parameter, ParameterTuple
from msjax.core.parts import layout_dict
from msjax.core.sharding import Plan, plan_for
from msjax.core.state import current, read, setting, touch, watch
from msjax.core.tensor import Tensor
from msjax.nn.cell import describing, hooks, storage
from msjax.nn.cell import state_dict as state_dicts
from msjax.nn.cell.hooks import HookHandle
from msjax.ops.array.cast import Cast
from msjax.ops.graph.higher_order import mixed_precision_cast
from msjax.runtime import context, parallel_context
from msjax.transforms.autodiff.custom_gradient import with_bprop
from msjax.transforms.compiled import programs_of
from msjax.transforms.graphs import by_syntax_level
from msjax.transforms.jit import JitConfig, check_signature
from msjax.transforms.program import traceable
from msjax.transforms.recompute import checkpointed
from msjax.transforms.sharded.gradients import with_partial_sums
from msjax.transforms.structure import call_with_tensors, flatten

_PRECISION_FLAGS = {"fp16": dtypes.float16, "bf16": dtypes.bfloat16, "fp32": dtypes.float32}


class _NewCast:
    """Gives the `ops.Cast` that libraries expect every Cell to hold, unless the Cell has assigned its own."""

    def __get__(self, cell: object, owner: type | None = None) -> Cast:
        return Cast()


class Cell(Watched):
    """A computation with state. A subclass assigns Parameters and Cells as attributes, and defines `construct`.

    Call `super().__init__()` before assigning any. A new Cell is in evaluation mode until `set_train()`.
    `trainable_params()` lists the Parameters of it and all below it, for an optimizer.

    Args:
        auto_prefix: Whether the Parameters of a child are renamed to their path, such as `head.weight`.
        flags: Attributes to set, as by `add_flags`.

    >>> class Net(nn.Cell):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.head = nn.Dense(3, 2)
    ...
    ...     def construct(self, x):
    ...         return ops.relu(self.head(x))
    >>> net = Net()
    >>> net(ops.ones((5, 3))).shape
    (5, 2)
    >>> [weight.name for weight in net.trainable_params()]
    ['head.weight', 'head.bias']
    """

    _params: dict[str, Parameter | None]
    _cells: dict[str, Any]
    _unwatched = frozenset({"_training", "phase", "requires_grad", "_programs", "_names_checked"})
    _watched_containers: tuple[str, ...] = ("_params", "_cells")
    _training = False
    _recomputes = False
    _shard_plan: Plan | None = None
    _precision: Any = None  # the dtype of `to_float`, or an `Autocast`
    _result_precision: dtypes.Type | None = None
    _declared_inputs: tuple[Any, ...] | None = None
    _amp_level = ""
    _auto_prefix = True
    _names_checked = False
    _hooks: tuple[HookHandle, ...] = ()
    _persistence: Mapping[str, bool] = {}  # of each buffer, whose value is an ordinary attribute
    _param_prefix = ""
    _scope: str | None = None
    cell_type: str | None = None
    pipeline_stage: int | None = None
    bprop_debug = False
    requires_grad = False
    phase = "train"
    cast: Any = _NewCast()

    def __init__(self, auto_prefix: bool = True, flags: dict[str, Any] | None = None) -> None:
        vars(self).update(_params={}, _cells={}, _flags={}, _auto_prefix=auto_prefix)
        self.add_flags(**(flags or {}))

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Call the Cell itself, so that its mode and hooks apply."""
        raise NotImplementedError(f"{type(self).__name__} must define construct().")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._declared_inputs is not None:
            check_signature(self._declared_inputs, args)
        if not self._names_checked and current.scope is None:
            vars(self)["_names_checked"] = True
            if self._repeated_names():  # MindSpore, too, settles a clash at the first call
                self.update_parameters_name()
        try:
            if context.options["mode"] == context.GRAPH_MODE and current.graph is None:
                return self.compile_and_run(*args, **kwargs)
            return self._run(*args, **kwargs)
        except Exception as error:
            describing.note_place(error, self)
            hide_own_frames(error)
            raise

    def infer_param_pipeline_stage(self) -> list[Parameter]:
        """Return the Parameters that this rank trains in a pipeline: all, since every rank runs every layer."""
        return self.trainable_params()

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Trace the Cell for these inputs without running it, so that its errors show now."""
        programs_of(self).prepare(self._run, args, kwargs)

    def compile_and_run(self, *args: Any, **kwargs: Any) -> Any:
        """Run compiled, whatever the mode."""
        level = vars(self).get("jit_config_dict", {}).get("jit_syntax_level", "")
        return by_syntax_level(programs_of(self).call(self._run, args, kwargs), level)

    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        watch(self)
        forward = traceable(self.construct)
        if self._precision is not None:
            forward = functools.partial(self._run_in_precision, forward)
        if self._shard_plan is not None:
            forward = functools.partial(self._shard_plan.run, forward)
        if self._recomputes:
            forward = functools.partial(checkpointed, forward)
        if hasattr(type(self), "bprop") or "bprop" in vars(self):
            forward = functools.partial(self._run_with_bprop, forward)
        return hooks.run_with_hooks(self, forward, args, kwargs) if self._hooks else forward(*args, **kwargs)

    def _run_in_precision(self, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(setting(precision=self._precision).run, forward)
        if isinstance(self._precision, dtypes.Type):
            result = call_with_tensors(functools.partial(mixed_precision_cast, self._precision), run, args, kwargs)
        else:
            result = run(*args, **kwargs)
        return result if self._result_precision is None else mixed_precision_cast(self._result_precision, result)

    def _run_with_bprop(self, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        weights = vars(self).get("internal_params") or self.trainable_params()
        name = f"{type(self).__name__}.bprop"
        run = functools.partial(with_bprop, bprop=self.bprop, args=args, weights=weights, name=name)  # type: ignore[attr-defined]
        forward = functools.partial(forward, **kwargs)
        return with_partial_sums(run, forward) if parallel_context.is_automatic() else run(forward)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if hasattr(type(self), name):  # a property failed, so let its own error through
                return object.__getattribute__(self, name)
            if name in ("_params", "_cells"):
                raise AttributeError(f"{type(self).__name__}.__init__ must call super().__init__() first.")
            message = (
                f"'{type(self).__name__}' has no attribute '{name}'. If it is MindSpore's, {missing('Cell.' + name)}"
            )
            raise AttributeError(message, name=name, obj=self)

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name, self)
        if old is value:
            return
        if isinstance(old, Parameter) and isinstance(value, Tensor) and (current.scope or not value._is_state):
            old.set_data(value, slice_shape=True)
        elif isinstance(old, Parameter) and isinstance(value, (int, float)):
            old.set_data(value)
        elif isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
        elif not same(old, value):
            self._assign(name, old, value)

    def _assign(self, name: str, old: Any, value: Any) -> None:
        touch(self)
        if current.scope is not None and id(self) not in current.scope.compilation.guards.made:
            _publish(name, value)
        if isinstance(old, Parameter) and not (value is None or isinstance(value, Parameter)):
            raise TypeError(f"'{name}' is a Parameter, so it takes a Parameter or Tensor, but got {value!r:.80}.")
        self._forget(name, old)
        if isinstance(value, Parameter):
            self.insert_param_to_cell(name, value, check_name_contain_dot=False)
        elif isinstance(value, Cell):
            self._cells[name] = value
            if self._auto_prefix:
                value.update_parameters_name(f"{name}.")
        elif isinstance(value, (tuple, list)) and value and all(isinstance(item, Parameter) for item in value):
            self._adopt(value)
        vars(self)[name] = value

    def _adopt(self, parameters: tuple[Parameter, ...] | list[Parameter]) -> None:
        """Name the Parameters of a sequence. As in MindSpore, only a ParameterTuple makes them the Cell's own."""
        for parameter in parameters:
            if parameter.name == UNNAMED:
                vars(self)["_unnamed"] = number = vars(self).get("_unnamed", 0) + 1
                parameter.name = f"{UNNAMED}${number}"
            if isinstance(parameters, ParameterTuple):
                key = parameter.name
                while self._params.setdefault(key, parameter) is not parameter:  # as when two networks are alike
                    key += "$"

    def _forget(self, name: str, old: Any) -> None:
        if isinstance(old, ParameterTuple):
            gone = set(old) - {item for item in vars(self).values() if isinstance(item, Parameter)}
            vars(self)["_params"] = {key: item for key, item in self._params.items() if item not in gone}
        elif isinstance(old, Parameter):
            self._params[name] = None  # its place in the order is kept for a successor
        elif isinstance(old, Cell) and old is not self:
            self._cells[name] = None

    def __delattr__(self, name: str) -> None:
        self._forget(name, vars(self).get(name))
        object.__delattr__(self, name)

    @property
    def training(self) -> bool:
        watch(self, "_training")
        return self._training

    @training.setter
    def training(self, mode: bool) -> None:
        touch(self)
        if mode != self.training:
            vars(self)["_training"] = mode

    @property
    def cls_name(self) -> str:
        return type(self).__name__

    def set_train(self, mode: bool = True) -> Self:
        """Switch this Cell and all below it to training, or to inference."""
        for _, cell in self.cells_and_names():
            cell.training = mode
            vars(cell)["phase"] = "train" if mode else "predict"
        return self

    def to_float(self, dst_type: dtypes.Type) -> Self:
        """Compute in `dst_type` here and below. Inputs and Parameters are cast on use, and keep their own dtype."""
        check_choice("dst_type", dst_type, (dtypes.float16, dtypes.bfloat16, dtypes.float32))
        for _, cell in self.cells_and_names():
            cell.add_flags(**{flag: dtype is dst_type for flag, dtype in _PRECISION_FLAGS.items()})
        return self

    def set_grad(self, requires_grad: bool = True) -> Self:
        """Store the flag. A gradient can be taken of any Cell without it."""
        vars(self)["requires_grad"] = requires_grad
        return self

    def add_flags(self, **flags: Any) -> Self:
        """Set attributes by name, and list them in `get_flags`. The flags fp16, bf16 and fp32 act as `to_float`."""
        for name, value in flags.items():
            vars(self).setdefault("_flags", {})[name] = value
            setattr(self, name, value)
            if name in _PRECISION_FLAGS and (value or self._precision is _PRECISION_FLAGS[name]):
                self._precision = _PRECISION_FLAGS[name] if value else None
        return self

    def add_flags_recursive(self, **flags: Any) -> Self:
        return self.apply(lambda cell: cell.add_flags(**flags))

    def get_flags(self) -> dict[str, Any]:
        return dict(vars(self).get("_flags", {}))

    def set_inputs(self, *inputs: Any) -> None:
        """Declare the inputs, with None for an axis of any size. Each size that then occurs is compiled once."""
        vars(self)["_declared_inputs"] = inputs

    def get_inputs(self) -> tuple[Any, ...] | None:
        return self._declared_inputs

    def set_jit_config(self, jit_config: JitConfig) -> None:
        """Store options of MindSpore's compiler. Only `jit_syntax_level` has an effect."""
        vars(self)["jit_config_dict"] = check_type("jit_config", jit_config, JitConfig).jit_config_dict

    @property
    def _has_config_recompute(self) -> bool:
        """Whether `recompute` has been called, which libraries ask before they call it."""
        return self._recomputes

    def recompute(self, **kwargs: Any) -> None:
        """Keep none of this Cell's intermediate values for the backward pass, and compute them again there."""
        for name, value in kwargs.items():
            if name not in ("mp_comm_recompute", "parallel_optimizer_comm_recompute", "recompute_slice_activation"):
                raise ValueError(f"For 'recompute', {name!r} is not an option.")
            check_bool(name, value)
        self._recomputes = True

    def shard(self, in_strategy: Any, out_strategy: Any = None, parameter_plan: dict[str, Any] | None = None) -> Self:
        """Cut the inputs, the outputs and the named Parameters over the devices."""
        self._shard_plan = plan_for(self, in_strategy, out_strategy, parameter_plan)
        return self

    def insert_param_to_cell(
        self, param_name: str, param: Parameter | None, check_name_contain_dot: bool = True
    ) -> None:
        """Register a Parameter under a name, which becomes its own if it has none."""
        if not param_name or (check_name_contain_dot and "." in param_name):
            raise KeyError(f"A Parameter's name in a Cell must not be empty or hold a dot, but got {param_name!r}.")
        if param is not None and check_type("param", param, Parameter).name == UNNAMED:
            param.name = param_name
        self._params[param_name] = vars(self)[param_name] = param

    def insert_child_to_cell(self, child_name: str, child_cell: Cell | None) -> None:
        """Register a Cell under a name, leaving the names of its Parameters as they are."""
        if not check_type("child_name", child_name, str) or "." in child_name:
            raise KeyError(f"A child's name must not be empty or hold a dot, but got {child_name!r}.")
        if child_cell is not None and not isinstance(child_cell, Cell):
            raise bad_type(f"'child_cell' must be a Cell or None, but got {type(child_cell).__name__}.")
        if hasattr(self, child_name) and child_name not in self._cells:
            raise KeyError(f"{type(self).__name__} already has an attribute {child_name!r} that is not a Cell.")
        self._cells[child_name] = vars(self)[child_name] = child_cell

    def name_cells(self) -> OrderedDict[str, Cell]:
        """Return the direct children by name, each once."""
        first: dict[int, tuple[str, Cell]] = {}
        for name, cell in self._cells.items():
            if cell is not None:
                first.setdefault(id(cell), (name, cell))
        return OrderedDict(first.values())

    def cells(self) -> Any:
        return self.name_cells().values()

    def cells_and_names(self, cells: set[Cell] | None = None, name_prefix: str = "") -> Iterator[tuple[str, Cell]]:
        """Yield this Cell and all below it with their paths, each once, leaving out those in `cells`."""
        seen = set() if cells is None else cells
        if self in seen:
            return
        seen.add(self)
        yield name_prefix, self
        for name, cell in list(self._cells.items()):
            if cell is not None:
                yield from cell.cells_and_names(seen, f"{name_prefix}.{name}" if name_prefix else name)

    def parameters_and_names(self, name_prefix: str = "", expand: bool = True) -> Iterator[tuple[str, Parameter]]:
        """Yield each Parameter once with its attribute path; without `expand`, only this Cell's own."""
        seen: set[Parameter] = set()
        for path, cell in self.cells_and_names(name_prefix=name_prefix) if expand else [(name_prefix, self)]:
            for name, parameter in list(cell._params.items()):
                if parameter is not None and parameter not in seen:
                    seen.add(parameter)
                    yield f"{path}.{name}" if path else name, parameter

    def get_parameters(self, expand: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.parameters_and_names(expand=expand))

    def trainable_params(self, recurse: bool = True) -> list[Parameter]:
        return [parameter for parameter in self.get_parameters(recurse) if parameter.requires_grad]

    def untrainable_params(self, recurse: bool = True) -> list[Parameter]:
        return [parameter for parameter in self.get_parameters(recurse) if not parameter.requires_grad]

    def parameters_dict(self, recurse: bool = True) -> OrderedDict[str, Parameter]:
        return OrderedDict((parameter.name, parameter) for parameter in self.get_parameters(recurse))

    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        """Name each Parameter `prefix` plus its attribute path."""
        for path, parameter in self.parameters_and_names(expand=recurse):
            parameter.name = prefix + path

    def init_parameters_data(self, auto_parallel_mode: bool = False) -> dict[Parameter, Parameter]:
        """Return each Parameter mapped to itself: its initializer ran when it was made."""
        return {parameter: parameter for parameter in self.get_parameters()}

    def apply(self, fn: Callable[[Cell], Any]) -> Self:
        """Call `fn` on every Cell below this one, children first, and then on this one."""
        for cell in self.cells():
            cell.apply(fn)
        fn(self)
        return self

    @property
    def param_prefix(self) -> str:
        """This Cell's path, as the last `update_cell_prefix` above it found it."""
        return self._param_prefix

    @property
    def parameter_layout_dict(self) -> dict[str, Any]:
        """By name, how each Parameter is cut over the ranks, once a sharded program has been compiled for any."""
        return layout_dict(self.get_parameters())

    def _get_name(self) -> str:
        return type(self).__name__

    def update_cell_prefix(self) -> None:
        for path, cell in self.cells_and_names():
            cell._param_prefix = path

    def update_cell_type(self, cell_type: str) -> None:
        self.cell_type = cell_type

    def generate_scope(self) -> None:
        """Give each Cell below this one a scope such as "Default/body-SequentialCell/0-Dense"."""
        scopes = {"": "Default"}
        for path, cell in self.cells_and_names():
            if path:
                parent, _, name = path.rpartition(".")
                scopes[path] = cell._scope = f"{scopes.get(parent, parent)}/{name}-{type(cell).__name__}"

    def get_scope(self) -> str | None:
        return self._scope

    def _repeated_names(self) -> list[str]:
        return [name for name, count in Counter(p.name for p in self.get_parameters()).items() if count > 1]

    def check_names(self) -> None:
        """Raise ValueError if two Parameters share a name."""
        if repeated := self._repeated_names():
            raise ValueError(f"Several Parameters of {self.cls_name} are named '{repeated[0]}'. Rename all but one.")

    def check_names_and_refresh_name(self) -> None:
        """If two Parameters share a name, name every one after its attribute path."""
        if self._repeated_names():
            self.update_parameters_name()
            self.check_names()

    def parameters_broadcast_dict(self, recurse: bool = True) -> dict[str, Parameter] | None:
        """Return by name the Parameters that every device holds whole, or None if there are none."""
        return OrderedDict((p.name, p) for p in self.get_parameters(recurse) if not p.layerwise_parallel) or None

    def set_comm_fusion(self, fusion_type: int, recurse: bool = True) -> Self:
        """Store a hint on which gradients to send together. It has no effect, since XLA groups them itself."""
        check_int("fusion_type", fusion_type, 0)
        for parameter in self.trainable_params(recurse):
            parameter.comm_fusion = fusion_type
        return self

    def flatten_weights(self, fusion_size: int = 0) -> None:
        """Take 1.8's request to keep the Parameters in one buffer. It has no effect, since XLA lays out memory."""
        check_int("fusion_size", fusion_size, 0)

    def _get_attr_from_cell(self, network: Any) -> None:
        """Take over the marks of a wrapped network. Users' wrappers call this."""
        marks = getattr(network, "__dict__", {})
        vars(self).update({name: marks[name] for name in ("jit_config_dict", "_amp_level") if name in marks})

    def register_forward_pre_hook(self, hook_fn: Callable[..., Any], with_kwargs: bool = False) -> HookHandle:
        """Call `hook_fn(cell, args)` before `construct`; `with_kwargs`, it takes and returns (args, kwargs).

        In this and the other kinds of hook, a result other than None replaces the value.
        """
        return HookHandle(self, "forward_pre", hook_fn, with_kwargs)

    def register_forward_hook(self, hook_fn: Callable[..., Any], with_kwargs: bool = False) -> HookHandle:
        """Call `hook_fn(cell, args, output)` after `construct`; `with_kwargs`, kwargs come before the output."""
        return HookHandle(self, "forward", hook_fn, with_kwargs)

    def register_backward_pre_hook(self, hook_fn: Callable[..., Any]) -> HookHandle:
        """Call `hook_fn(cell, gradients of the outputs)` before the Cell's backward pass."""
        return HookHandle(self, "backward_pre", hook_fn)

    def register_backward_hook(self, hook_fn: Callable[..., Any]) -> HookHandle:
        """Call `hook_fn(cell, gradients of the inputs, gradients of the outputs)` after the Cell's backward pass.

        The result replaces the gradients of the inputs. Before 2.4 the two tuples come in the other order.
        """
        return HookHandle(self, "backward", hook_fn)

    def register_parameter_forward_hook(self, hook: Any) -> None:
        """Compute with `hook(parameter)` in place of each trainable Parameter, here and below.

        A list of dicts with the keys "params" and "hook" gives chosen Parameters a hook each.
        """
        hooks.hook_parameters(self, hook)

    @property
    def _buffers(self) -> dict[str, Tensor]:
        held = {name: vars(self).get(name) for name in self._persistence if self._params.get(name) is None}
        return {name: value for name, value in held.items() if isinstance(value, Tensor)}

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a Tensor that is not trained as an attribute, and with `persistent` in `state_dict` too."""
        if not check_type("name", name, str) or "." in name:
            raise KeyError(f"A buffer's name must not be empty or hold a dot, but got {name!r}.")
        if hasattr(self, name) and name not in self._persistence:
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r} that is not a buffer.")
        check_bool("persistent", persistent)
        vars(self)[name] = tensor if tensor is None else check_type("tensor", tensor, Tensor)
        self._persistence = {**self._persistence, name: persistent}

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield the buffers with their attribute paths; without `recurse`, only this Cell's own."""
        seen: set[Tensor] = set()
        for path, cell in self.cells_and_names(name_prefix=prefix) if recurse else [(prefix, self)]:
            for name, buffer in cell._buffers.items():
                if not (remove_duplicate and buffer in seen):
                    seen.add(buffer)
                    yield f"{path}.{name}" if path else name, buffer

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_sub_cell(self, target: str) -> Any:
        """Return the Cell at a dotted path. The empty path is this Cell."""
        cell = self
        for name in target.split(".") if check_type("target", target, str) else ():
            if cell._cells.get(name) is None:
                raise AttributeError(f"{type(cell).__name__} has no Cell named {name!r}, which {target!r} asks for.")
            cell = cell._cells[name]
        return cell

    def get_buffer(self, target: str) -> Tensor | None:
        """Return the buffer at a dotted path."""
        path, _, name = check_type("target", target, str).rpartition(".")
        if name not in (cell := self.get_sub_cell(path))._persistence:
            raise AttributeError(f"{type(cell).__name__} has no buffer named {name!r}, which {target!r} asks for.")
        return getattr(cell, name)

    def to(self, *args: Any, device: str | None = None, dtype: Any = None, non_blocking: bool = False) -> Self:
        """Move the Parameters and buffers to a device, or convert those that are floating point to a dtype.

        A Tensor as the argument stands for its device and dtype.
        """
        storage.convert(self, args, device, dtype)
        return self

    def to_empty(self, *, device: str | None = None, recurse: bool = True) -> Self:
        """Give the Parameters and buffers new memory on a device, without reading their values. It holds zeros."""
        storage.clear(self, device, recurse)
        return self

    def register_state_dict_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(cell, prefix, keep_vars)` before `state_dict` reads this Cell."""
        return HookHandle(self, "save_pre", hook)

    def register_state_dict_post_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(cell, state_dict, prefix, local_metadata)` after it has. The hook changes the dict in place."""
        return HookHandle(self, "save", hook)

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(cell, *arguments of _load_from_state_dict)` before this Cell is loaded."""
        return HookHandle(self, "load_pre", hook)

    def register_load_state_dict_post_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(cell, incompatible_keys)` after it is. The hook may change the two lists in place."""
        return HookHandle(self, "load", hook)

    def get_extra_state(self) -> Any:
        """A subclass defines this to put any further value into `state_dict`."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state().")

    def set_extra_state(self, state: Any) -> None:
        """A subclass defines this to take that value back from `load_state_dict`."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state().")

    def state_dict(self, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> dict[str, Any]:
        """Return the Parameters and persistent buffers, themselves and not copies, by attribute path."""
        return state_dicts.save(self, destination, prefix, keep_vars)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination.update((prefix + name, tensor) for name, tensor in state_dicts.own_state(self).items())
        if type(self).get_extra_state is not Cell.get_extra_state:
            destination[prefix + state_dicts.EXTRA] = self.get_extra_state()

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> state_dicts.IncompatibleKeys:
        """Copy values in by attribute path. With `strict` the keys must match. A failure changes no Tensor."""
        return state_dicts.load(self, state_dict, strict)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, local_metadata: dict[str, Any], strict: bool,
        missing_keys: list[str], unexpected_keys: list[str], error_msgs: list[str],
    ) -> None:  # fmt: skip
        report = (missing_keys, unexpected_keys, error_msgs)
        state_dicts.run_hooks(self, "load_pre", state_dict, prefix, local_metadata, strict, *report)
        has_extra = type(self).set_extra_state is not Cell.set_extra_state
        state_dicts.load_own(self, state_dict, prefix, has_extra, *report)

    def extend_repr(self) -> str:
        """Return the settings that `repr` shows."""
        return ""

    def __repr__(self) -> str:
        settings = [text] if (text := describing.settings(self)) else []
        children = [f"({name}): {cell!r}" for name, cell in self._cells.items() if cell is not None]
        if not children and "\n" not in text:
            return f"{self._get_name()}({text})"
        return f"{self._get_name()}(\n{textwrap.indent(chr(10).join(settings + children), '  ')}\n)"


def _publish(name: str, value: Any) -> None:
    """Let a value that is assigned during a trace outlive it, or give the trace up."""
    tensors = flatten(value)[0]
    if any(is_traced(read(tensor)) for tensor in tensors):
        raise Unstageable(f"it assigns to the attribute '{name}', which is not a Parameter")
    for tensor in tensors:
        tensor._scope = None
