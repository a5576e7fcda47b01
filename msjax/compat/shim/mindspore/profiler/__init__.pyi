# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import profiler as profiler, profiling as profiling
from msjax.profiler import *
from . import profiler as profiler, profiling as profiling
