"""What the commands that take many series say about them."""

from mmlfit.cli.printing import table_text
from mmlfit.core.text import counted
from mmlfit.tables.panel import Outcome, Panel

MOST_PLOTTED = 8  # More would be too small to read in one figure.


def count_series(outcome: Outcome) -> str:
    done, failed = len(outcome.results), len(outcome.failures)
    return f"{done:,} of " * bool(failed) + counted(done + failed, "series")


def models_text(panel: Panel, outcome: Outcome) -> str:
    """Each series' ``best`` model and its ``weight``."""
    results = outcome.results
    models = {
        "series": [panel.ids[index] for index in results],
        "best model": [result["best"] for result in results.values()],
        "weight": [f"{result['weight']:6.1%}" for result in results.values()],
    }
    return table_text(models, most=10, where="--json")
