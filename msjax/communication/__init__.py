"""`mindspore.communication`: the processes of a job, and their groups."""

from msjax.base.public_names import publish as _publish
from msjax.communication.management import *

_publish(__name__)
