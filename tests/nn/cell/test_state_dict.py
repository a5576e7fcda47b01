"""Buffers, state dicts, names, and the decorators on Cells."""

import logging
import pickle

import jax
import numpy as np
import pytest

import msjax as ms
from msjax import nn, ops
from msjax.core.initializer import Constant, _register
from msjax.experimental import optim
from tests.ops.opinfo import covers


class Counter(nn.Cell):
    @ms.lazy_inline
    def __init__(self):
        super().__init__()
        self.w = ms.Parameter([2.0])
        self.register_buffer("calls", ms.Tensor([0.0]))
        self.register_buffer("scratch", ms.Tensor([5.0]), persistent=False)
        self.note = "new"

    def construct(self, x):
        ops.assign_add(self.calls, 1)
        return self.w * x

    def get_extra_state(self):
        return self.note

    def set_extra_state(self, state):
        self.note = state


def network():
    return nn.SequentialCell(Counter(), nn.Dense(1, 1))


def test_state_goes_round(mode):
    net, twin, x = network(), network(), ms.Tensor([[1.0]])
    twin(x)
    net(x), net(x)
    net[0].note = "used"
    assert list(net.state_dict()) == ["0.w", "0.calls", "0._extra_state", "1.weight", "1.bias"]
    assert [name for name, _ in net.named_buffers("n")] == ["n.0.calls", "n.0.scratch"]
    assert twin.load_state_dict(pickle.loads(pickle.dumps(net.state_dict()))) == ([], [])
    assert (twin(x).item(), twin.get_buffer("0.calls").item(), twin[0].note) == (net(x).item(), 3, "used")
    assert twin.get_sub_cell("1") is twin[1]


def test_a_failed_load_changes_nothing():
    net = network()
    state = {"0.w": ms.Tensor([7], ms.int32), "1.bias": ms.Tensor([1.0, 2.0]), "1.gone": 1, "2.w": 1}
    with pytest.raises(RuntimeError, match=r"unexpected: 2.w, 1.gone.*missing: 0.calls.*'1.bias' has shape \(2,\)"):
        net.load_state_dict(state)
    assert net[0].w.item() == 2
    del state["1.bias"]
    assert net.load_state_dict(state, strict=False).unexpected_keys == ["2.w", "1.gone"]
    assert (net[0].w.item(), net[0].w.dtype) == (7, ms.float32)


def test_an_optimizers_state_loads_though_its_names_have_dots():
    first, second = (nn.Adam([ms.Parameter([1.0], "w")]) for _ in range(2))
    first.moment1[0].set_data(3.0)
    second.load_state_dict(first.state_dict())
    assert second.moment1[0].item() == 3


def test_hooks_rename_keys():
    def to_old(cell, state, prefix, metadata):
        state[prefix + "b"] = state.pop(prefix + "bias")

    def from_old(cell, state, prefix, *others):
        state[prefix + "bias"] = state.pop(prefix + "b") * 0

    net, seen = network(), []
    net[1].register_load_state_dict_pre_hook(from_old)
    net.register_load_state_dict_post_hook(lambda cell, keys: keys.unexpected_keys.clear())
    net[1].register_state_dict_pre_hook(lambda cell, prefix, keep_vars: seen.append(prefix))
    with net[1].register_state_dict_post_hook(to_old):
        state = net.state_dict()
    net.load_state_dict(state | {"stray": 1})
    assert (seen, net[1].bias.item()) == (["1."], 0)
    assert "1.bias" in net.state_dict()


def test_to_converts_weights_and_buffers():
    net = network()
    net.register_buffer("count", ms.Tensor(1))
    net.to(ms.float16)
    assert [t.dtype for t in (net[1].weight, *net.buffers())] == [ms.float16, ms.int64, ms.float16, ms.float16]
    with pytest.raises(KeyError, match="already has"):
        net[0].register_buffer("w", None)


def test_a_parameter_hook_is_differentiated(mode):
    net = Counter()
    net.register_parameter_forward_hook(lambda w: w * w)
    value, grad = ms.value_and_grad(net, None, net.w)(ms.Tensor([3.0]))
    assert (value.item(), grad.item(), net.w.item()) == (12, 12, 2)


def test_names():
    net = nn.CellList([nn.Dense(1, 1), network()], auto_prefix=False)
    net[1][1].bias.name = "bias"
    with pytest.raises(ValueError, match="named 'bias'"):
        net.check_names()
    net.check_names_and_refresh_name()
    net.update_cell_prefix()
    net.generate_scope()
    last = net[1][1]
    assert (last.bias.name, last.param_prefix) == ("1.1.bias", "1.1")
    assert last.get_scope() == "Default/1-SequentialCell/1-Dense"


def test_tuples_from_two_like_networks_are_both_kept():
    holder = nn.Cell()
    holder.policy, holder.target = (ms.ParameterTuple(nn.Dense(1, 1).get_parameters()) for _ in range(2))
    assert list(map(id, holder.get_parameters())) == list(map(id, holder.policy + holder.target))


def test_no_grad_cuts_the_gradient(mode, fallback_allowed, recwarn):
    def square(x):
        with ms._no_grad():
            frozen = x * 1
        return x * frozen

    assert ms.grad(square)(ms.Tensor(3.0)).item() == 3


@covers(ops.add_flags)
def test_add_flags_keeps_the_function():
    assert ops.add_flags(has_effect=True)(lambda x: x + 1)(1) == 2
    with pytest.raises(NotImplementedError, match="to_float"):
        ops.add_flags(fp16=True)


def test_a_users_initializer_has_a_name():
    @_register("all_sevens")
    class Sevens(Constant):
        def __init__(self):
            super().__init__(7)

    assert nn.Dense(1, 1, "all_sevens").weight.item() == 7


def test_building_a_model_and_its_optimizers_compiles_nothing(caplog):
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        layers = [nn.Transformer(14, 2, 1, 1, 19), nn.LSTM(5, 11), nn.Embedding(13, 7, padding_idx=0), nn.PReLU(17)]
        layers += [nn.Conv2dBnAct(3, 23, 3, has_bn=True), nn.GroupNorm(1, 29), ms.mint.nn.BatchNorm2d(31)]
        params = nn.CellList(layers).trainable_params()
        for kind in (nn.Adam, nn.SGD, nn.RMSProp, nn.Adagrad, nn.AdaFactor, nn.ASGD, optim.NAdam, optim.Adagrad):
            kind(params)
        assert not [line for line in caplog.messages if line.startswith("Compiling")]
        ms.jit(ops.neg)(ms.Tensor(np.zeros((37, 3))))
        assert [line for line in caplog.messages if line.startswith("Compiling")]
