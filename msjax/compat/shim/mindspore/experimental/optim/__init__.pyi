# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import adadelta as adadelta, adagrad as adagrad, adam as adam, adamax as adamax, adamw as adamw, asgd as asgd, lr_scheduler as lr_scheduler, nadam as nadam, optimizer as optimizer, radam as radam, rmsprop as rmsprop, rprop as rprop, sgd as sgd
from msjax.experimental.optim import *
from . import adadelta as adadelta, adagrad as adagrad, adam as adam, adamax as adamax, adamw as adamw, asgd as asgd, lr_scheduler as lr_scheduler, nadam as nadam, optimizer as optimizer, radam as radam, rmsprop as rmsprop, rprop as rprop, sgd as sgd
