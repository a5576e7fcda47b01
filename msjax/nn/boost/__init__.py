"""`mindspore.boost`: ways of training that trade exactness for time. `Model`'s `boost_level` switches them on."""

from msjax.nn.amp.boosted_steps import *
from msjax.nn.boost.auto_boost import *
from msjax.nn.boost.freezing import *
from msjax.nn.boost.less_bn import *
from msjax.nn.boost.regrouping import *
from msjax.nn.training.accumulation import *
from msjax.nn.training.adasum import AdaSum as AdaSum
