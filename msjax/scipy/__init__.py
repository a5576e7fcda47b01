"""`mindspore.scipy`: linear algebra, iterative solvers, minimisation and cosine transforms."""

from msjax.scipy import fft as fft
from msjax.scipy import linalg as linalg
from msjax.scipy import ops as ops
from msjax.scipy import optimize as optimize
from msjax.scipy import sparse as sparse
