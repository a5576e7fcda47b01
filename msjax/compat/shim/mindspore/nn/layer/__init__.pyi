# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import activation as activation, basic as basic, channel_shuffle as channel_shuffle, combined as combined, container as container, conv as conv, dense as dense, embedding as embedding, flash_attention as flash_attention, image as image, math as math, normalization as normalization, padding as padding, pooling as pooling, quant as quant, rnn_cells as rnn_cells, rnns as rnns, thor_layer as thor_layer, timedistributed as timedistributed, transformer as transformer
from msjax.nn.layers.reductions import *
from msjax.nn import *
from msjax.nn.layers.reductions import *
from . import activation as activation, basic as basic, channel_shuffle as channel_shuffle, combined as combined, container as container, conv as conv, dense as dense, embedding as embedding, flash_attention as flash_attention, image as image, math as math, normalization as normalization, padding as padding, pooling as pooling, quant as quant, rnn_cells as rnn_cells, rnns as rnns, thor_layer as thor_layer, timedistributed as timedistributed, transformer as transformer
