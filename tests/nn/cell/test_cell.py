import copy
import pickle
from collections import OrderedDict

import pytest

import msjax as ms
from msjax import Parameter, Tensor, nn


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc = nn.Dense(1, 1, has_bias=False)
        self.scale = Parameter([2.0], "given")
        self.shift = Parameter([0.0], requires_grad=False)

    def construct(self, x):
        return self.fc(x) * self.scale + self.shift


def names(parameters):
    return [parameter.name for parameter in parameters]


def test_nesting_renames_parameters_to_their_paths():
    assert names(Block().get_parameters()) == ["given", "shift", "fc.weight"]
    outer = nn.Cell()
    outer.block = Block()
    outer.layers = nn.CellList([nn.ReLU(), nn.PReLU()])
    outer.layers.append(nn.SequentialCell(OrderedDict(act=nn.PReLU())))
    assert names(outer.trainable_params()) == ["block.scale", "block.fc.weight", "layers.1.w", "layers.2.act.w"]
    assert names(nn.WithLossCell(Block(), nn.MSELoss()).untrainable_params()) == ["shift"]


def test_a_container_attached_without_weights_gives_no_prefix_until_names_clash():
    net = Block()
    net.first, net.second = nn.CellList(), nn.SequentialCell(nn.ReLU())
    net.first.append(nn.PReLU())
    net.second.append(nn.PReLU())
    net(Tensor([[1.0]]))
    assert names(net.trainable_params())[2:] == ["0.w", "1.w"]  # as in MindSpore's checkpoints of such networks

    net = Block()
    net.first, net.second = nn.CellList(), nn.SequentialCell()
    net.first.append(nn.PReLU())
    net.second.append(nn.PReLU())
    net(Tensor([[1.0]]))
    assert names(net.trainable_params()) == ["scale", "fc.weight", "first.0.w", "second.0.w"]


def test_appended_cells_have_the_names_of_mindspores_checkpoints():
    net = nn.Cell()
    net.blocks = nn.CellList()
    for _ in range(3):
        net.blocks.append(nn.SequentialCell(nn.PReLU()))
    assert names(net.get_parameters()) == ["0.0.w", "0.1.0.w", "0.2.0.w"]


def test_a_container_follows_the_prefix_that_its_weights_have_now():
    outer, inner = nn.Cell(), nn.Cell()
    inner.layers = nn.CellList([nn.PReLU()])
    outer.inner = inner
    inner.layers.insert(0, nn.PReLU())
    assert names(outer.get_parameters()) == ["inner.layers.0.w", "inner.layers.1.w"]


def test_a_shared_cell_is_listed_once():
    shared = Block()
    assert len(nn.SequentialCell(shared, shared).trainable_params()) == 2


def test_set_train_reaches_the_cells_that_are_there():
    net = Block().set_train()
    net.late = nn.ReLU()
    assert [cell.training for _, cell in net.cells_and_names()] == [True, True, False]


def test_assigning_a_tensor_writes_into_the_parameter():
    net = Block()
    scale = net.scale
    net.scale = Tensor([5])
    assert net.scale is scale
    assert (scale.item(), scale.dtype) == (5, ms.float32)
    del net.scale
    assert names(net.trainable_params()) == ["fc.weight"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda cell: pickle.loads(pickle.dumps(cell))])
def test_a_copy_of_a_compiled_cell_uses_its_own_parameters(duplicate, graph_mode):
    net, x = Block(), Tensor([[1.0]])
    before = net(x).item()
    twin = duplicate(net)
    twin.shift.set_data(1.0)
    assert (net(x).item(), twin(x).item()) == (before, pytest.approx(before + 1))


def test_containers():
    net = nn.SequentialCell(nn.ReLU(), nn.Dense(1, 1, has_bias=False), nn.Tanh())
    assert [type(cell) for cell in net[1:]] == [nn.Dense, nn.Tanh]
    assert net[1].weight.name == "1.weight"
    del net[0]
    assert (len(net), net[0].weight.name) == (2, "0.weight")
    table = nn.CellDict({"a": nn.PReLU(), "b": nn.ReLU()})
    table.pop("b")
    assert (list(table), names(table.get_parameters())) == (["a"], ["a.w"])
    with pytest.raises(TypeError, match="must be a Cell"):
        nn.SequentialCell([len])


def test_a_forgotten_super_init_is_named():
    class Careless(nn.Cell):
        def __init__(self):
            self.fc = nn.ReLU()

    with pytest.raises(AttributeError, match=r"must call super\(\)\.__init__"):
        Careless()


def test_to_float_changes_outputs_but_not_weights_or_their_gradients(mode):
    net = nn.SequentialCell(nn.Dense(1, 2), nn.BatchNorm1d(2)).to_float(ms.float16).set_train()
    output, gradients = ms.value_and_grad(net, None, net.trainable_params())(Tensor([[1.0], [2.0]]))
    assert output.dtype is ms.float16
    assert {x.dtype for x in (*gradients, *net.get_parameters())} == {ms.float32}


def test_looking_up_one_cell_does_not_list_the_others(monkeypatch):
    first, last = nn.ReLU(), nn.Tanh()
    layers, named = nn.CellList([first, nn.GELU(), last]), nn.CellDict({"a": first})
    monkeypatch.delattr("msjax.nn.cell.container._Container._items")
    assert (layers[0], layers[-1], len(layers), named["a"], "b" in named) == (first, last, 3, first, False)
