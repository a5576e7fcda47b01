"""Optimizers run the operator that they are given, and the lazy ones spare the rows that a batch does not use."""

import numpy as np
import pytest

from msjax import Parameter, Tensor, nn, ops


def after_two_lookups(layer, build):
    step = nn.TrainOneStepCell(layer, build(layer.trainable_params(), learning_rate=0.1))
    for row in (0, 1):
        step(Tensor([row]))
    return layer.embedding_table.asnumpy()[:, 0]


# As MindSpore 2.10 gives them.
@pytest.mark.parametrize(
    ("build", "sparse", "expected"),
    [
        (nn.LazyAdam, True, [0.9, 0.9255866, 1]),
        (nn.LazyAdam, False, [0.83299446, 0.9255866, 1]),
        (nn.FTRL, True, [0.6031424, 0.6031424, 1]),
        (nn.FTRL, False, [0.6031424, -0.09534626, 0]),
    ],
)
def test_a_lazy_optimizer_moves_only_the_rows_in_use(build, sparse, expected, mode):
    layer = nn.EmbeddingLookup(3, 2, "ones", "CPU" if sparse else "DEVICE", sparse=sparse)
    np.testing.assert_allclose(after_two_lookups(layer, build), expected, atol=1e-5)


@pytest.mark.parametrize(
    "build",
    [
        lambda *args, **rate: nn.Adam(*args, **rate, weight_decay=0.5),
        lambda *args, **rate: nn.ProximalAdagrad(*args, **rate, l1=0.5),
    ],
)
def test_penalties_spare_a_row_that_is_never_used(build):
    rows = after_two_lookups(nn.EmbeddingLookup(3, 2, "ones"), build)
    assert rows[2] == 1
    assert rows[:2].max() < 1


@pytest.mark.parametrize(
    ("cls", "settings"),
    [
        (nn.Momentum, {"momentum": 0.9}), (nn.SGD, {"momentum": 0.9}), (nn.Adam, {}), (nn.Adam, {"use_amsgrad": True}),
        (nn.AdaMax, {}), (nn.AdamWeightDecay, {}), (nn.Adagrad, {}), (nn.ProximalAdagrad, {}), (nn.Adadelta, {}),
        (nn.RMSProp, {}), (nn.RMSProp, {"centered": True}), (nn.FTRL, {}),
    ],
)  # fmt: skip
def test_an_optimizer_steps_by_the_operator_that_it_is_given(cls, settings):
    name = "fused_opt" if cls is nn.AdamWeightDecay else "opt"

    def weight_after(choose=None):
        weight = Parameter([1.0, -2.0], "w")
        optimizer = cls([weight], learning_rate=0.1, weight_decay=0.1, **settings)
        if choose is not None:
            setattr(optimizer, name, choose(getattr(optimizer, name)))
        for _ in range(2):
            optimizer((Tensor([0.5, 3.0]),))
        return weight.asnumpy()

    np.testing.assert_allclose(weight_after(lambda own: own), weight_after(), rtol=1e-5)
    assert weight_after(lambda _: lambda weight, *rest: ops.assign_add(weight, ops.ones(2))).tolist() == [3, 0]


def test_a_list_of_rates_keeps_its_last(mode):
    weight = Parameter([0.0], "w")
    optimizer = nn.SGD([weight], [1.0, 2.0])
    for _ in range(4):
        optimizer((Tensor([1.0]),))
    assert weight.tolist() == [-7]
