"""THOR beside a K-FAC step written out in NumPy, with the backward pass by hand."""

import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, dataset, nn, ops, train

RATES, DAMPINGS, BATCH = np.linspace(0.05, 0.02, 5), np.linspace(0.03, 0.01, 5), 4


class Net(nn.Cell):
    """Its Dense has 144 inputs, so that A has two blocks."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 16, (2, 3), stride=2, pad_mode="valid")
        self.dense = nn.Dense(144, 3)

    def construct(self, x):
        return self.dense(ops.relu(self.conv(x)).reshape(len(x), -1))


def block_inverse(matrix, shift):
    blocks = np.arange(len(matrix)) // 128
    return np.linalg.inv(matrix * (blocks[:, None] == blocks) + np.sqrt(shift) * np.eye(len(matrix)))


def by_hand(weights, x, y, frequency, decay):
    kernel, matrix, bias = weights = [w.astype(np.float64) for w in weights]
    moments, shape = [0, 0, 0], kernel.shape
    patches = np.stack([x[:, :, i : i + 2, j : j + 3].reshape(BATCH, -1) for i in (0, 2, 4) for j in (0, 2, 4)], -1)
    for step, (rate, damping) in enumerate(zip(RATES, DAMPINGS, strict=True)):
        before = kernel.reshape(16, -1) @ patches
        hidden = np.maximum(before, 0).reshape(BATCH, -1)
        dout = 2 * (hidden @ matrix.T + bias - y) / y.size
        dconv = (dout @ matrix).reshape(before.shape) * (before > 0)
        if step % frequency == 0:
            a, g = patches.mean(0), dconv.mean(0) * BATCH
            conv_a, conv_g = (block_inverse(v @ v.T / 9, damping / 9) / 3 for v in (a, g))
            dense_a, dense_g = (block_inverse(v.T @ v / BATCH, damping) for v in (hidden, dout * BATCH))
        grads = [
            (conv_g @ np.einsum("nop,nip->oi", dconv, patches) @ conv_a).reshape(shape) + decay * kernel,
            dense_g @ dout.T @ hidden @ dense_a + decay * matrix,
            dout.sum(0),
        ]
        for i, weight in enumerate(weights):
            moments[i] = 0.9 * moments[i] + grads[i]
            weight -= rate * moments[i]
    return weights


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
def test_a_model_renews_the_factors_every_so_many_steps(mode, rng):
    ms.set_context(mode=mode)
    x, y = rng.normal(size=(BATCH, 2, 6, 7)).astype(np.float32), rng.normal(size=(BATCH, 3)).astype(np.float32)
    net = Net()
    weights = net.trainable_params()
    wanted = by_hand([w.asnumpy() for w in weights], x, y, 3, 0.1)
    optimizer = nn.thor(
        net, Tensor(RATES), Tensor(DAMPINGS), 0.9, 0.1, 128.0, BATCH, False, lambda p: "bias" not in p.name, frequency=3
    )
    assert isinstance(net.conv, nn.Conv2dThor) and list(optimizer.parameters) == weights
    scale = ms.FixedLossScaleManager(128.0, False)
    model = train.ConvertModelUtils.convert_to_thor_model(None, net, nn.MSELoss(), optimizer, None, "O0", scale)
    model.train(5, dataset.NumpySlicesDataset((x, y), shuffle=False).batch(BATCH))
    for got, value in zip(weights, wanted, strict=True):
        np.testing.assert_allclose(got.asnumpy(), value, atol=2e-4)
    assert ms.get_context("mode") == mode


@pytest.mark.parametrize("table", [nn.Embedding, nn.EmbeddingLookup])
def test_tables_layer_norms_and_clipping(table, rng):
    net = nn.SequentialCell(table(5, 3, **{"embedding_table" if table is nn.Embedding else "param_init": "uniform"}))
    net.append(nn.LayerNorm((3,)))
    ids, slopes = Tensor([[0, 1, 1], [4, 1, 0]]), Tensor(rng.normal(size=(2, 3, 3)), ms.float32)
    weights = net.trainable_params()
    dout = ms.grad(lambda rows: (net[1](rows) * slopes).sum())(net[0](ids)).asnumpy().reshape(6, 3).astype(np.float64)
    optimizer, before = (
        nn.thor(net, 1.0, 0.04, 0.0, batch_size=2, enable_clip_grad=True),
        [w.numpy() + 0 for w in weights],
    )
    grads = ms.grad(lambda: (net(ids) * slopes).sum(), None, weights)()
    optimizer(grads)
    of_table, *of_norm = (g.asnumpy() for g in grads)
    steps = [of_table / (np.array([[2], [3], [0], [0], [1]]) / 2 + 0.2) @ block_inverse(4 * dout.T @ dout / 6, 0.04)]
    steps += [g / (g**2 / 2 + 0.2) for g in of_norm]
    for weight, old, step in zip(weights, before, steps, strict=True):
        np.testing.assert_allclose(old - weight.asnumpy(), step / max(np.linalg.norm(step), 1), atol=2e-4)


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_a_convolutions_factor_gives_its_outputs_second_moments(data_format, rng):
    conv = nn.Conv2d(2, 3, (3, 2), pad_mode="pad", padding=1, dilation=2, data_format=data_format)
    train.ConvertNetUtils().convert_to_thor_net(conv)
    x = Tensor(rng.normal(size=(1, 2, 5, 5) if data_format == "NCHW" else (1, 5, 5, 2)), ms.float32)
    ms.grad(conv)(x)
    y = np.moveaxis(conv(x).asnumpy()[0], data_format.index("C") - 1, 0).reshape(3, -1)
    kernel = conv.weight.asnumpy().reshape(3, -1)
    np.testing.assert_allclose(kernel @ conv.matrix_a_cov.asnumpy() @ kernel.T, y @ y.T / y.shape[1], atol=1e-5)


def test_many_factors_of_several_blocks_in_one_step():
    net = nn.SequentialCell([nn.Dense(300, 300) for _ in range(4)])
    step, x = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.thor(net, 0.1, 0.03, 0.0)), ops.rand(32, 300)
    assert step(x, x) > step(x, x)


def test_a_step_that_overflows_does_not_count_as_a_renewal():
    net = nn.DenseThor(2, 1, "ones")
    optimizer = nn.thor(net, 0.1, 0.01, 0.0, batch_size=1)
    step = nn.TrainOneStepWithLossScaleCell(nn.WithLossCell(net, nn.MSELoss()), optimizer, Tensor(1.0))
    step = train.ConvertModelUtils.convert_to_thor_model(None, step, optimizer=optimizer).train_network
    assert step(Tensor([[np.inf, 0.0]]), Tensor([[0.0]]))[1]
    assert not step(Tensor([[1.0, 0.0]]), Tensor([[0.0]]))[1]
    np.testing.assert_allclose(net.weight.asnumpy(), [[1 - 0.1 * 2 / (1.1 * 4.1), 1]], rtol=1e-5)


def test_bad_settings_and_other_optimizers():
    with pytest.raises(ValueError, match="damping"):
        nn.thor(Net(), 0.1, Tensor([0.1, 0.0]), 0.9)
    with pytest.raises(ValueError, match="frequency"):
        nn.thor(Net(), 0.1, 0.1, 0.9, frequency=1)
    with pytest.raises(NotImplementedError, match="group=2"):
        nn.Conv2dThor(2, 2, 1, group=2)
    model = ms.Model(net := Net())
    assert train.ConvertModelUtils().convert_to_thor_model(model, net, None, nn.SGD(net.trainable_params())) is model
