"""Tensor: its construction, its properties and Python's protocols. The operators are mixed in by family."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes, versions
from msjax.base.boxes import Value, is_traced, unbox
from msjax.base.checks import check_int, check_ints, check_type, is_open
from msjax.base.dtypes import Type
from msjax.base.errors import bad_type, bad_value, missing
from msjax.base.host_arrays import Shared, host_array
from msjax.base.old_numpy import convertible
from msjax.base.printing import tensor_repr, tensor_str
from msjax.base.wide_types import wide
from msjax.core.living import enrol
from msjax.core.methods import TensorMethods
from msjax.core.state import Scope, concrete, current, is_known, read
from msjax.runtime import devices

if TYPE_CHECKING:
    from msjax.core.views import View

CLASS_OF_BOX: dict[type, type[Tensor]] = {}  # the subclass that holds each kind of box
ANY_RANK = (-2,)  # the shape of `Tensor(shape=None, dtype=...)`, which describes an input of any rank


class Dynamic(NamedTuple):
    """Stands in for the data of `Tensor(shape=[None, 3], dtype=...)`, which only describes an input."""

    shape: tuple[int, ...]
    dtype: np.dtype


class Tensor(TensorMethods):
    """An n-dimensional array. It wraps one array, JAX's or on a CPU NumPy's, which is its one leaf as a pytree.

    Args:
        input_data: A number, nested lists or tuples of numbers, a NumPy array or a Tensor. A NumPy array is copied;
            `from_numpy` shares its memory.
        dtype: A dtype such as `mindspore.float32`. By default an array or Tensor keeps its own, Python's floats
            become float32, and its ints int64.
        shape: The sizes, when there is no `input_data`. A size of None makes a placeholder for `set_inputs` or
            `export`, with that size left open.
        init: An Initializer that gives the values for `shape` and `dtype`, in place of `input_data`.
        const_arg: Whether a compiled function treats this argument as a constant.
        device: Where to put it, as for `move_to`. By default that is the context's device.

    >>> x = Tensor([[1, 2, 3], [4, 5, 6]], ms.float32)
    >>> x.shape, x.dtype
    ((2, 3), mindspore.float32)
    >>> (x[:, 0] * 2).asnumpy()
    array([2., 8.], dtype=float32)
    """

    _value: Any
    _scope: Scope | None = None  # the trace in which it was made
    _slot = 0  # its place on the gradient tape
    _view: View | None = None
    _memory: Any = None  # a weak reference to what its views share
    _owned = False  # a compiled call made the array, and no other array has its memory
    _is_state = False  # a leaf for gradients, and never a constant
    _may_be_weight = False  # true of every subclass
    _gradient_hooks: tuple[Any, ...] = ()
    _stopper: Any = None  # the hook by which `requires_grad_(False)` zeroes the gradient
    init: Any = None
    const_arg = False

    def __init__(
        self,
        input_data: Any = None,
        dtype: Type | None = None,
        shape: Sequence[builtins.int | None] | builtins.int | None = None,
        init: Any = None,
        const_arg: builtins.bool = False,
        device: str | None = None,
    ) -> None:
        if dtype is not None and not isinstance(dtype, Type):
            raise bad_type(f"'dtype' must be a MindSpore dtype such as mindspore.float32, but got {dtype!r}.")
        wanted = None if dtype is None else dtypes.to_numpy(dtype)
        if current.scope is not None:
            self._scope = current.scope
        if const_arg:
            self.const_arg = check_type("const_arg", const_arg, bool)
        if input_data is None:
            self._value, self.init = _from_shape(shape, wanted, init), init
        elif init is not None:
            raise bad_value("'input_data' and 'init' both give the values. Pass only one.")
        elif isinstance(input_data, Tensor):
            self._take(input_data if dtype is None else input_data.astype(dtype, False), input_data)
        else:
            self._value = _from_data(input_data, wanted)
        if input_data is not None and shape is not None and check_ints("shape", shape) != self.shape:
            raise bad_value(f"'shape' is {shape}, but the data has shape {self.shape}. Leave it out, or reshape.")
        if device is not None:
            self._value, self._view = self.move_to(device)._value, None
        enrol(self)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._may_be_weight = True
        _register(cls)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if hasattr(type(self), name):  # a property failed, so let its own error through
                return object.__getattribute__(self, name)
            if name == "_value":
                raise AttributeError(f"{type(self).__name__}.__init__ has not run, so it holds no data.")
            kind = type(self).__name__
            message = f"'{kind}' object has no attribute '{name}'. {missing(f'{kind}.{name}')}"
            raise AttributeError(message, name=name, obj=self)

    @property
    def shape(self) -> tuple[builtins.int, ...]:
        return self._value.shape

    @property
    def dtype(self) -> Type:
        return dtypes.from_numpy(self._value.dtype)

    @property
    def ndim(self) -> builtins.int:
        return len(self._value.shape)

    @property
    def size(self) -> builtins.int:
        return math.prod(self._value.shape)

    @property
    def itemsize(self) -> builtins.int:
        return self._value.dtype.itemsize

    @property
    def nbytes(self) -> builtins.int:
        return self.size * self.itemsize

    @property
    def strides(self) -> tuple[builtins.int, ...]:
        """Bytes between neighbours along each axis, as MindSpore would lay this tensor out."""
        if self._view is not None:
            return tuple(self.itemsize * step for step in self._view.layout().strides)
        return tuple(self.itemsize * math.prod(self.shape[axis + 1 :]) for axis in range(self.ndim))

    @property
    def device(self) -> str:
        array = unbox(read(self) if current.scope is None else self._value)
        placed = isinstance(array, Array) and not is_traced(array)
        device = next(iter(array.devices())) if placed else devices.current()
        return "CPU" if device.platform == "cpu" else f"{devices.target_of(device)}:{device.id}"

    @property
    def has_init(self) -> builtins.bool:
        """Whether the values are still to be drawn. They never are: an initializer runs at once."""
        return False

    def stride(self, dim: builtins.int | None = None) -> Any:
        """Return the elements between neighbours along `dim`, or a list for all axes."""
        steps = [step // self.itemsize for step in self.strides]
        return steps if dim is None else steps[check_int("dim", dim, -self.ndim, self.ndim - 1)]

    def dim(self) -> builtins.int:
        return self.ndim

    def numel(self) -> builtins.int:
        return self.size

    ndimension = dim
    nelement = numel

    def is_floating_point(self) -> builtins.bool:
        return isinstance(self.dtype, dtypes.Float)

    def is_complex(self) -> builtins.bool:
        return isinstance(self.dtype, dtypes.Complex)

    def is_signed(self) -> builtins.bool:
        return isinstance(self.dtype, (dtypes.Int, dtypes.Float, dtypes.Complex))

    def init_data(self, slice_index: Any = None, shape: Any = None, opt_shard_group: Any = None) -> Self:
        """Return this tensor, whose initializer has already run."""
        if (slice_index, shape, opt_shard_group) != (None, None, None):
            raise NotImplementedError("msjax does not implement Tensor.init_data for one slice of a sharded tensor.")
        return self

    to_tensor = init_data

    def set_const_arg(self, const_arg: builtins.bool = True) -> Self:
        """Say whether a compiled function treats this argument as a constant, and compiles for its values."""
        self.const_arg = check_type("const_arg", const_arg, bool)
        return self

    def move_to(self, to: str, blocking: builtins.bool = True) -> Tensor:
        """Return a copy on the CPU, or for any other name on the best device."""
        if check_type("to", to, str).partition(":")[0] not in devices.TARGETS:
            raise bad_value(f"the device must be one of {devices.TARGETS}, but got {to!r}.")
        if current.scope is not None:
            return alias(self)
        device = jax.local_devices(backend="cpu")[0] if to == "CPU" else devices.current()
        with jax.default_device(device):
            moved = wrap(devices.put(self.asnumpy()), self._slot)
        return jax.block_until_ready(moved) if blocking else moved

    @staticmethod
    def from_numpy(array: np.ndarray) -> Tensor:
        """Return a Tensor on the memory of `array`, so that a change to either shows in both.

        Args:
            array: A NumPy array, whose shape and dtype the Tensor has. A read-only one is copied, as is any in a graph.

        >>> array = np.zeros(2, np.float32)
        >>> x = Tensor.from_numpy(array)
        >>> array[0] = 7
        >>> x.tolist()
        [7.0, 0.0]
        """
        is_fit = check_type("array", array, np.ndarray).dtype.kind in "biufc" and array.flags.writeable
        if is_fit and current.graph is None and array.dtype.isnative and dtypes.to_numpy(array.dtype) == array.dtype:
            devices.settle()
            return wrap(array.view(Shared))
        return Tensor(array)

    @staticmethod
    def from_dlpack(dlpack: Any) -> Tensor:
        """Return a Tensor on the memory of another library's array, or of a DLPack capsule."""
        return from_dlpack(dlpack)

    def to_dlpack(self) -> Any:
        """Return a DLPack capsule that shares this Tensor's memory."""
        return to_dlpack(self)

    @staticmethod
    def convert_bytes_to_tensor(bytes_obj: bytes, dims: Sequence[builtins.int], dtype: Type) -> Tensor:
        """Undo `get_bytes`."""
        return Tensor(np.frombuffer(bytes_obj, dtypes.dtype_to_nptype(dtype)).reshape(dims))

    def get_bytes(self) -> bytes:
        return self.asnumpy().tobytes()

    def asnumpy(self) -> np.ndarray:
        """Return a copy as a NumPy array. `float` and `int` accept one of one element, whatever its rank."""
        return convertible(np.array(self._concrete("asnumpy()")))

    numpy = asnumpy

    def tolist(self) -> Any:
        return np.asarray(self._concrete("using a tensor as a Python value")).tolist()

    def item(self, index: Any = None) -> Any:
        """Return the only element, or the one at a flat or full index: a Python number, or before 2.3 a Tensor."""
        chosen = self if index is None else self[index] if isinstance(index, tuple) else self.reshape(-1)[index]
        if chosen.size == 1 and versions.before("item"):
            return alias(chosen if index is None else chosen.reshape(()))
        return chosen._only("item()")

    def _concrete(self, purpose: str) -> Any:
        if type(value := self._value) is np.ndarray and self._view is None and not (current.graph or current.pending):
            return value
        if isinstance(value, Dynamic):
            raise ValueError(f"Cannot run {purpose}: a Tensor of shape {self.shape} describes an input, with no data.")
        return concrete(self, purpose)

    def _only(self, purpose: str) -> Any:
        if self.size != 1:
            raise ValueError(f"{purpose} needs a tensor of one element, but got shape {self.shape}.")
        return np.asarray(self._concrete(purpose)).item()

    def __bool__(self) -> builtins.bool:
        if self.size == 0:
            return False
        if self.size > 1:
            raise ValueError(f"The truth of a tensor of shape {self.shape} is ambiguous. Use .any() or .all().")
        return bool(self._only("a condition"))

    def __int__(self) -> builtins.int:
        return int(self._only("int()"))

    def __float__(self) -> builtins.float:
        return float(self._only("float()"))

    def __complex__(self) -> complex:
        return complex(self._only("complex()"))

    def __index__(self) -> builtins.int:
        if self.size != 1 or dtypes.is_inexact(self._value.dtype):
            raise TypeError(f"Only one integer can be an index, but got {self.dtype}{list(self.shape)}.")
        return operator.index(int(self._only("indexing or counting in Python")))

    def __len__(self) -> builtins.int:
        if not self.shape:
            raise TypeError("A tensor of rank 0 has no len(), and cannot be iterated over.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __hash__(self) -> builtins.int:
        return id(self)

    def _text(self) -> np.ndarray:
        return np.asarray(self._concrete("turning a tensor into text"))

    def _is_abstract(self) -> builtins.bool:
        return isinstance(self._value, Dynamic) or (current.scope is None and is_traced(self._value))

    def __str__(self) -> str:
        return repr(self) if self._is_abstract() else tensor_str(self._text())

    def __repr__(self) -> str:
        # It is used in error messages and debuggers, so it never asks for a value that a trace does not have.
        if self._is_abstract() or is_traced(read(self)):
            return f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, value=<unknown>)"
        return tensor_repr(self._text())

    def __format__(self, spec: str) -> str:
        return format(self._only("a format such as " + repr(spec)), spec) if spec else str(self)

    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> np.ndarray:
        return np.array(self._concrete("converting to a NumPy array"), dtype)

    def __jax_array__(self) -> Array:
        self._owned = False
        return devices.put(array) if type(array := unbox(read(self))) is np.ndarray else array

    def __dlpack__(self, **options: Any) -> Any:
        return self.__jax_array__().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.__jax_array__().__dlpack_device__()  # type: ignore[attr-defined]

    def _extras(self) -> dict[str, Any]:
        """The attributes that a copy keeps."""
        return {name: value for name, value in vars(self).items() if name not in _LINKS}

    def __reduce__(self) -> tuple[Any, ...]:
        data = self._value if isinstance(self._value, Dynamic) else self.asnumpy()
        return _restore, (type(self), data), self._extras()


_LINKS = frozenset({"_value", "_scope", "_slot", "_view", "_owned", "_memory", "_gradient_hooks", "_stopper"})


def wrap(value: Value | np.ndarray, slot: int = 0) -> Tensor:
    """Return a Tensor that holds `value` as it is."""
    tensor = object.__new__(CLASS_OF_BOX.get(type(value), Tensor))
    tensor._value = value
    if slot:
        tensor._slot = slot
    if current.scope is not None:
        tensor._scope = current.scope
    return tensor


def alias(tensor: Tensor) -> Tensor:
    """Return a new Tensor with the present value and the gradient of `tensor`."""
    return wrap(read(tensor), tensor._slot)


def _restore(cls: type[Tensor], data: np.ndarray | Dynamic) -> Tensor:
    tensor = object.__new__(cls)
    tensor._value = data if isinstance(data, Dynamic) else _from_data(data, None)
    return enrol(tensor)


def _tensors_in(data: Any) -> Iterator[Tensor]:
    if isinstance(data, Tensor):
        yield data
    elif isinstance(data, (list, tuple)) and not set(map(type, data)) <= {int, float, bool}:
        for item in data:
            yield from _tensors_in(item)


def _arrays_in(data: Any) -> Any:
    if isinstance(data, (list, tuple)):
        return [_arrays_in(item) for item in data]
    return data.__jax_array__() if isinstance(data, Tensor) else data


def _from_data(data: Any, dtype: np.dtype | None) -> Any:
    if type(data) is not np.ndarray and isinstance(data, Array):
        return wide(lax.convert_element_type)(data, dtype or data.dtype) if dtype or data.weak_type else data
    if current.scope is not None and not all(map(is_known, _tensors_in(data))):
        stacked = lax.stop_gradient(jnp.array(_arrays_in(data)))
        return stacked.astype(dtype or host_array([np.zeros((), stacked.dtype)], None).dtype)
    if current.scope is not None and is_open(*(data if isinstance(data, (tuple, list)) else [data])):
        return jnp.array(jax.tree.map(jnp.asarray, data), dtype)
    array = host_array(data, dtype)
    return array if array.dtype.kind in "US" else _held(array)


def _from_shape(shape: Any, dtype: np.dtype | None, init: Any) -> Any:
    if shape is None and dtype is not None and init is None:
        return Dynamic(ANY_RANK, dtype)
    if shape is None or dtype is None:
        raise bad_type("'input_data' is None. Pass data, or 'shape' and 'dtype' with an 'init'.")
    if isinstance(shape, (list, tuple)) and (None in shape or (init is None and min(shape, default=0) < 0)):
        if init is not None:
            raise bad_value(f"an initializer needs every size, but 'shape' is {shape}.")
        return Dynamic(check_ints("shape", [-1 if size is None else size for size in shape]), dtype)
    sizes = check_ints("shape", shape, low=0)
    if init is None:
        return Dynamic(sizes, dtype)
    if not callable(init):
        raise bad_type(f"'init' must be an Initializer, but got {init!r}.")
    array = np.zeros(sizes, np.float32 if dtype.kind == "V" else dtype)
    init(array)
    return _held(array.astype(dtype, copy=False))


def _held(array: np.ndarray) -> Any:
    return devices.hold(array) if current.scope is None else devices.put(array)


def _register(cls: type[Tensor]) -> None:
    def flatten(tensor: Tensor) -> tuple[tuple[Any], tuple[tuple[str, Any], ...]]:
        value = read(tensor) if isinstance(tensor._value, (Array, np.ndarray)) else tensor._value
        tensor._owned = False
        labels = tuple(item for item in tensor._extras().items() if isinstance(item[1], (str, int)))
        return (value,), labels

    def unflatten(labels: tuple[tuple[str, Any], ...], leaves: Sequence[Any]) -> Tensor:
        tensor = object.__new__(cls)
        vars(tensor).update(labels, _value=leaves[0], _scope=current.scope)
        return enrol(tensor)

    jax.tree_util.register_pytree_node(cls, flatten, unflatten)


_register(Tensor)


def tensor(
    input_data: Any = None,
    dtype: Type | None = None,
    shape: Sequence[int] | None = None,
    init: Any = None,
    const_arg: bool = False,
    device: str | None = None,
) -> Tensor:
    """Return `Tensor(...)` with the same arguments."""
    return Tensor(input_data, dtype, shape, init, const_arg, device)


def from_numpy(array: np.ndarray) -> Tensor:
    """Return a Tensor on the memory of `array`."""
    return Tensor.from_numpy(array)


class _Capsule(NamedTuple):
    """A bare DLPack capsule, as the object that JAX asks for."""

    capsule: Any

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> Any:
        return devices.put(np.zeros(())).__dlpack_device__()  # type: ignore[attr-defined]


@wide
def from_dlpack(dlpack: Any) -> Tensor:
    """Return a Tensor on the memory of another library's array, or of a DLPack capsule of the current device."""
    if not hasattr(dlpack, "__dlpack__") and type(dlpack).__name__ != "PyCapsule":
        raise bad_type(f"'dlpack' must be a DLPack capsule or have __dlpack__, but got {type(dlpack).__name__}.")
    return Tensor(jnp.from_dlpack(dlpack if hasattr(dlpack, "__dlpack__") else _Capsule(dlpack)))


def to_dlpack(tensor: Tensor) -> Any:
    """Return a DLPack capsule that shares the Tensor's memory."""
    return check_type("tensor", tensor, Tensor).__dlpack__()


def is_tensor(obj: Any) -> bool:
    return isinstance(obj, Tensor)
