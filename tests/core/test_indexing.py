import numpy as np
import pytest
from numpy.testing import assert_array_equal

import msjax as ms
from msjax import Tensor


def random_index(rng, shape):
    """A valid NumPy index. Its advanced parts select distinct places, so that an assignment is well defined."""
    items, axis, has_ellipsis, count = [], 0, False, int(rng.integers(1, 3))
    while axis < len(shape) and rng.random() < 0.9:
        size, kind = shape[axis], rng.choice(["int", "slice", "slice", "none", "ellipsis", "array", "list", "mask"])
        if kind == "none":
            items.append([None, None, True][rng.integers(3)])
            continue
        if kind == "ellipsis":
            if not has_ellipsis:
                items.append(...)
                has_ellipsis, axis = True, axis + int(rng.integers(len(shape) - axis))
            continue
        places = rng.permutation(size)[:count]
        bounds = [None if rng.random() < 0.3 else int(rng.integers(-size - 1, size + 2)) for _ in range(2)]
        choices = {
            "int": int(rng.integers(-size, size)),
            "slice": slice(*bounds, [None, 1, 2, -1, -2][rng.integers(5)]),
            "array": places - size * rng.integers(2),
            "list": places.tolist(),
            "mask": np.isin(np.arange(size), places),
        }
        items.append(choices[kind])
        axis += 1
    if has_ellipsis:
        items += [slice(None)] * (len(shape) - axis)
    return tuple(items)


@pytest.mark.parametrize("seed", range(60))
def test_random_indices_match_numpy(seed):
    rng = np.random.default_rng(seed)
    array = rng.standard_normal(rng.integers(2, 5, rng.integers(1, 5))).astype(np.float32)
    index = random_index(rng, array.shape)
    ours = tuple(Tensor(item) if isinstance(item, np.ndarray) else item for item in index)
    x = Tensor(array)
    assert x[ours].shape == array[index].shape
    assert_array_equal(x[ours].asnumpy(), array[index])

    value = rng.standard_normal(array[index].shape[rng.integers(array[index].ndim + 1) :]).astype(np.float32)
    x[ours], array[index] = Tensor(value), value
    assert_array_equal(x.asnumpy(), array)


@pytest.mark.parametrize("seed", range(8))
def test_chains_of_views_match_numpy(seed):
    rng = np.random.default_rng(seed)
    steps = [lambda a: a[1:], lambda a: a[::-1], lambda a: a.T, lambda a: a[..., ::2], lambda a: a[None][0]]
    chosen = [steps[i] for i in rng.integers(len(steps), size=3)]

    def edit(base):
        view = base.reshape(4, 6)
        for step in chosen:
            view = step(view)
        view[0] = -1
        base[-2:] = 99
        return view * 1, base * 1

    wanted = edit(np.arange(24.0))
    x = Tensor(np.arange(24.0))
    for found, truth in zip(edit(x), wanted, strict=True):
        assert_array_equal(found.asnumpy(), truth)
    assert_array_equal(x.asnumpy(), wanted[1])


def test_an_advanced_index_makes_a_copy():
    x = Tensor([1, 2, 3])
    x[[0, 1]][0] = 9
    assert x.tolist() == [1, 2, 3]


def test_a_long_chain_of_views_does_not_recurse():
    base = view = Tensor([1, 2])
    for _ in range(2000):
        view = view[::-1]
    view[0] = 5
    assert base.tolist() == [5, 2]


@pytest.mark.parametrize(
    "index", [2, (0, -4), (0, 0, 0), 1.0, Tensor([0, 2]), Tensor([True]), (..., ...), "a"], ids=range(8)
)
def test_bad_indices(index):
    x = Tensor(np.ones((2, 3)))
    with pytest.raises(IndexError):
        x[index]
    with pytest.raises(IndexError):
        x[index] = 0


def test_a_value_that_does_not_fit():
    with pytest.raises(ValueError, match=r"shape \(2,\).*shape \(3,\)"):
        Tensor(np.ones((2, 3)))[0] = Tensor([1, 2])


def test_assignment_by_a_mask_compiles():
    @ms.jit
    def rectify(x):
        y = x * 1
        y[y < 0] = 0
        return y

    assert rectify(Tensor([-1.0, 2.0])).tolist() == [0, 2]
