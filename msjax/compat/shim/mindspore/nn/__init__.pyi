# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import cell as cell, dynamic_lr as dynamic_lr, generator as generator, grad as grad, layer as layer, learning_rate_schedule as learning_rate_schedule, loss as loss, metrics as metrics, optim as optim, probability as probability, transformer as transformer, utils as utils, wrap as wrap
from msjax.nn import *
from . import cell as cell, dynamic_lr as dynamic_lr, generator as generator, grad as grad, layer as layer, learning_rate_schedule as learning_rate_schedule, loss as loss, metrics as metrics, optim as optim, probability as probability, transformer as transformer, utils as utils, wrap as wrap
