# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import anomaly_detection as anomaly_detection, uncertainty_evaluation as uncertainty_evaluation
from msjax.nn.probability.toolbox import *
from msjax.compat.uncertainty import *
from msjax.nn.probability.toolbox import *
from . import anomaly_detection as anomaly_detection, uncertainty_evaluation as uncertainty_evaluation
