import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import msjax as ms
from msjax import Parameter, Tensor, ops
from msjax.core.initializer import One


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1, ms.int64),
        (1.5, ms.float32),
        (True, ms.bool_),
        (1j, ms.complex64),
        ([1, 2.5], ms.float32),
        (np.zeros(2), ms.float64),
        (np.int16(1), ms.int16),
        (np.zeros(2, ">i4"), ms.int32),
        ([np.zeros(2), np.ones(2)], ms.float32),
        ([Tensor(1, ms.int8), Tensor(2, ms.int8)], ms.int64),
        (["a", "bc"], ms.string),
    ],
)
def test_default_dtypes(data, dtype):
    assert Tensor(data).dtype is dtype


def test_python_floats_reach_float64_unrounded():
    assert Tensor(0.1, ms.float64).item() == 0.1
    assert (Tensor([0.0], ms.float64) + 0.1).item() == 0.1


@pytest.mark.parametrize("data", [[[1, 2], [3]], {"a": 1}, None, [object()], 2**70])
def test_data_that_is_no_tensor(data):
    with pytest.raises(TypeError, match="For 'Tensor'"):
        Tensor(data)


def test_a_tensor_shares_no_memory_with_numpy():
    source = np.zeros(1024, np.float32)
    x = Tensor(source)
    source[0] = 1
    x.asnumpy()[1] = 1
    assert not x.asnumpy().any()


def test_shapes_without_data():
    assert_array_equal(Tensor(shape=(2, 1), dtype=ms.int8, init=One()).asnumpy(), [[1], [1]])
    described = Tensor(shape=[None, 3], dtype=ms.float32)
    assert described.shape == (-1, 3)
    with pytest.raises(ValueError, match="no data"):
        described.asnumpy()


# As MindSpore 2.10 prints them.
@pytest.mark.parametrize(
    ("x", "text"),
    [
        (Tensor(1.5), "Tensor(shape=[], dtype=Float32, value= 1.5)"),
        (Tensor([1, -2.5], ms.float16), "Tensor(shape=[2], dtype=Float16, value= [ 1.0000e+00, -2.5000e+00])"),
        (Tensor([[1, 2], [3, 40]]), "Tensor(shape=[2, 2], dtype=Int64, value=\n[[ 1,  2],\n [ 3, 40]])"),
        (Tensor(np.arange(2000)), "Tensor(shape=[2000], dtype=Int64, value= [   0,    1,    2 ... 1997, 1998, 1999])"),
        (Tensor([4, 1.5j]), "Tensor(shape=[2], dtype=Complex64, value= [4+0j, 0+1.5j])"),
        (Parameter([1.0], "w"), "Parameter (name=w, shape=(1,), dtype=Float32, requires_grad=True)"),
    ],
    ids=range(6),
)
def test_repr(x, text):
    assert repr(x) == text


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_independent(duplicate):
    original = Parameter(Tensor([1, 2], ms.bfloat16), "w", requires_grad=False)
    twin = duplicate(original)
    twin[0] = 7
    assert (type(twin), twin.name, twin.requires_grad, twin.dtype) == (Parameter, "w", False, ms.bfloat16)
    assert (original.tolist(), twin.tolist()) == ([1, 2], [7, 2])


def test_augmented_assignment_rebinds():
    x = other = Tensor([1, 2])
    x += 1
    assert (x.tolist(), other.tolist()) == ([2, 3], [1, 2])


def test_tensors_are_jax_values():
    class Mine(Tensor):
        pass

    x = Tensor([1.0, 2.0])
    assert_array_equal(jnp.sum(x), 3)
    assert_array_equal(np.from_dlpack(x.move_to("CPU")), [1, 2])
    assert jax.grad(lambda t: jnp.sum(t * t))(x).tolist() == [2, 4]
    assert type(jax.tree.map(lambda a: a + 1, Mine([1.0]))) is Mine
    assert jax.tree.map(lambda a: a + 1, Parameter([1.0], "w")).name == "w"


def test_a_write_inside_a_jax_transform_is_refused():
    w = Parameter([1.0])
    with pytest.raises(RuntimeError, match="JAX's own transforms"):
        jax.jit(lambda t: ops.assign(w, t))(Tensor([2.0]))
    assert w.tolist() == [1]


def test_item_is_a_number():
    assert (Tensor([4]).item(), Tensor([[1, 2], [3, 4]]).item(2), Tensor([[1, 2]]).item((0, 1))) == (4, 3, 2)


def test_item_is_a_tensor_in_v1(v1):
    assert isinstance(Tensor([4]).item(), Tensor)


def test_set_data_casts_and_takes_any_shape():
    w = Parameter([1.0, 2.0]).set_data(Tensor([3, 4, 5]))
    assert (w.dtype, w.tolist()) == (ms.float32, [3, 4, 5])


def test_set_data_keeps_the_shape_in_v1(v1):
    with pytest.raises(ValueError, match=r"shape \(2,\).*shape \(3,\)"):
        Parameter([1.0, 2.0]).set_data(Tensor([3, 4, 5]))


def test_parameter_tuple_clones_under_a_prefix():
    (clone,) = ms.ParameterTuple([Parameter([1.0], "w")]).clone("moments", "zeros")
    assert (clone.name, clone.tolist()) == ("moments.w", [0])


def test_a_missing_method_says_so():
    assert not hasattr(Tensor(1), "no_such_method")
    with pytest.raises(AttributeError, match=r"msjax does not provide 'Tensor\.no_such_method'"):
        Tensor(1).no_such_method()


@pytest.mark.parametrize("dtype", [ms.float32, ms.bfloat16, ms.int8, ms.bool_, ms.complex128])
def test_a_large_array_is_converted_into_memory_of_its_own(dtype):
    source = (np.arange(300 * 301) % 2).astype(">f8").reshape(300, 301).T
    tensor, expected = Tensor(source, dtype), source.copy()
    source[:] = 5
    assert tensor.dtype == dtype
    np.testing.assert_array_equal(tensor.asnumpy().astype(np.complex128), expected)


def test_inverting_is_a_logical_not():
    assert (~Tensor([0, 1, 2])).tolist() == [True, False, False]
