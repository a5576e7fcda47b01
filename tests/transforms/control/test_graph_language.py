import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, nn, ops
from tests.ops.opinfo import covers

X = Tensor([1.0, 2.0])


class Call(nn.Cell):
    def construct(self, function, *args):
        return function(*args)


@covers(ops.MultitypeFuncGraph, ops.HyperMap, ops.Map, ops.partial, ops.Partial)
def test_maps_dispatch_by_type(mode):
    scale = ops.MultitypeFuncGraph("scale")
    scale.register("Number", "Tensor")(lambda k, x: x * k)
    scale.register("Number", "Number")(lambda k, n: -k * n)
    first, (second,) = Call()(ops.HyperMap(), ops.partial(scale, 3), (X, [2]))
    assert (first.tolist(), second) == ([3, 6], -6)
    assert ops.Map(ops.Partial()(lambda k, a, b: k + len(a) + b, 1))([(0, 0), ()], [10, 20]) == [13, 21]
    with pytest.raises(ValueError, match=r"no body for the types \(str, int\)"):
        scale("a", 1)
    with pytest.raises(ValueError, match="one length"):
        ops.hyper_map(scale, (1, 2), (X,))


@covers(ops.depend, ops.Depend, ops.make_tuple, ops.make_list, ops.make_range, ops.tuple_len, ops.tuple_getitem)
def test_sequence_operators():
    assert ops.depend(1, None) == ops.Depend()(1, X) == ops.tuple_len(ops.make_list(X)) == 1
    assert ops.make_range(1, 3) == ops.make_tuple(1, 2)
    assert ms.jit(lambda i: ops.tuple_getitem((X, -X), i))(Tensor(1)).tolist() == [-1, -2]


@covers(ops.typeof, ops.mixed_precision_cast)
def test_types():
    assert ops.typeof(X).element_type() is ms.float32
    assert [x.dtype for x in ops.mixed_precision_cast(ms.float16, (X, Tensor(1)))] == [ms.float16, ms.int64]


@covers(ops.Custom, ops.PyFunc)
def test_operators_written_in_numpy(mode):
    cube = ops.Custom(lambda x: x**3, lambda s: s, lambda t: t, "pyfunc", lambda x, out, dout: (3 * x * x * dout,))
    assert ms.grad(lambda x: cube(x) * 2)(X).tolist() == [6, 24]
    assert ms.vmap(cube)(X).tolist() == [1, 8]
    count = ops.PyFunc(lambda x: np.int32(x.size), [ms.float32], [(2,)], [ms.int32], [()], stateful=False)
    assert Call()(count, (X,))[0].item() == 2


def test_a_python_operator_without_bprop_has_no_gradient():
    with pytest.raises(RuntimeError, match="has no gradient"):
        ms.grad(ops.Custom(np.sin))(X)
    with pytest.raises(NotImplementedError, match=r"'aot'.*vendor kernel"):
        ops.Custom("kernel.so:f", func_type="aot")


@covers(ops.Primitive, ops.PrimitiveWithInfer, ops.prim_attr_register, ops.Morph)
def test_a_users_primitive_with_a_bprop(mode):
    class Scale(ops.PrimitiveWithInfer):
        @ops.prim_attr_register
        def __init__(self, factor=2):
            pass

        def __call__(self, x):
            return x * self.factor

    ops.bprop_getters.register(Scale)(lambda self: lambda x, out, dout: (dout * self.factor * 10,))
    assert (repr(Scale(3)), Scale(3)(X).tolist()) == ("Prim[Scale]<factor=3>", [3, 6])
    assert ms.grad(ops.Morph(Scale(3), None, None))(X).tolist() == [30, 30]
    with pytest.raises(NotImplementedError, match="'Mystery' has no Python body"):
        ops.Primitive("Mystery")(X)


def test_a_dict_has_has_key(graph_mode):
    def find(table):
        return table.has_key("x"), table.has_key(0)

    assert Call()(find, {"x": X}) == (True, False)


STEP, HISTORY = 10, [1]


def test_a_local_that_is_read_first_starts_from_the_global(monkeypatch):
    @ms.jit
    def advance(x):
        if x.sum() > 0:
            STEP, x = 0, -x
        else:
            STEP = STEP + 1
        HISTORY += [2]  # noqa: F823
        return x * STEP, HISTORY

    for step in (10, 20):
        monkeypatch.setitem(globals(), "STEP", step)
        result, history = advance(-X)
        assert (result.tolist(), history, HISTORY) == ([-step - 1, -2 * step - 2], [1, 2], [1])


def test_an_input_of_any_rank_still_has_its_dtype_checked():
    double = ms.jit(lambda x: x * 2, input_signature=Tensor(shape=None, dtype=ms.float32))
    assert (double(X).tolist(), double(X.sum()).tolist()) == ([2, 4], 6)
    with pytest.raises(TypeError, match="declared as Float32"):
        double(X.int())


def test_a_tensor_is_in_a_sequence_that_holds_an_equal_one():
    holds = ms.jit(lambda x: x in (1, "a", Tensor([1, 2]), Tensor([1, 2, 3])))
    assert [bool(holds(Tensor(x))) for x in ([1, 2, 3], [1, 1, 1], [[1, 2]])] == [True, False, False]
