"""The callback that writes a run's summaries."""

from __future__ import annotations

import itertools
import re
from typing import Any, Self

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import bad_value, unsupported
from msjax.core.tensor import Tensor
from msjax.train.callback.base import Callback, RunContext, mean_loss
from msjax.train.checkpoint.disk import make_directory
from msjax.train.summary import SummaryRecord, check_export_options

__all__ = ["SummaryCollector"]

_SWITCHES = (
    "collect_metric", "collect_input_data", "collect_train_lineage", "collect_eval_lineage", "collect_graph",
    "collect_dataset_graph",
)  # fmt: skip
_DEFAULT_HISTOGRAMS = 5
_MOST_TENSOR_STEPS = 20


def _choices(given: dict[str, Any] | None, keep_default_action: bool) -> dict[str, Any]:
    given = check_type("collect_specified_data", given, dict, type(None)) or {}
    for name, value in given.items():
        check_choice("collect_specified_data", name, (*_SWITCHES, "histogram_regular", "collect_landscape"))
        if name in _SWITCHES:
            check_bool(name, value)
    if given.get("collect_landscape"):
        raise unsupported("'collect_landscape', which only MindInsight can show")
    try:
        re.compile(check_type("histogram_regular", given.get("histogram_regular"), str, type(None)) or "")
    except re.error as error:
        raise bad_value(f"'histogram_regular' is not a regular expression: {error}.") from None
    defaults = dict.fromkeys(_SWITCHES, True) | {"histogram_regular": None}
    return (defaults if check_bool("keep_default_action", keep_default_action) else {}) | given


class SummaryCollector(Callback):
    """Writes TensorBoard events at the first step and every `collect_freq`: the loss, the input images, histograms of
    Parameters, and what the summary operators report. The run's settings and an evaluation's metrics come at its end.
    """

    def __init__(
        self,
        summary_dir: str,
        collect_freq: int = 10,
        num_process: int = 32,
        collect_specified_data: dict[str, Any] | None = None,
        keep_default_action: bool = True,
        custom_lineage_data: dict[str, Any] | None = None,
        collect_tensor_freq: int | None = None,
        max_file_size: int | None = None,
        export_options: dict[str, Any] | None = None,
    ) -> None:
        if collect_specified_data is None and not isinstance(num_process, int):  # in 1.8 the choices come third
            collect_specified_data = num_process
        else:
            check_int("num_process", num_process, 1)
        self._collect_freq = check_int("collect_freq", collect_freq, 1)
        self._collect_specified_data = _choices(collect_specified_data, keep_default_action)
        self._collect_tensor_freq = collect_tensor_freq
        self._max_file_size, self._export_options = max_file_size, check_export_options(export_options)
        for name, value in (("collect_tensor_freq", collect_tensor_freq), ("max_file_size", max_file_size)):
            check_int(name, 1 if value is None else value, 1)
        check_type("custom_lineage_data", custom_lineage_data, dict, type(None))
        self._custom_lineage_data = custom_lineage_data or {}
        for name, value in self._custom_lineage_data.items():
            check_type(check_type("name", name, str), value, int, float, str)
        self._summary_dir = make_directory(summary_dir, "summary_dir")
        self._calls = 0

    def __enter__(self) -> Self:
        self._record = SummaryRecord(
            self._summary_dir, max_file_size=self._max_file_size, export_options=self._export_options
        )
        self._calls = 0
        return self

    def __exit__(self, *err: Any) -> None:
        self._record.close()

    def step_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if state.mode == "train" and not state.get("dataset_sink_mode"):
            self._collect(state, state.epoch_num * state.batch_num)

    def epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if state.mode == "train" and state.get("dataset_sink_mode"):
            self._collect(state, state.epoch_num)
        if state.mode == "train" and "eval_results" in state:
            self._add_scores(state.eval_results, state.cur_step_num)
        self._record.flush()

    def end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if state.mode != "train":
            self._add_scores(state.get("metrics", {}), 0)
            return
        settings = {}
        if self._collect_specified_data.get("collect_train_lineage"):
            parts = {name: type(state[name]).__name__ for name in ("network", "loss_fn", "optimizer") if name in state}
            settings = parts | {"epoch_num": state.epoch_num, "batch_num": state.batch_num}
        for name, value in (settings | self._custom_lineage_data).items():
            self._record.write_text(f"lineage/{name}", str(value), state.cur_step_num)

    def _add_scores(self, scores: dict[str, Any], step: int) -> None:
        if self._collect_specified_data.get("collect_eval_lineage"):
            for name, score in scores.items():
                if isinstance(score, (int, float, np.number)):
                    self._record.add_value("scalar", f"eval/{name}", Tensor(score))
            self._record.record(step, plugin_filter=lambda kind: kind == "scalar")

    def _collect(self, state: Any, calls_in_all: int) -> None:
        self._calls += 1
        spread = -(-calls_in_all // (_MOST_TENSOR_STEPS - 1))
        periods = self._collect_freq, self._collect_tensor_freq or max(self._collect_freq, spread)
        others_due, tensors_due = (self._calls == 1 or self._calls % period == 0 for period in periods)
        if others_due:
            self._add_values(state)
        if others_due or tensors_due:
            self._record.record(state.cur_step_num, None, lambda kind: tensors_due if kind == "tensor" else others_due)

    def _add_values(self, state: Any) -> None:
        choices, add = self._collect_specified_data, self._record.add_value
        if choices.get("collect_metric") and isinstance(loss := mean_loss(state.net_outputs), (int, float)):
            add("scalar", "loss/auto", Tensor(loss))
        first = next(iter(state.get("train_dataset_element") or ()), None)
        if (
            choices.get("collect_input_data")
            and isinstance(first, Tensor)
            and first.ndim == 4
            and first.shape[1] in (1, 3)
        ):
            add("image", "input_data/auto", first)
        if "histogram_regular" in choices:
            pattern = choices["histogram_regular"]
            weights = (p for p in state.network.trainable_params() if p.ndim and re.match(pattern or "", p.name))
            for weight in itertools.islice(weights, _DEFAULT_HISTOGRAMS if pattern is None else None):
                add("histogram", f"{weight.name}/auto", weight)
