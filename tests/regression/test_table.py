"""The fit of a whole table, without the command."""

import pickle

import numpy as np
import pytest

from mmlfit import LinearMML
from mmlfit.regression.table import TableFit
from mmlfit.tables.encoding import TableEncoding
from mmlfit.tables.predictors import Predictor


def table(n):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 2))
    predictors = [
        Predictor(name, "number", means=(X[:, at].mean(),)) for at, name in enumerate("ab")
    ]
    return TableEncoding("y", [], predictors, {}, {}), X, 3 * X[:, 0] + rng.standard_normal(n)


def test_the_linear_family_alone_is_the_estimator():
    encoding, X, y = table(60)
    fit, model = TableFit(encoding, X, y, "linear"), LinearMML().fit(X, y)
    found = np.column_stack(list(fit.predict(X, 90).values()))
    np.testing.assert_allclose(found, np.c_[model.predict(X), model.predict_interval(X, 90)])
    effects = dict(fit.columns.select("column", "effect").iter_rows())
    assert [effects["a"], effects["b"]] == pytest.approx(np.abs(model.coef_) * X.std(axis=0))


def test_each_family_pays_a_bit_for_its_name():
    alone, both = (TableFit(*table(60), model).best for model in ("linear", "auto"))
    assert both.name == alone.name
    assert both.score - alone.score == pytest.approx(np.log(2))


def test_a_pickle_holds_no_rows():
    """One number for each of 12,000 rows would take 96 kB."""
    encoding, X, y = table(12_000)
    fit = TableFit(encoding, X, y, "auto")
    stored = pickle.dumps(fit)
    assert len(stored) < 96_000
    np.testing.assert_equal(pickle.loads(stored).predict(X[:9], 95), fit.predict(X[:9], 95))
