"""`jit` and its relatives."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar

from msjax.base.checks import check_bool, check_choice, check_type
from msjax.base.errors import bad_type, bad_value, hide_own_frames
from msjax.core.guards import Watched
from msjax.core.tensor import ANY_RANK, Tensor
from msjax.transforms.compiled import Transformed
from msjax.transforms.graphs import by_syntax_level
from msjax.transforms.structure import flatten

_C = TypeVar("_C", bound=type)
# Options of MindSpore's compiler and backends, which have no effect here.
_COMPILER_OPTIONS = ("disable_format_transform", "exec_order", "ge_options", "infer_boost")


class JitConfig:
    """Options of MindSpore's compiler. They are checked and stored, and have no effect."""

    def __init__(
        self,
        jit_level: str = "",
        exc_mode: str = "auto",
        jit_syntax_level: str = "",
        debug_level: str = "RELEASE",
        infer_boost: str = "off",
        **kwargs: Any,
    ) -> None:
        self.jit_config_dict = kwargs | {
            "jit_level": check_choice("jit_level", jit_level, ("", "O0", "O1", "O2", "O3")),
            "exc_mode": check_choice("exc_mode", exc_mode, ("auto", "sink", "no_sink")),
            "jit_syntax_level": check_choice("jit_syntax_level", jit_syntax_level, ("", "STRICT", "COMPATIBLE", "LAX")),
            "debug_level": check_choice("debug_level", debug_level, ("RELEASE", "DEBUG")),
            "infer_boost": check_choice("infer_boost", infer_boost, ("on", "off")),
        }


def check_signature(expected: Any, args: tuple[Any, ...]) -> None:
    """Require arguments to fit Tensors that describe them. An axis of size -1 there takes any size."""
    for position, (wanted, given) in enumerate(zip(expected, args, strict=False)):
        for model, tensor in zip(flatten(wanted)[0], flatten(given)[0], strict=False):
            if tensor.dtype is not model.dtype:
                raise TypeError(f"Input {position} was declared as {model.dtype}, but has dtype {tensor.dtype}.")
            if model.shape == ANY_RANK:
                continue
            if tensor.ndim != model.ndim or any(
                m not in (-1, n) for m, n in zip(model.shape, tensor.shape, strict=True)
            ):
                raise ValueError(f"Input {position} was declared with shape {model.shape}, but has {tensor.shape}.")


class Jit(Transformed):
    """A function that runs compiled, in either mode."""

    _level = ""  # of syntax

    def __init__(
        self, function: Callable[..., Any], input_signature: Any = None, hash_args: Any = None, level: str = ""
    ) -> None:
        super().__init__(function, hash_args)
        self._signature = (input_signature,) if isinstance(input_signature, Tensor) else input_signature
        self._level = level
        functools.update_wrapper(self, function, updated=())

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        bound, method = object.__new__(Jit), types.MethodType(self.function, instance)
        vars(bound).update(vars(self), function=method, __wrapped__=method, _cache=None)
        return bound

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._signature is not None:
            check_signature(self._signature, args)
        try:
            return by_syntax_level(self._compiled(self.function, args, kwargs), self._level)
        except Exception as error:
            hide_own_frames(error)
            raise


def jit(
    function: Callable[..., Any] | None = None,
    input_signature: Any = None,
    hash_args: Any = None,
    jit_config: JitConfig | None = None,
    *,
    fn: Callable[..., Any] | None = None,
    mode: str = "PSJit",
    compile_once: bool = False,
    capture_mode: str = "ast",
    jit_level: str = "O0",
    dynamic: int = 0,
    fullgraph: bool = False,
    backend: str = "",
    **options: Any,
) -> Any:
    """Compile a function or method with `jax.jit`. It is a decorator, with or without arguments.

    The function is traced again for each new combination of shapes and dtypes. It may branch and loop on the values of
    Tensors, and write to Parameters. The arguments of every release are accepted; those not listed here choose among
    MindSpore's compilers, and have no effect.

    Args:
        function: A function, a method, or a subclass of Cell, whose `construct` is compiled. `fn` is its older name.
        input_signature: A Tensor, or one for each argument, whose shape and dtype the calls must have.
        hash_args: A value that joins the key under which programs are kept.
        fullgraph: With it, a dict in the result gives only its values.

    >>> @ms.jit
    ... def magnitude(x):
    ...     return x if x.sum() > 0 else -x
    >>> magnitude(Tensor([-1.0, -2.0])).tolist()
    [1.0, 2.0]
    """
    check_choice("mode", mode, ("PSJit", "PIJit"))
    check_choice("capture_mode", capture_mode, ("ast", "bytecode", "trace"))
    check_choice("jit_level", jit_level, ("O0", "O1", "O2"))
    check_choice("dynamic", dynamic, (0, 1))
    check_choice("backend", backend, ("", "ms_backend", "GE"))
    check_bool("fullgraph", fullgraph)
    check_bool("compile_once", compile_once)
    if jit_config is not None:
        check_type("jit_config", jit_config, JitConfig, dict)
    if unknown := sorted(set(options) - set(_COMPILER_OPTIONS)):
        raise bad_value(f"{unknown} are not options. The options are {list(_COMPILER_OPTIONS)}.")

    settings = jit_config.jit_config_dict if isinstance(jit_config, JitConfig) else dict(jit_config or {})
    level = "STRICT" if fullgraph else settings.get("jit_syntax_level", "")

    def decorate(target: Any) -> Any:
        if isinstance(target, type) and hasattr(target, "construct"):
            target.construct = Jit(target.construct, input_signature, hash_args, level)
            return target
        return Jit(target, input_signature, hash_args, level)

    target = fn if function is None else function
    return decorate if target is None else decorate(target)


def ms_function(
    fn: Callable[..., Any] | None = None,
    obj: Any = None,
    input_signature: Any = None,
    hash_args: Any = None,
    jit_config: JitConfig | None = None,
) -> Any:
    """The 1.x name of `jit`. `obj` is the object that a method belongs to, which is found without it."""
    return jit(fn, input_signature, hash_args, jit_config)


def jit_class(cls: _C) -> _C:
    """Mark a class for use in compiled code. Any class can be used there, so it comes back unchanged."""
    if not isinstance(cls, type) or issubclass(cls, Watched):
        raise bad_type(f"the argument must be a class other than a Cell, but got {cls!r}.")
    return cls


ms_class = jit_class
