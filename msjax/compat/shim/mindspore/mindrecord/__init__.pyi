# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import common as common, filereader as filereader, filewriter as filewriter
from msjax.mindrecord import *
from . import common as common, filereader as filereader, filewriter as filewriter
