"""``mmlfit distribution``."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from mmlfit.cli.options import DEFAULTS, Column, File, Options
from mmlfit.cli.output import deliver
from mmlfit.core.text import counted
from mmlfit.tables.reading.columns import read_values
from mmlfit.tables.reading.files import read_table

if TYPE_CHECKING:  # It would load Numba, even for --help.
    from mmlfit.distributions.result import DistributionComparison

Families = Annotated[list[str] | None, Parameter(consume_multiple=True, negative=())]


def distribution(
    file: File,
    /,
    *,
    column: Column = None,
    families: Families = None,
    precision: float | None = None,
    seed: int = 0,
    options: Options = DEFAULTS,
) -> None:
    """Find the distribution that fits a column.

    Parameters
    ----------
    families
        The families to try, such as normal gamma "student t"; by default all that can apply.
    precision
        The step to which values were rounded; by default it is inferred.
    seed
        Seeds the sampling of the lengths.
    """
    from mmlfit.distributions.search import fit_distribution

    name, x = read_values(read_table(file, options), column)
    found = fit_distribution(x, families, precision=precision, seed=seed)
    facts = counted(len(x), "value")
    if found.rounded:
        facts += f", recorded to {found.precision:.6g}"
    lines = [f"{name}: {found.best} ({facts})", "", *found.ensemble.best.parameter_lines()]
    deliver(
        options,
        text="\n".join(lines + (["", found.note] if found.note else [])),
        data=lambda: {"column": name, **found.to_dict()},
        table=_ranking(found),
        plot=lambda: found.plot(name=name),
        candidates=found.candidates,
    )


def _ranking(found: "DistributionComparison") -> dict[str, Any]:
    from mmlfit.inference.results.region import scalars

    numbers = ("weight", "score", "mml08", "error", "one_part")
    params = (scalars(fit.params or {}).items() for fit in found.fits.values())
    return {
        "family": list(found.fits),
        **{key: [entry[key] for entry in found.candidates] for key in numbers},
        "parameters": [", ".join(f"{k}={float(v):.12g}" for k, v in pairs) for pairs in params],
    }
