"""Padding, embedding and rearranging layers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import msjax as ms
from msjax import Tensor, nn

X = np.arange(36, dtype=np.float32).reshape(1, 4, 3, 3)
TABLE = np.array([[3, 4], [0.3, 0.4], [-1, 2]], np.float32)


def padded(axes, mode, **options):
    return np.pad(X, [(0, 0)] * (4 - axes) + [(1, 1)] * axes, mode, **options)


LAYERS = [
    (nn.Pad(((0, 0), (0, 0), (1, 1), (1, 1))), padded(2, "constant")),
    (nn.Pad(((0, 0), (0, 0), (0, 0), (1, 1)), "SYMMETRIC"), padded(1, "symmetric")),
    (nn.ZeroPad2d((1, -1, 0, 2)), np.pad(X, ((0, 0), (0, 0), (0, 2), (1, 0)))[..., :-1]),
    (nn.ConstantPad1d(1, 0.5), padded(1, "constant", constant_values=0.5)),
    (nn.ConstantPad2d(1, 0.5), padded(2, "constant", constant_values=0.5)),
    (nn.ConstantPad3d(1, 0.5), padded(3, "constant", constant_values=0.5)),
    (nn.ReflectionPad1d(1), padded(1, "reflect")),
    (nn.ReflectionPad2d(1), padded(2, "reflect")),
    (nn.ReflectionPad3d(1), padded(3, "reflect")),
    (nn.ReplicationPad1d(1), padded(1, "edge")),
    (nn.ReplicationPad2d(1), padded(2, "edge")),
    (nn.ReplicationPad3d(1), padded(3, "edge")),
    (nn.Roll([1, -1], [1, 3]), np.roll(X, (1, -1), (1, 3))),
    (nn.Tril(), np.tril(X)),
    (nn.Triu(), np.triu(X)),
    (nn.MatrixDiag(), X[..., None] * np.eye(3)),
    (nn.MatrixDiagPart(), np.diagonal(X, 0, 2, 3)),
    (nn.ChannelShuffle(2), X[:, [0, 2, 1, 3]]),
    (nn.PixelShuffle(2), X.reshape(2, 2, 3, 3).transpose(2, 0, 3, 1).reshape(1, 1, 6, 6)),
    (nn.PixelUnshuffle(3), X.reshape(1, 36, 1, 1)),
]


@pytest.mark.parametrize(("layer", "truth"), LAYERS, ids=[type(layer).__name__ for layer, _ in LAYERS])
def test_layer_matches_numpy(layer, truth):
    assert_array_equal(layer(Tensor(X)).asnumpy(), truth)


def test_layers_that_make_tensors(mode):
    assert nn.OneHot(0, 3, 5.0, -1.0)(Tensor([2, 0])).tolist() == [[-1, 5], [-1, -1], [5, -1]]
    counted = nn.Range(1, 8, 3)()
    assert (counted.tolist(), counted.dtype) == ([1, 4, 7], ms.int32)
    assert nn.MatrixSetDiag()(Tensor([[1, 2], [3, 4]]), Tensor([8, 9])).tolist() == [[8, 2], [3, 9]]


def test_too_many_widths_are_refused():
    with pytest.raises(ValueError, match="ConstantPad1d"):
        nn.ConstantPad1d((1, 1, 1, 1), 0)


@pytest.mark.parametrize("use_one_hot", [False, True])
def test_embedding_zeroes_a_copy_of_the_padding_row_and_trains_it(mode, use_one_hot):
    given, ids = Tensor(TABLE), Tensor([[1, 0], [0, 2]])
    layer = nn.Embedding(3, 2, use_one_hot, given, padding_idx=1)
    assert_array_equal(layer(ids).asnumpy(), (TABLE * [[1], [0], [1]])[ids.asnumpy()])
    assert_array_equal(given.asnumpy(), TABLE)
    assert ms.grad(layer, None, layer.trainable_params())(ids)[0].tolist() == [[2, 2], [1, 1], [1, 1]]


def test_extended_embedding_does_not_train_the_padding_row():
    layer = nn.EmbeddingExt(3, 2, padding_idx=-1)
    assert layer.weight[2].tolist() == [0, 0]
    assert ms.grad(layer, None, layer.trainable_params())(Tensor([0, 2]))[0].tolist() == [[1, 1], [0, 0], [0, 0]]


def test_lookup_limits_lengths_and_reads_zeros_outside():
    layer = nn.EmbeddingLookup(3, 2, Tensor(TABLE), max_norm=1.0)
    assert_allclose(layer(Tensor([0, 1, 7])).asnumpy(), [[0.6, 0.8], [0.3, 0.4], [0, 0]], 1e-6)


@pytest.mark.parametrize(("operator", "first"), [("SUM", [1, 8]), ("MEAN", [1 / 3, 8 / 3]), ("MAX", [3, 4])])
def test_fields_are_merged_without_their_padding(operator, first):
    layer = nn.MultiFieldEmbeddingLookup(3, 2, 2, Tensor(TABLE), operator=operator)
    merged = layer(Tensor([[0, 2, 1]] * 2), Tensor([[1.0, 2.0, 0.0]] * 2), Tensor([[0, 0, 1]] * 2))
    assert_allclose(merged.asnumpy(), [[first, [0, 0]]] * 2, 1e-6)
