"""Model: the loops of training and evaluation."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from msjax import log
from msjax.base import versions
from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import bad_value, hides_own_frames, named, unsupported
from msjax.core.state import raise_pending
from msjax.core.tensor import Tensor
from msjax.nn.amp.levels import build_train_network
from msjax.nn.boost import AutoBoost
from msjax.nn.cell.cell import Cell
from msjax.nn.metrics import Loss, Metric, get_metrics
from msjax.nn.training.auto_parallel import options_of
from msjax.nn.training.distributed import broadcast_if_asked
from msjax.nn.training.wrappers import WithEvalCell, WithLossCell
from msjax.runtime import context
from msjax.runtime.parallel_context import get_auto_parallel_context, is_automatic, replicas
from msjax.train.callback.base import (
    OLD_HOOKS,
    Callback,
    CallbackManager,
    InternalCallbackParam,
    LambdaCallback,
    RunContext,
)
from msjax.train.callback.monitors import TimeMonitor
from msjax.train.feeding import Connected, DatasetHelper, check_sink_size, size_of

__all__ = ["Model"]

Callbacks = Callback | Iterable[Callback] | None
_F = TypeVar("_F", bound=Callable[..., Any])
_AMP_OPTIONS = ("loss_scale_manager", "keep_batchnorm_fp32")


class _Validation(NamedTuple):
    dataset: Any
    frequency: int | list[int]
    sinks: bool

    def is_due(self, epoch: int) -> bool:
        return epoch in self.frequency if isinstance(self.frequency, list) else epoch % self.frequency == 0


def _sinks(name: str, asked: bool | None) -> bool:
    """Whether sink mode is in force. 1.x asks for it by default, and MindSpore never grants it on a CPU."""
    wanted = versions.before("sink_mode") if asked is None else check_bool(name, asked)
    return wanted and context.get_context("device_target") != "CPU"


def _listed(callbacks: Callbacks) -> list[Any]:
    return [] if callbacks is None else list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]


def _is_built_in(callback: Callback) -> bool:
    return type(callback).__module__.startswith("msjax.")


def _rewind(dataset: Any) -> None:
    if hasattr(dataset, "reset"):
        dataset.reset()


def _with_own_options(method: _F) -> _F:
    """Have the options of an `AutoParallel` network hold for the steps that a Model builds around it."""

    @functools.wraps(method)
    def run(self: Model, *args: Any, **kwargs: Any) -> Any:
        with options_of(self._network):
            return method(self, *args, **kwargs)

    return cast(_F, run)


class Model:
    """Trains, evaluates and runs a network, with `train`, `fit`, `eval` and `predict`.

    With a `loss_fn`, each row of a dataset is a batch of data and a batch of labels.

    Args:
        network: A Cell. With no `loss_fn` it returns the loss, and with no `optimizer` it is itself the training step.
        loss_fn: A Cell from the network's output and the labels to the loss.
        optimizer: An optimizer of the network's Parameters.
        metrics: What `eval` reports: a set of names such as "accuracy" and "loss", or a dict from names to Metrics.
        eval_network: A Cell that `eval` runs on each row, in place of `network` and `loss_fn`.
        eval_indexes: The positions of the loss, the predictions and the labels among the outputs of `eval_network`.
            Without it each metric gets them all.
        amp_level: "O0" leaves the dtypes alone. "O1" runs convolutions and products in float16, "O2" all but the
            normalizations, and "O3" everything. "auto" chooses for each operator.
        boost_level: "O1" and "O2" change the network and the optimizer as `boost.AutoBoost` does.
        kwargs: `loss_scale_manager` and `keep_batchnorm_fp32`, as for `amp.build_train_network`, and
            `boost_config_dict`, as for `boost.AutoBoost`.

    >>> x = np.array([[-1.0], [1.0]], np.float32)
    >>> data = ms.dataset.NumpySlicesDataset((x, np.array([0, 1], np.int32))).batch(2)
    >>> net, loss = nn.Dense(1, 2), nn.CrossEntropyLoss()
    >>> model = ms.Model(net, loss, nn.SGD(net.trainable_params(), 1.0), metrics={"accuracy"})
    >>> model.train(10, data)
    >>> float(model.eval(data)["accuracy"])
    1.0
    >>> model.predict(Tensor(x)).shape
    (2, 2)
    """

    def __init__(
        self,
        network: Cell,
        loss_fn: Any = None,
        optimizer: Any = None,
        metrics: dict[str, Metric] | set[str] | None = None,
        eval_network: Cell | None = None,
        eval_indexes: list[int] | None = None,
        amp_level: str = "O0",
        boost_level: str = "O0",
        **kwargs: Any,
    ) -> None:
        for name in kwargs:
            check_choice("option", name, (*_AMP_OPTIONS, "boost_config_dict", "acc_level"))
        check_type("network", network, Cell)
        boost = AutoBoost(kwargs.get("acc_level", boost_level), kwargs.get("boost_config_dict"))
        self._boost_level = boost.level
        if boost.level != "O0" and (optimizer is None or (metrics is None and eval_network is None)):
            log.warning(
                "'boost_level' changes a network only if there is an optimizer, and metrics or an eval_network."
            )
        elif boost.level != "O0":
            network, optimizer = boost.network_auto_process_train(network, optimizer)
            eval_network = None if eval_network is None else boost.network_auto_process_eval(eval_network)
        self._network = self._predict_network = network
        self._loss_fn, self._optimizer, self._amp_level = loss_fn, optimizer, amp_level
        self._loss_scale_manager = kwargs.get("loss_scale_manager")
        self._amp_options = {name: kwargs[name] for name in _AMP_OPTIONS if name in kwargs}
        self._train_network = self._build_train_network()
        self._build_eval_network(metrics, eval_network, eval_indexes)

    def _build_train_network(self) -> Cell:
        if self._optimizer is not None:
            options = {k: v for k, v in self._amp_options.items() if v is not None or k == "loss_scale_manager"}
            levels = self._amp_level, self._boost_level
            return build_train_network(self._network, self._optimizer, self._loss_fn, *levels, **options)
        if self._amp_level != "O0" or self._loss_scale_manager is not None:
            raise bad_value(
                "'amp_level' and 'loss_scale_manager' shape the training step, so they need an 'optimizer'."
            )
        return self._network if self._loss_fn is None else WithLossCell(self._network, self._loss_fn)

    def _build_eval_network(self, metrics: Any, eval_network: Cell | None, eval_indexes: list[int] | None) -> None:
        self._metric_fns = get_metrics(metrics) or {}
        if eval_indexes is not None and not (isinstance(eval_indexes, list) and len(eval_indexes) == 3):
            raise bad_value(f"'eval_indexes' must be a list of three positions, but got {eval_indexes!r}.")
        if self._metric_fns and eval_network is None:
            if self._loss_fn is None:
                raise bad_value("'metrics' need a 'loss_fn' or an 'eval_network'.")
            eval_network = WithEvalCell(self._network, self._loss_fn, self._amp_level in ("O2", "O3", "auto"))
            eval_indexes = [0, 1, 2]
        self._eval_network: Any = eval_network
        self._eval_indexes = eval_indexes

    @property
    def train_network(self) -> Cell:
        return self._train_network

    @property
    def eval_network(self) -> Cell | None:
        return self._eval_network

    @property
    def predict_network(self) -> Cell:
        return self._predict_network

    def _in_mode(self, network: Cell, training: bool) -> Cell:
        self._backbone_is_train = training
        network.set_train(training)
        return network

    @hides_own_frames
    def train(
        self,
        epoch: int,
        train_dataset: Any,
        callbacks: Callbacks = None,
        dataset_sink_mode: bool | None = None,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """Train from after `initial_epoch` to the end of `epoch`. Sink mode is off by default, and on in 1.x."""
        self._train(epoch, train_dataset, _listed(callbacks), dataset_sink_mode, sink_size, initial_epoch)

    @hides_own_frames
    def fit(
        self,
        epoch: int,
        train_dataset: Any,
        valid_dataset: Any = None,
        valid_frequency: int | list[int] = 1,
        callbacks: Callbacks = None,
        dataset_sink_mode: bool | None = None,
        valid_dataset_sink_mode: bool | None = None,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """As `train`, and evaluate every `valid_frequency` epochs, or after those that it lists."""
        if isinstance(check_type("valid_frequency", valid_frequency, int, list), int):
            check_int("valid_frequency", valid_frequency, 1)
        listed, validation = _listed(callbacks), None
        for callback in listed:
            if not _is_built_in(callback) and (old := [name for name in OLD_HOOKS if name in vars(type(callback))]):
                raise bad_value(
                    f"{type(callback).__name__} defines {old}, which would run in both training and evaluation. "
                    "Begin their names with 'on_train_' or 'on_eval_'."
                )
        if valid_dataset is not None:
            self._check_evaluable(valid_dataset)
            sinks = _sinks("valid_dataset_sink_mode", valid_dataset_sink_mode)
            validation = _Validation(valid_dataset, valid_frequency, sinks)
        self._train(epoch, train_dataset, listed, dataset_sink_mode, sink_size, initial_epoch, validation)

    @_with_own_options
    def _train(
        self,
        epoch: int,
        train_dataset: Any,
        callbacks: list[Callback],
        dataset_sink_mode: bool | None,
        sink_size: int,
        initial_epoch: int,
        validation: _Validation | None = None,
    ) -> None:
        check_int("initial_epoch", initial_epoch, 0, check_int("epoch", epoch, 1) - 1)
        sinks, size = _sinks("dataset_sink_mode", dataset_sink_mode), size_of("train_dataset", train_dataset)
        if check_sink_size(sink_size) == -1 or not sinks:
            sink_size = size
        state = InternalCallbackParam(
            mode="train",
            network=self._network,
            train_network=self._train_network,
            loss_fn=self._loss_fn,
            optimizer=self._optimizer,
            loss_scale_mananger=self._loss_scale_manager,  # as MindSpore spells it
            train_dataset=train_dataset,
            train_dataset_element=None,
            dataset_sink_mode=sinks,
            epoch_num=epoch - initial_epoch,
            batch_num=sink_size,
            cur_step_num=0,
            list_callback=callbacks,
            parallel_mode=get_auto_parallel_context("parallel_mode"),
            device_number=get_auto_parallel_context("device_num") if is_automatic() else replicas(),
        )
        run = RunContext(state)
        with CallbackManager(callbacks) as hooks:
            helper = DatasetHelper(train_dataset, sinks, sink_size, epoch)  # `set_init_step` may skip the earlier ones
            step: Any = self._in_mode(self._train_network, True)
            if sinks:
                step = Connected(step, helper)
                state.update(train_network=step, dataset_helper=helper, sink_size=sink_size)
            try:
                hooks.on_train_begin(run)
                broadcast_if_asked(self._train_network.get_parameters())
                for number in range(initial_epoch + 1, epoch + 1):
                    state.cur_epoch_num = number
                    self._train_epoch(step, helper, hooks, run)
                    if validation is not None and validation.is_due(number):
                        self._validate(validation, hooks, run)
                    raise_pending()
                    hooks.on_train_epoch_end(run)
                    state.pop("metrics", None)
                    state.pop("eval_results", None)
                    if run.get_stop_requested():
                        break
            finally:
                helper.release()
            hooks.on_train_end(run)

    def _train_epoch(self, step: Any, helper: DatasetHelper, hooks: CallbackManager, run: RunContext) -> None:
        state, scales = run.original_args(), self._loss_scale_manager
        hooks.on_train_epoch_begin(run)
        if helper.sinks:  # only then does MindSpore undo what a callback did with `set_train`
            self._in_mode(self._train_network, True)
        before = state.cur_step_num
        for batch in helper:
            inputs = _inputs(batch)
            if self._loss_fn is not None and not helper.sinks and len(inputs) != 2:
                raise bad_value(f"a 'loss_fn' takes two columns, the data and the label, but there are {len(inputs)}.")
            state.cur_step_num += helper.steps_per_call
            state.train_dataset_element = inputs
            hooks.on_train_step_begin(run)
            if not self._backbone_is_train:
                self._in_mode(self._train_network, True)
            state.net_outputs = outputs = step(*inputs)
            if scales is not None and not helper.sinks and scales.get_drop_overflow_update():
                scales.update_loss_scale(bool(outputs[1].asnumpy().all()))
            hooks.on_train_step_end(run)
            if run.get_stop_requested():
                break
        if state.cur_step_num == before:
            log.warning(
                "Epoch %d had no batches. The dataset's source must be able to start again.", state.cur_epoch_num
            )
        if not helper.sinks:
            _rewind(helper.dataset)

    def _validate(self, validation: _Validation, hooks: CallbackManager, run: RunContext) -> None:
        """Evaluate inside an epoch. Most built-in callbacks take no part, since they would take it for training."""
        state = run.original_args()
        kept = {
            name: state.get(name) for name in ("mode", "cur_step_num", "batch_num", "dataset_sink_mode", "net_outputs")
        }
        joining = [c for c in hooks._callbacks if not _is_built_in(c) or isinstance(c, (TimeMonitor, LambdaCallback))]
        try:
            self._evaluate(validation.dataset, validation.sinks, CallbackManager(joining), state, with_loss=True)
        finally:
            state.update(kept)

    def _check_evaluable(self, dataset: Any) -> None:
        if not self._metric_fns:
            raise bad_value("there is nothing to measure. Give the Model 'metrics'.")
        size_of("valid_dataset", dataset)

    @hides_own_frames
    def eval(
        self, valid_dataset: Any, callbacks: Callbacks = None, dataset_sink_mode: bool | None = None
    ) -> dict[str, Any]:
        """Return each metric over the dataset. The network is left in inference mode."""
        self._check_evaluable(valid_dataset)
        state = InternalCallbackParam(network=self._network, list_callback=_listed(callbacks))
        with CallbackManager(state.list_callback) as hooks:
            return self._evaluate(valid_dataset, _sinks("dataset_sink_mode", dataset_sink_mode), hooks, state)

    @_with_own_options
    def _evaluate(
        self, dataset: Any, sinks: bool, hooks: CallbackManager, state: InternalCallbackParam, with_loss: bool = False
    ) -> dict[str, Any]:
        state.update(mode="eval", eval_network=self._eval_network, valid_dataset=dataset, dataset_sink_mode=sinks)
        state.update(batch_num=dataset.get_dataset_size(), cur_step_num=0)
        run, loss = RunContext(state), Loss()
        self._clear_metrics()
        hooks.on_eval_begin(run)
        step = self._in_mode(self._eval_network, False)
        hooks.on_eval_epoch_begin(run)
        for batch in DatasetHelper(dataset, False):
            state.cur_step_num += 1
            state.eval_dataset_element = inputs = _inputs(batch)
            hooks.on_eval_step_begin(run)
            state.net_outputs = outputs = step(*inputs)
            hooks.on_eval_step_end(run)
            self._update_metrics(outputs)
            if with_loss and self._eval_indexes is not None:
                loss.update(outputs[self._eval_indexes[0]].asnumpy().reshape(-1))
            if run.get_stop_requested():
                break
        raise_pending()
        hooks.on_eval_epoch_end(run)
        _rewind(dataset)
        state.metrics = scores = self._get_metrics()
        if with_loss:
            state.eval_results = scores | ({} if self._eval_indexes is None else {"eval_loss": loss.eval()})
        hooks.on_eval_end(run)
        return scores

    def _clear_metrics(self) -> None:
        for metric in self._metric_fns.values():
            metric.clear()

    def _update_metrics(self, outputs: Any) -> None:
        outputs = (outputs,) if isinstance(outputs, Tensor) else outputs
        indexes = self._eval_indexes
        if not isinstance(outputs, (tuple, list)) or (indexes is not None and len(outputs) <= max(indexes)):
            raise bad_value(f"'eval_network' must return a tuple that fits eval_indexes={indexes}: {outputs!r:.80}.")
        for metric in self._metric_fns.values():
            chosen = (
                range(len(outputs)) if indexes is None else indexes[:1] if isinstance(metric, Loss) else indexes[1:]
            )
            metric.update(*(outputs[index] for index in chosen))

    def _get_metrics(self) -> dict[str, Any]:
        return {name: metric.eval() for name, metric in self._metric_fns.items()}

    @hides_own_frames
    def predict(self, *predict_data: Any, backend: str | None = None, config: Any = None) -> Any:
        """Return the network's output in inference mode."""
        if check_choice("backend", backend, (None, "lite")) == "lite":
            raise unsupported("backend='lite'")
        for item in predict_data:
            check_type("predict_data", item, Tensor, bool, int, float, str, list, tuple, type(None))
            if isinstance(item, Tensor) and not item.size:
                raise bad_value(f"'predict_data' must not be empty, but one has shape {item.shape}.")
        return self._in_mode(self._predict_network, False)(*predict_data)

    @_with_own_options
    def build(
        self,
        train_dataset: Any = None,
        valid_dataset: Any = None,
        sink_size: int = -1,
        epoch: int = 1,
        sink_mode: bool = True,
    ) -> None:
        """In GRAPH_MODE, trace the steps on each dataset's first batch without running them."""
        check_sink_size(sink_size)
        check_int("epoch", epoch, 1)
        if train_dataset is None and valid_dataset is None:
            raise bad_value("give a 'train_dataset', a 'valid_dataset' or both.")
        if valid_dataset is not None and not self._metric_fns:
            raise named(RuntimeError, "a 'valid_dataset' needs the Model to have 'metrics'.")
        for dataset, training in ((train_dataset, True), (valid_dataset, False)):
            if dataset is not None and context.options["mode"] == context.GRAPH_MODE:
                step = self._in_mode(self._train_network if training else self._eval_network, training)
                step.compile(*_inputs(next(iter(DatasetHelper(dataset, False, epoch_num=-1)))))
                _rewind(dataset)

    def infer_train_layout(self, train_dataset: Any, dataset_sink_mode: bool = True, sink_size: int = -1) -> Any:
        """Cut the Parameters as training on the dataset will, and return `parameter_layout_dict`."""
        size_of("train_dataset", train_dataset)
        layouts = self._layouts(
            self._train_network, True, _inputs(next(iter(DatasetHelper(train_dataset, False, epoch_num=-1))))
        )
        _rewind(train_dataset)
        return layouts

    def infer_predict_layout(self, *predict_data: Any, skip_backend_compile: bool = False) -> Any:
        """Cut the Parameters as `predict` will, and return `parameter_layout_dict`."""
        return self._layouts(self._predict_network, False, predict_data)

    @_with_own_options
    def _layouts(self, network: Cell, training: bool, inputs: Sequence[Any]) -> Any:
        if not is_automatic():
            raise named(RuntimeError, "Parameters have layouts only under SEMI_AUTO_PARALLEL and AUTO_PARALLEL.")
        self._in_mode(network, training).compile(*inputs)
        return network.parameter_layout_dict


def _inputs(batch: Any) -> Sequence[Any]:
    return (batch,) if isinstance(batch, Tensor) else batch
