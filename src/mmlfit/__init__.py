"""Pick a model and its parameters together by the shortest two-part message."""

from mmlfit.core.lazy import lazy_exports

__version__ = "0.1.0"

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "models": "models",
        "codelength": "inference.lengths",
        "fit": "inference.fitting",
        "compare": "inference.comparing",
        "strict_mml": "inference.strict",
        "encode": "inference.random_code",
        "decode": "inference.random_code",
        "fit_distribution": "distributions.search",
        "AutoARIMA": "arima.estimator",
        "forecast": "panels.forecasts",
        "find_changes": "panels.changes",
        "ChangePoints": "changes.estimator",
        "histogram": "histograms.binning",
        "Histogram": "histograms.estimator",
        "LassoMML": "regression.estimators",
        "RidgeMML": "regression.estimators",
        "LinearMML": "regression.estimators",
        "LogisticMML": "regression.estimators",
        "MLPRegressorMML": "networks.estimators",
        "MLPClassifierMML": "networks.estimators",
    },
)
