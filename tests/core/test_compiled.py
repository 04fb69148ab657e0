import subprocess
import sys

HEAD = "from mmlfit.core.compiled import compiled\n"


def test_editing_a_helper_refreshes_its_cached_caller(tmp_path):
    caller = "from helper import value\n@compiled\ndef call():\n    return value()\n"
    (tmp_path / "caller.py").write_text(HEAD + caller)
    for number in ("1", "22"):
        (tmp_path / "helper.py").write_text(f"{HEAD}@compiled\ndef value():\n    return {number}\n")
        command = [sys.executable, "-c", "import caller; print(caller.call())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == number
    assert list(tmp_path.glob("__pycache__/caller.call*.nbi"))
