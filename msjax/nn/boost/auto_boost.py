"""Preparing a network and its optimizer for a level of boost."""

from __future__ import annotations

from typing import Any

from msjax.nn.boost.freezing import GradientFreeze
from msjax.nn.boost.less_bn import LessBN
from msjax.nn.boost.regrouping import OptimizerProcess, ParameterProcess
from msjax.nn.cell.cell import Cell
from msjax.nn.training.boost_options import BoostOptions

__all__ = ["AutoBoost"]


class AutoBoost(BoostOptions):
    """Changes a network and its optimizer for a level of boost. `Model` does so for its `boost_level`.

    Args:
        level: "O0" changes nothing. "O1" has "less_bn" and "grad_freeze", and "O2" "adasum" too.
        boost_config_dict: A dict of dicts. Under "boost", the "mode" "manual" lets each method be switched by its
            name, as may "grad_accumulation". Under a method's name are its settings: "fn_flag" and "gc_flag" for
            "less_bn", the arguments of `GradientFreeze`, "device_number", and "grad_accumulation_step".
    """

    def network_auto_process_train(self, network: Cell, optimizer: Any) -> tuple[Cell, Any]:
        """Return the network and the optimizer to give to a `BoostTrainOneStepCell`."""
        if self.boost_config["less_bn"]:
            process, before, trained = OptimizerProcess(optimizer), set(network.get_parameters()), optimizer.parameters
            network = LessBN(network, self.settings["fn_flag"])
            left_out = before - set(trained)
            chosen = [p for p in network.trainable_params() if p not in left_out] + [
                p for p in trained if p not in before
            ]
            ParameterProcess().assign_parameter_group(chosen, self.gradient_groups)
            process.origin_params = ParameterProcess.generate_group_params(chosen, process.origin_params)
            if self.settings["gc_flag"]:
                process.add_grad_centralization(network)
            optimizer = process.generate_new_optimizer()
        if self.boost_config["grad_freeze"]:
            plan = (self.settings[name] for name in ("param_groups", "freeze_type", "freeze_p", "total_steps"))
            network, optimizer = GradientFreeze(*plan).freeze_generate(network, optimizer)
        if self.boost_config["adasum"]:
            optimizer.adasum = True
        return network, optimizer

    def network_auto_process_eval(self, network: Cell) -> Cell:
        """Return the network that evaluates alongside."""
        return LessBN(network) if self.boost_config["less_bn"] else network
