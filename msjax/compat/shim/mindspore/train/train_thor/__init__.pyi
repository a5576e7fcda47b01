# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import convert_utils as convert_utils, dataset_helper as dataset_helper, model_thor as model_thor
from msjax.train.thor import *
from . import convert_utils as convert_utils, dataset_helper as dataset_helper, model_thor as model_thor
