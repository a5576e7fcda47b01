"""What a call's arguments show: those that msjax refuses, and those that change nothing."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from inspect import Parameter
from typing import Any

from msjax.cli.check import names
from msjax.compat.lifetimes import short
from msjax.runtime import context, parallel_context

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIES = object()


# For each parameter: which literal values are refused, and why.
REFUSED: dict[str, dict[str, tuple[Callable[[Any], bool], str]]] = {
    "export": {"file_format": (lambda name: str(name).upper() == "AIR", 'use "MINDIR", "ONNX" or "STABLEHLO"')},
    "load_param_into_net": {"remove_redundancy": (bool, "a checkpoint holds whole Parameters")},
    "set_ps_context": {"enable_ps": (bool, "there is no parameter server")},
    "ops.Custom": {"func_type": (lambda kind: kind != "pyfunc", 'write the operator as a "pyfunc"')},
    "nn.EmbeddingLookup": {"vocab_cache_size": (bool, "there is no parameter server")},
}
_CONTEXTS: dict[str, tuple[dict[str, Any], dict[str, Any], dict[str, Any]]] = {
    "set_context": (context.options, context.NO_EFFECT, context._FIXED),
    "set_auto_parallel_context": (parallel_context._DEFAULTS, parallel_context.NO_EFFECT, parallel_context._FIXED),
}
_READERS = {"get_context": context.get_context, "get_auto_parallel_context": parallel_context.get_auto_parallel_context}
_IDLE = frozenset({"runtime.launch_blocking", "runtime.dispatch_threads_num", "set_recursion_limit"})


def literal(node: ast.expr | None) -> Any:
    return node.value if isinstance(node, ast.Constant) else _VARIES


def arguments(path: str, call: ast.Call) -> dict[str, ast.expr]:
    """Return the arguments of a call by the names of their parameters, as far as the text shows them."""
    signature = names.signature(path)
    given = {}
    for parameter, node in zip(signature.parameters.values() if signature else (), call.args, strict=False):
        if parameter.kind not in _POSITIONAL or isinstance(node, ast.Starred):
            break
        given[parameter.name] = node
    return given | {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


def _unaccepted(path: str, call: ast.Call) -> Iterator[tuple[str, str]]:
    if (signature := names.signature(path)) is None:
        return
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    if Parameter.VAR_KEYWORD not in kinds:
        for keyword in call.keywords:
            if keyword.arg and keyword.arg not in signature.parameters:
                yield f"{keyword.arg}=", "msjax has no such keyword"
    most, count = sum(kind in _POSITIONAL for kind in kinds), sum(not isinstance(x, ast.Starred) for x in call.args)
    if Parameter.VAR_POSITIONAL not in kinds and count > most:
        yield f"{count} arguments", f"msjax takes at most {most} by position"


def _unreadable(reader: str, key: Any) -> Iterator[tuple[str, str]]:
    if isinstance(key, str) and key != "device_target":  # reading that one would start a device
        try:
            _READERS[reader](key)
        except ValueError:
            yield f"{key!r:.40}", "msjax has no such option"


def refused(path: str, call: ast.Call) -> Iterator[tuple[str, str]]:
    """Yield each argument with which a call is sure to fail, and the reason."""
    yield from _unaccepted(path, call)
    name = short(path)
    if name in _READERS:
        yield from _unreadable(name, literal(arguments(path, call).get("attr_key")))
    if name not in REFUSED and name not in _CONTEXTS:
        return
    known, _, fixed = _CONTEXTS.get(name, ({}, {}, {}))
    for parameter, node in arguments(path, call).items():
        value = literal(node)
        if known and parameter not in known:
            yield f"{parameter}=", "msjax has no such option"
        elif value is _VARIES or value is None:
            continue
        elif parameter in fixed and value != fixed[parameter]:
            yield f"{parameter}={value!r:.40}", f"only {fixed[parameter]!r} is implemented"
        elif (rule := REFUSED.get(name, {}).get(parameter)) and rule[0](value):
            yield f"{parameter}=" + ("" if isinstance(value, bytes) else f"{value!r:.40}"), rule[1]


def idle(path: str, call: ast.Call) -> list[str]:
    """Return the arguments of a call that change nothing, or "..." if the whole call does not."""
    name = short(path)
    if name in _IDLE or (name.startswith("device_context.") and not name.endswith(("is_available", "device_count"))):
        return ["..."]
    return [f"{k.arg}=" for k in call.keywords if k.arg in _CONTEXTS[name][1]] if name in _CONTEXTS else []
