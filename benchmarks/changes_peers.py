"""The change-point detectors that the benchmarks compare. Each maps a series to its cuts."""

import math

import numpy as np

import mmlfit


def automatic(y):
    return mmlfit.ChangePoints().fit(y).change_points_


def outline(y):
    return mmlfit.ChangePoints().fit(y).outline_


def classic(y):
    return mmlfit.ChangePoints("level", "white").fit(y).change_points_


def skchange_pelt(y):
    from skchange.detectors import PELT

    return PELT().fit(_table(y)).predict(_table(y))


def skchange_trend(y):
    from skchange.detectors import PELT
    from skchange.interval_scorers import LinearTrendCost

    return PELT(LinearTrendCost()).fit(_table(y)).predict(_table(y))


def skchange_fpop(y):
    from skchange.detectors import FPOP

    return FPOP().fit(_table(y)).predict(_table(y))


def fastcpd_mean(y):
    import fastcpd

    return np.asarray(fastcpd.detect_mean(y, cp_only=True).cp_set, dtype=int)


def ruptures_pelt(y):
    """Its compiled PELT, with BIC's penalty, since it has no default."""
    import ruptures

    penalty = (_table(y).shape[1] + 1) * math.log(len(y))
    return np.array(ruptures.KernelCPD("linear").fit(_table(y)).predict(pen=penalty)[:-1])


def standardised(y):
    """The peers take no gaps, and most take the noise's variance to be 1."""
    table = _table(y).copy()
    for column in table.T:
        seen = np.flatnonzero(~np.isnan(column))
        column[:] = np.interp(np.arange(len(column)), seen, column[seen])
    return (table - table.mean(axis=0)) / table.std(axis=0)


def _table(y):
    return y.reshape(len(y), -1)


OURS = {"mmlfit": automatic, "mmlfit, level and white noise given": classic}
PEERS = {
    "skchange PELT, linear trend": skchange_trend,
    "skchange PELT": skchange_pelt,
    "skchange FPOP": skchange_fpop,
    "fastcpd": fastcpd_mean,
    "ruptures PELT": ruptures_pelt,
}
