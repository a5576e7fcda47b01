# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import array_ops as array_ops, base as base, clip_ops as clip_ops, math_ops as math_ops, random_ops as random_ops
from msjax.ops import *
from msjax.compat.data_queue import *
from msjax.compat.overflow import *
from msjax.compat.collectives import *
from msjax.compat.overflow import *
from msjax.compat.data_queue import *
from msjax.ops import *
from . import array_ops as array_ops, base as base, clip_ops as clip_ops, math_ops as math_ops, random_ops as random_ops
