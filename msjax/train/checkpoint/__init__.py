"""Checkpoints: saving, loading and converting MindSpore's two formats."""

from msjax.train.checkpoint.conversion import *
from msjax.train.checkpoint.distributed import *
from msjax.train.checkpoint.loading import *
from msjax.train.checkpoint.restoring import *
from msjax.train.checkpoint.saving import *
from msjax.train.checkpoint.strategy_files import *
