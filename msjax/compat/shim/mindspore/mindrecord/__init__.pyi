# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import common as common, filereader as filereader, filewriter as filewriter, tools as tools
from msjax.mindrecord import *
from msjax.dataset.converters import *
from msjax.mindrecord import *
from . import common as common, filereader as filereader, filewriter as filewriter, tools as tools
