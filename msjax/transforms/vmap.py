"""`vmap`: `jax.vmap` of a staged program, with writes to mapped Parameters carried back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.boxes import Value
from msjax.base.checks import check_axis
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import MOVE
from msjax.core.dispatch import as_tensor, kernel, stack_along
from msjax.core.failure import merged_over
from msjax.core.random import KeyState, key_of
from msjax.core.state import current, read, write
from msjax.core.tensor import Tensor, wrap
from msjax.transforms.compiled import Transformed
from msjax.transforms.program import active_scope, commit, stage, stand_in, traceable
from msjax.transforms.structure import flatten, opened, unflatten

_EXAMPLES = "msjax_examples"  # the name of the mapped axis


@kernel(MOVE)
def _move(x: Array, *, source: int, destination: int) -> Array:
    return jnp.moveaxis(x, source, destination)


def _check_axes(name: str, axes: Any) -> None:
    if isinstance(axes, (tuple, list)):
        for item in axes:
            _check_axes(name, item)
    elif axes is not None and type(axes) is not int:
        raise bad_type(f"'{name}' must be an int, None, or a tuple or list of them, but holds {axes!r}.")


def _spread(name: str, axes: Any, value: Any, added: int = 0) -> list[int | None]:
    """Return the axis for each Tensor in `value`, from one axis or a nested sequence of them."""
    if not isinstance(axes, (tuple, list)):
        tensors = flatten(value)[0]
        if axes is not None and not added and not all(tensor.ndim for tensor in tensors):
            raise bad_value(f"'{name}' is {axes} for a tensor of rank 0. Use None for an input that is not mapped.")
        return [None if axes is None else check_axis(axes, tensor.ndim + added, name) for tensor in tensors]
    found = opened(value)
    items = [value] if found is None else found[1]
    if len(axes) != len(items):
        raise bad_value(f"'{name}' has {len(axes)} items at {axes}, but there are {len(items)} values for them.")
    return [axis for pair in zip(axes, items, strict=True) for axis in _spread(name, *pair, added)]


class _Vmap(Transformed):
    def __init__(self, function: Any, in_axes: Any, out_axes: Any) -> None:
        _check_axes("in_axes", in_axes)
        _check_axes("out_axes", out_axes)
        super().__init__(function, in_axes, out_axes)
        self.in_axes, self.out_axes = in_axes, out_axes
        self.members = list(function) if getattr(function, "_is_ensemble", False) else None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(self._run, args, kwargs)

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        leaves, structure = flatten(args)
        axes = _spread("in_axes", self.in_axes, args)
        mapped = {i: axis for i, axis in enumerate(axes) if axis is not None}
        batches = {i: _move(leaves[i], source=axis, destination=0) if axis else leaves[i] for i, axis in mapped.items()}
        sizes = {len(batch) for batch in batches.values()} | ({len(self.members)} if self.members else set())
        if len(sizes) != 1:
            problem = f"the mapped axes differ in size: {sorted(sizes)}" if sizes else "'in_axes' maps no tensor"
            raise bad_value(f"{problem}. 'in_axes' is {self.in_axes}.")

        def call(function: Callable[..., Any], examples: dict[int, Tensor]) -> Any:
            given = unflatten(structure, (examples.get(i, leaf) for i, leaf in enumerate(leaves)))
            results, shape = flatten(
                traceable(function)(*given, **kwargs), lambda x: isinstance(x, (Tensor, int, float))
            )
            return unflatten(shape, map(as_tensor, results))  # so that a number is mapped like any other output

        run = self._looped if current.scope is None else self._staged
        example, outputs, written = run(call, batches, leaves, sizes.pop())
        for i, batch in written.items():
            write(leaves[i], _move(batch, source=0, destination=mapped[i]))
        placed = zip(outputs, _spread("out_axes", self.out_axes, example, 1), strict=True)
        return unflatten(
            flatten(example)[1], (_move(x, source=0, destination=axis) if axis else x for x, axis in placed)
        )

    def _looped(self, call: Any, batches: dict[int, Tensor], leaves: list[Tensor], size: int) -> tuple[Any, Any, Any]:
        """The eager fallback."""
        functions = self.members or [self.function] * size
        examples = [{i: batch[n] for i, batch in batches.items()} for n in range(size)]
        before = [{i: read(x) for i, x in example.items()} for example in examples]
        results = [call(function, example) for function, example in zip(functions, examples, strict=True)]
        changed = {
            i for example, old in zip(examples, before, strict=True) for i in old if read(example[i]) is not old[i]
        }
        columns = zip(*(flatten(result)[0] for result in results), strict=True)
        axes = _spread("out_axes", self.out_axes, results[0], 1)
        outputs = [c[0] if axis is None else stack_along(*c, axis=0) for c, axis in zip(columns, axes, strict=True)]
        return results[0], outputs, {i: stack_along(*(example[i] for example in examples), axis=0) for i in changed}

    def _staged(self, call: Any, batches: dict[int, Tensor], leaves: list[Tensor], size: int) -> tuple[Any, Any, Any]:
        examples = {i: stand_in(_first(read(batch)), leaves[i]) for i, batch in batches.items()}
        inputs: dict[Tensor, Value] = {examples[i]: read(batch) for i, batch in batches.items()}
        twins = _corresponding(self.members or [])
        inputs |= {group[0]: read(stack_along(*group, axis=0)) for group in twins}
        function = self.members[0] if self.members else self.function
        program = stage(lambda: call(function, examples), {tensor: _first(value) for tensor, value in inputs.items()})
        values = program.values(inputs)
        example = program.result(program.outputs)

        # Each example draws from a key of its own.
        keys = [tensor for tensor in program.writes if isinstance(tensor, KeyState)]
        for key in keys:
            fresh = jax.random.key_data(jax.random.split(key_of(values[key]), size + 1))  # type: ignore[arg-type]
            commit({key: fresh[0]})
            inputs[key] = fresh[1:]
        own = [tensor for tensor in program.writes if tensor in inputs and not isinstance(tensor, KeyState)]
        shared = [tensor for tensor in program.writes if tensor not in inputs]
        compilation = active_scope().compilation
        flags = compilation.flags()

        def one(batched: list[Value]) -> tuple[list[Value], list[Value], list[Value]]:
            outputs, written = program(values | dict(zip(inputs, batched, strict=True)))
            for flag in flags.keys() & written.keys():
                if flag is compilation.refused:
                    written[flag] = merged_over(written[flag], _EXAMPLES)
                else:
                    written[flag] = lax.psum(jnp.asarray(written[flag], jnp.int32), _EXAMPLES) > 0
            return outputs, [written[tensor] for tensor in own], [written[tensor] for tensor in shared]

        out_axes = [None if axis is None else 0 for axis in _spread("out_axes", self.out_axes, example, 1)]
        try:
            batched = jax.vmap(one, out_axes=(out_axes, 0, None), axis_name=_EXAMPLES, axis_size=size)
            outputs, own_values, shared_values = batched(list(inputs.values()))
        except ValueError as error:
            if "out_axes" not in str(error):
                raise
            names = [getattr(tensor, "name", "a Tensor") for tensor in shared if tensor not in flags]
            raise ValueError(
                f"For 'vmap', a value that differs between examples goes to an output whose axis is None, or into "
                f"state that is not mapped (here {names}). Pass such state as an argument, with an axis in 'in_axes'."
            ) from None
        commit(dict(zip(shared, shared_values, strict=True)))
        written = {tensor: wrap(value) for tensor, value in zip(own, own_values, strict=True)}
        for group in twins:
            for n, parameter in enumerate(group if group[0] in written else ()):
                write(parameter, written[group[0]][n])
        return example, [wrap(value) for value in outputs], {i: written[t] for i, t in examples.items() if t in written}


def _first(batch: Value) -> Any:
    return jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape[1:], array.dtype), batch)


def _corresponding(cells: Sequence[Any]) -> list[tuple[Tensor, ...]]:
    """Return the Parameters of an ensemble's Cells, grouped by their place in the Cell."""
    layouts = {(type(c), tuple((name, p.shape) for name, p in c.parameters_and_names())) for c in cells}
    if len(layouts) > 1:
        raise bad_value("the Cells of a CellList must have one class, and Parameters of the same names and shapes.")
    return list(zip(*(cell.get_parameters() for cell in cells), strict=True))


def vmap(fn: Any, in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Return `fn` mapped over an axis of its arguments, compiled in either mode.

    `in_axes` and `out_axes` are an int, None, or nested sequences of them that follow the arguments and the
    outputs. A CellList runs as an ensemble: its Cells' Parameters are mapped too.
    """
    return _Vmap(fn, in_axes, out_axes)
