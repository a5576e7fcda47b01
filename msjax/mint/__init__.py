"""`mindspore.mint`: the operators with PyTorch's names, defaults and result dtypes, whatever MSJAX_API says."""

from msjax.mint import linalg as linalg
from msjax.mint import nn as nn
from msjax.mint import optim as optim
from msjax.mint import special as special
from msjax.mint.creation import *
from msjax.mint.elementwise import *
from msjax.mint.indexing import *
from msjax.mint.matmul import *
from msjax.mint.matrices import *
from msjax.mint.reductions import *
from msjax.mint.same_as_ops import *
from msjax.mint.sampling import *
from msjax.mint.shapes import *
from msjax.mint.sorting import *
from msjax.mint.sync_batch_norm import *
