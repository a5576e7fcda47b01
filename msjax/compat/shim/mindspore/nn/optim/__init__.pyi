# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import ada_grad as ada_grad, adadelta as adadelta, adafactor as adafactor, adam as adam, adamax as adamax, adasum as adasum, asgd as asgd, ftrl as ftrl, lamb as lamb, lars as lars, lazyadam as lazyadam, momentum as momentum, optimizer as optimizer, proximal_ada_grad as proximal_ada_grad, rmsprop as rmsprop, rprop as rprop, sgd as sgd
from msjax.nn import *
from . import ada_grad as ada_grad, adadelta as adadelta, adafactor as adafactor, adam as adam, adamax as adamax, adasum as adasum, asgd as asgd, ftrl as ftrl, lamb as lamb, lars as lars, lazyadam as lazyadam, momentum as momentum, optimizer as optimizer, proximal_ada_grad as proximal_ada_grad, rmsprop as rmsprop, rprop as rprop, sgd as sgd
