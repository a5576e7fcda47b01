# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import _backup_and_restore as _backup_and_restore, _callback as _callback, _checkpoint as _checkpoint, _early_stop as _early_stop, _history as _history, _lambda_callback as _lambda_callback, _loss_monitor as _loss_monitor, _lr_scheduler_callback as _lr_scheduler_callback, _reduce_lr_on_plateau as _reduce_lr_on_plateau, _summary_collector as _summary_collector, _time_monitor as _time_monitor
from msjax.train.callback import *
from msjax.compat.training import *
from msjax.compat.request_exit import *
from msjax.compat.training import *
from msjax.train.callback import *
from . import _backup_and_restore as _backup_and_restore, _callback as _callback, _checkpoint as _checkpoint, _early_stop as _early_stop, _history as _history, _lambda_callback as _lambda_callback, _loss_monitor as _loss_monitor, _lr_scheduler_callback as _lr_scheduler_callback, _reduce_lr_on_plateau as _reduce_lr_on_plateau, _summary_collector as _summary_collector, _time_monitor as _time_monitor
