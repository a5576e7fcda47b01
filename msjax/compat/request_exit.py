"""`train.OnRequestExit`. It exports, which the other callbacks' room may not."""

from __future__ import annotations

import os
import signal
from typing import Any

from msjax import ops
from msjax.base.checks import check_bool, check_type
from msjax.base.errors import bad_value, unsupported
from msjax.core.tensor import Tensor
from msjax.exporting.formats import export
from msjax.nn import TrainOneStepCell
from msjax.runtime.parallel_context import replicas
from msjax.train import Callback, RunContext, load_checkpoint, save_checkpoint
from msjax.train.checkpoint.disk import make_directory

__all__ = ["OnRequestExit"]


class OnRequestExit(Callback):
    """On the signal `sig`, ends training or evaluation after the present step, and saves it.

    The files in `directory` are `file_name` with "_train" or "_eval". A later run starts by loading the checkpoint.
    The MindIR file of a training holds the Model's network, without the loss function and the optimizer.
    """

    def __init__(
        self, save_ckpt: bool = True, save_mindir: bool = True, file_name: str = "Net", directory: str = "./",
        config_file: str | None = None, sig: int = signal.SIGTERM,
    ) -> None:  # fmt: skip
        if config_file is not None:
            raise unsupported("a request through 'config_file'. Send the signal")
        if check_type("sig", sig, int) == getattr(signal, "SIGKILL", None):
            raise bad_value("SIGKILL cannot be caught. Choose another 'sig'.")
        self.save_ckpt, self.save_mindir = check_bool("save_ckpt", save_ckpt), check_bool("save_mindir", save_mindir)
        self.sig, self.exit, self._directory = sig, False, directory
        stem = os.path.join(os.path.abspath(directory), check_type("file_name", file_name, str))
        self.train_name, self.eval_name = f"{stem}_train", f"{stem}_eval"
        self._handlers: list[Any] = []

    def __enter__(self) -> OnRequestExit:
        self._handlers.append(signal.signal(self.sig, lambda *_: setattr(self, "exit", True)))
        self.exit = self._stopped = False
        return self

    def __exit__(self, *error: Any) -> None:
        signal.signal(self.sig, self._handlers.pop())

    def _resume(self, network: Any, *names: str) -> None:
        found = [f"{name}.ckpt" for name in names if self.save_ckpt and os.path.isfile(f"{name}.ckpt")]
        if found:
            load_checkpoint(found[0], network)

    def _save(self, name: str, network: Any, exported: Any, inputs: Any) -> None:
        if self._stopped and (self.save_ckpt or self.save_mindir):
            make_directory(self._directory)
            if self.save_ckpt:
                save_checkpoint(network, f"{name}.ckpt")
            if self.save_mindir:
                export(exported.set_train(False), *inputs, file_name=name, file_format="MINDIR")

    def on_train_begin(self, run_context: RunContext) -> None:
        self._resume(run_context.original_args().train_network, self.train_name)

    def on_train_step_end(self, run_context: RunContext) -> None:
        # Every process of a job must stop after the same step.
        self._stopped = bool(ops.AllReduce()(Tensor(int(self.exit)))) if replicas() > 1 else self.exit
        if self._stopped:
            run_context.request_stop()

    on_eval_step_end = on_train_step_end

    def on_train_end(self, run_context: RunContext) -> None:
        if not self._stopped:
            return
        state = run_context.original_args()
        network = state.network.network if isinstance(state.network, TrainOneStepCell) else state.network
        # In sink mode the step fetches its own batches.
        inputs = state.train_dataset_element or next(state.train_dataset.create_tuple_iterator(num_epochs=1))
        self._save(self.train_name, state.train_network, network, inputs if state.loss_fn is None else inputs[:1])

    def on_eval_begin(self, run_context: RunContext) -> None:
        self._resume(run_context.original_args().eval_network, self.eval_name, self.train_name)

    def on_eval_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        self._save(self.eval_name, state.eval_network, state.eval_network, state.eval_dataset_element)
