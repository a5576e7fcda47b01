"""`mindspore.nn.transformer`: 1.x's layers for language models that are cut over many devices.

Begin with `TransformerEncoder`. Its products run in float16, whatever the dtype of the Parameters.
"""

from msjax.nn.transformer.attention import *
from msjax.nn.transformer.blocks import *
from msjax.nn.transformer.configs import *
from msjax.nn.transformer.experts import *
from msjax.nn.transformer.layers import *
from msjax.nn.transformer.loss import *
from msjax.nn.transformer.stacks import *
