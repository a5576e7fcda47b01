"""Running a network as one compiled program in either mode, wherever that cannot be told from running it eagerly."""

from __future__ import annotations

from typing import Any

from msjax import log
from msjax.core import context
from msjax.core.api import is_set
from msjax.core.state import current
from msjax.nn.cell import Cell
from msjax.train.python_state import PythonState
from msjax.transforms.compiled import Programs

# Each change to a Python value that the network reads costs a compilation. So many are allowed, and then one in so
# many calls.
_FREE_CHANGES, _CALLS_PER_CHANGE = 4, 100


class _Attempts(Programs):
    """Programs that nobody asked for, so that a failure to compile is no cause for a warning."""

    problem: str | None = None

    def _report(self, reason: str, place: tuple[str, int]) -> None:
        self.problem = f"at {place[0]}, line {place[1]}, {reason}"


class Step:
    """Calls a Cell. In PYNATIVE_MODE it is compiled too, until it is seen to need its Python at every call."""

    def __init__(self, network: Cell) -> None:
        self.network = network
        self.eager = is_set("MSJAX_EAGER_MODEL")
        self._state: PythonState | None = None
        self._programs = _Attempts(network)
        self._changes = self._calls = 0

    def __call__(self, *inputs: Any) -> Any:
        if self._prepare(inputs):
            return self._programs.call(self.network, inputs, {})
        return self.network(*inputs)

    def compile(self, *inputs: Any) -> None:
        """Trace for these inputs now, without running."""
        if context.options["mode"] == context.GRAPH_MODE:
            self.network.compile(*inputs)
        else:
            self._prepare(inputs)

    def _prepare(self, inputs: tuple[Any, ...]) -> bool:
        """Return whether there is a program of this Step's own for the call."""
        if self.eager or context.options["mode"] == context.GRAPH_MODE or current.scope is not None:
            return False
        self._calls += 1
        if self._state is None or self._state.changed():
            self._changes += self._state is not None
            self._state, self._programs = PythonState(self.network), _Attempts(self.network)
        if problem := self._obstacle(self._state, inputs):
            log.info("'%s' runs eagerly: %s.", type(self.network).__name__, problem)
            self._state.restore()
            self.eager, self._state = True, None
        return not self.eager

    def _obstacle(self, state: PythonState, inputs: tuple[Any, ...]) -> str | None:
        if state.unrepeatable:
            return "it uses print, hooks, files, a clock, or random numbers from outside MindSpore"
        if self._changes > _FREE_CHANGES + self._calls // _CALLS_PER_CHANGE:
            return "Python values that it reads keep changing"
        try:
            self._programs.prepare(self.network, inputs, {})
        except Exception as error:  # if the fault is the network's own, the eager run raises it again
            return f"tracing it raised {error!r}"
        return self._programs.problem or ("it changes Python values" if state.changed() else None)
