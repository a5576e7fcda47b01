"""Tensor's methods, in mixins by family. Each is a short `def` that looks up `msjax.ops` when it is called."""

from msjax.core.methods.activation import ActivationMethods
from msjax.core.methods.conversion import ConversionMethods
from msjax.core.methods.copies import CopyMethods
from msjax.core.methods.elementwise import ElementwiseMethods
from msjax.core.methods.gather import GatherMethods
from msjax.core.methods.linalg import LinalgMethods
from msjax.core.methods.operators import OperatorMethods
from msjax.core.methods.random import RandomMethods
from msjax.core.methods.reduction import ReductionMethods
from msjax.core.methods.shape import ShapeMethods
from msjax.core.methods.sorting import SortingMethods
from msjax.core.methods.weights import WeightMethods


class TensorMethods(
    OperatorMethods,
    ConversionMethods,
    CopyMethods,
    ElementwiseMethods,
    ActivationMethods,
    ReductionMethods,
    LinalgMethods,
    ShapeMethods,
    GatherMethods,
    SortingMethods,
    RandomMethods,
    WeightMethods,
):
    """All the families together."""
