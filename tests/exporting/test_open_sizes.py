import jax
import numpy as np
import pytest

import msjax as ms
from msjax import mint, nn, ops
from msjax.exporting.open_sizes import evaluate
from tests.exporting.spatial import OPEN_IMAGE, SPATIAL, Pyramid, assert_same, images

SEQUENCE = ms.Tensor(shape=[None, None], dtype=ms.float32)


def exported(net, *inputs, folder):
    ms.export(net, *inputs, file_name=folder / "net", file_format="STABLEHLO")
    return nn.GraphCell(ms.load(folder / "net.stablehlo"))


@pytest.mark.filterwarnings("error::msjax.MsjaxWarning")
@pytest.mark.parametrize("name", SPATIAL)
def test_height_and_width_stay_open(name, tmp_path):
    net = SPATIAL[name]()
    again = exported(net, OPEN_IMAGE, folder=tmp_path)
    for x in images((1, 2, 9, 14)):
        assert_same(again(x), net(x))


def test_a_pyramid_gets_the_multiple_that_it_needs(tmp_path):
    net, (fits, odd) = Pyramid(), images((1, 2, 8, 12), (1, 2, 8, 10))
    with pytest.warns(ms.MsjaxWarning, match="x_2 is a multiple of 4 and x_3 is a multiple of 4"):
        again = exported(net, OPEN_IMAGE, folder=tmp_path)
    assert_same(again(fits), net(fits))
    with pytest.raises(ValueError, match="x_3"):
        again(odd)


def test_inputs_share_only_the_sizes_that_they_must(tmp_path):
    def score(source, source_mask, target, target_mask):
        return (source * source_mask).expand_dims(2) + (target * target_mask).expand_dims(1)

    inputs = images((2, 3), (2, 3), (2, 5), (2, 5))
    assert_same(exported(score, *[SEQUENCE] * 4, folder=tmp_path)(*inputs), score(*inputs))


def test_a_limit_that_the_network_sets_is_kept(tmp_path):
    def short(x):
        if x.shape[1] > 6:
            raise ValueError("too long")
        return ops.cumsum(x, 1)

    with pytest.warns(ms.MsjaxWarning, match="x_1 is at most 6"):
        again = exported(short, SEQUENCE, folder=tmp_path)
    fits, long = images((2, 6), (2, 7))
    assert_same(again(fits), short(fits))
    with pytest.raises(ValueError, match="shapes"):
        again(long)


def test_a_size_that_cannot_be_open_is_the_error(tmp_path):
    with pytest.raises(ValueError, match="x_1"):
        exported(lambda x: ops.matmul(x, ops.ones((3, 2))), SEQUENCE, folder=tmp_path)


def test_an_expression_for_a_size_gives_what_python_does():
    def formula(a, b, larger, smaller):
        return larger(3 - a, 0) + (a - 7) // 2 * b * b - smaller(a % 3, b) + 4

    size = formula(*jax.export.symbolic_shape("a, b"), jax.core.max_dim, jax.core.min_dim)
    a, b = np.meshgrid(np.arange(1, 12), np.arange(1, 5))
    np.testing.assert_array_equal(evaluate(size, {"a": a, "b": b}), formula(a, b, np.maximum, np.minimum))


def test_a_branch_on_a_size_warns_of_the_side_that_is_left_out(tmp_path):
    with pytest.warns(ms.MsjaxWarning, match="x_1 is at least 5"):
        exported(lambda x: x if x.shape[1] > 4 else -x, SEQUENCE, folder=tmp_path)


@pytest.mark.filterwarnings("error::msjax.MsjaxWarning")
def test_positions_masks_and_quotients_follow_an_open_length(tmp_path):
    def masked(x):
        length = x.shape[1]
        places = ops.arange(length), mint.arange(length, 0, -2), ms.numpy.arange(length)
        return *places, ops.tril(ops.ones((length, length))), x / x.sum(1, keepdims=True), ops.dyn_shape(x)

    again = exported(masked, SEQUENCE, folder=tmp_path)
    for x in images((1, 1), (2, 5)):
        assert_same(again(x), masked(x))


def test_an_open_size_is_sliced_and_is_a_number(tmp_path):
    table = ms.Tensor(np.arange(12.0)[None], ms.float32)

    def sliced(x):
        length, shifted = x.shape[1], x * 1
        shifted[:, 1:] = x[:, :-1]
        cuts = x[:, ::2], x[:, ::-1], x[:, -3:], x[:, -2::-3], shifted
        return *cuts, x + table[:, :length], x.sum(1) / length, ms.Tensor([length, 2])

    with pytest.warns(ms.MsjaxWarning, match="x_1 is at most 12"):
        again = exported(sliced, SEQUENCE, folder=tmp_path)
    for x in images((1, 3), (2, 8)):
        assert_same(again(x), sliced(x))
