import jax
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.special import expit

import msjax as ms
from msjax import nn, ops
from msjax.ops.nn import recurrent


def elman(a, b, h):
    return [np.tanh(a + b)]


def gru(a, b, h):
    r, z, _ = np.split(expit(a + b), 3, -1)
    return [(1 - z) * np.tanh(np.split(a, 3, -1)[2] + r * np.split(b, 3, -1)[2]) + z * h]


def lstm(a, b, h, c):
    i, f, g, o = np.split(a + b, 4, -1)
    c = expit(f) * c + expit(i) * np.tanh(g)
    return [expit(o) * np.tanh(c), c]


def advance(step, cell, suffix, x, state):
    p = {parameter.name.removesuffix(suffix): parameter.asnumpy() for parameter in cell.get_parameters()}
    return step(x @ p["weight_ih"].T + p["bias_ih"], state[0] @ p["weight_hh"].T + p["bias_hh"], *state)


def run_sequence(step, layer, xs):
    """Two bidirectional layers over one sequence, from a state of zeros."""
    finals = []
    for depth in range(2):
        halves = []
        for suffix, order in (("", 1), ("_reverse", -1)):
            state, ys = np.zeros((1 + (step is lstm), 2)), []
            for x in xs[::order]:
                state = advance(step, layer, f"_l{depth}{suffix}", x, state)
                ys.append(state[0])
            halves.append(ys[::order])
            finals.append(state)
        xs = np.hstack(halves)
    return xs, np.swapaxes(finals, 0, 1)


@pytest.mark.parametrize(("cls", "step"), [(nn.RNN, elman), (nn.GRU, gru), (nn.LSTM, lstm)])
def test_stacked_bidirectional_layers_stop_at_each_length(cls, step, rng):
    layer = cls(3, 2, 2, batch_first=True, dropout=0.5, bidirectional=True)
    x, lengths = rng.standard_normal((2, 4, 3), np.float32), [4, 2]
    x[1, 2:] = np.nan
    y, state = layer(ms.Tensor(x), None, ms.Tensor(lengths))
    state = np.stack([part.asnumpy() for part in (state if step is lstm else [state])])
    for i, length in enumerate(lengths):
        outputs, finals = run_sequence(step, layer, x[i, :length])
        np.testing.assert_allclose(y.asnumpy()[i], np.pad(outputs, ((0, 4 - length), (0, 0))), atol=1e-6)
        np.testing.assert_allclose(state[:, :, i], finals, atol=1e-6)


@pytest.mark.parametrize(("cls", "step"), [(nn.RNNCell, elman), (nn.GRUCell, gru), (nn.LSTMCell, lstm)])
def test_a_cell_takes_one_step(cls, step, rng):
    cell, x = cls(3, 2), rng.standard_normal((4, 3), np.float32)
    state = rng.standard_normal((1 + (step is lstm), 4, 2), np.float32)
    found = (
        cell(ms.Tensor(x), tuple(map(ms.Tensor, state))) if step is lstm else [cell(ms.Tensor(x), ms.Tensor(state[0]))]
    )
    np.testing.assert_allclose([part.asnumpy() for part in found], advance(step, cell, "", x, state), atol=1e-6)


def test_every_weight_gets_a_gradient_in_both_modes(mode):
    layer = nn.LSTM(3, 2, has_bias=False)
    gradients = ms.grad(lambda x: layer(x)[0], None, layer.trainable_params())(ops.ones((3, 1, 3)))
    assert [(g.shape, bool(g.asnumpy().all())) for g in gradients] == [((8, 3), True), ((8, 2), True)]


def test_dropout_acts_between_layers_in_training():
    layer, x = nn.RNN(3, 2, 2, dropout=1.0).set_train(), ops.ones((2, 1, 3))
    (y, h), (other_y, other_h) = layer(x), layer(-x)
    np.testing.assert_array_equal(y.asnumpy(), other_y.asnumpy())
    assert (h.asnumpy()[0] != other_h.asnumpy()[0]).all()


def test_a_wrong_state_is_refused():
    with pytest.raises(ValueError, match=r"'hx' must have shape \(1, 4, 2\)"):
        nn.GRU(3, 2)(ops.ones((5, 4, 3)), ops.ones((1, 1, 2)))
    with pytest.raises(TypeError, match="'hx' must be tuple"):
        nn.LSTM(3, 2)(ops.ones((5, 4, 3)), ops.ones((1, 4, 2)))
    with pytest.raises(NotImplementedError, match="use_peephole"):
        ops.DynamicRNN(use_peephole=True)


@pytest.mark.parametrize("mode", ["GRU", "LSTM"])
@pytest.mark.parametrize("reverse", [False, True])
def test_derivatives_of_a_scan_match_finite_differences(mode, reverse, rng):
    rows = recurrent.GATES[mode] * 2
    shapes = [(4, 3, 5), (rows, 5), (rows, 2), (rows,), (rows,), *[(3, 2)] * (1 + (mode == "LSTM"))]

    @jax.jit
    def run(x, *rest):
        last, steps = recurrent._scan(mode, x, rest[:4], rest[4:], np.array([4, 1, 2]), reverse)
        return last, steps[0]

    with jax.enable_x64(True):
        arrays = [jax.numpy.asarray(rng.standard_normal(shape)) for shape in shapes]
        check_grads(run, arrays, order=1 + reverse, eps=1e-6)


@pytest.mark.parametrize("cls", [nn.GRU, nn.LSTM])
@pytest.mark.parametrize("used", [0, 1], ids=["outputs", "state"])
def test_eager_gradients_of_two_orders_match_finite_differences(cls, used, rng):
    layer, lengths = cls(3, 2, bidirectional=True, dtype=ms.float64), ms.Tensor([4, 2])
    x, weight = ms.Tensor(rng.standard_normal((4, 2, 3))), layer.trainable_params()[2]

    def loss(x):
        return (layer(x, None, lengths)[used][-1] ** 2).sum()

    def steepness(x):
        return (ms.grad(loss)(x) ** 2).sum()

    for function in (loss, steepness):
        of_x, (of_weight,) = ms.grad(function, 0, [weight])(x)
        start, values = ms.Tensor(weight.asnumpy()), []
        dx, dw = (ms.Tensor(rng.standard_normal(part.shape)) for part in (x, weight))
        for step in (1e-6, -1e-6, 0):
            weight.set_data(start + step * dw)
            values.append(float(function(x + step * dx)))
        found = float((of_x * dx).sum() + (of_weight * dw).sum())
        assert found == pytest.approx((values[0] - values[1]) / 2e-6, rel=1e-5)


def test_an_eager_pullback_does_not_run_the_layer_again_and_can_be_reused(rng, monkeypatch):
    layer, x = nn.LSTM(3, 2), ms.Tensor(rng.standard_normal((4, 2, 3), np.float32))
    wanted = ms.jit(ms.grad(lambda x: layer(x)[0]))(x).asnumpy()
    monkeypatch.setattr(recurrent._layer, "_pull_back", lambda *_: pytest.fail("the forward pass was replayed"))
    y, pull = ms.vjp(lambda x: layer(x)[0], x)
    for scale in (1, 3):
        np.testing.assert_allclose(pull(ops.ones_like(y) * scale)[0].asnumpy(), wanted * scale, atol=1e-6)
