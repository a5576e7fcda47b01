"""Callbacks, which `Model` calls around each run, epoch and step."""

from msjax.train.callback.base import *
from msjax.train.callback.base import CallbackManager, InternalCallbackParam
from msjax.train.callback.checkpoints import *
from msjax.train.callback.collector import *
from msjax.train.callback.monitors import *
from msjax.train.callback.steering import *

_CallbackManager, _InternalCallbackParam = CallbackManager, InternalCallbackParam
