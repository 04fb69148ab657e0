# The public names, for type checkers and for `lazy_loader` alike.

from .arma import ARMA as ARMA
from .bernoulli import Bernoulli as Bernoulli
from .bins import Bins as Bins
from .categorical import Categorical as Categorical
from .custom import Model as Model
from .exponential import Exponential as Exponential
from .linear import Linear as Linear
from .normal import Normal as Normal
from .poisson import Poisson as Poisson
from .steps import Steps as Steps
