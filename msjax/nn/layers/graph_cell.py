"""GraphCell: an exported network as a Cell."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from typing import Any

import jax
from jax import Array
from jax.export import Exported

from msjax.base.checks import check_type
from msjax.base.errors import bad_type, bad_value, unsupported
from msjax.core.dispatch import Operation, as_tensor
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.transforms.compiled import programs_of

__all__ = ["GraphCell"]


class LoadedGraph(abc.ABC):
    """A network that was read from a file, with its weights apart from its computation."""

    weights: Sequence[Parameter]

    @abc.abstractmethod
    def run(self, weights: Sequence[Parameter], inputs: Sequence[Any]) -> Any:
        """Compute with other Parameters in place of the file's."""


class _StableHlo(LoadedGraph):
    """Its weights are constants of the program."""

    weights = ()

    def __init__(self, exported: Exported) -> None:
        def run(*arrays: Array) -> tuple[Array, ...]:
            args, kwargs = jax.tree.unflatten(exported.in_tree, arrays)
            return tuple(jax.tree.leaves(exported.call(*args, **kwargs)))

        self._exported, self._operation = exported, Operation(run)

    def run(self, weights: Sequence[Parameter], inputs: Sequence[Any]) -> Any:
        tensors = jax.tree.leaves(inputs, lambda value: not isinstance(value, (tuple, list, dict)))
        if len(tensors) != len(self._exported.in_avals):
            raise bad_type(f"the program takes {list(self._exported.in_avals)}, but got {len(tensors)} inputs.")
        return jax.tree.unflatten(self._exported.out_tree, self._operation(*map(as_tensor, tensors)))


class GraphCell(Cell):
    """Runs the network that `mindspore.load` returned, compiled in either mode.

    Args:
        graph: From a MindIR file, whose weights become this Cell's Parameters, or from a StableHLO one.
        params_init: Other values for the Parameters of those names. A name that the graph lacks is ignored.
    """

    def __init__(
        self,
        graph: LoadedGraph | Exported,
        params_init: Mapping[str, Tensor] | None = None,
        obf_random_seed: Any = None,
    ) -> None:
        super().__init__()
        if not isinstance(graph, (LoadedGraph, Exported)):
            raise bad_type(f"'graph' must be what mindspore.load returned, but got {graph!r:.80}.")
        if obf_random_seed is not None:
            raise unsupported("'obf_random_seed', which MindSpore has dropped too")
        given = check_type("params_init", {} if params_init is None else params_init, dict)
        for name, value in given.items():
            if not isinstance(name, str) or not isinstance(value, Tensor):
                raise bad_type(f"'params_init' must map names to Tensors, but has {name!r:.80}: {value!r:.80}.")
        if given and isinstance(graph, Exported):
            raise unsupported("'params_init' for StableHLO, which has its weights built in")
        self.graph = graph
        self._network = _StableHlo(graph) if isinstance(graph, Exported) else graph
        self._keys = tuple(self._adopt_weight(x, given.get(x.name, x)) for x in self._network.weights)

    def _adopt_weight(self, weight: Parameter, value: Tensor) -> str:
        if (value.shape, value.dtype) != (weight.shape, weight.dtype):
            raise bad_value(
                f"'{weight.name}' is {weight.dtype}{list(weight.shape)} in the graph, "
                f"but {value.dtype}{list(value.shape)} in 'params_init'."
            )
        key = weight.name
        while key in self._params:
            key += "$"
        self._params[key] = Parameter(value, weight.name, weight.requires_grad)
        if not key.startswith("_") and key != "bprop" and not hasattr(self, key):  # a file chooses these names
            vars(self)[key] = self._params[key]
        return key

    def construct(self, *inputs: Any) -> Any:
        if isinstance(self._network, _StableHlo):
            return self._network.run((), inputs)
        return programs_of(self).call(self._evaluate, inputs, {})

    def _evaluate(self, *inputs: Any) -> Any:
        weights: list[Any] = [self._params[key] for key in self._keys]
        return self._network.run(weights, inputs)
