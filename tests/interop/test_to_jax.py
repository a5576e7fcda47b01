import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax import lax

import msjax as ms
from msjax import interop, nn, ops


def network():
    return nn.SequentialCell(nn.Dense(4, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(p=0.25), nn.Dense(16, 2))


@pytest.fixture
def x(rng):
    return rng.standard_normal((64, 4)).astype(np.float32)


def test_a_cell_with_batch_norm_and_dropout_trains_under_optax(x):
    net, labels = network().set_train(), (x[:, 0] + x[:, 1] > 0).astype(np.int32)
    before = {p.name: p.asnumpy() for p in net.get_parameters()}
    params, apply = interop.to_jax(net)
    optimizer = optax.adamw(0.03, mask=interop.trainable(net))

    def loss(params, key):
        logits, state = apply(params, x, key=key, return_state=True)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), state

    def step(carry, key):
        (value, state), grads = jax.value_and_grad(loss, has_aux=True)(carry[0], key)
        updates, moments = optimizer.update(grads, carry[1], carry[0])
        return (optax.apply_updates(carry[0], updates) | state, moments), value

    (trained, _), losses = lax.scan(step, (params, optimizer.init(params)), jax.random.split(jax.random.key(0), 80))
    assert losses[-10:].mean() < losses[0] / 3
    assert all(np.array_equal(p.asnumpy(), before[p.name]) for p in net.get_parameters())
    interop.load_params(net, trained)
    assert (net.set_train(False)(ms.Tensor(x)).asnumpy().argmax(1) == labels).mean() > 0.95
    np.testing.assert_allclose(apply(trained, x), net(ms.Tensor(x)).asnumpy(), atol=1e-5)


def test_state_is_returned_and_the_key_decides_the_draws(x):
    net = network().set_train()
    params, apply = interop.to_jax(net)
    first, state = apply(params, x, key=jax.random.key(1), return_state=True)
    hidden = x @ np.asarray(params["0.weight"]).T + params["0.bias"]
    assert set(state) == {"1.moving_mean", "1.moving_variance"}
    np.testing.assert_allclose(state["1.moving_mean"], 0.1 * hidden.mean(0), atol=1e-6)
    assert np.array_equal(first, apply(params, x, key=jax.random.PRNGKey(1)))
    assert not np.array_equal(first, apply(params, x, key=jax.random.key(2)))
    with pytest.raises(ValueError, match="Pass key="):
        apply(params, x)


def test_grad_and_vmap_over_weights_match_the_formula(x):
    params, apply = interop.to_jax(nn.Dense(4, 3))
    grads = jax.jit(jax.grad(lambda params: apply(params, x).sum()))(params)
    np.testing.assert_allclose(grads["weight"], np.tile(x.sum(0), (3, 1)), rtol=1e-5)
    several = jax.vmap(apply, (0, None))({name: jnp.stack([value, -value]) for name, value in params.items()}, x)
    np.testing.assert_allclose(several[1], -(x @ np.asarray(params["weight"]).T + params["bias"]), atol=1e-6)


def test_shard_map_sums_the_gradients_of_the_shards(x):
    params, apply = interop.to_jax(network())
    mesh, spec = jax.make_mesh((1,), ("data",), (jax.sharding.AxisType.Auto,)), jax.P("data")
    sharded = jax.shard_map(apply, mesh=mesh, in_specs=(jax.P(), spec), out_specs=spec)
    found, wanted = (jax.grad(lambda p, f=f: (f(p, x) ** 2).sum())(params) for f in (sharded, apply))
    for name in params:
        np.testing.assert_allclose(found[name], wanted[name], rtol=1e-4, atol=1e-5)


class Branching(nn.Cell):
    def construct(self, x, double=False):
        if x.sum() > 100:
            raise ValueError("too large")
        y = x if x.sum() > 0 else -x
        return {"y": y * 2 if double else y, "rank": x.ndim}


def test_control_flow_keywords_and_containers():
    params, apply = interop.to_jax(Branching())
    found = apply(params, jnp.array([-1.0, -2.0], jnp.float32), double=True)
    assert found["y"].tolist() == [2, 4] and found["rank"] == 1
    with pytest.raises(Exception, match="reached a `raise`"):
        jax.block_until_ready(apply(params, jnp.array([101.0, 0.0], jnp.float32), double=True))


def test_what_cannot_be_pure_is_named():
    class Host(nn.Cell):
        def construct(self, x):
            return ms.Tensor(x.asnumpy())

    outside = ms.Parameter(ms.Tensor([0.0]))

    class Stray(nn.Cell):
        def construct(self, x):
            return ops.assign(outside, x)

    for cell, kind, message in [(Host(), RuntimeError, "line .*asnumpy"), (Stray(), ValueError, "none of its Param")]:
        with pytest.raises(kind, match=message):
            interop.to_jax(cell)[1]({}, np.ones(1, np.float32))
    assert outside.tolist() == [0]


def test_wrong_params_are_refused_and_change_nothing(x):
    net = nn.Dense(4, 3, bias_init="zeros")
    params, apply = interop.to_jax(net)
    with pytest.raises(ValueError, match=r"lacks \['bias'\]"):
        apply({"weight": params["weight"]}, x)
    with pytest.raises(ValueError, match=r"'weight' must have shape \(3, 4\)"):
        interop.load_params(net, {"bias": np.ones(3), "weight": np.ones(3)})
    with pytest.raises(ValueError, match=r"has \['kernel'\]"):
        interop.load_params(net, {"bias": np.ones(3), "kernel": np.ones(3)})
    assert not net.bias.asnumpy().any()


def test_params_outlive_the_cells_own_training(x, graph_mode):
    net = nn.Dense(4, 4)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params()))
    step(ms.Tensor(x), ms.Tensor(x))
    params, before = interop.to_jax(net)[0], net.weight.asnumpy()
    step(ms.Tensor(x), ms.Tensor(x))
    assert np.array_equal(params["weight"], before) and not np.array_equal(net.weight.asnumpy(), before)


def test_orbax_saves_and_restores_params(tmp_path):
    import orbax.checkpoint as ocp

    first, second = network(), network()
    with ocp.StandardCheckpointer() as saver:
        saver.save(tmp_path / "net", interop.to_jax(first)[0])
        saver.wait_until_finished()
        interop.load_params(second, saver.restore(tmp_path / "net", interop.to_jax(second)[0]))
    for one, other in zip(first.get_parameters(), second.get_parameters(), strict=True):
        assert np.array_equal(one.asnumpy(), other.asnumpy())


def test_tensors_share_memory_with_jax_and_dlpack():
    array = jnp.arange(64, dtype=jnp.float32)
    tensor, address = ms.Tensor(array), array.unsafe_buffer_pointer()
    for same in (tensor, ms.from_dlpack(array), ms.from_dlpack(ms.to_dlpack(tensor))):
        assert jnp.asarray(same).unsafe_buffer_pointer() == address
    assert jnp.from_dlpack(tensor).unsafe_buffer_pointer() == address
    assert jax.default_backend() != "cpu" or np.from_dlpack(tensor).ctypes.data == address
