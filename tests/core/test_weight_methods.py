import pytest

import msjax as ms
from msjax import Parameter, Tensor, nn


def test_a_parameters_info_is_live_and_its_clone_is_not():
    source, state = Parameter(Tensor([1.0]), "w", requires_grad=False), Parameter(Tensor([0.0]))
    info = source.param_info.clone()
    source.param_info.name = "v"
    state.param_info = info
    assert (source.name, state.name, state.requires_grad, info.parameter_shape) == ("v", "w", False, (1,))
    assert not hasattr(source.param_info, "cloned_obj") and Tensor(1.0).param_info is None


def test_views_share_a_range_of_addresses_and_copies_do_not():
    x = Tensor([[1.0, 2.0], [3.0, 4.0]])
    x.data_sync(True)
    assert (x.view(-1).data_ptr(), x[1].data_ptr()) == (x.data_ptr(), x.data_ptr() + 8)
    assert abs(x.clone().data_ptr() - x.data_ptr()) >= x.nbytes


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
def test_a_cell_has_a_cast_and_max_gives_indices_only_eagerly(mode):
    class Net(nn.Cell):
        def construct(self, x):
            assert len(x.max(dim=1)) == len(x.min(1, keepdim=True)) == 2
            return self.cast(x, ms.float16).max(1)

    ms.set_context(mode=mode)
    result = Net()(Tensor([[1.0, 3.0]]))
    values = result if mode == ms.GRAPH_MODE else result[0]
    assert (values.dtype, values.tolist()) == (ms.float16, [3])


def test_a_cell_tells_libraries_what_it_has_been_asked():
    cell = nn.Dense(1, 1)
    assert (cell._has_config_recompute, cell._amp_level) == (False, "")
    cell.recompute()
    assert (cell._has_config_recompute, ms.amp.auto_mixed_precision(cell, "O1")._amp_level) == (True, "O1")
