"""The models that `codelength`, `fit` and `compare` take."""

from mmlfit.core.lazy import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Bernoulli": "bernoulli",
        "Categorical": "categorical",
        "Poisson": "poisson",
        "Exponential": "exponential",
        "Normal": "normal",
        "Linear": "linear",
        "ARMA": "arma.family",
        "Steps": "steps",
        "Bins": "bins",
        "Model": "custom",
    },
)
