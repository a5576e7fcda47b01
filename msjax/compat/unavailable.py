"""The one table of names that can be imported and subclassed, and raise when they are used.

Libraries import these at the top of a file and use them only on a vendor's chip, or for a feature that is switched
off. A name here never gives a result, is left out of `dir()`, and counts as missing in `msjax check` and the docs.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple, NoReturn

from msjax.core.primitive import Primitive


class Group(NamedTuple):
    """Names that are absent for one reason."""

    what: str
    # From a path after "mindspore" to names. Every path below that one offers them too, unless it is the root.
    names: dict[str, str]
    operators: bool = False  # networks build these whether or not they run them, so only the call raises


GROUPS = (
    Group(
        "a part of MindSpore's own driver of a vendor's chip",
        {
            ".hal": "get_device_capability get_device_properties",
            ".runtime": "set_cpu_affinity set_kernel_launch_group",
            ".hal.contiguous_tensors_handle": "combine_tensor_list_contiguous",
            "._c_expression": "swap_cache init_exec_dataset",
        },
    ),
    Group(
        "a part of the registration of a vendor's kernels",
        {
            ".ops": "AiCPURegOp AkgAscendRegOp AkgGpuRegOp CpuRegOp CustomOpBuilder CustomRegOp DataType TBERegOp "
            "custom_info_register",
            ".ops.op_info_register": "op_info_register",
        },
    ),
    Group(
        "a kernel of one vendor's",
        {
            ".ops.operations": "DSDMatmul MatmulDDS",
            ".ops.operations._rl_inner_ops": "CudnnGRU",
            ".ops.operations._inner_ops": "DecoderKVCache PromptKVCache TopKRouter PsROIPooling",
            ".ops.auto_generate": "FlashAttentionScoreGrad FFNExt MoeFinalizeRouting MoeInitRouting "
            "MoeComputeExpertTokens MoeGatingTopKSoftmax QuantBatchMatmul WeightQuantBatchMatmul "
            "KVCacheScatterUpdate TopKRouter",
        },
        operators=True,
    ),
    Group(
        "a layer for Ascend",
        dict.fromkeys((".nn.transformer", ".parallel._transformer", ".parallel.nn"), "FixedSparseAttention"),
    ),
    Group("an operator for a parameter server", {".ops": "Push Pull"}, operators=True),
    Group("the policy behind MindSpore's own mixed precision", {"._c_expression.amp": "create_amp_strategy"}),
    Group(
        "a part of MindSpore's own tracing",
        {".common.jit_begin_end": "_jit_begin _jit_end", "._c_expression": "CreationType"},
    ),
)

PATHS = frozenset(path for group in GROUPS for path in group.names)


def _refuse(name: str, what: str) -> NoReturn:
    raise NotImplementedError(f"msjax does not implement '{name}', which is {what}. It can be imported, but not used.")


class _Unavailable(type):
    """The class of the table's classes and functions."""

    _absence: tuple[str, str]

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse(*cls._absence)

    def __getattr__(cls, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        _refuse(f"{cls._absence[0]}.{name}", cls._absence[1])


class _UnavailableOperator(Primitive):
    _absence: tuple[str, str]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse(*self._absence)


@functools.cache
def _placeholder(name: str, what: str, operator: bool) -> type:
    members = {"_absence": (name, what), "__doc__": f"Not implemented: {what}.", "__module__": __name__}
    if operator and not name.islower():
        return type(name, (_UnavailableOperator,), members)
    return _Unavailable(name, (), members)


def find(path: str, name: str) -> type | None:
    """Return what stands for `name` in the module at `path`, if the table has it."""
    for group in GROUPS:
        for parent, names in group.names.items():
            if (path == parent or (parent and path.startswith(f"{parent}."))) and name in names.split():
                return _placeholder(name, group.what, group.operators)
    return None


def is_unavailable(value: object) -> bool:
    """Whether `value` came from the table."""
    return isinstance(value, type) and "_absence" in vars(value)
