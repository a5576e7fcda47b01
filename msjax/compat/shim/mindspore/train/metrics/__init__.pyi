# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import accuracy as accuracy, error as error, fbeta as fbeta, loss as loss, metric as metric, topk as topk
from msjax.nn.metrics import *
from . import accuracy as accuracy, error as error, fbeta as fbeta, loss as loss, metric as metric, topk as topk
