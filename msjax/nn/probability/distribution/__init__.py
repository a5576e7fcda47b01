"""Probability distributions, as Cells."""

from msjax.base.public_names import publish as _publish
from msjax.nn.probability.distribution.base import Distribution as Distribution
from msjax.nn.probability.distribution.continuous import *
from msjax.nn.probability.distribution.discrete import *
from msjax.nn.probability.distribution.transformed import TransformedDistribution as TransformedDistribution

_publish(__name__)
