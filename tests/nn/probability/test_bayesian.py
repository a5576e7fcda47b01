"""Bayesian layers, autoencoders and the toolbox, against their formulas."""

import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, dataset, nn, ops
from msjax.compat.uncertainty import UncertaintyEvaluation
from msjax.nn.probability import bnn_layers as bnn
from msjax.nn.probability.dpn import VAE, ConditionalVAE
from msjax.nn.probability.infer import ELBO, SVI
from msjax.nn.probability.toolbox import VAEAnomalyDetection
from msjax.nn.probability.transforms import TransformToBNN

X = np.random.default_rng(0).normal(size=(16, 4)).astype(np.float32)
LABELS = (X[:, 0] > 0).astype(np.int32)


@pytest.fixture(autouse=True)
def seeded():
    ms.set_seed(1)


def batches(labels=LABELS):
    return dataset.NumpySlicesDataset({"image": X, "label": labels}, shuffle=False).batch(8)


def moments(posterior):
    return posterior.mean.asnumpy(), np.logaddexp(0, posterior.untransformed_std.asnumpy()) + 1e-6


def wide(name, shape):
    return bnn.NormalPosterior(name, shape, loc_std=1, untransformed_scale_mean=-1)


@pytest.mark.parametrize("kind", [bnn.DenseReparam, bnn.DenseLocalReparam])
def test_dense_outputs_have_the_posteriors_moments(kind):
    layer = kind(4, 2000, weight_posterior_fn=wide, bias_posterior_fn=wide)
    (weight, weight_sd), (bias, bias_sd) = moments(layer.weight_posterior), moments(layer.bias_posterior)
    sd = np.sqrt(X[0] ** 2 @ weight_sd.T**2 + bias_sd**2)
    scores = (layer(Tensor(X[:1])).asnumpy() - X[0] @ weight.T - bias) / sd
    np.testing.assert_allclose([scores.mean(), scores.std()], [0, 1], atol=0.07)


def test_local_noise_has_a_gradient_at_zero_input():
    layer = bnn.DenseLocalReparam(4, 2)
    gradients = ms.grad(layer, None, layer.trainable_params())(ops.zeros((3, 4)))
    assert [g.abs().sum().item() for g in gradients[:3]] == [0, 0, 6]


def test_convolution_draws_around_its_mean():
    layer, x = bnn.ConvReparam(1, 2, 3, has_bias=True), Tensor(X.reshape(1, 1, 8, 8))
    want = ops.conv2d(x, layer.weight_posterior.mean, layer.bias_posterior.mean, pad_mode="same")
    assert 0 < (layer(x) - want).abs().max() < 0.15
    assert len(layer.trainable_params()) == 4


def test_loss_adds_each_layers_divergence():
    layer = bnn.DenseReparam(4, 2, has_bias=False)
    mean, sd = moments(layer.weight_posterior)
    want = (np.log(sd / 0.1) + (0.01 + mean**2) / (2 * sd**2) - 0.5).sum()
    loss = bnn.WithBNNLossCell(nn.SequentialCell(layer), lambda y, label: label, 3, 0.5)(Tensor(X), Tensor(100.0))
    np.testing.assert_allclose(loss.asnumpy(), 300 + want / 2, rtol=1e-4)


@pytest.mark.parametrize("kind", [nn.Adam, nn.AdamWeightDecay, nn.SGD, nn.Momentum, nn.RMSProp])
def test_transform_keeps_the_optimizers_settings(kind):
    net = nn.SequentialCell(nn.Dense(4, 2))
    old = kind(net.trainable_params(), 0.25, 0.5, weight_decay=0.125)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), old)
    new = TransformToBNN(step).transform_to_bnn_model().optimizer
    assert (type(new), float(new.learning_rate), float(new.weight_decay)) == (kind, 0.25, 0.125)
    assert new.parameters[0].name == "0.weight_posterior.mean"


def test_transformed_network_learns_in_a_graph(graph_mode):
    net = nn.SequentialCell(nn.Conv2d(1, 2, 2), nn.Flatten(), nn.Dense(8, 2))
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), nn.Adam(net.trainable_params(), 0.1))
    step = TransformToBNN(step, 1, 1e-6).transform_to_bnn_model()
    assert [type(cell) for cell in net] == [bnn.ConvReparam, nn.Flatten, bnn.DenseReparam]
    losses = [float(step(Tensor(X.reshape(16, 1, 2, 2)), Tensor(LABELS))) for _ in range(30)]
    assert losses[-1] < losses[0] / 3


def test_elbo():
    loss = ELBO()((Tensor([1.0, 2.0]), Tensor([0.0, 4.0]), Tensor([3.0]), Tensor([2.0])), None)
    assert float(loss) == pytest.approx(5 + 6 - np.log(2))


def test_inference_lowers_the_loss(graph_mode):
    vae = VAE(nn.Dense(4, 8), nn.Dense(8, 4), 8, 2)
    svi = SVI(nn.WithLossCell(vae, ELBO()), nn.Adam(vae.trainable_params(), 0.03))
    assert svi.run(batches(), 1) is vae
    first = svi.get_train_loss()
    svi.run(batches(), 40)
    assert svi.get_train_loss() < first
    assert vae.generate_sample(3, (-1, 1, 2, 2)).shape == (3, 1, 2, 2)


def test_conditional_decoder_sees_the_label():
    class Encoder(nn.Cell):
        def construct(self, x, y):
            return x

    vae = ConditionalVAE(Encoder(), nn.Identity(), 4, 2, 2)
    vae.dense3.weight.set_data(Tensor(np.diag([0, 0, 1, 1]), ms.float32))
    got = vae.reconstruct_sample(Tensor(X), Tensor(LABELS)) - vae.dense3.bias
    np.testing.assert_allclose(got.asnumpy()[:, 2:], np.eye(2)[LABELS], atol=1e-6)


def test_far_sample_is_an_outlier():
    detector = VAEAnomalyDetection(nn.Dense(4, 8, activation="tanh"), nn.Dense(8, 4), 8, 2)
    detector.train(batches(), 1)
    assert [detector.predict_outlier(Tensor(x)) for x in (X[:1], X[:1] + 100)] == [False, True]


@pytest.mark.parametrize(("task", "labels"), [("classification", LABELS), ("regression", X[:, :2])])
def test_uncertainty_survives_a_checkpoint_and_leaves_the_model_alone(task, labels, tmp_path):
    net = nn.SequentialCell(nn.Dense(4, 8), nn.Dense(8, 2))
    before = net(Tensor(X)).asnumpy()
    saving = UncertaintyEvaluation(net, batches(labels), task, 2, 1, str(tmp_path), str(tmp_path), True)
    spread, noise = saving.eval_epistemic_uncertainty(Tensor(X)), saving.eval_aleatoric_uncertainty(Tensor(X))
    assert (spread.shape, noise.shape, (spread > 0).all()) == ((16, 2), (16,), True)
    loading = UncertaintyEvaluation(net, None, task, 2, ale_uncer_model_path=str(max(tmp_path.glob("*_ale_*.ckpt"))))
    np.testing.assert_allclose(loading.eval_aleatoric_uncertainty(Tensor(X)), noise)
    np.testing.assert_array_equal(net(Tensor(X)).asnumpy(), before)
