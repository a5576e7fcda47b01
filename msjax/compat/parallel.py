"""The names that `mindspore.parallel` has for what msjax keeps elsewhere."""

from __future__ import annotations

from typing import Any

from msjax.base.checks import check_type
from msjax.nn.cell.cell import Cell
from msjax.nn.training.micro_batches import GradAccumulationCell, PipelineCell
from msjax.train.checkpoint.distributed import (
    rank_list_for_transform,
    transform_checkpoint_by_rank,
    transform_checkpoints,
)

GradAccumulation, Pipeline = GradAccumulationCell, PipelineCell
convert_checkpoints, convert_checkpoint_by_rank = transform_checkpoints, transform_checkpoint_by_rank
rank_list_for_convert = rank_list_for_transform


def sync_pipeline_shared_parameters(net: Any) -> None:
    """Return at once: a Parameter that several stages use is one array here, and so has no copies to bring in step."""
    check_type("net", net, Cell)
