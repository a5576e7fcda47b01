# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import summary_record as summary_record
from msjax.train.summary import *
from . import summary_record as summary_record
