"""`mindspore.scipy.sparse`."""

from msjax.scipy.sparse import linalg as linalg
