import os

from hypothesis import settings
from hypothesis.internal.conjecture import providers

os.environ.setdefault("MPLBACKEND", "Agg")
# The tests run in two processes, whose library threads would only fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Seeded, and with no deadline, since a first call may compile.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
# Hypothesis also draws constants from whichever of our modules are loaded. A test's examples
# would then depend on the tests that ran before it.
providers._get_local_constants = providers.Constants
