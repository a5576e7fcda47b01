"""Batches that run in parts, against the same parts written out."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import msjax as ms
from msjax import Tensor, nn, ops

X, Y = np.random.default_rng(0).standard_normal((2, 12, 4)).astype(np.float32)


def network():
    ms.set_seed(3)
    layers = nn.SequentialCell(nn.Dense(4, 4), nn.BatchNorm1d(4), nn.Dropout(p=0.5), nn.Dense(4, 4))
    return nn.WithLossCell(layers, nn.MSELoss()).set_train()


@pytest.mark.parametrize("wrapper", [nn.GradAccumulationCell, nn.PipelineCell, nn.MicroBatchInterleaved])
@pytest.mark.parametrize("transform", [ms.jit, lambda function: function], ids=["compiled", "eager"])
def test_parts_add_up_and_write_state_in_turn(wrapper, transform):
    def by_hand(x, y):
        return sum(plain(x[i : i + 4], y[i : i + 4]) for i in (0, 4, 8))

    plain = network()
    wanted = ms.value_and_grad(by_hand, 0, plain.trainable_params())(Tensor(X), Tensor(Y)), [*plain.get_parameters()]
    net = wrapper(network(), 3)
    got = transform(ms.value_and_grad(net, 0, net.trainable_params()))(Tensor(X), Tensor(Y)), [*net.get_parameters()]
    for one, other in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        assert_allclose(one, other, rtol=1e-4, atol=1e-5)


def test_accumulation_keeps_one_part_in_memory():
    net = nn.WithLossCell(nn.SequentialCell([nn.Dense(16, 16, activation="tanh") for _ in range(16)]), nn.MSELoss())

    def scratch(cell):
        gradient = jax.jit(ms.jit(ms.grad(cell, None, net.trainable_params())))
        return gradient.lower(*[ops.ones((8192, 16))] * 2).compile().memory_analysis().temp_size_in_bytes

    assert scratch(nn.GradAccumulationCell(net, 8)) < scratch(net) / 3


def test_a_model_steps_by_the_mean_and_a_reducer_unscales():
    net = nn.Dense(4, 4, weight_init="zeros", has_bias=False)
    optimizer = nn.SGD(net.trainable_params(), 1.0)
    model = ms.Model(nn.PipelineCell(nn.WithLossCell(net, nn.MSELoss()), 3), optimizer=optimizer)
    model.train(1, ms.dataset.NumpySlicesDataset((X, Y), shuffle=False).batch(12))
    assert_allclose(net.weight.asnumpy(), 2 * Y.T @ X / 48, rtol=1e-5, atol=1e-6)
    assert_allclose(nn.PipelineGradReducer(optimizer.parameters, 4.0)((Tensor(X),))[0].asnumpy(), X / 4)


def test_bad_parts_and_stages_are_refused():
    with pytest.raises(ValueError, match="do not cut into 5 parts"):
        nn.PipelineCell(network(), 5)(Tensor(X), Tensor(Y))
    with pytest.raises(KeyError, match="no Cell 'head'"):
        nn.PipelineCell(network(), 3, {"head": 1})


def test_every_rank_trains_the_parameters_of_every_stage():
    net = nn.SequentialCell(nn.Dense(2, 2), nn.Dense(2, 2))
    net[1].pipeline_stage = 1
    net[0].weight.add_pipeline_stage(1)
    assert [p.name for p in net.infer_param_pipeline_stage()] == ["0.weight", "0.bias", "1.weight", "1.bias"]
    with pytest.raises(ValueError, match="stage"):
        net[0].weight.add_pipeline_stage(-1)
