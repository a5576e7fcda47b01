"""`mindspore.ops`: operators as functions and as Primitives.

A function such as `concat` takes everything in one call. A Primitive such as `Concat` is built from its settings, and
then called on Tensors. `ops.functional`, `ops.operations` and `ops.composite` offer the same objects.

>>> x = ops.ones((2, 3))
>>> ops.concat([x, x], axis=1).shape, ops.Concat(axis=1)([x, x]).shape
((2, 6), (2, 6))
"""

from msjax.core.primitive import Primitive as Primitive
from msjax.core.primitive import prim_attr_register as prim_attr_register
from msjax.core.tensor import Tensor as Tensor
from msjax.ops.array.assignment import *
from msjax.ops.array.buffers import *
from msjax.ops.array.cast import *
from msjax.ops.array.creation import *
from msjax.ops.array.diagonals import *
from msjax.ops.array.gathering import *
from msjax.ops.array.joining import *
from msjax.ops.array.layouts import *
from msjax.ops.array.masking import *
from msjax.ops.array.padding import *
from msjax.ops.array.positions import *
from msjax.ops.array.queries import *
from msjax.ops.array.rearranging import *
from msjax.ops.array.scatter_updates import *
from msjax.ops.array.scattering import *
from msjax.ops.array.shapes import *
from msjax.ops.array.slicing import *
from msjax.ops.array.unique import *
from msjax.ops.collectives import *
from msjax.ops.elementwise.arithmetic import *
from msjax.ops.elementwise.bessel import *
from msjax.ops.elementwise.comparison import *
from msjax.ops.elementwise.complex_numbers import *
from msjax.ops.elementwise.division import *
from msjax.ops.elementwise.logic import *
from msjax.ops.elementwise.minmax import *
from msjax.ops.elementwise.powers import *
from msjax.ops.elementwise.rounding import *
from msjax.ops.elementwise.special import *
from msjax.ops.elementwise.trigonometry import *
from msjax.ops.graph.autodiff import *
from msjax.ops.graph.control import *
from msjax.ops.graph.custom import *
from msjax.ops.graph.dumping import *
from msjax.ops.graph.flags import *
from msjax.ops.graph.higher_order import *
from msjax.ops.graph.python_values import *
from msjax.ops.graph.summary import *
from msjax.ops.image.bounding_boxes import *
from msjax.ops.image.colors import *
from msjax.ops.image.grid_sampling import *
from msjax.ops.image.nms import *
from msjax.ops.image.reframing import *
from msjax.ops.image.region_pooling import *
from msjax.ops.image.resizing import *
from msjax.ops.linalg.clipping import *
from msjax.ops.linalg.einsum import *
from msjax.ops.linalg.factorizations import *
from msjax.ops.linalg.matmul import *
from msjax.ops.linalg.norms import *
from msjax.ops.linalg.square_matrices import *
from msjax.ops.linalg.structured_matrices import *
from msjax.ops.loss.class_losses import *
from msjax.ops.loss.margin_losses import *
from msjax.ops.loss.pointwise_losses import *
from msjax.ops.loss.sequence_losses import *
from msjax.ops.nn.activation import *
from msjax.ops.nn.adaptive_pooling import *
from msjax.ops.nn.attention import *
from msjax.ops.nn.batch_normalization import *
from msjax.ops.nn.convolution import *
from msjax.ops.nn.decoding import *
from msjax.ops.nn.deformable_attention import *
from msjax.ops.nn.dropout import *
from msjax.ops.nn.morphology import *
from msjax.ops.nn.normalization import *
from msjax.ops.nn.paged_attention import *
from msjax.ops.nn.patches import *
from msjax.ops.nn.pooling import *
from msjax.ops.nn.quantization import *
from msjax.ops.nn.recurrent import *
from msjax.ops.nn.relu import *
from msjax.ops.nn.rotary import *
from msjax.ops.nn.softmax import *
from msjax.ops.optim.adam_updates import *
from msjax.ops.optim.adaptive_updates import *
from msjax.ops.optim.momentum_updates import *
from msjax.ops.random.distributions import *
from msjax.ops.random.sampling import *
from msjax.ops.reductions.cumulative import *
from msjax.ops.reductions.extrema import *
from msjax.ops.reductions.histograms import *
from msjax.ops.reductions.reduction import *
from msjax.ops.reductions.segments import *
from msjax.ops.reductions.sorting import *
from msjax.ops.reductions.variance import *
from msjax.ops.sparse.arithmetic import *
from msjax.ops.sparse.coordinate_operators import SparseSlice as SparseSlice
from msjax.ops.sparse.elementwise import *
from msjax.ops.sparse.formats import *
from msjax.ops.sparse.parts import *
from msjax.ops.spectral.fourier import *
from msjax.ops.spectral.spectrograms import *
