"""Callback, the state that it is shown, and the running of several as one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from msjax.base.checks import check_type
from msjax.base.errors import bad_type
from msjax.core.tensor import Tensor

__all__ = ["Callback", "LambdaCallback", "RunContext"]

OLD_HOOKS = ("begin", "epoch_begin", "step_begin", "step_end", "epoch_end", "end")


class _Unset(KeyError, AttributeError):
    """MindSpore raises the first, and `hasattr` and `copy` expect the second."""


class InternalCallbackParam(dict[str, Any]):
    """A dict whose items are also its attributes."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise _Unset(key)
        return self[key]

    def __setattr__(self, key: str, value: Any) -> None:
        self[key] = value


class RunContext:
    """What a callback is given: the state of the run, and a way to end it."""

    def __init__(self, original_args: dict[str, Any]) -> None:
        self._original_args = check_type("original_args", original_args, dict)
        self._stop_requested = False

    def original_args(self) -> Any:
        """Return the state: `cur_epoch_num`, `cur_step_num`, `net_outputs`, `train_network` and so on."""
        return self._original_args

    def request_stop(self) -> None:
        """End the run after this step. The hooks for the end of the epoch and of the run are still called."""
        self._stop_requested = True

    def get_stop_requested(self) -> bool:
        return self._stop_requested


def mean_loss(outputs: Any) -> Any:
    """Return the mean of a step's first output as a float, or whatever else it is. This waits for the step."""
    first = outputs[0] if isinstance(outputs, (tuple, list)) and outputs else outputs
    return float(np.mean(first.asnumpy().astype(np.float64))) if isinstance(first, Tensor) else first


class Callback:
    """The base of callbacks. A subclass overrides the hooks that it needs.

    Each `on_train_*` and `on_eval_*` hook by default calls 1.x's hook for that moment, such as `step_end`. A callback
    is also entered as a context manager for the length of the run.

    Each hook takes a `RunContext`, whose `request_stop()` ends the run. Its `original_args()` has `cur_epoch_num` and
    `cur_step_num`, which count from 1 and run on across epochs, `batch_num`, `net_outputs` and `train_network`.

    >>> class Report(ms.train.Callback):
    ...     def on_train_epoch_end(self, run_context):
    ...         print("steps:", run_context.original_args().cur_step_num)
    >>> data = ms.dataset.NumpySlicesDataset(np.ones((3, 1), np.float32))
    >>> ms.Model(nn.ReLU()).train(2, data, callbacks=Report())
    steps: 3
    steps: 6
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *err: Any) -> Any:
        return None

    def begin(self, run_context: RunContext) -> None:
        pass

    def epoch_begin(self, run_context: RunContext) -> None:
        pass

    def step_begin(self, run_context: RunContext) -> None:
        pass

    def step_end(self, run_context: RunContext) -> None:
        pass

    def epoch_end(self, run_context: RunContext) -> None:
        pass

    def end(self, run_context: RunContext) -> None:
        pass

    def on_train_begin(self, run_context: RunContext) -> None:
        self.begin(run_context)

    def on_train_epoch_begin(self, run_context: RunContext) -> None:
        self.epoch_begin(run_context)

    def on_train_step_begin(self, run_context: RunContext) -> None:
        self.step_begin(run_context)

    def on_train_step_end(self, run_context: RunContext) -> None:
        self.step_end(run_context)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        self.epoch_end(run_context)

    def on_train_end(self, run_context: RunContext) -> None:
        self.end(run_context)

    def on_eval_begin(self, run_context: RunContext) -> None:
        self.begin(run_context)

    def on_eval_epoch_begin(self, run_context: RunContext) -> None:
        self.epoch_begin(run_context)

    def on_eval_step_begin(self, run_context: RunContext) -> None:
        self.step_begin(run_context)

    def on_eval_step_end(self, run_context: RunContext) -> None:
        self.step_end(run_context)

    def on_eval_epoch_end(self, run_context: RunContext) -> None:
        self.epoch_end(run_context)

    def on_eval_end(self, run_context: RunContext) -> None:
        self.end(run_context)


Hook = Callable[[RunContext], Any] | None


class LambdaCallback(Callback):
    """A callback whose hooks are the given functions of the RunContext."""

    def __init__(
        self,
        on_train_epoch_begin: Hook = None,
        on_train_epoch_end: Hook = None,
        on_train_step_begin: Hook = None,
        on_train_step_end: Hook = None,
        on_train_begin: Hook = None,
        on_train_end: Hook = None,
        on_eval_epoch_begin: Hook = None,
        on_eval_epoch_end: Hook = None,
        on_eval_step_begin: Hook = None,
        on_eval_step_end: Hook = None,
        on_eval_begin: Hook = None,
        on_eval_end: Hook = None,
    ) -> None:
        hooks = {name: hook for name, hook in locals().items() if name.startswith("on_") and hook is not None}
        for name, hook in hooks.items():
            if not callable(hook):
                raise bad_type(f"'{name}' must be a function of the RunContext, but got {hook!r:.80}.")
        vars(self).update(hooks)


class CallbackManager(Callback):
    """Several callbacks as one, which calls them in order."""

    def __init__(self, callbacks: Callback | list[Callback] | None) -> None:
        listed = [] if callbacks is None else callbacks if isinstance(callbacks, list) else [callbacks]
        self._callbacks = [check_type("callbacks", callback, Callback) for callback in listed]
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            entered = [(stack.enter_context(callback), callback) for callback in self._callbacks]
            self._callbacks = [target if isinstance(target, Callback) else callback for target, callback in entered]
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *err: Any) -> Any:
        return self._stack.__exit__(*err)

    def begin(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.begin(run_context)

    def epoch_begin(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.epoch_begin(run_context)

    def step_begin(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.step_begin(run_context)

    def step_end(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.step_end(run_context)

    def epoch_end(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.epoch_end(run_context)

    def end(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.end(run_context)

    def on_train_begin(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.on_train_begin(run_context)

    def on_train_epoch_begin(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.on_train_epoch_begin(run_context)

    def on_train_step_begin(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.on_train_step_begin(run_context)

    def on_train_step_end(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.on_train_step_end(run_context)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.on_train_epoch_end(run_context)

    def on_train_end(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.on_train_end(run_context)

    def on_eval_begin(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.on_eval_begin(run_context)

    def on_eval_epoch_begin(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.on_eval_epoch_begin(run_context)

    def on_eval_step_begin(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.on_eval_step_begin(run_context)

    def on_eval_step_end(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.on_eval_step_end(run_context)

    def on_eval_epoch_end(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.on_eval_epoch_end(run_context)

    def on_eval_end(self, run_context: RunContext) -> None:
        for callback in self._callbacks:
            callback.on_eval_end(run_context)
