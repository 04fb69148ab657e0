import subprocess
import sys
from pathlib import Path

import pytest

import mmlfit

PUBLIC = [(package, name) for package in (mmlfit, mmlfit.models) for name in package.__all__]


def test_importing_the_package_loads_no_library():
    code = "import sys, mmlfit, mmlfit.models; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "scipy", "sklearn", "matplotlib", "polars"} & set(loaded)


@pytest.mark.parametrize(("package", "name"), PUBLIC, ids=[name for _, name in PUBLIC])
def test_every_public_name_is_documented(package, name):
    reference = Path(__file__).parents[1] / "docs" / "reference.md"
    assert getattr(package, name).__doc__
    assert name in reference.read_text(encoding="utf-8")
