"""Gradient freezing: on some steps the first layers are left out of the backward pass."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_choice, check_int, check_number, check_type
from msjax.base.errors import bad_value
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.nn.boost.regrouping import OptimizerProcess, ParameterProcess
from msjax.nn.cell.cell import Cell
from msjax.nn.cell.container import CellList
from msjax.nn.optim import Optimizer
from msjax.runtime.parallel_context import replicas

__all__ = ["CONTINUOUS_STRATEGY", "INTERVAL_STRATEGY", "FreezeOpt", "GradientFreeze"]

CONTINUOUS_STRATEGY, INTERVAL_STRATEGY = 0, 1


class FreezeOpt(Cell):
    """An optimizer like `opt` for each set of Parameters, in `opts`. Give it to a `BoostTrainOneStepCell`.

    `train_strategy` lists the set that each step trains, and repeats. By default the sets take turns. Each set has
    moments of its own, and all follow one schedule of rates.
    """

    def __init__(
        self, opt: Optimizer, train_parameter_groups: Sequence[Any] | None = None,
        train_strategy: Sequence[int] | Tensor | None = None,
    ) -> None:  # fmt: skip
        super().__init__(auto_prefix=False)
        process = OptimizerProcess(opt)
        if train_parameter_groups is None and train_strategy is not None:
            raise bad_value("a 'train_strategy' chooses among 'train_parameter_groups', so give those too.")
        sets = [process.origin_params] if train_parameter_groups is None else train_parameter_groups
        self.groups_num = len(check_type("train_parameter_groups", sets, list, tuple))
        self.parameters, self.global_step = opt.parameters, opt.global_step
        self.learning_rate, self.is_group_lr = process.single_opt.learning_rate, process.single_opt.is_group_lr
        self.dynamic_lr = process.single_opt.dynamic_lr
        self.opts, shared = CellList(auto_prefix=False), set(self.get_parameters())
        for number, params in enumerate(sets):
            process.origin_params = list(check_type("train_parameter_groups", params, list, tuple))
            self.opts.append(made := process.generate_new_optimizer())
            for state in set(made.get_parameters()) - shared - set(made.parameters):
                state.name = f"boost_{number}{state.name}"
        self.train_strategy = None
        if train_strategy is not None:
            turns = np.asarray(check_type("train_strategy", train_strategy, list, tuple, Tensor))
            if turns.ndim != 1 or turns.dtype.kind != "i" or not 0 <= turns.min() <= turns.max() < self.groups_num:
                raise bad_value(f"'train_strategy' must list ints below {self.groups_num}, but got {turns!s:.80}.")
            self.train_strategy = Tensor(turns, dtypes.int32)

    def construct(self, gradients: Any) -> None:
        raise TypeError("A FreezeOpt takes no gradients itself. Train with boost's BoostTrainOneStepCell.")


class GradientFreeze:
    """Plans `total_steps` steps over `param_groups` sets, each of which leaves out more of the first layers.

    The share `freeze_p` of the steps trains everything. With `freeze_type` 0 the others come in a row, and with 1
    they are spread out and choose their sets at random.
    """

    def __init__(self, param_groups: int, freeze_type: int, freeze_p: float, total_steps: int) -> None:
        self._plan = (
            check_int("param_groups", param_groups, 1),
            check_choice("freeze_type", freeze_type, (CONTINUOUS_STRATEGY, INTERVAL_STRATEGY)),
            check_number("freeze_p", freeze_p, 0, 1),
            check_int("total_steps", total_steps, 1),
        )

    def split_parameters_groups(self, net: Cell, freeze_para_groups_number: int) -> list[list[Parameter]]:
        """Return the sets. They begin at whole layers: three Parameters or more, with their norm's and their bias."""
        layers: list[list[Parameter]] = [[]]
        for parameter in net.trainable_params():
            if len(layers[-1]) >= 3 and "bn" not in parameter.name and "bias" not in parameter.name:
                layers.append([])
            layers[-1].append(parameter)
        stride = len(layers) // check_int("freeze_para_groups_number", freeze_para_groups_number, 1)
        return [list(chain.from_iterable(layers[i * stride :])) for i in range(freeze_para_groups_number)]

    def generate_freeze_index_sequence(
        self, parameter_groups_number: int, freeze_strategy: int, freeze_p: float, total_steps: int
    ) -> list[int]:
        """Return the set of each step, for 1% more steps than asked."""
        count, partial = int(total_steps * 1.01), np.arange(1, parameter_groups_number)
        check_choice("freeze_strategy", freeze_strategy, (CONTINUOUS_STRATEGY, INTERVAL_STRATEGY))
        if not partial.size or freeze_p == 1:
            return [0] * count
        if freeze_strategy == CONTINUOUS_STRATEGY:
            cycle = [0] * int(freeze_p * partial.size // (1 - freeze_p)) + partial.tolist()
            return cycle * -(-count // len(cycle))
        frozen: list[int] = []
        for step in range(1, count):
            if len(frozen) / step < 1 - freeze_p:
                frozen.append(step)
        # The processes of a job must choose alike, since they reduce each other's gradients.
        draw = np.random.RandomState(0).choice if replicas() > 1 else np.random.choice
        turns = np.zeros(count, int)
        turns[frozen] = draw(partial[::-1], len(frozen), p=partial / partial.sum())
        return turns.tolist()

    def freeze_generate(self, network: Cell, optimizer: Optimizer) -> tuple[Cell, FreezeOpt]:
        """Return the network, and a `FreezeOpt` that follows the plan. It trains what `optimizer` did, and no more."""
        origin, trained = OptimizerProcess(optimizer).origin_params, set(optimizer.parameters)
        inside = set(network.trainable_params())
        outside = [p for p in optimizer.parameters if p not in inside]
        sets = [
            [p for p in one if p in trained] + outside for one in self.split_parameters_groups(network, self._plan[0])
        ]
        groups = [ParameterProcess.generate_group_params(one or sets[0], origin) for one in sets]
        return network, FreezeOpt(optimizer, groups, self.generate_freeze_index_sequence(*self._plan))
