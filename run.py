"""Run a command in the project's locked environment, on a machine that has only Python.

python3 run.py mmlfit forecast examples/nile.csv
python3 run.py pytest
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def find_uv() -> str:
    """Return uv, installed into a private folder so that the system's Python stays untouched."""
    home = ROOT / ".uv"
    scripts = str(home / ("Scripts" if os.name == "nt" else "bin"))
    if shutil.which("uv", path=scripts) is None:
        print("First run: installing uv, then the locked packages.", file=sys.stderr)
        venv.create(home, with_pip=True)
        subprocess.run([Path(scripts, "python"), "-m", "pip", "install", "-q", "uv"], check=True)
    return str(shutil.which("uv", path=scripts))


if __name__ == "__main__":
    # Without bytecode, every run would spend seconds parsing the libraries again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    command = sys.argv[1:]
    groups = ["--no-dev"] if command[:1] == ["mmlfit"] else []
    try:
        sys.exit(
            subprocess.call([find_uv(), "run", "--project", ROOT, "--frozen", *groups, *command])
        )
    except KeyboardInterrupt:
        sys.exit(130)
