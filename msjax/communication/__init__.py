"""`mindspore.communication`: the processes of a job, and their groups."""

from msjax.communication.management import *
