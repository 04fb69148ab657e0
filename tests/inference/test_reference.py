import numpy as np
import pytest
from reference_cases import REFERENCE, build, check_penalty, penalty_cases

import mmlfit


@pytest.mark.parametrize("case", penalty_cases("Bernoulli", "Poisson", "Normal", "Linear", "Model"))
def test_penalty(case):
    check_penalty(case)


@pytest.mark.parametrize(
    "case", REFERENCE["estimates"], ids=lambda case: f"{case['ones']}/{case['n']}"
)
def test_estimates(case):
    model, y = build(case["model"]), np.arange(case["n"]) < case["ones"]
    for criterion, tolerance in [("mml08", 1e-3), ("mml87", 1e-5)]:
        result = mmlfit.fit(model, y, criterion)
        assert result.params["p"] == pytest.approx(case[f"{criterion}_p"], abs=tolerance)
        assert result.codelength.total == pytest.approx(case[criterion], abs=tolerance)
        assert result.codelength.one_part == pytest.approx(case["one_part"], abs=1e-5)
    result = mmlfit.fit(model, y, "mmld")
    assert result.params is None
    assert result.codelength.total == pytest.approx(case["mmld"], abs=1e-3)
