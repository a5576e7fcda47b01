# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import gen_ops_def as gen_ops_def, gen_ops_prim as gen_ops_prim
from msjax.compat.generated import *
from msjax.compat.seeded import *
from msjax.ops import *
from msjax.compat.data_queue import *
from msjax.compat.overflow import *
from msjax.compat.collectives import *
from msjax.compat.mint_names import *
from msjax.ops.nn.paged_attention import *
from msjax.compat.mint_names import *
from msjax.compat.collectives import *
from msjax.compat.overflow import *
from msjax.compat.data_queue import *
from msjax.ops import *
from msjax.compat.seeded import *
from msjax.compat.generated import *
from . import gen_ops_def as gen_ops_def, gen_ops_prim as gen_ops_prim
