import ast
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import mmlfit

ROOT = Path(__file__).parents[1]
PUBLIC = [(package, name) for package in (mmlfit, mmlfit.models) for name in package.__all__]


def listed_names(page):
    """The names that open a piece of code in the first cell of a table's row."""
    cells = re.findall(r"^\| (.*?) \|", page, re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"(?:^\[?|, )`(\w+)[`(]", cell)}


def test_importing_the_package_loads_no_library():
    code = "import sys, mmlfit, mmlfit.models; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "scipy", "sklearn", "matplotlib", "polars"} & set(loaded)


@pytest.mark.parametrize(("package", "name"), PUBLIC, ids=[name for _, name in PUBLIC])
def test_every_public_name_has_a_docstring_and_a_row_in_the_reference(package, name):
    assert getattr(package, name).__doc__
    if name != "models":
        assert name in listed_names((ROOT / "docs" / "reference.md").read_text(encoding="utf-8"))


def test_a_name_in_prose_is_not_listed():
    page = "Call `fit` to fit.\n| [`compare`](a.md)`(models)`, `decode(x)` | as `encode` does |"
    assert listed_names(page) == {"compare", "decode"}


def test_type_checkers_see_the_public_names(tmp_path):
    lines = [f"reveal_type({package.__name__}.{name})" for package, name in PUBLIC]
    (tmp_path / "use.py").write_text("\n".join(["import mmlfit", *lines, "mmlfit.misspelt"]))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", str(tmp_path / "use.py")]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    types = re.findall(r'Revealed type is "(.*)"', said)
    assert len(types) == len(PUBLIC)
    assert "Any" not in types
    assert 'has no attribute "misspelt"' in said


def test_the_tests_mirror_the_source():
    folders = {path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/**/test_*.py")}
    assert not [folder for folder in folders if not (ROOT / "src" / "mmlfit" / folder).is_dir()]


def test_no_class_name_is_defined_twice():
    files = defaultdict(list)
    for path in (ROOT / "src" / "mmlfit").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef):
                files[node.name].append(str(path.relative_to(ROOT)))
    assert files["Family"], "the package was not found"
    assert {name: places for name, places in files.items() if len(places) > 1} == {}
