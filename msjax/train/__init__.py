"""`mindspore.train`: Model, callbacks, metrics, checkpoints and summaries."""

from msjax.nn.amp.levels import DynamicLossScaleManager as DynamicLossScaleManager
from msjax.nn.amp.levels import FixedLossScaleManager as FixedLossScaleManager
from msjax.nn.amp.levels import LossScaleManager as LossScaleManager
from msjax.nn.amp.levels import build_train_network as build_train_network
from msjax.nn.metrics import *
from msjax.train.callback import *
from msjax.train.checkpoint import *
from msjax.train.feeding import *
from msjax.train.model import *
from msjax.train.summary import *
from msjax.train.thor import ConvertModelUtils as ConvertModelUtils
from msjax.train.thor import ConvertNetUtils as ConvertNetUtils
