"""Recurrent layers as scans over time. The inputs of all steps are projected at once, before the scan."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.boxes import with_tangent
from msjax.base.checks import check_bool, check_choice, check_int, check_number, check_rank, check_shape
from msjax.base.errors import bad_value, unsupported
from msjax.base.promotion import FLOAT_KEPT, widen, widened
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.residuals import loop_kernel
from msjax.core.tensor import Tensor
from msjax.ops.array.creation import zeros
from msjax.ops.array.joining import concat, stack
from msjax.ops.nn.dropout import dropout
from msjax.runtime.precision import accumulated, rounded

__all__ = ["LSTM", "DynamicRNN", "DynamicGRUV2"]

# A step takes the projected input, the projected `h` and the state. It returns the new state, then its gates.
# All have the batch as their last axis: each gate is then one block, and a CPU does not repack the weight at each step.
_Step = Callable[..., tuple[Array, ...]]
# What all steps take from the input, what they add to the projected `h` if that is kept apart, and the first state.
_Operands = tuple[Array, Array | None, tuple[Array, ...]]


def _tanh_step(from_x: Array, from_h: Array, h: Array) -> tuple[Array, ...]:
    return (jnp.tanh(from_x + from_h),)


def _relu_step(from_x: Array, from_h: Array, h: Array) -> tuple[Array, ...]:
    return (jax.nn.relu(from_x + from_h),)


def _gru_step(from_x: Array, from_h: Array, h: Array) -> tuple[Array, ...]:
    (x_reset, x_update, x_new), (h_reset, h_update, h_new) = jnp.split(from_x, 3), jnp.split(from_h, 3)
    reset, update = lax.logistic(x_reset + h_reset), lax.logistic(x_update + h_update)
    new = jnp.tanh(x_new + reset * h_new)
    return new + update * (h - new), update, reset, new, h_new


def _lstm_step(from_x: Array, from_h: Array, h: Array, c: Array) -> tuple[Array, ...]:
    i, f, g, o = jnp.split(from_x + from_h, 4)
    i, f, g, o = lax.logistic(i), lax.logistic(f), jnp.tanh(g), lax.logistic(o)
    c = f * c + i * g
    return o * jnp.tanh(c), c, i, g, f, o, jnp.tanh(c)


GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}
_STEPS: dict[str, _Step] = {"RNN_TANH": _tanh_step, "RNN_RELU": _relu_step, "GRU": _gru_step, "LSTM": _lstm_step}


def _project(x: Array, weight: Array, bias: Array | None, how: Any = accumulated) -> Array:
    """The result is at least float32, as are the gates and the state. Only the product takes half precision."""
    y = how(jnp.matmul, x.astype(weight.dtype), weight.T)
    return y if bias is None else y + bias


def _project_all(x: Array, weight: Array, bias: Array | None, how: Any = accumulated) -> Array:
    """From (time, batch, features) to (time, outputs, batch), in one product."""
    time, batch, features = x.shape
    return _project(x.reshape(time * batch, features), weight, bias, how).reshape(time, batch, len(weight)).mT


def _run_steps(mode: str, reverse: bool, w_hh: Array, operands: _Operands, live: Array | None) -> tuple[Any, Array]:
    """Return the results of `_scan`, and the `h` with which each step began."""
    forms = (jnp.matmul, w_hh), (functools.partial(lax.dot_general, dimension_numbers=(((0,), (0,)), ((), ()))), w_hh.T)

    def step(old: tuple[Array, ...], inputs: tuple[Any, ...]) -> Any:
        from_x, shift, mask = inputs
        # The derivative goes through the transposed copy, so that the backward pass too reads a weight by rows.
        from_h = with_tangent(*(accumulated(product, w, old[0].astype(w.dtype)) for product, w in forms))
        results = _STEPS[mode](from_x, from_h if shift is None else from_h + shift, *old)
        if mask is None:
            return results[: len(old)], (results, old[0])
        new = tuple(jnp.where(mask, result, part) for result, part in zip(results, old, strict=False))
        return new, (tuple(jnp.where(mask, result, 0) for result in results), old[0])

    last, (results, before) = lax.scan(step, operands[2], (*operands[:2], live), reverse=reverse)
    return (last, results), before


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _recur(mode: str, reverse: bool, w_hh: Array, operands: _Operands, live: Array | None) -> Any:
    return _run_steps(mode, reverse, w_hh, operands, live)[0]


@_recur.defjvp
def _recur_jvp(mode: str, reverse: bool, primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    # The weight's change enters as a change of the inputs. Its gradient is then one product over all steps, where
    # autodiff would add a whole matrix at each.
    (w_hh, operands, live), (dw, (from_x, shift, state), _) = primals, tangents
    run = functools.partial(_run_steps, mode, reverse, w_hh, live=live)
    results, linear, before = jax.linearize(run, operands, has_aux=True)
    change = _project_all(before.mT, dw, None, rounded)
    return results, linear((from_x + change, None, state) if shift is None else (from_x, shift + change, state))


def _scan(
    mode: str, x: Array, weights: Sequence[Any], state: Sequence[Array], lengths: Array | None, reverse: bool = False
) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """Return the last state, and all that each step gave. Past a sequence's end the state stays and steps give 0."""
    w_ih, w_hh, b_ih, b_hh = weights
    if x.ndim != 3 or x.shape[2] != w_ih.shape[1]:
        raise bad_value(
            f"the input must have a time axis, a batch axis and {w_ih.shape[1]} features, but is {x.shape}."
        )
    for part in state:
        check_shape("the state of a layer", part, (x.shape[1], w_hh.shape[1]))
    live = None
    if lengths is not None:
        check_shape("seq_length", lengths, x.shape[1:2])
        live = (jnp.arange(x.shape[0])[:, None] < lengths)[..., None]
        x = jnp.where(live, x, 0)  # so that NaN in the padding reaches no gradient

    # Only in a GRU is the bias of `h` more than a part of the input's.
    from_x, shift = _project_all(x, w_ih, b_ih), widened(x.dtype).type(0) if b_hh is None else widen(b_hh)[:, None]
    inputs = (from_x, jnp.broadcast_to(shift, from_x.shape)) if mode == "GRU" else (from_x + shift, None)
    first = tuple(widen(part).T for part in state)
    found = _recur(mode, reverse, w_hh, (*inputs, first), None if live is None else live.mT)
    return jax.tree.map(lambda part: part.mT.astype(x.dtype), found)


@kernel(FLOAT_KEPT)
def recurrent_step(
    x: Array, w_ih: Array, w_hh: Array, b_ih: Array | None, b_hh: Array | None, *state: Array, mode: str
) -> tuple[Array, ...]:
    """Return the state after one input of shape (batch, features)."""
    check_rank("x", x, 2)
    check_shape("x", x, (x.shape[0], w_ih.shape[1]))
    for part in state:
        check_shape("hx", part, (x.shape[0], w_hh.shape[1]))
    inputs = _project(x, w_ih, b_ih), _project(state[0], w_hh, b_hh), *map(widen, state)
    return tuple(part.T.astype(x.dtype) for part in _STEPS[mode](*(part.T for part in inputs))[: len(state)])


@loop_kernel(FLOAT_KEPT, raw=["lengths"])
def _layer(x: Array, lengths: Array | None, *operands: Any, mode: str, index: int, reverse: bool) -> tuple[Array, ...]:
    """Run one layer in one direction. The operands are its four weights, then the states of all layers."""
    last, steps = _scan(mode, x, operands[:4], [part[index] for part in operands[4:]], lengths, reverse)
    return steps[0], *last


def run_layers(
    mode: str,
    x: Tensor,
    state: Sequence[Tensor],
    weights: Sequence[Sequence[Any]],
    directions: int,
    rate: float,
    lengths: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Return the output and final state of stacked layers, with dropout between them and time as the first axis.

    `weights` holds `(w_ih, w_hh, b_ih, b_hh)` for each layer and direction.
    """
    check_rank("x", x, 3)
    for part in state:
        check_shape("hx", part, (len(weights), x.shape[1], weights[0][1].shape[1]))
    finals = []
    for first in range(0, len(weights), directions):
        x = dropout(x, rate) if first else x
        results = [
            _layer(x, lengths, *weights[i], *state, mode=mode, index=i, reverse=i > first)
            for i in range(first, first + directions)
        ]
        x = results[0][0] if directions == 1 else concat([result[0] for result in results], 2)
        finals += [result[1:] for result in results]
    return x, *(stack(parts) for parts in zip(*finals, strict=True))


@kernel(FLOAT_KEPT)
def _unpack(flat: Array, *, shapes: Any) -> tuple[Array, ...]:
    sizes = [math.prod(shape) for shape in shapes]
    if flat.size != sum(sizes):
        raise bad_value(f"'w' must hold {sum(sizes)} numbers, but has shape {flat.shape}.")
    return tuple(part.reshape(shape) for part, shape in zip(lax.split(flat.ravel(), sizes), shapes, strict=True))


class LSTM(Primitive):
    """Stacked LSTM layers. `w` holds the two matrices of each layer and direction, and then the two biases of each.

    The last two results, which are scratch space in MindSpore, are single zeros.
    """

    @prim_attr_register
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int,
        has_bias: bool,
        bidirectional: bool,
        dropout: float,
        proj_size: int = 0,
    ) -> None:
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.has_bias, self.bidirectional, self.proj_size = has_bias, bidirectional, proj_size
        self.dropout = check_number("dropout", dropout, 0, 1)
        self._shapes()

    @property
    def num_directions(self) -> int:
        return 1 + check_bool("bidirectional", self.bidirectional)

    def _shapes(self) -> tuple[list[tuple[int, ...]], list[tuple[int, ...]]]:
        """Return the shapes of the matrices and of the biases in `w`."""
        _require_defaults(self, proj_size=0)
        hidden, layers = check_int("hidden_size", self.hidden_size, 1), check_int("num_layers", self.num_layers, 1)
        widths = [check_int("input_size", self.input_size, 1)] + [hidden * self.num_directions] * (layers - 1)
        sizes = [n for width in widths for n in (width, hidden) * self.num_directions]
        biases = len(sizes) if check_bool("has_bias", self.has_bias) else 0
        return [(4 * hidden, n) for n in sizes], [(4 * hidden,) for _ in range(biases)]

    def __call__(self, input: Tensor, h: Tensor, c: Tensor, w: Tensor) -> tuple[Tensor, ...]:
        matrices, vectors = self._shapes()
        parts, count = _unpack(w, shapes=matrices + vectors), len(matrices)
        biases = parts[count:] or (None,) * count
        weights = [parts[i : i + 2] + biases[i : i + 2] for i in range(0, count, 2)]
        scratch = zeros((1, 1), input.dtype)
        return *run_layers("LSTM", input, (h, c), weights, self.num_directions, self.dropout), scratch, scratch


def _require_defaults(operator: Primitive, **defaults: Any) -> None:
    for name, default in defaults.items():
        if (value := getattr(operator, name)) != default:
            raise unsupported(f"{name}={value!r}; only {default!r} works")


def _reordered(x: Array, order: tuple[int, ...]) -> Array:
    """Reorder the gates along the last axis, and put that axis first."""
    gates = jnp.split(x, len(order), -1)
    return jnp.concatenate([gates[i] for i in order], -1).T


@loop_kernel(FLOAT_KEPT, raw=["lengths"])
def _dynamic_rnn(
    x: Array, w: Array, b: Array, lengths: Array | None, h: Array, c: Array, *, forget: float
) -> tuple[Array, ...]:
    check_rank("x", x, 3)
    features, hidden = x.shape[2], h.shape[-1]
    check_shape("w", w, (features + hidden, 4 * hidden))
    check_shape("b", b, (4 * hidden,))
    w, b = _reordered(w, (0, 2, 1, 3)), _reordered(b, (0, 2, 1, 3)).at[hidden : 2 * hidden].add(forget)
    state = [part.reshape(-1, hidden) for part in (h, c)]
    steps = _scan("LSTM", x, (w[:, :features], w[:, features:], b, None), state, lengths)[1]
    return steps[0], *steps


class DynamicRNN(Primitive):
    """One LSTM layer with gates in the order i, j, f, o. It gives y, h, c, the gates and tanh(c) at every step."""

    @prim_attr_register
    def __init__(
        self,
        cell_type: str = "LSTM",
        direction: str = "UNIDIRECTIONAL",
        cell_depth: int = 1,
        use_peephole: bool = False,
        keep_prob: float = 1.0,
        cell_clip: float = -1.0,
        num_proj: int = 0,
        time_major: bool = True,
        activation: str = "tanh",
        forget_bias: float = 0.0,
        is_training: bool = True,
    ) -> None:
        _require_plain(self, cell_type="LSTM", use_peephole=False)
        self.forget_bias = check_number("forget_bias", forget_bias)

    def __call__(
        self, x: Tensor, w: Tensor, b: Tensor, seq_length: Tensor | None, init_h: Tensor, init_c: Tensor
    ) -> tuple[Tensor, ...]:
        _require_plain(self, cell_type="LSTM", use_peephole=False)
        return _dynamic_rnn(x, w, b, seq_length, init_h, init_c, forget=self.forget_bias)


def _require_plain(operator: Primitive, **own: Any) -> None:
    _require_defaults(operator, direction="UNIDIRECTIONAL", cell_depth=1, keep_prob=1.0, cell_clip=-1.0, num_proj=0)
    _require_defaults(operator, time_major=True, activation="tanh", **own)


@loop_kernel(FLOAT_KEPT, raw=["lengths"])
def _dynamic_gru(
    x: Array, lengths: Array | None, h: Array, *weights: Array | None, order: tuple[int, ...]
) -> tuple[Array, ...]:
    steps = _scan("GRU", x, [None if w is None else _reordered(w, order) for w in weights], [h], lengths)[1]
    return steps[0], *steps


class DynamicGRUV2(Primitive):
    """One GRU layer. It gives y, h, the update, reset and new gates, and the new gate's term from h at every step."""

    @prim_attr_register
    def __init__(
        self,
        direction: str = "UNIDIRECTIONAL",
        cell_depth: int = 1,
        keep_prob: float = 1.0,
        cell_clip: float = -1.0,
        num_proj: int = 0,
        time_major: bool = True,
        activation: str = "tanh",
        gate_order: str = "rzh",
        reset_after: bool = True,
        is_training: bool = True,
    ) -> None:
        _require_plain(self, reset_after=True)
        self.gate_order = check_choice("gate_order", gate_order, ("rzh", "zrh"))

    def __call__(
        self,
        x: Tensor,
        weight_input: Tensor,
        weight_hidden: Tensor,
        bias_input: Tensor | None,
        bias_hidden: Tensor | None,
        seq_length: Tensor | None,
        init_h: Tensor,
    ) -> tuple[Tensor, ...]:
        _require_plain(self, reset_after=True)
        order = tuple(map(self.gate_order.index, "rzh"))
        return _dynamic_gru(x, seq_length, init_h, weight_input, weight_hidden, bias_input, bias_hidden, order=order)
