import numpy as np
import pytest

import msjax as ms
from msjax.dataset import transforms as t
from msjax.dataset.transforms import py_transforms


def test_compose_passes_columns_along():
    result = t.Compose([t.Duplicate(), lambda a, b: (a, b + 2), t.Concatenate(), t.TypeCast(ms.float16)])([1, 2])
    np.testing.assert_array_equal(result, np.array([1, 2, 3, 4], np.float16), strict=True)
    assert py_transforms.Compose([abs])(-1) == (1,)


def test_only_built_in_code_is_known_to_release_the_gil():
    class Mine(t.OneHot):
        pass

    assert t.Compose([t.OneHot(2), t.RandomApply([t.Fill(1)])]).releases_gil
    assert not t.Compose([t.OneHot(2), t.RandomApply([abs])]).releases_gil
    assert not Mine(2).releases_gil


def test_random_combinations():
    steps = [lambda text: text + "a", lambda text: text + "b"]
    assert {t.RandomOrder(steps)("") for _ in range(40)} == {"ab", "ba"}
    assert {t.RandomChoice(steps)("") for _ in range(40)} == {"a", "b"}
    assert [t.RandomApply(steps, 0.2)("") for _ in range(1000)].count("ab") == pytest.approx(200, abs=45)


def test_one_hot():
    np.testing.assert_allclose(t.OneHot(4, 0.1)([3, 0]), np.eye(4)[[3, 0]] * 0.9 + 0.025)
    np.testing.assert_array_equal(py_transforms.OneHotOp(3)([[2]]), [[[0.0, 0, 1]]], strict=True)
    with pytest.raises(RuntimeError, match=r"OneHot.*4 is out of range"):
        t.OneHot(4)(4)


def test_unique():
    assert [part.tolist() for part in t.Unique()([[3, 1], [3, 0]])] == [[3, 1, 0], [0, 1, 0, 2], [2, 1, 1]]


def test_text_is_not_cut_short():
    assert t.PadEnd([2], "<pad>")(["a"]).tolist() == ["a", "<pad>"]
    assert t.Fill("long")(["a"]).tolist() == ["long"]


def test_text_and_numbers_do_not_cast_and_a_scalar_is_not_padded():
    for dtype, data in ((ms.bool_, ["False"]), (ms.string, [1])):
        with pytest.raises(RuntimeError, match="cannot become"):
            t.TypeCast(dtype)(data)
    assert t.PadEnd([3], 0)(np.array(4)).tolist() == 4
