"""Exact values, computed by brute force from the definitions, and the check against them."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import mmlfit

REFERENCE = json.loads((Path(__file__).parent / "reference" / "codelengths.json").read_text())


class _Names(dict):
    def __missing__(self, name):
        if name in mmlfit.models.__all__:
            return getattr(mmlfit.models, name)
        return getattr(scipy.stats, name)


def build(expression):
    """Make the model that a case names."""
    return eval(expression, {"norm": scipy.stats.norm}, _Names(eye=np.eye))


def penalty_cases(*families):
    """The cases of these families, for ``pytest.mark.parametrize``."""
    cases = [case for case in REFERENCE["penalties"] if case["model"].split("(")[0] in families]
    assert cases
    return [pytest.param(case, id=f"{case['model']} n={case['n']}") for case in cases]


def assert_matches(case, assertion, round_off):
    """The sum is flat at the best radius, so its two parts are known less exactly."""
    loose = math.sqrt(case["tolerance"] * (2 + 4 * case["round_off"]))
    assert assertion + round_off == pytest.approx(case["penalty"], abs=case["tolerance"])
    assert assertion == pytest.approx(case["assertion"], abs=loose)
    assert round_off == pytest.approx(case["round_off"], abs=loose)


def check_penalty(case):
    """Check `codelength` on a case. The penalty is the same for any data of that length."""
    y = np.arange(case["n"]) % 2
    length = mmlfit.codelength(build(case["model"]), y, at=case["at"])
    assert_matches(case, length.assertion, length.round_off)
