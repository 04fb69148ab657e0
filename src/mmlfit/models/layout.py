"""How named parameters lie in flat points, and how the prior fills them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.models.prior_maps import FARTHEST, Dirichlet, Prior, Quantiles


class Layout:
    """Named parameters, each a `Prior` or a known value. Points hold the free ones, in order.

    *Latent* coordinates, (m, dimension), are those in which the whole prior is standard normal.
    Unlike the unit cube they keep their digits far into the tails. ``dimension`` is below
    ``width`` where values are tied, as on a simplex. ``discrete`` marks latent coordinates.
    """

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self.names = list(parameters)
        self.priors = {k: v for k, v in parameters.items() if isinstance(v, Prior)}
        self.known = {k: np.asarray(v) for k, v in parameters.items() if k not in self.priors}
        self.columns: dict[str, slice] = {}
        self.axes: dict[str, slice] = {}
        self.width = self.dimension = 0
        for name, prior in self.priors.items():
            self.columns[name] = slice(self.width, self.width + math.prod(prior.shape))
            self.axes[name] = slice(self.dimension, self.dimension + prior.dimension)
            self.width, self.dimension = self.columns[name].stop, self.axes[name].stop
        flags = [prior.discrete for prior in self.priors.values() for _ in range(prior.dimension)]
        self.discrete = np.array(flags, dtype=bool)

    def labels(self) -> list[str]:
        """A name for each column, such as ``sd`` or ``coef[0]``."""
        return [
            f"{name}{list(index)}" if index else name
            for name, prior in self.priors.items()
            for index in np.ndindex(prior.shape)
        ]

    def from_latent(self, latent: FloatArray) -> FloatArray:
        if len(self.priors) == 1:
            return next(iter(self.priors.values())).from_latent(latent)
        points = np.empty((len(latent), self.width))
        for name, prior in self.priors.items():
            points[:, self.columns[name]] = prior.from_latent(latent[:, self.axes[name]])
        return points

    def to_latent(self, points: FloatArray) -> FloatArray:
        latent = np.empty((len(points), self.dimension))
        for name, prior in self.priors.items():
            latent[:, self.axes[name]] = prior.to_latent(points[:, self.columns[name]])
        return latent

    def from_unit(self, uniforms: FloatArray) -> FloatArray:
        """Turn uniforms on (0, 1), (m, dimension), into draws from the prior."""
        return self.from_latent(ndtri(uniforms))

    def check_reach(self, latent: FloatArray) -> None:
        """Refuse a posterior centred where a prior's quantiles can no longer be computed."""
        for name, prior in self.priors.items():
            far = (np.abs(latent[self.axes[name]]) > FARTHEST - 1).any()
            if far and isinstance(prior, Quantiles | Dirichlet):
                raise ValueError(
                    f"the data put {name} where its prior has a tail mass below 1e-290: "
                    "widen that prior, or check the data's units"
                )

    def split(self, points: FloatArray) -> dict[str, FloatArray]:
        """Every parameter, known ones too: a scalar as (m, 1), a vector as (m, k).

        A single stated point counts as m = 1. The arrays are views, and may be read-only.
        """
        points = np.atleast_2d(points)
        values = {}
        for name in self.names:
            if name in self.known:
                value = self.known[name]
                values[name] = np.broadcast_to(value, (len(points), *(value.shape or (1,))))
            else:
                shape = (len(points), *(self.priors[name].shape or (1,)))
                values[name] = points[:, self.columns[name]].reshape(shape)
        return values

    def draws(self, points: FloatArray) -> dict[str, Any]:
        """The free parameters as users see them: a scalar as (m,), whole numbers as integers."""
        values = {}
        for name, prior in self.priors.items():
            value = points[:, self.columns[name]].reshape(len(points), *prior.shape)
            whole = prior.discrete and (value == np.rint(value)).all()
            values[name] = value.astype(np.int64) if whole else value.copy()
        return values

    def named(self, stated: FloatArray) -> dict[str, Any]:
        """One point as users see it, with the known parameters."""
        values = self.known | {k: v[0] for k, v in self.draws(stated[None]).items()}
        return {k: values[k].copy() if values[k].ndim else values[k].item() for k in self.names}

    def point(self, named: Mapping[str, Any]) -> FloatArray:
        """Check a user's parameters, and lay them out. Known and empty ones may be left out."""
        for name, value in named.items():
            if name not in self.names:
                raise ValueError(f"the model has no parameter {name!r}; it has {self.names}")
            if name in self.known and not np.allclose(value, self.known[name], rtol=1e-9, atol=0):
                raise ValueError(f"{name} is known to be {self.known[name]}, not {value}")
        stated = np.empty(self.width)
        for name, prior in self.priors.items():
            if prior.dimension or math.prod(prior.shape):
                stated[self.columns[name]] = _checked(name, prior, named)
        return stated


def _checked(name: str, prior: Prior, named: Mapping[str, Any]) -> FloatArray:
    if name not in named:
        raise ValueError(f"no value is given for the parameter {name}")
    value = as_floats(named[name], name, ndim=(0, 1, 2, 3))
    if (value.shape or (1,)) != (prior.shape or (1,)):
        raise ValueError(f"{name} must have shape {prior.shape}, not {value.shape}")
    prior.check(name, value.ravel())
    return value.ravel()
