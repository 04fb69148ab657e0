"""``mmlfit distribution``."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from mmlfit.cli.options import DEFAULTS, Column, File, Options, Several
from mmlfit.cli.output import deliver
from mmlfit.cli.printing import table_text
from mmlfit.cli.samples import read_column
from mmlfit.core.text import counted
from mmlfit.tables.reading.files import read_table

if TYPE_CHECKING:  # It would load Numba, even for --help.
    from mmlfit.distributions.result import DistributionComparison

Quantiles = Annotated[list[float] | None, Parameter(consume_multiple=True)]


def distribution(
    file: File,
    /,
    *,
    column: Column = None,
    families: Several = None,
    quantiles: Quantiles = None,
    level: float = 95,
    censored: str | None = None,
    weights: str | None = None,
    precision: float | None = None,
    seed: int = 0,
    options: Options = DEFAULTS,
) -> None:
    """Find the distribution that fits a column.

    Parameters
    ----------
    families
        The families to try, such as normal gamma "student t"; by default all that can apply.
    quantiles
        Probabilities, such as 0.99 0.999, whose quantiles to give, averaged over the families.
    level
        The level of the quantiles' intervals, in percent.
    censored
        A column that is 1, yes or `right` where the true value lies above the one given, `left`
        where it lies below, and 0 or no where the value is exact.
    weights
        A column that says how many times each value was seen.
    precision
        The step to which values were rounded; by default it is inferred.
    seed
        Seeds the sampling of the lengths.
    """
    from mmlfit.distributions.search import fit_distribution

    sample = read_column(read_table(file, options), column, weights, censored)
    name, x = sample.name, sample.observations()
    found = fit_distribution(x, families, weights=sample.weights, precision=precision, seed=seed)
    facts = counted(round(sample.total), "value")
    if found.censored:
        facts += f", {found.censored:,.0f} of them censored"
    if found.rounded:
        facts += f", recorded to {found.precision:.6g}"
    lines = [f"{name}: {found.best} ({facts})", "", *found.ensemble.best.parameter_lines()]
    tails = found.quantiles(quantiles, level) if quantiles else None
    if tails:
        shown = tails | {"probability": [f"{chance:.15g}" for chance in tails["probability"]]}
        lines += ["", "Quantiles, averaged over the families:", table_text(shown, same_units=True)]
    deliver(
        options,
        text="\n".join(lines + (["", found.note] if found.note else [])),
        data=lambda: {"column": name, **found.to_dict(), "quantiles": tails},
        table=tails or _ranking(found),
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
