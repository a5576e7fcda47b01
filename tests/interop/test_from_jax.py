import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import msjax as ms
from msjax import dataset, interop, nn


@interop.from_jax
def wave(x, pair, *, power=1):
    return {"y": jnp.sin(x) ** power * pair[0], "sum": pair[1].sum()}


def test_an_operator_is_differentiable_and_batchable(mode, rng):
    x, scale = rng.standard_normal((2, 2, 3)).astype(np.float32)

    def run(x, scale):
        return wave(x, (scale, x), power=2)["y"]

    tensors = ms.Tensor(x), ms.Tensor(scale)
    assert wave(tensors[0], (2, x))["sum"].item() == pytest.approx(x.sum(), abs=1e-6)
    dx, dscale = ms.grad(run, (0, 1))(*tensors)
    np.testing.assert_allclose(dx.asnumpy(), np.sin(2 * x) * scale, atol=1e-6)
    np.testing.assert_allclose(dscale.asnumpy(), np.sin(x) ** 2, atol=1e-6)
    np.testing.assert_allclose(ms.vmap(run, 1)(*tensors).asnumpy(), (np.sin(x) ** 2 * scale).T, atol=1e-6)
    np.testing.assert_allclose(
        ms.jvp(run, tensors, tensors)[1].asnumpy(), (dx * x + dscale * scale).asnumpy(), atol=1e-6
    )


class Classifier(linen.Module):
    @linen.compact
    def __call__(self, x, training):
        x = linen.BatchNorm(use_running_average=not training, momentum=0.5)(linen.Dense(16)(x))
        return linen.Dense(2)(linen.Dropout(0.1, deterministic=not training)(linen.relu(x)))


def test_a_flax_model_trains_under_model_train(mode, rng):
    x = rng.standard_normal((128, 4)).astype(np.float32) + 3
    labels, module = (x[:, 0] > x[:, 1]).astype(np.int32), Classifier()
    variables = module.init(jax.random.key(0), x, False)

    def run(weights, state, x, key, training):
        return module.apply({"params": weights, **state}, x, training, rngs={"dropout": key}, mutable=["batch_stats"])

    state = {"batch_stats": variables["batch_stats"]}
    net = interop.JaxCell(run, variables["params"], state=state, with_key=True, with_training=True)
    assert "Dense_0.kernel" in [weight.name for weight in net.trainable_params()]
    assert [p.name for p in net.untrainable_params()] == [f"state.batch_stats.BatchNorm_0.{n}" for n in ("mean", "var")]
    data = dataset.NumpySlicesDataset((x, labels), shuffle=False).batch(32)
    model = ms.Model(net, nn.CrossEntropyLoss(), nn.Adam(net.trainable_params(), 0.03), {"accuracy"})
    model.train(15, data)
    assert model.eval(data)["accuracy"] > 0.9
    assert (module.apply({"params": net.weights, **net.state}, x, False).argmax(1) == labels).mean() > 0.9


def test_leaves_that_are_no_arrays_stay_as_they_are():
    net = interop.JaxCell(lambda w, x: w["act"](x * w["scale"][0]), {"act": jnp.tanh, "scale": [np.float32([2])]})
    assert [weight.name for weight in net.trainable_params()] == ["scale.0"]
    assert net(ms.Tensor([0.5])).item() == pytest.approx(np.tanh(1))


def test_an_nnx_module_gets_its_gradient():
    definition, weights = nnx.split(nnx.Linear(2, 1, rngs=nnx.Rngs(0)))
    net = interop.JaxCell(lambda weights, x: nnx.merge(definition, weights)(x), weights)
    grads = ms.grad(net, None, net.trainable_params())(ms.Tensor([[3.0, 4.0]]))
    assert [grad.tolist() for grad in grads] == [[1], [[3], [4]]]


def test_state_of_another_form_is_refused():
    net = interop.JaxCell(lambda w, state, x: (x, [state]), {}, state=np.zeros(1))
    with pytest.raises(ValueError, match="pytree like the old"):
        net(ms.Tensor([1.0]))
