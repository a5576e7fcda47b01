# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import P as P, _grad as _grad, _grad_experimental as _grad_experimental, _primitive_cache as _primitive_cache, auto_generate as auto_generate, communication as communication, composite as composite, function as function, functional as functional, operations as operations, primitive as primitive
from msjax.ops import *
from msjax.compat.data_queue import *
from msjax.compat.overflow import *
from msjax.compat.collectives import *
from msjax.compat.overflow import *
from msjax.compat.data_queue import *
from msjax.ops import *
from . import P as P, _grad as _grad, _grad_experimental as _grad_experimental, _primitive_cache as _primitive_cache, auto_generate as auto_generate, communication as communication, composite as composite, function as function, functional as functional, operations as operations, primitive as primitive
