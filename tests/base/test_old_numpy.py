import copy
import math
import pickle

import numpy as np
import pytest

from msjax import Tensor
from msjax.base import old_numpy, versions


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
def test_one_element_converts_to_a_number(shape):
    array = Tensor(np.full(shape, 2.5, np.float32)).asnumpy()
    assert (float(array), int(array), complex(array), "%.1f" % array) == (2.5, 2, 2.5, "2.5")  # noqa: UP031
    assert float(np.round(array / 3, 1)) == np.float32(0.8)
    total = 0
    total += array
    total += array
    assert (float(total / 2), math.floor(array), float(array.astype(int)), float(copy.deepcopy(array))) == (
        2.5,
        2,
        2,
        2.5,
    )


def test_it_is_otherwise_an_ordinary_array():
    array, plain = Tensor([2.5]).asnumpy(), np.array([2.5], np.float32)
    assert (repr(array), str(array), pickle.dumps(array)) == (repr(plain), str(plain), pickle.dumps(plain))
    assert {type(array.sum()), type(array.mean()), type(np.max(array)), type(array[0])} == {np.float32}
    assert type(array + np.ones(2)) is type(Tensor([1, 2]).asnumpy()) is np.ndarray
    assert Tensor(array).tolist() == (Tensor([0.0]) + array).tolist() == [2.5]
    with pytest.raises(TypeError):
        float(array.repeat(2))


@pytest.mark.parametrize(
    ("release", "names"), [("1.8", {"float", "Inf"}), ("2.2", {"float", "Inf"}), ("2.3", {"Inf"}), ("2.10", set())]
)
def test_a_release_brings_back_the_names_of_its_numpy(release, names, monkeypatch):
    monkeypatch.setitem(vars(np), "__getattr__", np.__getattr__)
    monkeypatch.setattr(versions, "version", release)
    old_numpy.restore_names()
    assert {name for name in ("float", "Inf", "nope") if hasattr(np, name)} == names
    if "float" in names:
        assert np.ones(2, np.int).astype(np.float).dtype == np.float64
        assert (np.product([2, 3]), np.in1d([[1, 2]], [2]).tolist(), np.NINF) == (6, [False, True], -math.inf)
