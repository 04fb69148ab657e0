import os

from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")

# Seeded, and with no deadline, since a first call may compile.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
