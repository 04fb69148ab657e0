import errno
import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from numba import njit
from numba.core import config
from numba.core.dispatcher import Dispatcher

from mmlfit.core.compiled import helper
from mmlfit.core.fingerprint import fingerprint

HELPER = """
from typing import NamedTuple
from mmlfit.core.compiled import inner
class Pair(NamedTuple):
    first: int
    second: int
@inner
def value(extra=0):
    return 1 + extra
@inner
def unused():
    return 5
"""
CALLER = """
import constants
from constants import STEP, TABLE
from helper import value
from mmlfit.core.compiled import compiled
@compiled
def call(pair):
    return value() + STEP + constants.BY_NAME + TABLE[0] + pair.first + LATER
LATER = 0
"""
CONSTANTS = "import numpy as np\nSTEP = 10\nBY_NAME = 100\nTABLE = np.array([1000])\nOTHER = 7\n"
ANSWER = 11111


class Project:
    """Three modules, imported afresh for each run as in a new process."""

    def __init__(self, folder):
        self.folder = folder
        for name, text in {"helper": HELPER, "caller": CALLER, "constants": CONSTANTS}.items():
            (folder / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        path = self.folder / f"{name}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def files(self, ending):
        found = list(self.folder.rglob(f"caller.call*{ending}"))
        assert found
        return found

    def run(self):
        """The answer, and whether it came from the cache."""
        importlib.invalidate_caches()
        try:
            call = importlib.import_module("caller").call
            return call(sys.modules["helper"].Pair(10000, 20000)), bool(call.stats.cache_hits)
        finally:
            for name in ("caller", "helper", "constants"):
                sys.modules.pop(name, None)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setattr("mmlfit.core.kernel_cache.user_cache_dir", lambda *_, **__: tmp_path / "me")
    project = Project(tmp_path)
    assert project.run() == (ANSWER, False)
    return project


@pytest.mark.parametrize(
    ("name", "old", "new", "gain"),
    [
        ("helper", "return 1", "return 2", 1),
        ("helper", "extra=0", "extra=3", 3),
        ("helper", "first: int\n    second", "second: int\n    first", 10000),
        ("constants", "STEP = 10", "STEP = 20", 10),
        ("constants", "BY_NAME = 100", "BY_NAME = 200", 100),
        ("constants", "[1000]", "[2000]", 1000),
        ("caller", "LATER = 0", "LATER = 4", 4),
    ],
)
def test_an_edit_to_what_a_kernel_uses_recompiles_it(project, name, old, new, gain):
    project.edit(name, old, new)
    assert project.run() == (ANSWER + gain, False)
    assert len(project.files(".nbc")) <= 2


def test_other_edits_and_new_times_recompile_nothing(project):
    project.edit("helper", "return 5", "return 6")
    project.edit("constants", "OTHER = 7", "OTHER = 8")
    project.edit("caller", "@compiled", "# A comment.\n\n@compiled")
    for path in project.folder.rglob("*"):
        os.utime(path, (0, 0))
    assert project.run() == (ANSWER, True)


@pytest.mark.parametrize("ending", [".nbi", ".nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[: len(data) // 2].ljust(len(data) - 20, b"\0") + data[-20:],
    ],
    ids=["empty", "truncated", "zeroed"],
)
def test_a_damaged_file_is_replaced(project, ending, damage):
    for path in project.files(ending):
        path.write_bytes(damage(path.read_bytes()))
    assert project.run() == (ANSWER, False)
    assert project.run() == (ANSWER, True)


@pytest.mark.parametrize("ending", [".nbi", ".nbc"])
def test_a_file_that_cannot_be_written_sends_the_kernel_to_the_users_folder(project, ending):
    for path in project.files(ending):
        path.unlink()
        path.mkdir()  # Unlike permissions, this stops root too.
    assert project.run() == (ANSWER, False)
    assert project.run() == (ANSWER, True)


def test_old_data_under_a_new_index_are_not_run(project):
    [path] = project.files(".nbc")
    old = path.read_bytes()
    project.edit("helper", "return 1", "return 2")
    project.run()
    path.write_bytes(old)
    assert project.run() == (ANSWER + 1, False)


def test_a_chosen_folder_is_used_alone_unless_it_cannot_be_written(project, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(project.folder / "chosen"))
    assert [project.run(), project.run()] == [(ANSWER, False), (ANSWER, True)]
    monkeypatch.setattr(config, "CACHE_DIR", str(project.folder / "caller.py"))
    assert project.run() == (ANSWER, True)


def test_on_a_full_disk_a_cache_is_still_read_and_new_code_still_runs(project, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", fail)
    assert project.run() == (ANSWER, True)
    project.edit("helper", "return 1", "return 2")
    assert project.run() == project.run() == (ANSWER + 1, False)


def test_a_kernel_on_lanes_depends_on_their_width_and_their_arithmetic(monkeypatch):
    from mmlfit.kernels import lanes

    before = fingerprint(lanes.normalise), fingerprint(lanes._lanes)
    with monkeypatch.context() as patch:
        patch.setattr(lanes, "LANES", 4)
        assert fingerprint(lanes.normalise) != before[0]
    monkeypatch.setattr("mmlfit.core.fingerprint.source_digest", lambda module: "edited")
    assert fingerprint(lanes.normalise) != before[0]
    assert fingerprint(lanes._lanes) != before[1]


def fingerprints():
    import mmlfit

    root = Path(mmlfit.__file__).parent
    paths = [path for path in sorted(root.rglob("*.py")) if "core.compiled" in path.read_text()]
    names = [".".join(path.relative_to(root.parent).with_suffix("").parts) for path in paths]
    modules = map(importlib.import_module, names)
    return [
        f"{module.__name__}.{name} {fingerprint(value)}"
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, Dispatcher)
    ]


def test_every_kernel_has_the_same_fingerprint_in_another_process():
    script = f"import runpy; print(*runpy.run_path({__file__!r})['fingerprints'](), sep='\\n')"
    there = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert len(there) > 50
    assert there == fingerprints()


def test_a_helper_is_compiled_once_whatever_constants_it_is_given():
    doubled = helper(lambda number: 2 * number)
    assert njit(lambda: doubled(1) + doubled(20))() == 42
    assert len(doubled.signatures) == 1


def test_the_run_that_compiles_gives_the_same_digits_as_those_that_load(tmp_path):
    """A network's chains are chaotic, and so show a sum that was taken in another order."""
    script = (
        "import mmlfit, numpy as np; rng = np.random.default_rng(0); X = rng.normal(size=(60, 1));"
        "y = np.tanh(3 * X[:, 0]) + rng.normal(0, 0.2, 60);"
        "print(repr(mmlfit.MLPRegressorMML().fit(X, y).codelength_.total))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        float(subprocess.check_output([sys.executable, "-c", script], env=environment))
        for _ in range(2)
    )
    assert first == second
