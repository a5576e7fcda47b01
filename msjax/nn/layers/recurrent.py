"""Recurrent layers over whole sequences, and cells for single steps."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_int, check_number, check_rank, check_type
from msjax.base.errors import bad_type
from msjax.core.initializer import Uniform, initializer
from msjax.core.parameter import Parameter, ParameterTuple
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.ops.nn.recurrent import GATES, recurrent_step, run_layers

__all__ = ["RNN", "GRU", "LSTM", "RNNCell", "GRUCell", "LSTMCell"]


def _plain_mode(nonlinearity: str) -> str:
    return "RNN_" + check_choice("nonlinearity", nonlinearity, ("tanh", "relu")).upper()


class _Recurrent(Cell):
    mode: str

    def __init__(self, gates: int, input_size: int, hidden_size: int, has_bias: bool) -> None:
        super().__init__()
        self._gates, self.has_bias = gates, check_bool("has_bias", has_bias)
        self.input_size = check_int("input_size", input_size, 1)
        self.hidden_size = check_int("hidden_size", hidden_size, 1)

    def _weight(self, name: str, dtype: dtypes.Type, *columns: int) -> Parameter:
        shape = (self._gates * self.hidden_size, *columns)
        return Parameter(initializer(Uniform(self.hidden_size**-0.5), shape, dtype), name)

    def _parts(self, hx: Any) -> tuple[Tensor, ...]:
        if self.mode != "LSTM":
            return (check_type("hx", hx, Tensor),)
        if len(check_type("hx", hx, tuple, list)) != 2:
            raise bad_type(f"'hx' must be the pair (h, c), but has {len(hx)} items.")
        return tuple(check_type("hx", part, Tensor) for part in hx)

    def extend_repr(self) -> str:
        return f"input_size={self.input_size}, hidden_size={self.hidden_size}"


class _Layers(_Recurrent):
    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        super().__init__(GATES[mode], input_size, hidden_size, has_bias)
        self.mode = mode
        self.num_layers, self.dropout = check_int("num_layers", num_layers, 1), check_number("dropout", dropout, 0, 1)
        self.batch_first = check_bool("batch_first", batch_first)
        self.bidirectional = check_bool("bidirectional", bidirectional)
        suffixes = ("", "_reverse") if bidirectional else ("",)
        widths = [input_size] + [hidden_size * len(suffixes)] * (num_layers - 1)
        layers = {f"l{layer}{suffix}": width for layer, width in enumerate(widths) for suffix in suffixes}
        biased = layers if has_bias else {}
        self.w_ih_list = ParameterTuple([self._weight(f"weight_ih_{name}", dtype, layers[name]) for name in layers])
        self.w_hh_list = ParameterTuple([self._weight(f"weight_hh_{name}", dtype, hidden_size) for name in layers])
        self.b_ih_list = ParameterTuple([self._weight(f"bias_ih_{name}", dtype) for name in biased])
        self.b_hh_list = ParameterTuple([self._weight(f"bias_hh_{name}", dtype) for name in biased])

    def construct(self, x: Tensor, hx: Any = None, seq_length: Tensor | None = None) -> tuple[Tensor, Any]:
        check_rank("x", check_type("x", x, Tensor), 3)
        x = x.swapaxes(0, 1) if self.batch_first else x
        count, paired = self.num_layers * (1 + self.bidirectional), self.mode == "LSTM"
        if hx is None:
            state = (ops.zeros((count, x.shape[1], self.hidden_size), x.dtype),) * (1 + paired)
        else:
            state = self._parts(hx)
        biases = (self.b_ih_list, self.b_hh_list) if self.has_bias else ([None] * len(self.w_ih_list),) * 2
        weights = list(zip(self.w_ih_list, self.w_hh_list, *biases, strict=True))[:count]
        rate = self.dropout if self.training else 0.0
        results = run_layers(self.mode, x, state, weights, 1 + self.bidirectional, rate, seq_length)
        y, *last = (result if result.dtype == x.dtype else result.astype(x.dtype) for result in results)
        return y.swapaxes(0, 1) if self.batch_first else y, tuple(last) if paired else last[0]


class RNN(_Layers):
    """Stacked Elman layers. It takes the arguments of `LSTM`, and a `nonlinearity` of "tanh" or "relu"."""

    def __init__(self, *args: Any, nonlinearity: str = "tanh", **kwargs: Any) -> None:
        super().__init__(_plain_mode(nonlinearity), *args, **kwargs)


class GRU(_Layers):
    """Stacked GRU layers, with gates in the order r, z, n. It takes the arguments of `LSTM`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", *args, **kwargs)


class LSTM(_Layers):
    """Stacked LSTM layers, with gates in the order i, f, g, o. A call gives `(output, (h, c))`.

    The arguments are `input_size, hidden_size, num_layers, has_bias, batch_first, dropout, bidirectional, dtype`.
    Past a sequence's `seq_length`, its output is zero and its state stays.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)


class RNNCellBase(_Recurrent):
    """The weights of one step, with `num_chunks` gates stacked in each. A subclass defines `construct`."""

    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool, num_chunks: int, dtype: dtypes.Type = dtypes.float32
    ) -> None:
        super().__init__(check_int("num_chunks", num_chunks, 1), input_size, hidden_size, has_bias)
        self.weight_ih = self._weight("weight_ih", dtype, input_size)
        self.weight_hh = self._weight("weight_hh", dtype, hidden_size)
        self.bias_ih = self._weight("bias_ih", dtype) if has_bias else None
        self.bias_hh = self._weight("bias_hh", dtype) if has_bias else None


class _Step(RNNCellBase):
    def __init__(self, mode: str, input_size: int, hidden_size: int, has_bias: bool, dtype: dtypes.Type) -> None:
        super().__init__(input_size, hidden_size, has_bias, GATES[mode], dtype)
        self.mode = mode

    def construct(self, x: Tensor, hx: Any) -> Any:
        weights = self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh
        state = recurrent_step(x, *weights, *self._parts(hx), mode=self.mode)
        return state if self.mode == "LSTM" else state[0]


class RNNCell(_Step):
    """One step of `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool = True,
        nonlinearity: str = "tanh",
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        super().__init__(_plain_mode(nonlinearity), input_size, hidden_size, has_bias, dtype)

    @property
    def nonlinearity(self) -> str:
        return self.mode.removeprefix("RNN_").lower()

    @nonlinearity.setter
    def nonlinearity(self, name: str) -> None:
        self.mode = _plain_mode(name)


class GRUCell(_Step):
    """One step of `GRU`."""

    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool = True, dtype: dtypes.Type = dtypes.float32
    ) -> None:
        super().__init__("GRU", input_size, hidden_size, has_bias, dtype)


class LSTMCell(_Step):
    """One step of `LSTM`, from `(h, c)` to the next such pair."""

    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool = True, dtype: dtypes.Type = dtypes.float32
    ) -> None:
        super().__init__("LSTM", input_size, hidden_size, has_bias, dtype)
