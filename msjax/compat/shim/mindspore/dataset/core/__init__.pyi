# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import config as config, datatypes as datatypes, validator_helpers as validator_helpers
from msjax.dataset import *
from msjax.compat.data_names import *
from msjax.dataset import *
from . import config as config, datatypes as datatypes, validator_helpers as validator_helpers
