"""`mindspore.numpy`: NumPy's functions on Tensors, with int32 and float32 as the default dtypes.

>>> import mindspore.numpy as mnp
>>> mnp.arange(6).reshape(2, 3).tolist()
[[0, 1, 2], [3, 4, 5]]
"""

from msjax.numpy import fft as fft
from msjax.numpy.applying import *
from msjax.numpy.arithmetic import *
from msjax.numpy.calculus import *
from msjax.numpy.constants import *
from msjax.numpy.creation import *
from msjax.numpy.diagonals import *
from msjax.numpy.elementary import *
from msjax.numpy.grids import *
from msjax.numpy.histograms import *
from msjax.numpy.joining import *
from msjax.numpy.linalg import *
from msjax.numpy.logic import *
from msjax.numpy.padding import *
from msjax.numpy.polynomials import *
from msjax.numpy.ranges import *
from msjax.numpy.reductions import *
from msjax.numpy.selection import *
from msjax.numpy.sets import *
from msjax.numpy.shapes import *
from msjax.numpy.statistics import *
