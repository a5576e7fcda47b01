# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import _comm_helper as _comm_helper, comm_func as comm_func, management as management
from msjax.communication import *
from . import _comm_helper as _comm_helper, comm_func as comm_func, management as management
