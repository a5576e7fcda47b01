"""Metrics, which add up batches on the host in NumPy. `nn` and `train` both offer them."""

from msjax.nn.metrics.averages import *
from msjax.nn.metrics.base import *
from msjax.nn.metrics.by_name import *
from msjax.nn.metrics.classification import *
from msjax.nn.metrics.confusion import *
from msjax.nn.metrics.curves import *
from msjax.nn.metrics.occlusion import *
from msjax.nn.metrics.surfaces import *
from msjax.nn.metrics.text import *
