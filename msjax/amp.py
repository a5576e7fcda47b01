"""`mindspore.amp`, for programs that say `import msjax as ms`."""

from msjax.nn.amp.levels import *  # noqa: F403
