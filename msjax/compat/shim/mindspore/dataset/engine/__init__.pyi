# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import config as config, datasets as datasets, datasets_audio as datasets_audio, datasets_standard_format as datasets_standard_format, datasets_text as datasets_text, datasets_user_defined as datasets_user_defined, datasets_vision as datasets_vision, graphdata as graphdata, iterators as iterators, samplers as samplers, serializer_deserializer as serializer_deserializer
from msjax.dataset import *
from msjax.compat.data_names import *
from msjax.dataset import *
from . import config as config, datasets as datasets, datasets_audio as datasets_audio, datasets_standard_format as datasets_standard_format, datasets_text as datasets_text, datasets_user_defined as datasets_user_defined, datasets_vision as datasets_vision, graphdata as graphdata, iterators as iterators, samplers as samplers, serializer_deserializer as serializer_deserializer
