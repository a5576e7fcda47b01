# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import ascend as ascend, cpu as cpu, gpu as gpu
from msjax.compat.hardware import *
from . import ascend as ascend, cpu as cpu, gpu as gpu
