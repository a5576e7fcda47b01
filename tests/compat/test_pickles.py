"""Pickles name no file that can move, and those that do are read by `unpickle`."""

import copy
import inspect
import io
import pickle
import typing

import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, amp, mint, nn, ops
from msjax.compat import unpickle
from msjax.dataset import vision
from msjax.experimental import optim

NAMESPACES = "_stored nn ops amp train mint.nn mint.optim experimental.optim dataset.vision dataset.transforms"
PUBLIC = {"msjax", *(f"msjax.{name}" for name in NAMESPACES.split())}


def modules_named(data):
    found = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(module)
            return super().find_class(module, name)

    Reader(io.BytesIO(data)).load()
    return {module for module in found if module.startswith("msjax") and not module.startswith("msjax.core.")}


def training_step():
    net = nn.SequentialCell(nn.Conv2d(1, 1, 2), nn.MaxPool2d(2), nn.Embedding(2, 2))
    return amp.build_train_network(net, nn.Adam(net.trainable_params(), [0.1, 0.2]), nn.MSELoss(), "O2")


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_names_only_what_stays(protocol):
    weights = nn.Dense(1, 1).trainable_params()
    things = (
        training_step(), nn.BatchNorm2d, ops.relu, ops.Conv2D(1, 2), ms.bfloat16, nn.Accuracy(), mint.nn.ELU(),
        optim.AdamW(weights), vision.Resize(2, vision.Inter.AREA), ms.grad(nn.ReLU()), ms.mutable([1]),
    )  # fmt: skip
    assert modules_named(pickle.dumps(things, protocol)) <= PUBLIC


def test_a_public_class_is_still_found_in_its_file():
    assert repr(nn.Dense) == "<class 'msjax.nn.Dense'>"
    assert inspect.getsource(nn.Dense).startswith("class Dense(")
    assert inspect.getsource(ops.relu).startswith("def relu(")
    assert "weight_init" in typing.get_type_hints(nn.Dense.__init__)
    assert type(copy.deepcopy(nn.Dense(1, 1))) is nn.Dense


def by_file(value, renames):
    """Return a pickle with the names that release 0.1 wrote."""
    data = pickle.dumps(value, 2)
    for now, then in renames.items():
        assert now.encode() in data
        data = data.replace(now.encode(), then.encode())
    return data


def test_unpickle_finds_what_has_moved(tmp_path):
    layer, x = nn.Dense(2, 2, activation=ops.Tanh()), Tensor([[1.0, 2.0]])
    renames = {
        "msjax.nn\nDense": "msjax.nn.linear\nDense",
        "msjax.ops\nTanh": "msjax.ops.trigonometry\nTanh",
        "msjax._stored\n_named": "msjax.core.dtypes\n_named",
        "msjax._stored\nCosineSimilarity": "msjax.nn.reductions\nCosineSimilarity",
    }
    data = by_file((layer, ms.int8, ms._stored.CosineSimilarity()), renames)
    with pytest.raises(ModuleNotFoundError):
        pickle.loads(data)
    (tmp_path / "old").write_bytes(data)
    loaded, dtype, cosine = unpickle(tmp_path / "old")
    np.testing.assert_array_equal(loaded(x).asnumpy(), layer(x).asnumpy())
    assert dtype is ms.int8
    assert isinstance(cosine, nn.Cell)  # and not the metric of that name


def test_unpickle_gives_a_layer_the_attributes_that_it_now_reads():
    pool, softmax, x = nn.MaxPool1d(2), nn.Softmax(), Tensor([[[1.0, 3.0, 2.0]]])
    vars(pool)["_window"] = pool._window
    del vars(pool)["_rank"]
    softmax.softmax = ops.Softmax()
    pool, softmax = unpickle(io.BytesIO(pickle.dumps((pool, softmax))))
    pool.stride, softmax.axis = 2, 0
    assert pool(x).tolist() == [[[3]]]
    assert softmax(x).tolist() == [[[1, 1, 1]]]


def test_unpickle_names_what_it_cannot_find():
    with pytest.raises(pickle.UnpicklingError, match=r"msjax\.nn\.linear\.Sparse"):
        unpickle(io.BytesIO(b"cmsjax.nn.linear\nSparse\n."))
