"""``python -m mmlfit``."""

import sys

from mmlfit.cli import main

if __name__ == "__main__":
    sys.exit(main())
