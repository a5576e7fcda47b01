import importlib

import pytest

from msjax import compat, ops
from msjax.compat import unavailable

compat.install()

ENTRIES = [(path, name) for group in unavailable.GROUPS for path, text in group.names.items() for name in text.split()]


def test_every_name_imports_and_raises_on_use():
    for path, name in ENTRIES:
        module = importlib.import_module(f"mindspore{path}")
        value = getattr(module, name)
        assert unavailable.is_unavailable(value), f"{path}.{name} exists, so it must leave the table"
        assert name not in dir(module)
        with pytest.raises(NotImplementedError, match=name):
            value()(1)


def test_a_class_can_be_subclassed_and_tested_for_but_not_made():
    from mindspore.ops import TBERegOp
    from mindspore.ops.op_info_register import TBERegOp as deeper

    class Mine(TBERegOp):
        def __init__(self):
            pass

    assert deeper is TBERegOp and not isinstance(ops.Add(), TBERegOp)
    with pytest.raises(NotImplementedError, match=r"'TBERegOp', which is .* vendor's kernels"):
        Mine()


def test_an_operator_can_be_built_but_not_run():
    from mindspore.ops.operations._inner_ops import DecoderKVCache

    operator = DecoderKVCache().add_prim_attr("side_effect_mem", True)
    with pytest.raises(NotImplementedError, match="DecoderKVCache"):
        operator(1, 2)


def test_a_member_is_not_made_up():
    from mindspore.ops import DataType

    with pytest.raises(NotImplementedError, match=r"DataType\.F32_Default"):
        print(DataType.F32_Default)
