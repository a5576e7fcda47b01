# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import audio as audio, callback as callback, config as config, context as context, core as core, ds as ds, engine as engine, samplers as samplers, text as text, transforms as transforms, vision as vision
from msjax.dataset import *
from msjax.compat.data_names import *
from msjax.dataset import *
from . import audio as audio, callback as callback, config as config, context as context, core as core, ds as ds, engine as engine, samplers as samplers, text as text, transforms as transforms, vision as vision
