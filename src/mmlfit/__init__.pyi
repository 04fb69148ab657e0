# The public names, for type checkers and for `lazy_loader` alike.

from . import models as models
from .changes.estimator import ChangePoints as ChangePoints
from .distributions.search import fit_distribution as fit_distribution
from .forecasting.arima.estimator import AutoARIMA as AutoARIMA
from .forecasting.estimator import Forecaster as Forecaster
from .histograms.binning import histogram as histogram
from .histograms.estimator import Histogram as Histogram
from .inference.comparing import compare as compare
from .inference.fitting import fit as fit
from .inference.lengths import codelength as codelength
from .inference.random_code import decode as decode
from .inference.random_code import encode as encode
from .inference.strict import strict_mml as strict_mml
from .models.general.censoring import between as between
from .panels.backtests import backtest as backtest
from .panels.changes import find_changes as find_changes
from .panels.forecasts import forecast as forecast
from .regression.linear.estimators import LassoMML as LassoMML
from .regression.linear.estimators import LinearMML as LinearMML
from .regression.linear.estimators import LogisticMML as LogisticMML
from .regression.linear.estimators import RidgeMML as RidgeMML
from .regression.networks.estimators import MLPClassifierMML as MLPClassifierMML
from .regression.networks.estimators import MLPRegressorMML as MLPRegressorMML
from .regression.table_estimators import ClassifierMML as ClassifierMML
from .regression.table_estimators import RegressorMML as RegressorMML

__version__: str
