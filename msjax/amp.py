"""`mindspore.amp`, for programs that say `import msjax as ms`."""

from msjax.nn.amp import *  # noqa: F403
