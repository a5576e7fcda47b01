import pytest

from msjax import Parameter, nn
from msjax.compat import validator
from msjax.compat.validator import Rel, Validator
from msjax.nn.optim.subclassing import opt_init_args_register


def test_an_optimizer_written_for_mindspore_checks_and_records_its_arguments():
    class Mine(nn.Optimizer):
        @opt_init_args_register
        def __init__(self, params, learning_rate=0.1, beta=0.5):
            super().__init__(learning_rate, params)
            Validator.check_float_range(beta, 0.0, 1.0, Rel.INC_LEFT, "beta", self.cls_name)

    mine = Mine([Parameter(1.0)], beta=0.0)
    assert (mine.init_args, mine.init_learning_rate) == ({"beta": 0.0}, 0.1)
    assert not mine._is_dynamic_lr_or_weight_decay()
    with pytest.raises(ValueError, match=r"For 'Mine', 'beta' must be below 1.0, but got 1.0"):
        Mine([Parameter(1.0)], beta=1.0)


@pytest.mark.parametrize(("value", "error"), [(0, ValueError), (True, TypeError), (1.0, TypeError)])
def test_a_count(value, error):
    assert validator.check_positive_int(3) == 3
    with pytest.raises(error, match="'count' must be"):
        validator.check_positive_int(value, "count")
