"""Compiled calls as one program over all the ranks of a job, as SEMI_AUTO_PARALLEL and AUTO_PARALLEL ask."""

from msjax.transforms.sharded import calls as calls
