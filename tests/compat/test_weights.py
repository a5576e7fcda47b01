"""Finding the weights that are alive."""

import copy
import pickle
import weakref

import jax
import pytest

from msjax import Parameter, Tensor
from msjax.compat.native import ParamInfo
from msjax.compat.weights import living_weights


class Weight(Tensor):
    def __init__(self, data):
        super().__init__(data)
        self.param_info = ParamInfo()


def is_found(weight):
    return any(weight is found for found in living_weights())


@pytest.mark.parametrize("kind", [Parameter, Weight])
@pytest.mark.parametrize("made", [lambda x: x, copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_weight_is_found_however_it_was_made_and_is_not_kept_alive(kind, made):
    weight = made(kind([1.0]))
    assert is_found(weight)
    reference = weakref.ref(weight)
    del weight
    assert reference() is None


def test_a_parameter_that_jax_rebuilt_is_found_unless_it_is_frozen():
    weight = jax.tree.map(lambda x: x, Parameter([1.0]))
    assert is_found(weight)
    assert not is_found(weight.requires_grad_(False))
