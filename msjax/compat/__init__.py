"""The `mindspore` import, and reading earlier pickles. The library itself never needs this room."""

from msjax.compat.finder import install as install
from msjax.compat.pickles import unpickle as unpickle
